/* The functions that are written alike for both precisions: SIMD Math's, and those that only OpenCL has. */

#define UNARY(name) sm_real VECTOR(name)(sm_real x) { return SM(name)(x); }
#define BINARY(name) sm_real VECTOR(name)(sm_real x, sm_real y) { return SM(name)(x, y); }

UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh)
UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p)
UNARY(log2) UNARY(logb) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(trunc)
BINARY(atan2) BINARY(fdim) BINARY(fmod) BINARY(hypot) BINARY(nextafter) BINARY(pow) BINARY(remainder)

#undef UNARY
#undef BINARY

sm_real VECTOR(exp10)(sm_real x) { return SM(pow)(sm_k(10), x); }
sm_real VECTOR(ldexp)(sm_real x, sm_wide exponent) { return SM(ldexp)(x, exponent); }
sm_wide VECTOR(ilogb)(sm_real x) { return SM(ilogb)(x); }

sm_real VECTOR(significand)(sm_real x)
{
    sm_wide exponent;
    return SM(frexp)(x, &exponent);
}

sm_wide VECTOR(quotient)(sm_real x, sm_real y)
{
    sm_wide quotient;
    SM(remquo)(x, y, &quotient);
    return quotient;
}

/* The bits, by a way that hides them from LLVM. It would turn a test of them into one of the number, and to the SPU
   no single is infinite. */
sm_wide VECTOR(bits)(sm_real x) { return (sm_wide)si_ori((qword)x, 0); }

/* |x| to the power 1 / n. The quotient keeps the extra bits of the logarithm. */
sm_real VECTOR(root)(sm_real x, sm_real n)
{
    sm_int exponent;
    sm_real low, high = SM(_log_extended)(x, &low), quotient = sm_quotient(high, n);
    sm_real result = SM(_exp_extended)(quotient, sm_quotient(sm_add(sm_fnms(quotient, n, high), low), n), &exponent);
    sm_real extreme = sm_keep(~(sm_is_zero(x) ^ sm_is_negative(n)), sm_huge());
    return sm_nan_if(sm_is_nan(x), sm_select(sm_is_zero(x) | sm_is_huge(x), extreme, sm_scale(result, exponent)));
}

/* pi |x| as an angle. Taking away whole and quarter turns is exact. */
SM_INLINE SM(_angle) SM(_half_turns)(sm_real x)
{
    SM(_angle) angle;
    sm_real a = sm_abs(x), rest = sm_fnms(sm_trunc(sm_mul(a, sm_k(0.5))), sm_k(2), a);
    sm_real quarters = sm_fms(rest, sm_k(2), sm_nearest(rest, sm_k(2), &angle.n));
    angle.r = sm_mul(quarters, sm_constant(HALF_PI_0));
    angle.low = sm_fma(quarters, sm_constant(HALF_PI_1), sm_fms(quarters, sm_constant(HALF_PI_0), angle.r));
    return angle;
}

/* A zero has the sign of x here, and none for the cosine. */
sm_real VECTOR(sinpi)(sm_real x)
{
    SM(_angle) angle = SM(_half_turns)(x);
    sm_real sine = SM(_sin_in_quadrant)(angle, angle.n);
    return sm_nan_if(sm_is_huge(x), sm_xor(sm_keep(~sm_is_zero(sine), sine), sm_sign(x)));
}

sm_real VECTOR(cospi)(sm_real x)
{
    SM(_angle) angle = SM(_half_turns)(x);
    sm_real cosine = SM(_sin_in_quadrant)(angle, angle.n + 1);
    return sm_nan_if(sm_is_huge(x), sm_keep(~sm_is_zero(cosine), cosine));
}
