/* The functions under test, for target.c and judge.c. The macros SPU, DOUBLE and INLINE are 0 or 1, and choose among them.

   Each entry is X(name, shape, kinds, bound, low, high, reference).
   shape      How target.c calls it.
   kinds      A letter for each argument and, after `>`, each result. r is a real, and b one whose denormals count even in
              single precision. i and u are integers, n is an exponent, and l is a 64-bit integer in two 32-bit results.
   bound      The largest error allowed, in units in the last place.
   low, high  The ordinary range of the arguments, where they are sampled most densely and timed.
   reference  The right result from x, y and z. It sets `second` too if there are two. NAN for an integer means any. */

#define BY_PRECISION(for_float, for_double) (DOUBLE ? (for_double) : (for_float))

/* In SIMD Math and in MASSV. */
#define ELEMENTARY(X)                                                                              \
    X(acos, acos, UNARY, "r>r", 3, -1, 1, acosl(x))                                                \
    X(acosh, acosh, UNARY, "r>r", 4, 1, 4, acoshl(x))                                              \
    X(asin, asin, UNARY, "r>r", 3, -1, 1, asinl(x))                                                \
    X(asinh, asinh, UNARY, "r>r", 4, -4, 4, asinhl(x))                                             \
    X(atan, atan, UNARY, "r>r", 3, -4, 4, atanl(x))                                                \
    X(atan2, atan2, BINARY, "rr>r", 4, -4, 4, atan2l(x, y))                                        \
    X(atanh, atanh, UNARY, "r>r", 5, -1, 1, atanhl(x))                                             \
    X(cbrt, cbrt, UNARY, "r>r", 1, -9, 9, cbrtl(x))                                                \
    X(cos, cos, UNARY, "r>r", 2, -99, 99, cosl(x))                                                 \
    X(cosh, cosh, UNARY, "r>r", 3, -99, 99, coshl(x))                                              \
    X(div, div, BINARY, "rr>r", 1, -9, 9, x / y)                                                   \
    X(erf, erf, UNARY, "r>r", 3, -6, 6, erfl(x))                                                   \
    X(erfc, erfc, UNARY, "r>r", 7, -4, BY_PRECISION(10, 28), erfcl(x))                             \
    X(exp, exp, UNARY, "r>r", 2, BY_PRECISION(-90, -750), BY_PRECISION(90, 712), expl(x))          \
    X(exp2, exp2, UNARY, "r>r", 2, BY_PRECISION(-130, -1080), BY_PRECISION(130, 1030), exp2l(x))   \
    X(expm1, expm1, UNARY, "r>r", 3, -40, 90, expm1l(x))                                           \
    X(hypot, hypot, BINARY, "rr>r", 2, -9, 9, hypotl(x, y))                                        \
    X(lgamma, lgamma, UNARY, "r>r", 6, 0, 12, log_gamma(x))                                        \
    X(log, log, UNARY, "r>r", 3, 0, 4, logl(x))                                                    \
    X(log10, log10, UNARY, "r>r", 3, 0, 4, log10l(x))                                              \
    X(log1p, log1p, UNARY, "r>r", 3, -1, 4, log1pl(x))                                             \
    X(log2, log2, UNARY, "r>r", 3, 0, 4, log2l(x))                                                 \
    X(pow, pow, BINARY, "rr>r", 3, 0, 24, powl(x, y))                                              \
    X(qdrt, qdrt, UNARY, "r>r", 2, 0, 16, sqrtl(sqrtl(x)))                                         \
    X(rcbrt, rcbrt, UNARY, "r>r", 2, -9, 9, 1 / cbrtl(x))                                          \
    X(recip, rec, UNARY, "r>r", 1, -4, 4, 1 / x)                                                   \
    X(rqdrt, rqdrt, UNARY, "r>r", 2, 0, 16, 1 / sqrtl(sqrtl(x)))                                   \
    X(rsqrt, rsqrt, UNARY, "r>r", 1, 0, 4, 1 / sqrtl(x))                                           \
    X(sin, sin, UNARY, "r>r", 2, -99, 99, sinl(x))                                                 \
    X(sincos, sincos, SINCOS, "r>rr", 2, -99, 99, (second = cosl(x), sinl(x)))                     \
    X(sinh, sinh, UNARY, "r>r", 3, -99, 99, sinhl(x))                                              \
    X(sqrt, sqrt, UNARY, "r>r", 1, 0, 4, sqrtl(x))                                                 \
    X(tan, tan, UNARY, "r>r", 4, -99, 99, tanl(x))                                                 \
    X(tanh, tanh, UNARY, "r>r", 4, -20, 20, tanhl(x))

/* In SIMD Math, for both precisions. */
#define GENERIC(X, S)                                                                              \
    X(ceil##S, UNARY, "r>r", 0, -9, 9, ceill(x))                                                   \
    X(copysign##S, BINARY, "bb>b", 0, -9, 9, copysignl(x, y))                                      \
    X(fabs##S, UNARY, "b>b", 0, -9, 9, fabsl(x))                                                   \
    X(fdim##S, BINARY, "rr>r", 1, -9, 9, fdiml(operand(x), operand(y)))                            \
    X(floor##S, UNARY, "r>r", 0, -9, 9, floorl(x))                                                 \
    X(fma##S, TERNARY, "rrr>r", 1, -9, 9, fmal(operand(x), operand(y), operand(z)))                \
    X(fmax##S, BINARY, "bb>b", 0, -9, 9, x == y ? (signbit(x) ? y : x) : fmaxl(x, y))              \
    X(fmin##S, BINARY, "bb>b", 0, -9, 9, x == y ? (signbit(x) ? x : y) : fminl(x, y))              \
    X(fmod##S, BINARY, "rr>r", 0, -9, 9, y == 0 && isfinite(x) ? 0 : fmodl(x, y))                  \
    X(fpclassify##S, UNARY, "b>i", 0, -9, 9, x && fabsl(x) < SMALLEST ? FP_SUBNORMAL : fpclassify(x)) \
    X(frexp##S, TO_INTEGER, "r>ri", 0, -9, 9, fraction_and_exponent(x))                            \
    X(ilogb##S, UNARY, "r>i", 0, -9, 9, !isfinite(x) ? INT_MAX : x == 0 ? -INT_MAX : ilogbl(x))    \
    X(is0denorm##S, UNARY, "b>i", 0, -9, 9, -(fabsl(x) < SMALLEST))                                \
    X(isequal##S, BINARY, "bb>i", 0, -9, 9, -(x == y))                                             \
    X(isfinite##S, UNARY, "b>i", 0, -9, 9, -!!isfinite(x))                                         \
    X(isgreater##S, BINARY, "bb>i", 0, -9, 9, -(x > y))                                            \
    X(isgreaterequal##S, BINARY, "bb>i", 0, -9, 9, -(x >= y))                                      \
    X(isinf##S, UNARY, "b>i", 0, -9, 9, -!!isinf(x))                                               \
    X(isless##S, BINARY, "bb>i", 0, -9, 9, -(x < y))                                               \
    X(islessequal##S, BINARY, "bb>i", 0, -9, 9, -(x <= y))                                         \
    X(islessgreater##S, BINARY, "bb>i", 0, -9, 9, -(x < y || x > y))                               \
    X(isnan##S, UNARY, "b>i", 0, -9, 9, -!!isnan(x))                                               \
    X(isnormal##S, UNARY, "b>i", 0, -9, 9, -(isfinite(x) && fabsl(x) >= SMALLEST))                 \
    X(isunordered##S, BINARY, "bb>i", 0, -9, 9, -!!isunordered(x, y))                              \
    X(ldexp##S, WITH_INTEGER, "rn>r", 0.5, -9, 9, scaled(x, y))                                    \
    X(logb##S, UNARY, "r>r", 0, -9, 9, logbl(x))                                                   \
    X(modf##S, TO_REAL, "r>rr", 0, -9, 9, modfl(x, &second))                                       \
    X(nearbyint##S, UNARY, "r>r", 0, -9, 9, rounded(x))                                            \
    X(negate##S, UNARY, "b>b", 0, -9, 9, -x)                                                       \
    X(nextafter##S, BINARY, "bb>b", 0, -9, 9, next_after(x, y))                                    \
    X(remainder##S, BINARY, "rr>r", 0, -9, 9, remainderl(x, y))                                    \
    X(remquo##S, REMQUO, "rr>ri", 0, -9, 9, remainder_and_quotient(x, y))                          \
    X(rint##S, UNARY, "r>r", 0, -9, 9, rounded(x))                                                 \
    X(round##S, UNARY, "r>r", 0, -9, 9, roundl(x))                                                 \
    X(signbit##S, UNARY, "b>i", 0, -9, 9, -!!signbit(x))                                           \
    X(tgamma##S, UNARY, "r>r", 8, BY_PRECISION(-36, -180), BY_PRECISION(36, 172), tgammal(x))      \
    X(trunc##S, UNARY, "r>r", 0, -9, 9, truncl(x))

#define SINGLE_ONLY(X)                                                                             \
    X(absi4, OF_SIGNED, "i>i", 0, -9, 9, fitting(fabsl(x), 32))                                    \
    X(ceilf4_fast, UNARY, "r>r", 0, -9, 9, ceill(x))                                               \
    X(divf4_fast, BINARY, "rr>r", 4, -9, 9, fast_quotient(x, y))                                   \
    X(divi4, DIVIDE_SIGNED, "ii>ii", 0, -1e6, 1e6, fitting(quotient_and_remainder(x, y), 32))      \
    X(divu4, DIVIDE_UNSIGNED, "uu>uu", 0, 0, 1e6, quotient_and_remainder(x, y))                    \
    X(floorf4_fast, UNARY, "r>r", 0, -9, 9, floorl(x))                                             \
    X(fmodf4_fast, BINARY, "rr>r", 0, -9, 9, y == 0 && isfinite(x) ? 0 : fmodl(x, y))              \
    X(irintf4, UNARY, "r>i", 0, -9, 9, fitting(rounded(x), 32))                                    \
    X(iroundf4, UNARY, "r>i", 0, -9, 9, fitting(roundl(x), 32))                                    \
    X(negatei4, OF_SIGNED, "i>i", 0, -9, 9, fitting(-x, 32))                                       \
    X(recipf4_fast, UNARY, "r>r", 2, -4, 4, fast_quotient(1, x))                                   \
    X(scalbnf4, WITH_INTEGER, "rn>r", 0.5, -9, 9, scaled(x, y))                                    \
    X(sqrtf4_fast, UNARY, "r>r", 3, 0, 4, sqrtl(x))

#define SPU_SINGLE_ONLY(X)                                                                         \
    X(llrintf4, TO_DOUBLEWORDS, "r>l", 0, -9, 9, fitting(rounded(x), 64))                          \
    X(llroundf4, TO_DOUBLEWORDS, "r>l", 0, -9, 9, fitting(roundl(x), 64))

#define SPU_DOUBLE_ONLY(X)                                                                         \
    X(llabsi2, OF_SIGNED, "i>i", 0, -9, 9, fitting(fabsl(x), 64))                                  \
    X(lldivi2, DIVIDE_SIGNED, "ii>ii", 0, -1e6, 1e6, fitting(quotient_and_remainder(x, y), 64))    \
    X(lldivu2, DIVIDE_UNSIGNED, "uu>uu", 0, 0, 1e6, quotient_and_remainder(x, y))                  \
    X(llrintd2, UNARY, "r>i", 0, -9, 9, fitting(rounded(x), 64))                                   \
    X(llroundd2, UNARY, "r>i", 0, -9, 9, fitting(roundl(x), 64))                                   \
    X(negatell2, OF_SIGNED, "i>i", 0, -9, 9, fitting(-x, 64))                                      \
    X(scalbllnd2, WITH_INTEGER, "rn>r", 0.5, -9, 9, scaled(x, y))

#define ARRAY_DOUBLE_ONLY(X)                                                                       \
    X(vdint, ARRAY_UNARY, "r>r", 0, -9, 9, truncl(x))                                              \
    X(vdnint, ARRAY_UNARY, "r>r", 0, -9, 9, roundl(x))

/* The includer defines ENTRY, and then expands VECTOR_FUNCTIONS and ARRAY_FUNCTIONS. */
#if DOUBLE
#define AS_VECTOR(name, array_name, ...) ENTRY(name##d2, __VA_ARGS__)
#define AS_ARRAY(name, array_name, shape, ...) ENTRY(v##array_name, ARRAY_##shape, __VA_ARGS__)
#define ARRAY_FUNCTIONS ELEMENTARY(AS_ARRAY) ARRAY_DOUBLE_ONLY(ENTRY)
#else
#define AS_VECTOR(name, array_name, ...) ENTRY(name##f4, __VA_ARGS__)
#define AS_ARRAY(name, array_name, shape, ...) ENTRY(vs##array_name, ARRAY_##shape, __VA_ARGS__)
#define ARRAY_FUNCTIONS ELEMENTARY(AS_ARRAY)
#endif

/* MASSV has no inline forms. */
#if INLINE
#undef ARRAY_FUNCTIONS
#define ARRAY_FUNCTIONS
#endif

#if DOUBLE && SPU
#define VECTOR_FUNCTIONS ELEMENTARY(AS_VECTOR) GENERIC(ENTRY, d2) SPU_DOUBLE_ONLY(ENTRY)
#elif DOUBLE
#define VECTOR_FUNCTIONS
#elif SPU
#define VECTOR_FUNCTIONS ELEMENTARY(AS_VECTOR) GENERIC(ENTRY, f4) SINGLE_ONLY(ENTRY) SPU_SINGLE_ONLY(ENTRY)
#else
#define VECTOR_FUNCTIONS ELEMENTARY(AS_VECTOR) GENERIC(ENTRY, f4) SINGLE_ONLY(ENTRY)
#endif

/* A request is a quadword that starts with the function's index, and three arrays of arguments. The reply is a quadword that
   starts with the decrementer's ticks, and two arrays of results. All are big-endian. */
enum { VECTORS = 128 };
