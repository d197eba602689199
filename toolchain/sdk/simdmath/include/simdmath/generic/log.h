/* Logarithms, inverse hyperbolic functions and pow. All write x as 2^e m, with m between sqrt(1/2) and sqrt(2). */

SM_INLINE sm_real SM(_log_reduce)(sm_real x, sm_int *e) {
    sm_real m = sm_split(x, e);
    sm_int halve = ~sm_under(m, 1.4140625);
    *e -= halve;
    return sm_xor(m, sm_from_top(halve & 1 << SM_SHIFT));
}

/* log(1 + f) - f. */
SM_INLINE sm_real SM(_log_tail)(sm_real f) { return sm_mul(sm_mul(f, f), sm_polynomial(log, f)); }

/* log(2^e (1 + f)). */
SM_INLINE sm_real SM(_log_sum)(sm_real f, sm_int e) {
    sm_real whole = sm_from_int(e);
    sm_real tail = sm_fma(sm_mul(f, f), sm_polynomial(log, f), sm_mul(whole, sm_constant(LN2_1)));
    return sm_fma(whole, sm_constant(LN2_0), sm_add(f, tail));
}

/* Replaces the logarithm of an x that is not positive and finite. */
SM_INLINE sm_real SM(_log_special)(sm_real result, sm_real x) {
    return sm_select(sm_is_zero(x), sm_neg(sm_huge()), sm_nan_if(sm_is_negative(x), sm_or_special(result, x)));
}

SM_INLINE sm_real SM(log)(sm_real x) {
    sm_int e;
    sm_real f = sm_sub(SM(_log_reduce)(x, &e), sm_k(1));
    return SM(_log_special)(SM(_log_sum)(f, e), x);
}

SM_INLINE sm_real SM(log2)(sm_real x) {
    sm_int e;
    sm_real f = sm_sub(SM(_log_reduce)(x, &e), sm_k(1));
    sm_real tail = sm_fma(SM(_log_tail)(f), sm_constant(LOG2_E_0), sm_mul(f, sm_constant(LOG2_E_1)));
    return SM(_log_special)(sm_add(sm_from_int(e), sm_fma(f, sm_constant(LOG2_E_0), tail)), x);
}

SM_INLINE sm_real SM(log10)(sm_real x) {
    sm_int e;
    sm_real f = sm_sub(SM(_log_reduce)(x, &e), sm_k(1)), whole = sm_from_int(e);
    sm_real tail = sm_fma(f, sm_constant(LOG10_E_1), sm_mul(whole, sm_constant(LOG10_2_SHORT_1)));
    tail = sm_fma(f, sm_constant(LOG10_E_0), sm_fma(SM(_log_tail)(f), sm_constant(LOG10_E_0), tail));
    return SM(_log_special)(sm_add_nearest(sm_mul(whole, sm_constant(LOG10_2_SHORT_0)), tail), x);
}

/* log(2^doublings (1 + x)). The rounded 1 + x only chooses e; f is then taken from x itself. */
SM_INLINE sm_real SM(_log1p_finite)(sm_real x, sm_int doublings) {
    sm_int e;
    sm_real m = SM(_log_reduce)(sm_add(x, sm_k(1)), &e), factor = sm_power_of_two(-sm_imin(e, sm_ik(64)));
    sm_real f = sm_select(sm_under(x, SM_LARGE), sm_fma(x, factor, sm_sub(factor, sm_k(1))), sm_sub(m, sm_k(1)));
    return SM(_log_sum)(f, e + doublings);
}

SM_INLINE sm_real SM(log1p)(sm_real x) {
    return sm_or_tiny(SM(_log_special)(SM(_log1p_finite)(x, sm_ik(0)), sm_add(x, sm_k(1))), x);
}

/* log1p(a + a^2 / (1 + sqrt(1 + a^2))), or log(2a) where the square could overflow. */
SM_INLINE sm_real SM(asinh)(sm_real x) {
    sm_int large = ~sm_under(x, SM_LARGE);
    sm_real a = sm_abs(x), divisor = sm_add(sm_k(1), sm_root(sm_fma(a, a, sm_k(1))));
    sm_real result = SM(_log1p_finite)(sm_select(large, a, sm_fma(a, sm_quotient(a, divisor), a)), -large);
    return sm_or_special(sm_or_tiny(sm_or(result, sm_sign(x)), x), x);
}

SM_INLINE sm_real SM(acosh)(sm_real x) {
    sm_int large = ~sm_under(x, SM_LARGE);
    sm_real t = sm_sub(x, sm_k(1));
    sm_real result = SM(_log1p_finite)(sm_select(large, x, sm_add(t, sm_root(sm_fma(t, t, sm_add(t, t))))), -large);
    return sm_nan_if(sm_is_negative(x) | sm_under(x, 1), sm_or_special(result, x));
}

SM_INLINE sm_real SM(atanh)(sm_real x) {
    sm_real a = sm_abs(x), ratio = sm_quotient(sm_add(a, a), sm_sub(sm_k(1), a));
    sm_real result = sm_select(sm_under(x, 1), sm_mul(SM(_log1p_finite)(ratio, sm_ik(0)), sm_k(0.5)), sm_huge());
    return sm_nan_if(sm_above(a, sm_k(1)), sm_or_tiny(sm_or(result, sm_sign(x)), x));
}

/* log|x| as the result plus *low, with ten more bits than either has. For s = (m - 1) / (m + 1),
   log(m) is 2s + 2s^3/3 + ..., and the rounding errors of those two terms are kept. */
SM_INLINE sm_real SM(_log_extended)(sm_real x, sm_real *low) {
    sm_int e;
    sm_real m = SM(_log_reduce)(x, &e), whole = sm_from_int(e), f = sm_sub(m, sm_k(1));
    sm_real divisor = sm_add(m, sm_k(1)), divisor_low = sm_sub(m, sm_sub(divisor, sm_k(1)));
    sm_real s = sm_quotient(f, divisor);
    sm_real s_low = sm_mul(sm_fnms(s, divisor_low, sm_fnms(s, divisor, f)), sm_recip_near(divisor));
    sm_real z = sm_mul(s, s), cube = sm_mul(z, s), cube_low = sm_fma(sm_fms(s, s, z), s, sm_fms(z, s, cube));
    sm_real term = sm_mul(cube, sm_constant(TWO_THIRDS_0)), first_error, second_error;
    sm_real rest = sm_fma(cube, sm_constant(TWO_THIRDS_1), sm_fms(cube, sm_constant(TWO_THIRDS_0), term));
    sm_real sum = sm_fast_two_sum(sm_add(s, s), term, &first_error);
    sum = sm_fast_two_sum(sm_mul(whole, sm_constant(LN2_SHORT_0)), sum, &second_error);
    rest = sm_fma(cube_low, sm_constant(TWO_THIRDS_0), rest);
    /* The derivative of the series is 2 (1 + z + z^2 + ...). */
    rest = sm_fma(sm_add(s_low, s_low), sm_fma(z, z, sm_add(z, sm_k(1))), rest);
    rest = sm_add(rest, sm_fma(whole, sm_constant(LN2_SHORT_1), sm_add(first_error, second_error)));
    return sm_fast_two_sum(sum, sm_fma(sm_mul(cube, z), sm_polynomial(log_ratio, z), rest), low);
}

SM_INLINE sm_real SM(pow)(sm_real x, sm_real y) {
    /* At 2^64, y is an even integer that sends every |x| but 1 out of range, just as infinity does. */
    sm_real limited = sm_clamp(y, 16 * SM_LARGE), low, high = SM(_log_extended)(x, &low), product = sm_mul(limited, high);
    sm_int n, integer = sm_same(limited, sm_trunc(limited)), extreme = sm_is_zero(x) | sm_is_huge(x);
    sm_real result = SM(_exp_extended)(product, sm_fma(limited, low, sm_fms(limited, high, product)), &n);
    result = sm_select(extreme, sm_keep(~(sm_is_zero(x) ^ sm_is_negative(y)), sm_huge()), sm_scale(result, n));
    result = sm_or(result, sm_keep(integer & sm_is_odd(limited), sm_sign(x)));
    result = sm_nan_if(SM(_unordered)(x, y) | (sm_is_negative(x) & ~integer & ~extreme), result);
    return sm_select(sm_is_zero(y) | sm_same(x, sm_k(1)), sm_k(1), result);
}
