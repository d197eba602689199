/* The functions of 64-bit integers, which only the SPU has. */

#define SM_SUFFIX d2

SM_INLINE sm_wide __sm_negate_doublewords_if(sm_int mask, sm_wide x) { return (sm_wide)sm_add_ulps((sm_real)((sm_int)x ^ mask), -mask); }
SM_INLINE sm_wide _negatell2(sm_wide x) { return __sm_negate_doublewords_if(sm_ik(-1), x); }
SM_INLINE sm_wide _llabsi2(sm_wide x) { return __sm_negate_doublewords_if(sm_is_negative((sm_real)x), x); }
SM_INLINE sm_real _scalbllnd2(sm_real x, sm_wide n) { return _ldexpd2(x, n); }

/* Converts an integer, one word at a time. */
SM_INLINE sm_wide __sm_to_doublewords(sm_real x) {
    sm_int high, low;
    sm_real a = sm_abs(x), upper = sm_trunc(sm_mul(a, sm_k(1 / 4294967296.0)));
    sm_nearest(upper, sm_k(1), &high);
    sm_nearest(sm_fnms(upper, sm_k(4294967296.0), a), sm_k(1), &low);
    return __sm_negate_doublewords_if(sm_is_negative(x), (sm_wide)__sm_join_words(high, low));
}

SM_INLINE llroundf4_t __sm_floats_to_doublewords(vec_float4 x) {
    llroundf4_t result;
    result.vll[0] = __sm_to_doublewords(spu_extend(spu_shuffle(x, x, (__extension__(vec_uchar16)(vec_uint4){0x00010203, 0, 0x04050607, 0}))));
    result.vll[1] = __sm_to_doublewords(spu_extend(spu_shuffle(x, x, (__extension__(vec_uchar16)(vec_uint4){0x08090a0b, 0, 0x0c0d0e0f, 0}))));
    return result;
}

SM_INLINE sm_wide _llrintd2(sm_real x) { return __sm_to_doublewords(_rintd2(x)); }
SM_INLINE sm_wide _llroundd2(sm_real x) { return __sm_to_doublewords(_roundd2(x)); }
SM_INLINE llroundf4_t _llrintf4(vec_float4 x) { return __sm_floats_to_doublewords(_rintf4(x)); }
SM_INLINE llroundf4_t _llroundf4(vec_float4 x) { return __sm_floats_to_doublewords(_roundf4(x)); }

/* One lane at a time, by the compiler's own division, whose time depends on the operands. */
SM_INLINE lldivu2_t _lldivu2(sm_flags x, sm_flags y) {
    lldivu2_t result;
    result.quot = __extension__(sm_flags){y[0] ? x[0] / y[0] : 0, y[1] ? x[1] / y[1] : 0};
    result.rem = __extension__(sm_flags){x[0] - result.quot[0] * y[0], x[1] - result.quot[1] * y[1]};
    return result;
}

SM_INLINE lldivi2_t _lldivi2(sm_wide x, sm_wide y) {
    lldivu2_t magnitudes = _lldivu2((sm_flags)_llabsi2(x), (sm_flags)_llabsi2(y));
    lldivi2_t result;
    result.quot = __sm_negate_doublewords_if(sm_is_negative(sm_xor((sm_real)x, (sm_real)y)), (sm_wide)magnitudes.quot);
    result.rem = __sm_negate_doublewords_if(sm_is_negative((sm_real)x), (sm_wide)magnitudes.rem);
    return result;
}

#undef SM_SUFFIX
