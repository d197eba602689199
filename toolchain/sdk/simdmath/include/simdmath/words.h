/* The functions that only vectors of 32-bit lanes have: integers, and the fast forms. */

#define SM_SUFFIX f4

#ifdef __SPU__
SM_INLINE sm_int __sm_to_signed(sm_real x) { return spu_convts(x, 0); }
SM_INLINE sm_flags __sm_to_unsigned(sm_real x) { return spu_convtu(x, 0); }
SM_INLINE sm_real __sm_from_unsigned(sm_flags n) { return spu_convtf(n, 0); }
#else
SM_INLINE sm_int __sm_to_signed(sm_real x) { return vec_cts(x, 0); }
SM_INLINE sm_flags __sm_to_unsigned(sm_real x) { return vec_ctu(x, 0); }
SM_INLINE sm_real __sm_from_unsigned(sm_flags n) { return vec_ctf(n, 0); }
#endif

SM_INLINE sm_int _irintf4(sm_real x) { return __sm_to_signed(_rintf4(x)); }
SM_INLINE sm_int _iroundf4(sm_real x) { return __sm_to_signed(_roundf4(x)); }
SM_INLINE sm_real _scalbnf4(sm_real x, sm_int n) { return _ldexpf4(x, n); }

/* The manual allows these three a limited range. Ours are the full forms. */
SM_INLINE sm_real _ceilf4_fast(sm_real x) { return _ceilf4(x); }
SM_INLINE sm_real _floorf4_fast(sm_real x) { return _floorf4(x); }
SM_INLINE sm_real _fmodf4_fast(sm_real x, sm_real y) { return _fmodf4(x, y); }

SM_INLINE sm_real _recipf4_fast(sm_real x) {
    sm_real y = sm_select(sm_is_huge(x), sm_recip_estimate(x), sm_recip_near(x));
    return sm_select(sm_is_zero(x), sm_or(sm_huge(), sm_sign(x)), y);
}

SM_INLINE sm_real _divf4_fast(sm_real x, sm_real y) {
    sm_real quotient = sm_mul(x, _recipf4_fast(y));
#ifdef __SPU__
    /* A product with HUGE_VALF need not be huge. */
    quotient = sm_select(sm_is_zero(y), sm_or(sm_huge(), sm_sign(sm_xor(x, y))), quotient);
#endif
    return quotient;
}

SM_INLINE sm_real _sqrtf4_fast(sm_real x) {
    sm_real y = sm_rsqrt_estimate(x), root = sm_mul(x, y);
    root = sm_fma(sm_fnms(root, y, sm_k(1)), sm_mul(root, sm_k(0.5)), root);
    return sm_select(sm_is_zero(x), sm_sign(x), sm_select(sm_is_huge(x) & ~sm_is_negative(x), x, root));
}

SM_INLINE sm_int __sm_negate_words_if(sm_int mask, sm_int x) { return (sm_int)((sm_flags)(x ^ mask) - (sm_flags)mask); }
SM_INLINE sm_int _negatei4(sm_int x) { return (sm_int) - (sm_flags)x; }
SM_INLINE sm_int _absi4(sm_int x) { return __sm_negate_words_if(x >> 31, x); }

/* A reciprocal that is a little too small gives 19 bits of the quotient at a time, and never too much. */
SM_INLINE divu4_t _divu4(sm_flags x, sm_flags y) {
    sm_real inverse = sm_mul(sm_recip_near(__sm_from_unsigned(y)), sm_k(1 - 1.0 / (1 << 20)));
    sm_flags first = __sm_to_unsigned(sm_mul(__sm_from_unsigned(x), inverse)), rest = x - first * y;
    sm_flags second = __sm_to_unsigned(sm_mul(__sm_from_unsigned(rest), inverse)), one_more;
    divu4_t result;
    rest -= second * y;
    one_more = (sm_flags)~sm_above((sm_real)y, (sm_real)rest);
    result.quot = (first + second - one_more) & (sm_flags)~sm_ieq((sm_int)y, sm_ik(0));
    result.rem = rest - (y & one_more);
    return result;
}

SM_INLINE divi4_t _divi4(sm_int x, sm_int y) {
    divu4_t magnitudes = _divu4((sm_flags)_absi4(x), (sm_flags)_absi4(y));
    divi4_t result;
    result.quot = __sm_negate_words_if((x ^ y) >> 31, (sm_int)magnitudes.quot);
    result.rem = __sm_negate_words_if(x >> 31, (sm_int)magnitudes.rem);
    return result;
}

#undef SM_SUFFIX
