/* The primitives that <simdmath/generic/all.h> lists, for one double on the PPU, since AltiVec has no doubles. */
#include <simdmath/generic/names.h>
#include <stdint.h>

#define SM_SUFFIX d1
#define SM_DOUBLE 1
#define SM_IEEE 1

typedef double sm_real;
typedef int sm_int, sm_wide, sm_flags;

typedef union {
    double real;
    uint64_t bits;
} Double;

SM_INLINE uint64_t bits_of(double x) { return (Double){.real = x}.bits; }
SM_INLINE double from_bits(uint64_t bits) { return (Double){.bits = bits}.real; }

SM_INLINE sm_real sm_k(double c) { return c; }
SM_INLINE sm_int sm_ik(int c) { return c; }
SM_INLINE sm_real sm_add(sm_real a, sm_real b) { return a + b; }
SM_INLINE sm_real sm_sub(sm_real a, sm_real b) { return a - b; }
SM_INLINE sm_real sm_mul(sm_real a, sm_real b) { return a * b; }
SM_INLINE sm_real sm_fma(sm_real a, sm_real b, sm_real c) { return __builtin_fma(a, b, c); }
SM_INLINE sm_real sm_fms(sm_real a, sm_real b, sm_real c) { return __builtin_fma(a, b, -c); }
SM_INLINE sm_real sm_fnms(sm_real a, sm_real b, sm_real c) { return -__builtin_fma(a, b, -c); }
SM_INLINE sm_real sm_and(sm_real a, sm_real b) { return from_bits(bits_of(a) & bits_of(b)); }
SM_INLINE sm_real sm_or(sm_real a, sm_real b) { return from_bits(bits_of(a) | bits_of(b)); }
SM_INLINE sm_real sm_xor(sm_real a, sm_real b) { return from_bits(bits_of(a) ^ bits_of(b)); }
SM_INLINE sm_int sm_iselect(sm_int mask, sm_int a, sm_int b) { return mask ? a : b; }
SM_INLINE sm_real sm_select(sm_int mask, sm_real a, sm_real b) { return mask ? a : b; }
SM_INLINE sm_int sm_top(sm_real x) { return bits_of(x) >> 32; }
SM_INLINE sm_real sm_from_top(sm_int top) { return from_bits((uint64_t)top << 32); }
SM_INLINE sm_int sm_igt(sm_int a, sm_int b) { return -(a > b); }
SM_INLINE sm_int sm_ieq(sm_int a, sm_int b) { return -(a == b); }
SM_INLINE int sm_any(sm_int mask) { return mask != 0; }
SM_INLINE sm_int sm_same(sm_real a, sm_real b) { return -(bits_of(a) == bits_of(b)); }
SM_INLINE sm_int sm_above(sm_real a, sm_real b) { return -(bits_of(a) > bits_of(b)); }
SM_INLINE sm_real sm_add_ulps(sm_real x, sm_int n) { return from_bits(bits_of(x) + n); }
SM_INLINE sm_real sm_from_int(sm_int n) { return n; }
SM_INLINE sm_real sm_recip_estimate(sm_real x) { return 1 / x; }
SM_INLINE sm_wide sm_widen(sm_int n) { return n; }
SM_INLINE sm_int sm_narrow(sm_wide n) { return n; }

/* Near 1.5 * 2^52 the last bit is worth 1. */
SM_INLINE sm_real sm_nearest(sm_real a, sm_real b, sm_int *n) {
    double sum = sm_fma(a, b, 0x1.8p52);
    *n = bits_of(sum);
    return sum - 0x1.8p52;
}

SM_INLINE sm_real sm_trunc(sm_real x) {
    int exponent = (sm_top(x) >> 20 & 0x7ff) - 1023;
    return exponent > 51 ? x : from_bits(bits_of(x) & ~(UINT64_MAX >> (exponent < 0 ? 1 : 12 + exponent)));
}

SM_INLINE sm_real sm_rint(sm_real x) {
    double shift = __builtin_copysign(0x1p52, x);
    return __builtin_fabs(x) < 0x1p52 ? __builtin_copysign(x + shift - shift, x) : x;
}

/* The architecture promises 5 bits of frsqrte, so it takes three Newton steps. */
SM_INLINE sm_real sm_rsqrt_estimate(sm_real x) {
    double y;
    __asm__("frsqrte %0,%1" : "=d"(y) : "d"(x));
    for (int step = 0; step < 3; step++)
        y = sm_fma(sm_fnms(x * y, y, 1), y / 2, y);
    return y;
}
