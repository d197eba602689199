/* The primitives that generic/all.h lists, for four floats on the PPU. */
#include <altivec.h>
#include <simdmath/generic/names.h>

#define SM_SUFFIX f4
#define SM_DOUBLE 0
#define SM_IEEE 1

typedef __vector float sm_real;
typedef __vector signed int sm_int, sm_wide;
typedef __vector unsigned int sm_flags;

/* Hides how a value was computed, where the compiler has leave to rearrange sums and products. */
SM_INLINE sm_real __sm_opaque(sm_real x) {
#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__
    __asm__("" : "+v"(x));
#endif
    return x;
}

SM_INLINE sm_real sm_k(float c) { return __extension__(sm_real){c, c, c, c}; }
SM_INLINE sm_int sm_ik(int c) { return __extension__(sm_int){c, c, c, c}; }
SM_INLINE sm_real sm_add(sm_real a, sm_real b) { return __sm_opaque(vec_add(a, b)); }
SM_INLINE sm_real sm_sub(sm_real a, sm_real b) { return __sm_opaque(vec_sub(a, b)); }
SM_INLINE sm_real sm_fma(sm_real a, sm_real b, sm_real c) { return __sm_opaque(vec_madd(a, b, c)); }
SM_INLINE sm_real sm_mul(sm_real a, sm_real b) { return sm_fma(a, b, __sm_opaque((sm_real)sm_ik(~0x7fffffff))); }
SM_INLINE sm_real sm_fms(sm_real a, sm_real b, sm_real c) { return sm_fma(a, b, (sm_real)((sm_int)c ^ ~0x7fffffff)); }
SM_INLINE sm_real sm_fnms(sm_real a, sm_real b, sm_real c) { return __sm_opaque(vec_nmsub(a, b, c)); }
SM_INLINE sm_real sm_and(sm_real a, sm_real b) { return (sm_real)((sm_int)a & (sm_int)b); }
SM_INLINE sm_real sm_or(sm_real a, sm_real b) { return (sm_real)((sm_int)a | (sm_int)b); }
SM_INLINE sm_real sm_xor(sm_real a, sm_real b) { return (sm_real)((sm_int)a ^ (sm_int)b); }
SM_INLINE sm_int sm_iselect(sm_int mask, sm_int a, sm_int b) { return vec_sel(b, a, (sm_flags)mask); }
SM_INLINE sm_real sm_select(sm_int mask, sm_real a, sm_real b) { return (sm_real)sm_iselect(mask, (sm_int)a, (sm_int)b); }
SM_INLINE sm_int sm_top(sm_real x) { return (sm_int)x; }
SM_INLINE sm_real sm_from_top(sm_int top) { return (sm_real)top; }
SM_INLINE sm_int sm_igt(sm_int a, sm_int b) { return (sm_int)vec_cmpgt(a, b); }
SM_INLINE sm_int sm_ieq(sm_int a, sm_int b) { return (sm_int)vec_cmpeq(a, b); }
SM_INLINE int sm_any(sm_int mask) { return vec_any_ne(mask, sm_ik(0)); }
SM_INLINE sm_int sm_same(sm_real a, sm_real b) { return sm_ieq((sm_int)a, (sm_int)b); }
SM_INLINE sm_int sm_above(sm_real a, sm_real b) { return (sm_int)vec_cmpgt((sm_flags)a, (sm_flags)b); }
SM_INLINE sm_real sm_add_ulps(sm_real x, sm_int n) { return (sm_real)((sm_flags)x + (sm_flags)n); }
SM_INLINE sm_real sm_from_int(sm_int n) { return vec_ctf(n, 0); }
SM_INLINE sm_real sm_trunc(sm_real x) { return vec_trunc(x); }
SM_INLINE sm_real sm_rint(sm_real x) { return vec_round(x); }
SM_INLINE sm_real sm_recip_estimate(sm_real x) { return vec_re(x); }
SM_INLINE sm_real sm_rsqrt_estimate(sm_real x) { return vec_rsqrte(x); }
SM_INLINE sm_wide sm_widen(sm_int n) { return n; }
SM_INLINE sm_int sm_narrow(sm_wide n) { return n; }

/* Near 1.5 * 2^23 the last bit is worth 1. */
SM_INLINE sm_real sm_nearest(sm_real a, sm_real b, sm_int *n) {
    sm_real sum = sm_fma(a, b, sm_k(12582912.0f));
    *n = (sm_int)sum - 0x4b400000;
    return sm_sub(sum, sm_k(12582912.0f));
}
