/* Rounding to integers. */

SM_INLINE sm_real SM(trunc)(sm_real x) { return sm_trunc(x); }
SM_INLINE sm_real SM(rint)(sm_real x) { return sm_rint(x); }

SM_INLINE sm_real SM(nearbyint)(sm_real x) {
#if defined __SPU__ && SM_DOUBLE
    /* Puts back the inexact flag. The empty statements keep the arithmetic between the two accesses. */
    vec_uint4 status = spu_mffpscr();
    __asm__ __volatile__("" : "+r"(x));
    x = sm_rint(x);
    __asm__ __volatile__("" : "+r"(x));
    spu_mtfpscr(status);
    return x;
#else
    return sm_rint(x);
#endif
}

/* The integer next to x towards zero, or where the mask says so and x is no integer, away from it. */
SM_INLINE sm_real SM(_round_away_if)(sm_int mask, sm_real x) {
    sm_real whole = sm_trunc(x);
    return sm_select(mask & ~(sm_same(whole, x) | sm_is_zero(x)), sm_add(whole, sm_or(sm_k(1), sm_sign(x))), whole);
}

SM_INLINE sm_real SM(floor)(sm_real x) { return SM(_round_away_if)(sm_is_negative(x), x); }
SM_INLINE sm_real SM(ceil)(sm_real x) { return SM(_round_away_if)(~sm_is_negative(x), x); }
SM_INLINE sm_real SM(round)(sm_real x) { return SM(_round_away_if)(~sm_under(sm_sub(x, sm_trunc(x)), 0.5), x); }

SM_INLINE sm_real SM(modf)(sm_real x, sm_real *whole) {
    sm_real part = sm_trunc(x);
    sm_real fraction = sm_keep(~sm_is_huge(x) | sm_is_nan(x), sm_sub(x, part));
    *whole = part;
    return sm_or_tiny(sm_with_sign(fraction, x), x);
}
