/* The primitives that generic/all.h lists, for two doubles on the SPU.
   An sm_int holds each integer twice, in both words of its lane, so that a mask covers the whole double. */
#include <simdmath/generic/names.h>
#include <spu_intrinsics.h>

#define SM_SUFFIX d2
#define SM_DOUBLE 1
#define SM_IEEE 1

typedef vec_double2 sm_real;
typedef vec_llong2 sm_wide;
typedef vec_ullong2 sm_flags;

#include <simdmath/lanes/spu.h>

/* Copies each doubleword's high or low word over the other. */
SM_INLINE sm_int __sm_high_words(sm_int x) {
    return spu_shuffle(x, x, (__extension__(vec_uchar16){0, 1, 2, 3, 0, 1, 2, 3, 8, 9, 10, 11, 8, 9, 10, 11}));
}

SM_INLINE sm_int __sm_low_words(sm_int x) {
    return spu_shuffle(x, x, (__extension__(vec_uchar16){4, 5, 6, 7, 4, 5, 6, 7, 12, 13, 14, 15, 12, 13, 14, 15}));
}

SM_INLINE sm_int __sm_join_words(sm_int high, sm_int low) { return sm_iselect(__extension__(sm_int){-1, 0, -1, 0}, high, low); }

SM_INLINE sm_real sm_k(double c) { return __extension__(sm_real){c, c}; }
SM_INLINE sm_int sm_top(sm_real x) { return __sm_high_words((sm_int)x); }
SM_INLINE sm_real sm_from_top(sm_int top) { return (sm_real)(top & __extension__(sm_int){-1, 0, -1, 0}); }
SM_INLINE sm_wide sm_widen(sm_int n) { return (sm_wide)__sm_join_words(n >> 31, n); }

SM_INLINE sm_int sm_narrow(sm_wide n) {
    sm_int high = __sm_high_words((sm_int)n), low = __sm_low_words((sm_int)n);
    return sm_iselect(sm_ieq(high, low >> 31), low, (high >> 31) ^ 0x7fffffff);
}

SM_INLINE sm_int sm_same(sm_real a, sm_real b) {
    sm_int equal = sm_ieq((sm_int)a, (sm_int)b);
    return __sm_high_words(equal) & __sm_low_words(equal);
}

SM_INLINE sm_int sm_above(sm_real a, sm_real b) {
    sm_int greater = (sm_int)spu_cmpgt((vec_uint4)a, (vec_uint4)b);
    return __sm_high_words(sm_iselect(sm_ieq((sm_int)a, (sm_int)b), spu_rlqwbyte(greater, 4), greater));
}

SM_INLINE sm_real sm_add_ulps(sm_real x, sm_int n) {
    sm_int step = (sm_int)sm_widen(n);
    return (sm_real)spu_addx((sm_int)x, step, __sm_join_words(spu_rlqwbyte(spu_genc((sm_int)x, step), 4), sm_ik(0)));
}

/* Near 1.5 * 2^52 the last bit is worth 1, so the low word of such a sum is an integer. */
SM_INLINE sm_real sm_nearest(sm_real a, sm_real b, sm_int *n) {
    sm_real sum = sm_fma(a, b, sm_k(6755399441055744.0));
    *n = __sm_low_words((sm_int)sum);
    return sm_sub(sum, sm_k(6755399441055744.0));
}

SM_INLINE sm_real sm_from_int(sm_int n) {
    return sm_sub((sm_real)__sm_join_words(0x43380000 + (n >> 31), n), sm_k(6755399441055744.0));
}

SM_INLINE sm_real sm_trunc(sm_real x) {
    sm_int exponent = (sm_top(x) >> 20 & 0x7ff) - 1023;
    /* How many of each word's leading bits are at or above the binary point. */
    sm_int kept = exponent + __extension__(sm_int){12, -20, 12, -20};
    sm_int fraction = spu_rlmask(sm_ik(-1), -kept & sm_igt(kept, sm_ik(0))) & sm_igt(sm_ik(32), kept);
    return (sm_real)((sm_int)x & ~sm_iselect(exponent >> 31, __extension__(sm_int){0x7fffffff, -1, 0x7fffffff, -1}, fraction));
}

SM_INLINE sm_real sm_rint(sm_real x) {
    sm_real sign = sm_and(x, sm_from_top(sm_ik(~0x7fffffff))), shift = sm_or(sign, sm_k(4503599627370496.0));
    sm_int small = sm_igt(sm_ik(0x43300000), sm_top(x) & 0x7fffffff);
    /* A denormal must round as a small number does, not as zero. */
    sm_int denormal = sm_ieq(sm_top(x) & 0x7ff00000, sm_ik(0)) & ~sm_same(x, sign);
    sm_real rounded = sm_sub(sm_add(sm_or(x, sm_from_top(denormal & 0x100000)), shift), shift);
    return (sm_real)sm_iselect(small & __extension__(sm_int){0x7fffffff, -1, 0x7fffffff, -1}, (sm_int)rounded, (sm_int)x);
}

/* The estimates take one Newton step in single precision, which is much faster than double. */
SM_INLINE sm_real sm_recip_estimate(sm_real x) {
    vec_float4 single = spu_roundtf(x), y = spu_re(single);
    return spu_extend(spu_madd(spu_nmsub(single, y, spu_splats(1.0f)), y, y));
}

SM_INLINE sm_real sm_rsqrt_estimate(sm_real x) {
    vec_float4 single = spu_roundtf(x), y = spu_rsqrte(single);
    return spu_extend(spu_madd(spu_nmsub(spu_mul(single, y), y, spu_splats(1.0f)), spu_mul(y, spu_splats(0.5f)), y));
}
