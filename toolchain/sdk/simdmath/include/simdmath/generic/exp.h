/* Exponentials and hyperbolic functions. All write x as n log(2) + r, with |r| at most log(2) / 2. */

/* Beyond this, exp overflows or underflows whatever small factor follows. */
#define SM_EXP_LIMIT SM_BY_PRECISION(150, 1200)

/* Returns an exact part of r for the sum x + low, and the rest of it in *rest. */
SM_INLINE sm_real SM(_exp_reduce)(sm_real x, sm_real low, sm_int *n, sm_real *rest) {
    sm_real whole = sm_nearest(x, sm_constant(LOG2_E_0), n);
    *rest = sm_fnms(whole, sm_constant(LN2_1), low);
    return sm_fnms(whole, sm_constant(LN2_0), x);
}

/* exp(r + rest) - 1 - r. */
SM_INLINE sm_real SM(_exp_tail)(sm_real r, sm_real rest) {
    sm_real sum = sm_add(r, rest);
    return sm_fma(sm_mul(sum, sum), sm_polynomial(exp, sum), rest);
}

/* exp(x + low) / 2^n, to little more than half a unit. */
SM_INLINE sm_real SM(_exp_extended)(sm_real x, sm_real low, sm_int *n) {
    sm_real rest, error, r = SM(_exp_reduce)(sm_clamp(x, SM_EXP_LIMIT), sm_keep(sm_under(x, SM_EXP_LIMIT), low), n, &rest);
    sm_real head = sm_fast_two_sum(sm_k(1), r, &error);
    return sm_add_nearest(head, sm_add(error, SM(_exp_tail)(r, rest)));
}

SM_INLINE sm_real SM(exp)(sm_real x) {
    sm_int n;
    sm_real rest, r = SM(_exp_reduce)(sm_clamp(x, SM_EXP_LIMIT), sm_k(0), &n, &rest);
    return sm_nan_if(sm_is_nan(x), sm_scale(sm_add(sm_k(1), sm_add(r, SM(_exp_tail)(r, rest))), n));
}

SM_INLINE sm_real SM(exp2)(sm_real x) {
    sm_int n;
    sm_real limited = sm_clamp(x, SM_BY_PRECISION(200, 1200));
    sm_real f = sm_sub(limited, sm_nearest(limited, sm_k(1), &n)), r = sm_mul(f, sm_constant(LN2_0));
    sm_real above_one = sm_fma(f, sm_constant(LN2_0), sm_mul(sm_mul(r, r), sm_polynomial(exp, r)));
    return sm_nan_if(sm_is_nan(x), sm_scale(sm_add(sm_k(1), above_one), n));
}

/* 2^n (1 - 2^-n + r + tail). For n = 0 nothing is added to r that would round it. */
SM_INLINE sm_real SM(_expm1_finite)(sm_real x) {
    sm_int n;
    sm_real rest, r = SM(_exp_reduce)(x, sm_k(0), &n, &rest);
    sm_real offset = sm_sub(sm_k(1), sm_power_of_two(-sm_imin(n, sm_ik(SM_BIAS))));
    return sm_scale(sm_add(sm_add(offset, r), SM(_exp_tail)(r, rest)), n);
}

SM_INLINE sm_real SM(expm1)(sm_real x) {
    sm_real result = SM(_expm1_finite)(sm_clamp(x, SM_EXP_LIMIT));
    result = sm_select(sm_is_negative(x) & ~sm_under(x, SM_BY_PRECISION(17.5, 37.5)), sm_k(-1), result);
    return sm_nan_if(sm_is_nan(x), sm_or_tiny(result, x));
}

/* (exp(|x|) + sign exp(-|x|)) / 2, which is 2^(n - 1) ((1 + u) cosh(r) + (1 - u) sinh(r)) for u = sign 4^-n. */
SM_INLINE sm_real SM(_hyperbolic)(sm_real x, sm_real sign) {
    sm_int n;
    sm_real rest, r = SM(_exp_reduce)(sm_abs(sm_clamp(x, SM_EXP_LIMIT)), sm_k(0), &n, &rest);
    sm_real sum = sm_add(r, rest), z = sm_mul(sum, sum);
    sm_real even = sm_mul(z, sm_polynomial(cosh, z)), odd = sm_fma(sm_mul(sum, z), sm_polynomial(sinh, z), rest);
    sm_real u = sm_or(sm_power_of_two(-sm_imin(n + n, sm_ik(SM_BIAS))), sign);
    sm_real plus = sm_add(sm_k(1), u), minus = sm_sub(sm_k(1), u);
    return sm_scale(sm_add_nearest(sm_fma(minus, r, plus), sm_fma(plus, even, sm_mul(minus, odd))), n - 1);
}

SM_INLINE sm_real SM(cosh)(sm_real x) { return sm_nan_if(sm_is_nan(x), SM(_hyperbolic)(x, sm_k(0))); }

SM_INLINE sm_real SM(sinh)(sm_real x) {
    return sm_nan_if(sm_is_nan(x), sm_or_tiny(sm_or(SM(_hyperbolic)(x, sm_neg(sm_k(0))), sm_sign(x)), x));
}

SM_INLINE sm_real SM(tanh)(sm_real x) {
    sm_real a = sm_abs(sm_clamp(x, 20)), t = SM(_expm1_finite)(sm_add(a, a));
    sm_real result = sm_select(sm_under(x, SM_BY_PRECISION(9, 19)), sm_quotient(t, sm_add(t, sm_k(2))), sm_k(1));
    return sm_nan_if(sm_is_nan(x), sm_or_tiny(sm_or(result, sm_sign(x)), x));
}
