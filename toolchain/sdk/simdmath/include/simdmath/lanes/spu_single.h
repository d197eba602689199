/* The primitives that generic/all.h lists, for four floats on the SPU. */
#include <simdmath/generic/names.h>
#include <spu_intrinsics.h>

#define SM_SUFFIX f4
#define SM_DOUBLE 0
#define SM_IEEE 0

typedef vec_float4 sm_real;
typedef vec_int4 sm_wide;
typedef vec_uint4 sm_flags;

#include <simdmath/lanes/spu.h>

SM_INLINE sm_real sm_k(float c) { return __extension__(sm_real){c, c, c, c}; }
SM_INLINE sm_int sm_top(sm_real x) { return (sm_int)x; }
SM_INLINE sm_real sm_from_top(sm_int top) { return (sm_real)top; }
SM_INLINE sm_int sm_same(sm_real a, sm_real b) { return sm_ieq((sm_int)a, (sm_int)b); }
SM_INLINE sm_int sm_above(sm_real a, sm_real b) { return (sm_int)spu_cmpgt((vec_uint4)a, (vec_uint4)b); }
SM_INLINE sm_real sm_add_ulps(sm_real x, sm_int n) { return (sm_real)spu_add((sm_int)x, n); }
SM_INLINE sm_real sm_from_int(sm_int n) { return spu_convtf(n, 0); }
SM_INLINE sm_real sm_recip_estimate(sm_real x) { return spu_re(x); }
SM_INLINE sm_real sm_rsqrt_estimate(sm_real x) { return spu_rsqrte(x); }
SM_INLINE sm_wide sm_widen(sm_int n) { return n; }
SM_INLINE sm_int sm_narrow(sm_wide n) { return n; }

/* Near 1.5 * 2^22 the last bit is worth a half, so the truncated sum without it is floor(a * b + 1/2). */
SM_INLINE sm_real sm_nearest(sm_real a, sm_real b, sm_int *n) {
    sm_int sum = (sm_int)sm_fma(a, b, sm_k(6291456.5f)) & -2;
    *n = (sum - 0x4ac00000) >> 1;
    return sm_sub((sm_real)sum, sm_k(6291456.0f));
}

SM_INLINE sm_real sm_trunc(sm_real x) {
    sm_int magnitude = (sm_int)x & 0x7fffffff;
    sm_int fraction = spu_rlmask(sm_ik(0x7fffff), 127 - (magnitude >> 23)) & sm_igt(sm_ik(0x4b000000), magnitude);
    return (sm_real)((sm_int)x & ~sm_iselect(sm_igt(magnitude, sm_ik(0x3f7fffff)), fraction, sm_ik(0x7fffffff)));
}

SM_INLINE sm_real sm_rint(sm_real x) { return sm_trunc(x); }
