/* The list of SIMD Math's functions. Each entry is X(result, name, (parameters), (arguments)). */

#define SM_UNARY(X, result, name, type) X(result, name, (type __x), (__x))
#define SM_BINARY(X, result, name, first, second) X(result, name, (first __x, second __y), (__x, __y))
#define SM_TERNARY(X, result, name, first, second, third) X(result, name, (first __x, second __y, third __z), (__x, __y, __z))

/* Those of both precisions, for a suffix S and vectors of reals R, integers Z and masks M. */
#define SM_GENERIC_FUNCTIONS(X, S, R, Z, M) \
    SM_UNARY(X, R, acos##S, R) SM_UNARY(X, R, acosh##S, R) SM_UNARY(X, R, asin##S, R) SM_UNARY(X, R, asinh##S, R) \
    SM_UNARY(X, R, atan##S, R) SM_UNARY(X, R, atanh##S, R) SM_UNARY(X, R, cbrt##S, R) SM_UNARY(X, R, ceil##S, R) \
    SM_UNARY(X, R, cos##S, R) SM_UNARY(X, R, cosh##S, R) SM_UNARY(X, R, erf##S, R) SM_UNARY(X, R, erfc##S, R) \
    SM_UNARY(X, R, exp##S, R) SM_UNARY(X, R, exp2##S, R) SM_UNARY(X, R, expm1##S, R) SM_UNARY(X, R, fabs##S, R) \
    SM_UNARY(X, R, floor##S, R) SM_UNARY(X, R, lgamma##S, R) SM_UNARY(X, R, log##S, R) SM_UNARY(X, R, log10##S, R) \
    SM_UNARY(X, R, log1p##S, R) SM_UNARY(X, R, log2##S, R) SM_UNARY(X, R, logb##S, R) \
    SM_UNARY(X, R, nearbyint##S, R) SM_UNARY(X, R, negate##S, R) SM_UNARY(X, R, qdrt##S, R) \
    SM_UNARY(X, R, rcbrt##S, R) SM_UNARY(X, R, recip##S, R) SM_UNARY(X, R, rint##S, R) SM_UNARY(X, R, round##S, R) \
    SM_UNARY(X, R, rqdrt##S, R) SM_UNARY(X, R, rsqrt##S, R) SM_UNARY(X, R, sin##S, R) SM_UNARY(X, R, sinh##S, R) \
    SM_UNARY(X, R, sqrt##S, R) SM_UNARY(X, R, tan##S, R) SM_UNARY(X, R, tanh##S, R) SM_UNARY(X, R, tgamma##S, R) \
    SM_UNARY(X, R, trunc##S, R) \
    SM_BINARY(X, R, atan2##S, R, R) SM_BINARY(X, R, copysign##S, R, R) SM_BINARY(X, R, div##S, R, R) \
    SM_BINARY(X, R, fdim##S, R, R) SM_BINARY(X, R, fmax##S, R, R) SM_BINARY(X, R, fmin##S, R, R) \
    SM_BINARY(X, R, fmod##S, R, R) SM_BINARY(X, R, hypot##S, R, R) SM_BINARY(X, R, nextafter##S, R, R) \
    SM_BINARY(X, R, pow##S, R, R) SM_BINARY(X, R, remainder##S, R, R) \
    SM_UNARY(X, M, is0denorm##S, R) SM_UNARY(X, M, isfinite##S, R) SM_UNARY(X, M, isinf##S, R) \
    SM_UNARY(X, M, isnan##S, R) SM_UNARY(X, M, isnormal##S, R) SM_UNARY(X, M, signbit##S, R) \
    SM_BINARY(X, M, isequal##S, R, R) SM_BINARY(X, M, isgreater##S, R, R) SM_BINARY(X, M, isgreaterequal##S, R, R) \
    SM_BINARY(X, M, isless##S, R, R) SM_BINARY(X, M, islessequal##S, R, R) SM_BINARY(X, M, islessgreater##S, R, R) \
    SM_BINARY(X, M, isunordered##S, R, R) \
    SM_UNARY(X, Z, fpclassify##S, R) SM_UNARY(X, Z, ilogb##S, R) \
    SM_BINARY(X, R, ldexp##S, R, Z) SM_BINARY(X, R, frexp##S, R, Z *) SM_BINARY(X, R, modf##S, R, R *) \
    SM_TERNARY(X, R, fma##S, R, R, R) SM_TERNARY(X, R, remquo##S, R, R, Z *) \
    SM_TERNARY(X, void, sincos##S, R, R *, R *)

#define SM_SINGLE_FUNCTIONS(X) \
    SM_GENERIC_FUNCTIONS(X, f4, __vector float, __vector signed int, __vector unsigned int) \
    SM_UNARY(X, __vector float, ceilf4_fast, __vector float) \
    SM_UNARY(X, __vector float, floorf4_fast, __vector float) \
    SM_UNARY(X, __vector float, recipf4_fast, __vector float) \
    SM_UNARY(X, __vector float, sqrtf4_fast, __vector float) \
    SM_BINARY(X, __vector float, divf4_fast, __vector float, __vector float) \
    SM_BINARY(X, __vector float, fmodf4_fast, __vector float, __vector float) \
    SM_BINARY(X, __vector float, scalbnf4, __vector float, __vector signed int) \
    SM_UNARY(X, __vector signed int, irintf4, __vector float) \
    SM_UNARY(X, __vector signed int, iroundf4, __vector float) \
    SM_UNARY(X, __vector signed int, absi4, __vector signed int) \
    SM_UNARY(X, __vector signed int, negatei4, __vector signed int) \
    SM_BINARY(X, divi4_t, divi4, __vector signed int, __vector signed int) \
    SM_BINARY(X, divu4_t, divu4, __vector unsigned int, __vector unsigned int)

/* Those with 64-bit lanes, which only the SPU has. */
#define SM_DOUBLE_FUNCTIONS(X) \
    SM_GENERIC_FUNCTIONS(X, d2, __vector double, __vector signed long long, __vector unsigned long long) \
    SM_BINARY(X, __vector double, scalbllnd2, __vector double, __vector signed long long) \
    SM_UNARY(X, __vector signed long long, llrintd2, __vector double) \
    SM_UNARY(X, __vector signed long long, llroundd2, __vector double) \
    SM_UNARY(X, llroundf4_t, llrintf4, __vector float) SM_UNARY(X, llroundf4_t, llroundf4, __vector float) \
    SM_UNARY(X, __vector signed long long, llabsi2, __vector signed long long) \
    SM_UNARY(X, __vector signed long long, negatell2, __vector signed long long) \
    SM_BINARY(X, lldivi2_t, lldivi2, __vector signed long long, __vector signed long long) \
    SM_BINARY(X, lldivu2_t, lldivu2, __vector unsigned long long, __vector unsigned long long)
