/* What the algorithms share: tests, exponents, exact sums, quotients and roots. */

/* One value for floats and another for doubles. */
#define SM_BY_PRECISION(for_float, for_double) (SM_DOUBLE ? (for_double) : (for_float))
#define SM_BIAS SM_BY_PRECISION(127, 1023)
/* Where the exponent starts in the top word. */
#define SM_SHIFT SM_BY_PRECISION(23, 20)
#define SM_EXPONENT_MASK SM_BY_PRECISION(0x7f800000, 0x7ff00000)
/* 2^60, beside which 1 is nothing in either precision, and whose square the estimates still take. */
#define SM_LARGE 1152921504606846976.0

#define SM_CONSTANT(name, value) \
    SM_INLINE sm_real SM(_sm_constant_##name##_)(void) { return sm_k(value); }

/* The odd and even terms make two chains, which the processor overlaps. The constant term comes last, for accuracy. */
#define SM_POLYNOMIAL(name, ...)                                                                \
    SM_INLINE sm_real SM(_sm_polynomial_##name##_)(sm_real x) {                                 \
        const double terms[] = {__VA_ARGS__};                                                   \
        const int last = sizeof terms / sizeof *terms - 1;                                      \
        sm_real square = sm_mul(x, x), odd = sm_k(terms[(last - 1) | 1]), even = sm_k(terms[last & -2]); \
        int i;                                                                                  \
        _Pragma("GCC unroll 16") for (i = ((last - 1) | 1) - 2; i > 0; i -= 2)                  \
            odd = sm_fma(odd, square, sm_k(terms[i]));                                          \
        _Pragma("GCC unroll 16") for (i = (last & -2) - 2; i > 0; i -= 2)                       \
            even = sm_fma(even, square, sm_k(terms[i]));                                        \
        return sm_fma(last > 1 ? sm_fma(even, x, odd) : odd, x, sm_k(terms[0]));                \
    }

SM_INLINE sm_real sm_sign(sm_real x) { return sm_and(x, sm_from_top(sm_ik(~0x7fffffff))); }
SM_INLINE sm_real sm_abs(sm_real x) { return sm_xor(x, sm_sign(x)); }
SM_INLINE sm_real sm_neg(sm_real x) { return sm_xor(x, sm_from_top(sm_ik(~0x7fffffff))); }
SM_INLINE sm_real sm_with_sign(sm_real magnitude, sm_real x) { return sm_or(sm_abs(magnitude), sm_sign(x)); }
SM_INLINE sm_real sm_keep(sm_int mask, sm_real x) { return sm_select(mask, x, sm_k(0)); }
SM_INLINE sm_int sm_imin(sm_int a, sm_int b) { return sm_iselect(sm_igt(a, b), b, a); }
SM_INLINE sm_int sm_imax(sm_int a, sm_int b) { return sm_iselect(sm_igt(a, b), a, b); }
SM_INLINE sm_real sm_power_of_two(sm_int n) { return sm_from_top((n + SM_BIAS) << SM_SHIFT); }
/* HUGE_VAL: infinity, or the largest number where there is none. */
SM_INLINE sm_real sm_huge(void) { return sm_from_top(sm_ik(SM_IEEE ? SM_EXPONENT_MASK : 0x7fffffff)); }

/* |x| < limit, which is false for a NaN. The limit must fit in the top word, as any number of 21 bits does. */
SM_INLINE sm_int sm_under(sm_real x, double limit) { return sm_igt(sm_top(sm_k(limit)), sm_top(x) & 0x7fffffff); }
/* Limits the magnitude. A NaN becomes the limit too. */
SM_INLINE sm_real sm_clamp(sm_real x, double limit) { return sm_select(sm_under(x, limit), x, sm_or(sm_k(limit), sm_sign(x))); }
SM_INLINE sm_int sm_is_negative(sm_real x) { return sm_igt(sm_ik(0), sm_top(x)); }
/* Infinite or NaN. */
SM_INLINE sm_int sm_is_huge(sm_real x) { return SM_IEEE ? sm_ieq(sm_top(x) & SM_EXPONENT_MASK, sm_ik(SM_EXPONENT_MASK)) : sm_ik(0); }
SM_INLINE sm_int sm_is_nan(sm_real x) { return SM_IEEE ? sm_above(sm_abs(x), sm_huge()) : sm_ik(0); }

SM_INLINE sm_int sm_is_zero(sm_real x) {
    return SM_DOUBLE ? sm_same(sm_abs(x), sm_k(0)) : sm_ieq(sm_top(x) & SM_EXPONENT_MASK, sm_ik(0));
}

/* For an integer. */
SM_INLINE sm_int sm_is_odd(sm_real n) {
    sm_real half = sm_mul(n, sm_k(0.5));
    return ~sm_same(half, sm_trunc(half));
}

/* Where there are no NaNs, the result of a domain error is undefined, and costs nothing. */
SM_INLINE sm_real sm_nan_if(sm_int mask, sm_real x) {
    return SM_IEEE ? sm_select(mask, sm_from_top(sm_ik(SM_EXPONENT_MASK | 1 << (SM_SHIFT - 1))), x) : x;
}

/* The result, or x itself if that is infinite or NaN. */
SM_INLINE sm_real sm_or_special(sm_real result, sm_real x) { return SM_IEEE ? sm_select(sm_is_huge(x), x, result) : result; }
/* For a function that is close to x near 0: keeps the sign of a zero, and denormals. */
SM_INLINE sm_real sm_or_tiny(sm_real result, sm_real x) { return sm_select(sm_under(x, 1 / SM_LARGE), x, result); }

/* The m in [1, 2) for which |x| = m 2^exponent. Of zero, infinity and NaN it makes some such number too. */
SM_INLINE sm_real sm_split(sm_real x, sm_int *exponent) {
    sm_real a = sm_abs(x);
    sm_int bias = sm_ik(SM_BIAS);
    if (SM_DOUBLE) {
        sm_int denormal = sm_ieq(sm_top(a) >> SM_SHIFT, sm_ik(0));
        a = sm_select(denormal, sm_abs(sm_sub(sm_or(a, sm_k(1)), sm_k(1))), a);
        bias += denormal & (SM_BIAS - 1);
    }
    *exponent = (sm_top(a) >> SM_SHIFT) - bias;
    return sm_or(sm_xor(a, sm_and(a, sm_from_top(sm_ik(SM_EXPONENT_MASK)))), sm_k(1));
}

/* x 2^n, where |n| is at most twice the largest exponent. Two factors let the result overflow or underflow properly. */
SM_INLINE sm_real sm_scale(sm_real x, sm_int n) {
    return sm_mul(sm_mul(x, sm_power_of_two(n >> 1)), sm_power_of_two(n - (n >> 1)));
}

SM_INLINE sm_real sm_scale_any(sm_real x, sm_int n) {
    return sm_scale(x, sm_imax(sm_imin(n, sm_ik(2 * SM_BIAS - 2)), sm_ik(2 - 2 * SM_BIAS)));
}

/* a + b for a small b, rounded to nearest even where sums truncate, so that 3^2 is 9 and not the float below it. */
SM_INLINE sm_real sm_add_nearest(sm_real a, sm_real b) {
    if (!SM_IEEE)
        b = sm_fma(sm_and(sm_add(a, b), sm_from_top(sm_ik(~0x7fffff))), sm_k(1.0 / (1 << 24)), b);
    return sm_add(a, b);
}

/* a + b, and what rounding took from it. The fast form needs |a| >= |b|, or a = 0. */
SM_INLINE sm_real sm_fast_two_sum(sm_real a, sm_real b, sm_real *error) {
    sm_real sum = sm_add(a, b);
    *error = sm_sub(b, sm_sub(sum, a));
    return sum;
}

SM_INLINE sm_real sm_two_sum(sm_real a, sm_real b, sm_real *error) {
    sm_int swap = sm_above(sm_abs(b), sm_abs(a));
    return sm_fast_two_sum(sm_select(swap, b, a), sm_select(swap, a, b), error);
}

/* The rest are for numbers from 2^-120 to 2^120. One Newton step gives 22 bits, or 42 for doubles. */
SM_INLINE sm_real sm_recip_near(sm_real x) {
    sm_real y = sm_recip_estimate(x);
    return sm_fma(sm_fnms(x, y, sm_k(1)), y, y);
}

SM_INLINE sm_real sm_rsqrt_near(sm_real x) {
    sm_real y = sm_rsqrt_estimate(x);
    return sm_fma(sm_fnms(sm_mul(x, y), y, sm_k(1)), sm_mul(y, sm_k(0.5)), y);
}

SM_INLINE sm_real sm_quotient(sm_real a, sm_real b) {
    sm_real y = sm_recip_near(b), q = sm_mul(a, y);
    return sm_fma(sm_fnms(q, b, a), y, q);
}

/* The square root, also of zero. Where sums truncate, an exact root may come out one unit low, so the next is tried. */
SM_INLINE sm_real sm_root(sm_real x) {
    sm_real y = sm_rsqrt_near(x), root = sm_mul(x, y);
    root = sm_fma(sm_fnms(root, root, x), sm_mul(y, sm_k(0.5)), root);
    if (!SM_IEEE) {
        sm_real next = sm_add_ulps(root, sm_ik(1));
        root = sm_select(sm_is_negative(sm_fnms(next, next, x)), root, next);
    }
    return sm_keep(~sm_is_zero(x), root);
}
