/* The error and gamma functions. */

/* erf(x), for |x| up to 1. */
SM_INLINE sm_real SM(_erf_small)(sm_real x) { return sm_fma(x, sm_polynomial(erf, sm_mul(x, x)), x); }

/* erfc|x|, for |x| from a half: exp(-x^2) / (|x| + 1/2), times a factor that hardly varies. */
SM_INLINE sm_real SM(_erfc_large)(sm_real x) {
    sm_int n;
    sm_real a = sm_abs(sm_clamp(x, SM_BY_PRECISION(10.5, 27.5))), square = sm_mul(a, a);
    sm_real gaussian = SM(_exp_extended)(sm_neg(square), sm_fnms(a, a, square), &n);
    sm_real factor = sm_polynomial(erfc, sm_quotient(sm_sub(a, sm_k(3)), sm_add(a, sm_k(3))));
    return sm_scale(sm_quotient(sm_mul(gaussian, factor), sm_add(a, sm_k(0.5))), n);
}

SM_INLINE sm_real SM(erf)(sm_real x) {
    sm_real a = sm_abs(x), result = sm_select(sm_under(x, 1), SM(_erf_small)(a), sm_add_nearest(sm_k(1), sm_neg(SM(_erfc_large)(x))));
    if (SM_DOUBLE) {
        /* Here erf is a multiple of x, which may be denormal. */
        sm_int e;
        sm_real m = sm_split(x, &e), multiple = sm_scale_any(sm_mul(m, sm_k(1.1283791670955126)), e);
        result = sm_select(sm_under(x, 1 / SM_LARGE), multiple, result);
    }
    return sm_nan_if(sm_is_nan(x), sm_or(result, sm_sign(x)));
}

SM_INLINE sm_real SM(erfc)(sm_real x) {
    sm_real large = SM(_erfc_large)(x);
    large = sm_select(sm_is_negative(x), sm_add_nearest(sm_k(2), sm_neg(large)), large);
    return sm_nan_if(sm_is_nan(x), sm_select(sm_under(x, 0.5), sm_sub(sm_k(1), SM(_erf_small)(x)), large));
}

/* lgamma(a) for a positive a, as the result plus *low. From 2.5 on it is Stirling's formula. Below that,
   gamma(a + 1) = a gamma(a) leads to a polynomial around 2, which keeps the zeros at 1 and 2 exact. */
SM_INLINE sm_real SM(_lgamma_extended)(sm_real a, sm_real *low) {
    sm_int two_steps = sm_under(a, 0.5), any_steps = sm_under(a, 1.5), small = sm_under(a, 2.5);
    sm_real log_low, log_high = SM(_log_extended)(sm_select(two_steps, sm_or_tiny(sm_fma(a, a, a), a), a), &log_low);
    sm_real t = sm_sub(a, sm_select(any_steps, sm_keep(~two_steps, sm_k(1)), sm_k(2))), slope = sm_polynomial(lgamma, t);
    sm_real inverse = sm_quotient(sm_k(1), sm_clamp(a, SM_LARGE)), shifted = sm_sub(a, sm_k(0.5));
    sm_real series = sm_fma(inverse, sm_polynomial(stirling, sm_mul(inverse, inverse)), sm_constant(STIRLING_1));
    /* Both have the form u v + w: t slope - log, or (a - 1/2) (log(a) - 1) + (log(2 pi) - 1) / 2. */
    sm_real u = sm_select(small, t, shifted), v = sm_select(small, slope, sm_sub(log_high, sm_k(1)));
    sm_real w = sm_select(small, sm_keep(any_steps, sm_neg(log_high)), sm_constant(STIRLING_0));
    sm_real rest = sm_select(small, sm_keep(any_steps, sm_neg(log_low)), sm_fma(shifted, log_low, series));
    sm_real product = sm_mul(u, v), error, sum = sm_two_sum(product, w, &error);
    sum = sm_fast_two_sum(sum, sm_add(sm_add(sm_fms(u, v, product), error), rest), low);
    return sm_select(sm_is_huge(product), sm_huge(), sum);
}

/* |a sin(pi a) / pi|, which is 1 / |gamma(a) gamma(-a)|. */
SM_INLINE sm_real SM(_reflection)(sm_real a) {
    sm_real f = sm_sub(a, sm_trunc(a)), z;
    f = sm_select(sm_under(f, 0.5), f, sm_sub(sm_k(1), f));
    z = sm_mul(f, f);
    return sm_mul(a, sm_fma(sm_mul(f, z), sm_polynomial(sin_pi, z), f));
}

SM_INLINE sm_real SM(lgamma)(sm_real x) {
    sm_real a = sm_abs(x), low, result = SM(_lgamma_extended)(a, &low);
    sm_int reflect = sm_is_negative(x) & ~sm_under(x, 1 / SM_LARGE);
    if (sm_any(reflect)) {
        sm_real log_low, log_high = SM(_log_extended)(SM(_reflection)(a), &log_low);
        result = sm_select(reflect, sm_neg(sm_add(sm_add(result, log_high), sm_add(low, log_low))), result);
    }
    result = sm_select(sm_is_zero(x) | (reflect & sm_same(x, sm_trunc(x))), sm_huge(), result);
    return sm_or_special(result, a);
}

SM_INLINE sm_real SM(tgamma)(sm_real x) {
    sm_real a = sm_abs(sm_clamp(x, 256)), whole = sm_trunc(x), low, high = SM(_lgamma_extended)(a, &low);
    sm_int n, integer = sm_same(x, whole), reflect = sm_is_negative(x) & ~sm_under(x, 1 / SM_LARGE);
    sm_real m = SM(_exp_extended)(high, low, &n), result = sm_scale(m, n);
    /* A factorial is an integer. */
    result = sm_select(integer, SM(round)(result), result);
    result = sm_or(sm_select(sm_is_zero(x), sm_huge(), result), sm_sign(x));
    if (sm_any(reflect)) {
        sm_real reflected = sm_scale(sm_quotient(sm_k(1), sm_mul(m, SM(_reflection)(a))), -n);
        reflected = sm_or(sm_keep(sm_under(x, 256), reflected), sm_keep(~sm_is_odd(whole), sm_sign(x)));
        result = sm_select(reflect, sm_nan_if(integer, reflected), result);
    }
    return sm_nan_if(sm_is_nan(x), result);
}
