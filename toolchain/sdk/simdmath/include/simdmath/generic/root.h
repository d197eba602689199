/* Square, cube and fourth roots, their reciprocals, and hypot. */

/* The m in [1, 4) for which |x| = m 4^exponent. */
SM_INLINE sm_real SM(_split_even)(sm_real x, sm_int *exponent) {
    sm_int e;
    sm_real m = sm_split(x, &e);
    *exponent = e >> 1;
    /* Flips the exponent from that of 1 to that of 2. */
    return sm_xor(m, sm_from_top(-(e & 1) & SM_EXPONENT_MASK));
}

SM_INLINE sm_real SM(sqrt)(sm_real x) {
    sm_int e, zero = sm_is_zero(x);
    sm_real root = sm_root(SM(_split_even)(x, &e));
    root = sm_select(zero, sm_sign(x), sm_mul(root, sm_power_of_two(e)));
    return sm_nan_if(sm_is_negative(x) & ~zero, sm_or_special(root, x));
}

SM_INLINE sm_real SM(rsqrt)(sm_real x) {
    sm_int e, zero = sm_is_zero(x);
    sm_real m = SM(_split_even)(x, &e), y = sm_rsqrt_near(m), root = sm_mul(m, y);
    sm_real residual = sm_fnms(sm_fms(m, y, root), y, sm_fnms(root, y, sm_k(1)));
    y = sm_mul(sm_add_nearest(y, sm_mul(residual, sm_mul(y, sm_k(0.5)))), sm_power_of_two(-e));
    y = sm_select(zero, sm_or(sm_huge(), sm_sign(x)), sm_keep(~sm_is_huge(x), y));
    return sm_nan_if((sm_is_negative(x) & ~zero) | sm_is_nan(x), y);
}

/* Newton's method for 1 / cbrt(m) needs no division, and m y^2 is then the root. */
SM_INLINE sm_real SM(cbrt)(sm_real x) {
    sm_int e;
    sm_real m = sm_split(x, &e), y = sm_polynomial(rcbrt, m), third = sm_k(1.0 / 3), root, square, residual;
    /* floor(e / 3), as 21846 is 2^16 / 3 rounded up. */
    sm_int thirds = ((e + 3000) * 21846 >> 16) - 1000, left = e - thirds - thirds - thirds;
    m = sm_mul(m, sm_power_of_two(left));
    y = sm_mul(y, sm_select(sm_ieq(left, sm_ik(0)), sm_k(1), sm_select(sm_ieq(left, sm_ik(1)), sm_k(0.7937005260), sm_k(0.6299605249))));
    if (SM_DOUBLE)
        y = sm_fma(sm_fnms(sm_mul(m, y), sm_mul(y, y), sm_k(1)), sm_mul(y, third), y);
    y = sm_mul(y, y);
    root = sm_mul(m, y);
    square = sm_mul(root, root);
    residual = sm_fnms(sm_fms(root, root, square), root, sm_fnms(square, root, m));
    root = sm_mul(sm_add_nearest(root, sm_mul(residual, sm_mul(y, third))), sm_power_of_two(thirds));
    return sm_or_special(sm_or(sm_keep(~sm_is_zero(x), root), sm_sign(x)), x);
}

SM_INLINE sm_real SM(rcbrt)(sm_real x) { return SM(recip)(SM(cbrt)(x)); }
SM_INLINE sm_real SM(qdrt)(sm_real x) { return SM(sqrt)(SM(sqrt)(x)); }
SM_INLINE sm_real SM(rqdrt)(sm_real x) { return SM(rsqrt)(SM(sqrt)(x)); }

SM_INLINE sm_real SM(hypot)(sm_real x, sm_real y) {
    sm_int e, e_small, swap = sm_above(sm_abs(y), sm_abs(x));
    sm_real large = sm_abs(sm_select(swap, y, x)), small = sm_abs(sm_select(swap, x, y));
    sm_real a = sm_split(large, &e), b = sm_split(small, &e_small), root;
    b = sm_keep(~sm_is_zero(small), sm_mul(b, sm_power_of_two(sm_imax(e_small - e, sm_ik(-60)))));
    root = sm_keep(~sm_is_zero(large), sm_scale(sm_root(sm_fma(a, a, sm_mul(b, b))), e));
    /* An infinity wins over a NaN. */
    return SM_IEEE ? sm_select(sm_same(small, sm_huge()), small, sm_or_special(root, large)) : root;
}
