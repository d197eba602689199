/* The maths functions. Those that take more than a few instructions have their vector forms in runtime/maths.c. */

#define PURE __attribute__((const))

/* Declares `mapped_name`, which the compiler turns into the vector form. R and B may be T or I. */
#define MAP_1(T, name, R) PURE R __cl_map_##name##_##T(T); HELPER R mapped_##name(T x) { return __cl_map_##name##_##T(x); }
#define MAP_2(T, name, R, B) PURE R __cl_map_##name##_##T(T, B); HELPER R mapped_##name(T x, B y) { return __cl_map_##name##_##T(x, y); }
#define MAPS_1(name) MAP_1(float, name, float) MAP_1(double, name, double)
#define MAPS_2(name) MAP_2(float, name, float, float) MAP_2(double, name, double, double)

MAPS_1(acos) MAPS_1(acosh) MAPS_1(asin) MAPS_1(asinh) MAPS_1(atan) MAPS_1(atanh) MAPS_1(cbrt) MAPS_1(ceil) MAPS_1(cos)
MAPS_1(cosh) MAPS_1(cospi) MAPS_1(erf) MAPS_1(erfc) MAPS_1(exact_rsqrt) MAPS_1(exp) MAPS_1(exp10) MAPS_1(exp2) MAPS_1(expm1)
MAPS_1(floor) MAPS_1(lgamma) MAPS_1(log) MAPS_1(log10) MAPS_1(log1p) MAPS_1(log2) MAPS_1(logb) MAPS_1(rint) MAPS_1(round)
MAPS_1(rsqrt) MAPS_1(significand) MAPS_1(sin) MAPS_1(sinh) MAPS_1(sinpi) MAPS_1(tan) MAPS_1(tanh) MAPS_1(tgamma) MAPS_1(trunc)
MAPS_2(atan2) MAPS_2(fdim) MAPS_2(fmod) MAPS_2(hypot) MAPS_2(nextafter) MAPS_2(pow) MAPS_2(remainder) MAPS_2(root)
MAP_1(float, fast_sqrt, float) MAP_1(float, fast_recip, float)
#define MAPS_WITH_INTEGERS(N, T, I, U, _) MAP_1(T, bits, I) MAP_1(T, ilogb, I) MAP_2(T, ldexp, T, I) MAP_2(T, quotient, I, T)
FLOATS(SCALAR, MAPS_WITH_INTEGERS, )

HELPER float square_root(float x) { return __builtin_sqrtf(x); }
HELPER double square_root(double x) { return __builtin_sqrt(x); }

/* The SPU's singles have no infinity or NaN. Those with their bits count as such, and so does the result of an overflow. */
HELPER int is_finite(float x) { return (mapped_bits(x) & 0x7f800000) != 0x7f800000; }
HELPER int is_finite(double x) { return __builtin_isfinite(x); }
HELPER int is_nan(float x) { return (uint)(mapped_bits(x) & INT_MAX) - 0x7f800001 < 0x7ffffe; }
HELPER int is_nan(double x) { return x != x; }
HELPER float not_a_number(float x) { return as_float(0x7fc00000); }
HELPER double not_a_number(double x) { return as_double(0x7ff8L << 48); }

#define SIGN_BIT ((Unsigned)1 << (BITS(Element) - 1))
#define MAGNITUDE(x) AS(Own, AS(Unsigned, x) & ~SIGN_BIT)
#define WITH_SIGN(x, of) AS(Own, AS(Unsigned, x) & ~SIGN_BIT | AS(Unsigned, of) & SIGN_BIT)
#define LESSER(x, y) (y < x | x != x ? y : x)
#define GREATER(x, y) (y > x | x != x ? y : x)

#define MAPPED_1(name) ELEMENTWISE(1, FLOATS, name, mapped_##name(x))
#define MAPPED_2(name) ELEMENTWISE(2, FLOATS, name, mapped_##name(x, y))
#define DEFINE_acos MAPPED_1(acos)
#define DEFINE_acosh MAPPED_1(acosh)
#define DEFINE_asin MAPPED_1(asin)
#define DEFINE_asinh MAPPED_1(asinh)
#define DEFINE_atan MAPPED_1(atan)
#define DEFINE_atan2 MAPPED_2(atan2)
#define DEFINE_atanh MAPPED_1(atanh)
#define DEFINE_cbrt MAPPED_1(cbrt)
#define DEFINE_ceil MAPPED_1(ceil)
#define DEFINE_cos MAPPED_1(cos)
#define DEFINE_cosh MAPPED_1(cosh)
#define DEFINE_cospi MAPPED_1(cospi)
#define DEFINE_erf MAPPED_1(erf)
#define DEFINE_erfc MAPPED_1(erfc)
#define DEFINE_exp MAPPED_1(exp)
#define DEFINE_exp10 MAPPED_1(exp10)
#define DEFINE_exp2 MAPPED_1(exp2)
#define DEFINE_expm1 MAPPED_1(expm1)
#define DEFINE_fdim MAPPED_2(fdim)
#define DEFINE_floor MAPPED_1(floor)
#define DEFINE_fmod ELEMENTWISE(2, FLOATS, fmod, y == 0 ? not_a_number(x) : mapped_fmod(x, y))
#define DEFINE_hypot MAPPED_2(hypot)
#define DEFINE_lgamma MAPPED_1(lgamma)
#define DEFINE_log MAPPED_1(log)
#define DEFINE_log10 MAPPED_1(log10)
#define DEFINE_log1p MAPPED_1(log1p)
#define DEFINE_log2 MAPPED_1(log2)
#define DEFINE_logb MAPPED_1(logb)
#define DEFINE_nextafter MAPPED_2(nextafter)
#define DEFINE_pow MAPPED_2(pow)
#define DEFINE_remainder MAPPED_2(remainder)
#define DEFINE_rint MAPPED_1(rint)
#define DEFINE_round MAPPED_1(round)
#define DEFINE_rsqrt MAPPED_1(rsqrt)
#define DEFINE_sin MAPPED_1(sin)
#define DEFINE_sinh MAPPED_1(sinh)
#define DEFINE_sinpi MAPPED_1(sinpi)
#define DEFINE_tan MAPPED_1(tan)
#define DEFINE_tanh MAPPED_1(tanh)
#define DEFINE_tgamma MAPPED_1(tgamma)
#define DEFINE_trunc MAPPED_1(trunc)

#define OVER_PI(x) ((x) / (Element)M_PI)
#define DEFINE_acospi ELEMENTWISE(1, FLOATS, acospi, OVER_PI(mapped_acos(x)))
#define DEFINE_asinpi ELEMENTWISE(1, FLOATS, asinpi, OVER_PI(mapped_asin(x)))
#define DEFINE_atanpi ELEMENTWISE(1, FLOATS, atanpi, OVER_PI(mapped_atan(x)))
#define DEFINE_atan2pi ELEMENTWISE(2, FLOATS, atan2pi, OVER_PI(mapped_atan2(x, y)))
#define DEFINE_tanpi ELEMENTWISE(1, FLOATS, tanpi, mapped_sinpi(x) / mapped_cospi(x))
#define DEFINE_sqrt ELEMENTWISE(1, FLOATS, sqrt, square_root(x))
#define DEFINE_powr \
    ELEMENTWISE(2, FLOATS, powr, x < 0 || x != x || y != y || (y == 0 && (x == 0 || !is_finite(x))) || (x == 1 && !is_finite(y)) ? not_a_number(x) : mapped_pow(MAGNITUDE(x), y))
#define DEFINE_maxmag ELEMENTWISE(2, FLOATS, maxmag, MAGNITUDE(x) > MAGNITUDE(y) ? x : MAGNITUDE(y) > MAGNITUDE(x) ? y : GREATER(x, y))
#define DEFINE_minmag ELEMENTWISE(2, FLOATS, minmag, MAGNITUDE(x) < MAGNITUDE(y) ? x : MAGNITUDE(y) < MAGNITUDE(x) ? y : LESSER(x, y))

#define DEFINE_fabs FLOATS(SIZES, WHOLE_1, fabs, MAGNITUDE(x))
#define DEFINE_copysign FLOATS(SIZES, WHOLE_2, copysign, WITH_SIGN(x, y))
/* clang contracts this, and the SPU has the fused instruction. */
#define DEFINE_fma FLOATS(SIZES, WHOLE_3, fma, x * y + z)
#define DEFINE_mad FLOATS(SIZES, WHOLE_3, mad, x * y + z)

/* The form whose second argument is a scalar. */
#define WITH_SCALAR(N, T, I, U, name) BUILTIN T##N name(T##N x, T y) { return name(x, (T##N)y); }
#define DEFINE_fmin FLOATS(SIZES, WHOLE_2, fmin, LESSER(x, y)) FLOATS(VECTORS, WITH_SCALAR, fmin)
#define DEFINE_fmax FLOATS(SIZES, WHOLE_2, fmax, GREATER(x, y)) FLOATS(VECTORS, WITH_SCALAR, fmax)

/* A function whose second argument is an `int` for each element. */
#define BY_INT(N, T, I, U, name, ...) BUILTIN T##N name(T##N x, int##N y) { TYPES(N, T, I, U) return __VA_ARGS__; }
#define APART_BY_INT(N, T, I, U, name) BY_INT(N, T, I, U, name, (Own)(EACH##N(COMMA, ON_XY, name)))
#define WITH_INT(name, ...) FLOATS(SCALAR, BY_INT, name, __VA_ARGS__) FLOATS(VECTORS, APART_BY_INT, name)
#define BY_ONE_INT(N, T, I, U, name) BUILTIN T##N name(T##N x, int y) { return name(x, (int##N)y); }
#define SIGNED_IF_ODD(result) WITH_SIGN(result, y & 1 ? x : (Own)0)
#define DEFINE_ldexp WITH_INT(ldexp, mapped_ldexp(x, (Signed)y)) FLOATS(VECTORS, BY_ONE_INT, ldexp)
/* A float does not hold every int, so the power is taken in two parts if it must be. */
#define POWER(n) mapped_pow(MAGNITUDE(x), (Own)(n))
#define DEFINE_pown WITH_INT(pown, SIGNED_IF_ODD((int)(Own)y == y ? POWER(y) : POWER(y & -256) * POWER(y & 255)))
#define DEFINE_rootn WITH_INT(rootn, y == 0 || (x < 0 && !(y & 1)) ? not_a_number(x) : SIGNED_IF_ODD(mapped_root(x, (Own)y)))

#define ILOGB(N, T, I, U, _) BUILTIN int ilogb(T x) { return mapped_ilogb(x); }
#define ILOGB_APART(N, T, I, U, _) BUILTIN int##N ilogb(T##N x) { return (int##N)(EACH##N(COMMA, ON_X, ilogb)); }
#define DEFINE_ilogb FLOATS(SCALAR, ILOGB, ) FLOATS(VECTORS, ILOGB_APART, )
#define NAN_OF(N, T, I, U, _) BUILTIN T##N nan(U##N code) { return not_a_number((T)0); }
#define DEFINE_nan FLOATS(SIZES, NAN_OF, )

/* A function with a second result, which it stores. Both are expressions in x and y, which is x if there is no other. */
#define SAME(T, N) T##N
#define INT(T, N) int##N
#define ONE_ARGUMENT(T) T x
#define TWO_ARGUMENTS(T) T x, T y
#define PAIR_HELPERS(N, T, I, U, name, SECOND, first, second)                       \
    HELPER T name##_first(T x, T y) { TYPES(N, T, I, U) return first; }             \
    HELPER SECOND(T, ) name##_second(T x, T y) { TYPES(N, T, I, U) return second; }
#define PAIR_HELPERS_APART(N, T, I, U, name, SECOND)                                                                \
    HELPER T##N name##_first(T##N x, T##N y) { return (T##N)(EACH##N(COMMA, ON_XY, name##_first)); }                \
    HELPER SECOND(T, N) name##_second(T##N x, T##N y) { return (SECOND(T, N))(EACH##N(COMMA, ON_XY, name##_second)); }
#define PAIR_IN(space, N, T, name, SECOND, ARGUMENTS, y) \
    BUILTIN T##N name(ARGUMENTS(T##N), space SECOND(T, N) *out) { return *out = name##_second(x, y), name##_first(x, y); }
#define PAIR_EVERYWHERE(N, T, I, U, ...) WRITABLE(PAIR_IN, N, T, __VA_ARGS__)
#define PAIR(name, SECOND, ARGUMENTS, y, first, second)                                                         \
    FLOATS(SCALAR, PAIR_HELPERS, name, SECOND, first, second) FLOATS(VECTORS, PAIR_HELPERS_APART, name, SECOND) \
    FLOATS(SIZES, PAIR_EVERYWHERE, name, SECOND, ARGUMENTS, y)

#define BELOW_ONE AS(Own, AS(Unsigned, (Own)1) - 1)
#define DEFINE_sincos PAIR(sincos, SAME, ONE_ARGUMENT, x, mapped_sin(x), mapped_cos(x))
#define DEFINE_fract \
    PAIR(fract, SAME, ONE_ARGUMENT, x, x != x || x == 0 ? x : !is_finite(x) ? WITH_SIGN((Own)0, x) : LESSER(x - mapped_floor(x), BELOW_ONE), mapped_floor(x))
#define DEFINE_modf PAIR(modf, SAME, ONE_ARGUMENT, x, WITH_SIGN(is_finite(x) || x != x ? x - mapped_trunc(x) : (Own)0, x), mapped_trunc(x))
#define DEFINE_frexp PAIR(frexp, INT, ONE_ARGUMENT, x, mapped_significand(x), x == 0 || !is_finite(x) ? 0 : mapped_ilogb(x) + 1)
#define DEFINE_remquo PAIR(remquo, INT, TWO_ARGUMENTS, y, mapped_remainder(x, y), mapped_quotient(x, y))
#define DEFINE_lgamma_r PAIR(lgamma_r, INT, ONE_ARGUMENT, x, mapped_lgamma(x), x > 0 ? 1 : mapped_sinpi(x) > 0 ? 1 : mapped_sinpi(x) < 0 ? -1 : 0)

/* The `native_` and `half_` forms. Only those with a quicker way differ from the full ones. */
#define QUICK_1(name, ...) ELEMENTWISE(1, SINGLES, name, __VA_ARGS__)
#define QUICK_2(name, ...) ELEMENTWISE(2, SINGLES, name, __VA_ARGS__)
#define QUICK_cos(name) QUICK_1(name, mapped_cos(x))
#define QUICK_divide(name) QUICK_2(name, x * mapped_fast_recip(y))
#define QUICK_exp(name) QUICK_1(name, mapped_exp(x))
#define QUICK_exp10(name) QUICK_1(name, mapped_exp2(x * (M_LN10_F * M_LOG2E_F)))
#define QUICK_exp2(name) QUICK_1(name, mapped_exp2(x))
#define QUICK_log(name) QUICK_1(name, mapped_log(x))
#define QUICK_log10(name) QUICK_1(name, mapped_log10(x))
#define QUICK_log2(name) QUICK_1(name, mapped_log2(x))
#define QUICK_powr(name) QUICK_2(name, mapped_exp2(y * mapped_log2(x)))
#define QUICK_recip(name) QUICK_1(name, mapped_fast_recip(x))
#define QUICK_rsqrt(name) QUICK_1(name, mapped_rsqrt(x))
#define QUICK_sin(name) QUICK_1(name, mapped_sin(x))
#define QUICK_sqrt(name) QUICK_1(name, mapped_fast_sqrt(x))
#define QUICK_tan(name) QUICK_1(name, mapped_tan(x))
