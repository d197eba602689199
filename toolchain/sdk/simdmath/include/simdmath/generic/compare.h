/* Signs, classes, comparisons and exponents. Comparisons work on the bits, so they tell denormals apart. */

SM_INLINE sm_real SM(fabs)(sm_real x) { return sm_abs(x); }
SM_INLINE sm_real SM(negate)(sm_real x) { return sm_neg(x); }
SM_INLINE sm_real SM(copysign)(sm_real x, sm_real y) { return sm_with_sign(x, y); }
SM_INLINE sm_real SM(fma)(sm_real x, sm_real y, sm_real z) { return sm_fma(x, y, z); }

SM_INLINE sm_int SM(_below_normal)(sm_real x) { return sm_ieq(sm_top(x) & SM_EXPONENT_MASK, sm_ik(0)); }
SM_INLINE sm_int SM(_unordered)(sm_real x, sm_real y) { return sm_is_nan(x) | sm_is_nan(y); }
SM_INLINE sm_int SM(_both_zero)(sm_real x, sm_real y) { return sm_same(sm_abs(sm_or(x, y)), sm_k(0)); }
SM_INLINE sm_int SM(_equal)(sm_real x, sm_real y) { return (sm_same(x, y) | SM(_both_zero)(x, y)) & ~sm_is_nan(x); }

/* x < y, with -0 before 0, and no regard for NaNs. */
SM_INLINE sm_int SM(_precedes)(sm_real x, sm_real y) {
    return sm_iselect(sm_is_negative(sm_or(x, y)), sm_above(x, y), sm_above(y, x));
}

SM_INLINE sm_int SM(_less)(sm_real x, sm_real y) { return SM(_precedes)(x, y) & ~(SM(_both_zero)(x, y) | SM(_unordered)(x, y)); }

SM_INLINE sm_flags SM(signbit)(sm_real x) { return (sm_flags)sm_is_negative(x); }
SM_INLINE sm_flags SM(is0denorm)(sm_real x) { return (sm_flags)SM(_below_normal)(x); }
SM_INLINE sm_flags SM(isnan)(sm_real x) { return (sm_flags)sm_is_nan(x); }
SM_INLINE sm_flags SM(isinf)(sm_real x) { return (sm_flags)(sm_is_huge(x) & ~sm_is_nan(x)); }
SM_INLINE sm_flags SM(isfinite)(sm_real x) { return (sm_flags)~sm_is_huge(x); }
SM_INLINE sm_flags SM(isnormal)(sm_real x) { return (sm_flags) ~(sm_is_huge(x) | SM(_below_normal)(x)); }
SM_INLINE sm_flags SM(isunordered)(sm_real x, sm_real y) { return (sm_flags)SM(_unordered)(x, y); }
SM_INLINE sm_flags SM(isequal)(sm_real x, sm_real y) { return (sm_flags)SM(_equal)(x, y); }
SM_INLINE sm_flags SM(isless)(sm_real x, sm_real y) { return (sm_flags)SM(_less)(x, y); }
SM_INLINE sm_flags SM(isgreater)(sm_real x, sm_real y) { return (sm_flags)SM(_less)(y, x); }
SM_INLINE sm_flags SM(islessequal)(sm_real x, sm_real y) { return (sm_flags) ~(SM(_less)(y, x) | SM(_unordered)(x, y)); }
SM_INLINE sm_flags SM(isgreaterequal)(sm_real x, sm_real y) { return SM(islessequal)(y, x); }
SM_INLINE sm_flags SM(islessgreater)(sm_real x, sm_real y) { return (sm_flags) ~(SM(_equal)(x, y) | SM(_unordered)(x, y)); }

/* newlib and glibc agree on FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL and FP_NORMAL: 0 to 4. A true mask is -1. */
SM_INLINE sm_wide SM(fpclassify)(sm_real x) {
    sm_int finite = 4 + SM(_below_normal)(x) + sm_same(sm_abs(x), sm_k(0));
    return sm_widen(sm_iselect(sm_is_huge(x), 1 + sm_is_nan(x), finite));
}

SM_INLINE sm_real SM(fmax)(sm_real x, sm_real y) { return sm_select((SM(_precedes)(x, y) | sm_is_nan(x)) & ~sm_is_nan(y), y, x); }
SM_INLINE sm_real SM(fmin)(sm_real x, sm_real y) { return sm_select((SM(_precedes)(y, x) | sm_is_nan(x)) & ~sm_is_nan(y), y, x); }
SM_INLINE sm_real SM(fdim)(sm_real x, sm_real y) { return sm_keep(SM(_less)(y, x) | SM(_unordered)(x, y), sm_sub(x, y)); }

SM_INLINE sm_real SM(nextafter)(sm_real x, sm_real y) {
    sm_real from = sm_select(sm_same(sm_abs(x), sm_k(0)), sm_sign(y), x);
    sm_int inwards = sm_is_negative(sm_xor(from, y)) | sm_above(sm_abs(from), sm_abs(y));
    return sm_nan_if(SM(_unordered)(x, y), sm_select(SM(_equal)(x, y), y, sm_add_ulps(from, inwards | 1)));
}

SM_INLINE sm_real SM(frexp)(sm_real x, sm_wide *exponent) {
    sm_int e, special = sm_is_zero(x) | sm_is_huge(x);
    sm_real fraction = sm_xor(sm_split(x, &e), sm_from_top(sm_ik(1 << SM_SHIFT)));
    *exponent = sm_widen((e + 1) & ~special);
    return sm_or_special(sm_or(sm_keep(~special, fraction), sm_sign(x)), x);
}

SM_INLINE sm_real SM(ldexp)(sm_real x, sm_wide exponent) {
    sm_int e, n = sm_imax(sm_imin(sm_narrow(exponent), sm_ik(4096)), sm_ik(-4096));
    sm_real m = sm_split(x, &e);
    return sm_or_special(sm_or(sm_keep(~sm_is_zero(x), sm_scale_any(m, e + n)), sm_sign(x)), x);
}

/* FP_ILOGB0 is -INT_MAX, and FP_ILOGBNAN is INT_MAX. */
SM_INLINE sm_wide SM(ilogb)(sm_real x) {
    sm_int e;
    sm_split(x, &e);
    return sm_widen(sm_iselect(sm_is_huge(x), sm_ik(0x7fffffff), sm_iselect(sm_is_zero(x), sm_ik(-0x7fffffff), e)));
}

SM_INLINE sm_real SM(logb)(sm_real x) {
    sm_int e;
    sm_split(x, &e);
    return sm_or_special(sm_select(sm_is_zero(x), sm_neg(sm_huge()), sm_from_int(e)), sm_abs(x));
}
