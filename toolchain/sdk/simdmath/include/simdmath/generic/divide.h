/* Quotients and remainders. They work on the significands, so that nothing overflows on the way. */

SM_INLINE sm_real SM(div)(sm_real x, sm_real y) {
    sm_int ex, ey, x_zero = sm_is_zero(x), y_zero = sm_is_zero(y), x_huge = sm_is_huge(x), y_huge = sm_is_huge(y);
    sm_real a = sm_split(x, &ex), b = sm_split(y, &ey), q = sm_quotient(a, b);
    if (!SM_IEEE) {
        /* Truncation may leave an exact quotient one unit low. */
        sm_real next = sm_add_ulps(q, sm_ik(1));
        q = sm_select(sm_is_negative(sm_fnms(next, b, a)), q, next);
    }
    q = sm_select(y_zero | x_huge, sm_huge(), sm_keep(~(x_zero | y_huge), sm_scale_any(q, ex - ey)));
    return sm_nan_if(SM(_unordered)(x, y) | (x_zero & y_zero) | (x_huge & y_huge), sm_or(q, sm_sign(sm_xor(x, y))));
}

SM_INLINE sm_real SM(recip)(sm_real x) { return SM(div)(sm_k(1), x); }

/* Long division, as many bits at a time as sm_nearest can give. Every step is exact.
   Returns |x| mod |y|, and sets *divisor to |y|, both in units of 2^*exponent. Where |x| is below a quarter of the unit,
   the result is only some number below a half. */
SM_INLINE sm_real SM(_long_division)(sm_real x, sm_real y, sm_real *divisor, sm_int *exponent, sm_int *quotient) {
    sm_int ex, digits, negative, excess, low_bits = sm_ik(0);
    sm_real rest = sm_split(x, &ex), b = sm_split(y, exponent), inverse = sm_recip_near(b);
    sm_int left = sm_imax(ex - *exponent, sm_ik(-2)) & ~sm_is_zero(y);
    do {
        sm_int step = sm_imin(left, sm_ik(SM_BY_PRECISION(19, 23)));
        rest = sm_mul(rest, sm_power_of_two(step));
        rest = sm_fnms(sm_nearest(rest, inverse, &digits), b, rest);
        low_bits = ((low_bits << sm_imax(step, sm_ik(0))) + digits) & 0x7f;
        left -= step;
    } while (sm_any(sm_igt(left, sm_ik(0))));
    negative = sm_is_negative(rest) & ~sm_is_zero(rest);
    rest = sm_abs(sm_add(rest, sm_keep(negative, b)));
    /* Only a directed rounding mode leaves a whole divisor. */
    excess = SM_DOUBLE ? ~sm_above(b, rest) : sm_ik(0);
    *divisor = b;
    *quotient = low_bits + negative - excess;
    return SM_DOUBLE ? sm_abs(sm_sub(rest, sm_keep(excess, b))) : rest;
}

SM_INLINE sm_real SM(fmod)(sm_real x, sm_real y) {
    sm_int e, quotient;
    sm_real b, rest = SM(_long_division)(x, y, &b, &e, &quotient);
    rest = sm_select(sm_above(sm_abs(y), sm_abs(x)), x, sm_or(sm_scale_any(rest, e), sm_sign(x)));
    return sm_nan_if(sm_is_huge(x) | sm_is_nan(y), sm_keep(~sm_is_zero(y), rest));
}

/* Gives seven bits of the quotient. */
SM_INLINE sm_real SM(remquo)(sm_real x, sm_real y, sm_wide *quotient) {
    sm_int e, q, opposite = sm_is_negative(sm_xor(x, y));
    sm_real b, rest = SM(_long_division)(x, y, &b, &e, &q), twice = sm_add(rest, rest);
    sm_int up = sm_above(twice, b) | (sm_same(twice, b) & sm_ieq(q & 1, sm_ik(1)));
    sm_int unchanged = sm_is_zero(x) | sm_is_huge(y) | (sm_above(sm_abs(y), sm_abs(x)) & ~up);
    rest = sm_scale_any(sm_select(up, sm_sub(b, rest), rest), e);
    rest = sm_xor(sm_select(up, sm_neg(rest), rest), sm_sign(x));
    q = (q - up) & 0x7f & ~unchanged;
    *quotient = sm_widen((q ^ opposite) - opposite);
    return sm_nan_if(sm_is_huge(x) | sm_is_nan(y) | sm_is_zero(y), sm_select(unchanged, x, rest));
}

SM_INLINE sm_real SM(remainder)(sm_real x, sm_real y) {
    sm_wide quotient;
    return SM(remquo)(x, y, &quotient);
}
