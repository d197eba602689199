/* Inverse sine, cosine and tangent. */

/* quarters pi/2 + factor (head + tail), adding the large parts and the small parts first. */
SM_INLINE sm_real SM(_from_axis)(sm_real quarters, sm_real factor, sm_real head, sm_real tail) {
    sm_real large = sm_fma(factor, head, sm_mul(quarters, sm_constant(HALF_PI_0)));
    return sm_add(large, sm_fma(factor, tail, sm_mul(quarters, sm_constant(HALF_PI_1))));
}

/* Returns s, which is |x| below a half and else sqrt((1 - |x|) / 2), and sets *tail to asin(s) - s.
   In the second case, asin|x| is pi/2 - 2 asin(s). */
SM_INLINE sm_real SM(_asin_reduced)(sm_real x, sm_real *tail) {
    sm_int small = sm_under(x, 0.5);
    sm_real a = sm_abs(x), folded = sm_fnms(a, sm_k(0.5), sm_k(0.5));
    sm_real z = sm_select(small, sm_mul(a, a), folded), s = sm_select(small, a, sm_root(folded));
    *tail = sm_mul(sm_mul(s, z), sm_polynomial(asin, z));
    return s;
}

SM_INLINE sm_real SM(asin)(sm_real x) {
    sm_int small = sm_under(x, 0.5);
    sm_real tail, s = SM(_asin_reduced)(x, &tail);
    sm_real result = SM(_from_axis)(sm_keep(~small, sm_k(1)), sm_select(small, sm_k(1), sm_k(-2)), s, tail);
    return sm_nan_if(sm_above(sm_abs(x), sm_k(1)), sm_or_tiny(sm_or(result, sm_sign(x)), x));
}

SM_INLINE sm_real SM(acos)(sm_real x) {
    sm_int small = sm_under(x, 0.5);
    sm_real tail, s = SM(_asin_reduced)(x, &tail);
    sm_real quarters = sm_select(small, sm_k(1), sm_keep(sm_is_negative(x), sm_k(2)));
    sm_real factor = sm_xor(sm_select(small, sm_k(-1), sm_k(2)), sm_sign(x));
    return sm_nan_if(sm_above(sm_abs(x), sm_k(1)), SM(_from_axis)(quarters, factor, s, tail));
}

/* atan(t) - t, for t from 0 to 1. */
SM_INLINE sm_real SM(_atan_tail)(sm_real t) {
    sm_real z = sm_mul(t, t);
    return sm_mul(sm_mul(t, z), sm_polynomial(atan, z));
}

SM_INLINE sm_real SM(atan)(sm_real x) {
    sm_int small = sm_under(x, 1);
    sm_real a = sm_abs(sm_clamp(x, SM_LARGE)), t = sm_select(small, a, sm_quotient(sm_k(1), a));
    sm_real result = SM(_from_axis)(sm_keep(~small, sm_k(1)), sm_select(small, sm_k(1), sm_k(-1)), t, SM(_atan_tail)(t));
    return sm_nan_if(sm_is_nan(x), sm_or_tiny(sm_or(result, sm_sign(x)), x));
}

SM_INLINE sm_real SM(atan2)(sm_real y, sm_real x) {
    sm_int steep = sm_above(sm_abs(y), sm_abs(x)) & ~sm_is_zero(y), left = sm_is_negative(x);
    sm_real small = sm_abs(sm_select(steep, x, y)), large = sm_abs(sm_select(steep, y, x));
    sm_real t = sm_select(sm_is_huge(small), sm_k(1), sm_keep(~sm_is_zero(small), SM(div)(small, large)));
    sm_real quarters = sm_select(steep, sm_k(1), sm_keep(left, sm_k(2)));
    sm_real result = SM(_from_axis)(quarters, sm_select(steep ^ left, sm_k(-1), sm_k(1)), t, SM(_atan_tail)(t));
    result = sm_select(steep | left, result, sm_or_tiny(result, t));
    return sm_nan_if(SM(_unordered)(x, y), sm_or(result, sm_sign(y)));
}
