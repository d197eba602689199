/* The common, geometric and relational functions. */

#define DEFINE_min NUMBERS(SIZES, WHOLE_2, min, y < x ? y : x) NUMBERS(VECTORS, WITH_SCALAR, min)
#define DEFINE_max NUMBERS(SIZES, WHOLE_2, max, x < y ? y : x) NUMBERS(VECTORS, WITH_SCALAR, max)

#define CLAMP(N, T, I, U, _)                        \
    BUILTIN T##N clamp(T##N x, T##N low, T##N high) \
    {                                               \
        x = GREATER(x, low);                        \
        return LESSER(x, high);                     \
    }
#define CLAMP_BY_SCALARS(N, T, I, U, _) BUILTIN T##N clamp(T##N x, T low, T high) { return clamp(x, (T##N)low, (T##N)high); }
#define DEFINE_clamp NUMBERS(SIZES, CLAMP, ) NUMBERS(VECTORS, CLAMP_BY_SCALARS, )

#define DEFINE_degrees FLOATS(SIZES, WHOLE_1, degrees, x * (Element)(180 / M_PI))
#define DEFINE_radians FLOATS(SIZES, WHOLE_1, radians, x * (Element)(M_PI / 180))
#define DEFINE_sign FLOATS(SIZES, WHOLE_1, sign, x > 0 ? (Own)1 : x < 0 ? (Own)-1 : x == x ? x : (Own)0)
#define MIX_BY_SCALAR(N, T, I, U, _) BUILTIN T##N mix(T##N x, T##N y, T z) { return mix(x, y, (T##N)z); }
#define DEFINE_mix FLOATS(SIZES, WHOLE_3, mix, x + (y - x) * z) FLOATS(VECTORS, MIX_BY_SCALAR, )
#define STEP_AT_SCALAR(N, T, I, U, _) BUILTIN T##N step(T edge, T##N x) { return step((T##N)edge, x); }
#define DEFINE_step FLOATS(SIZES, WHOLE_2, step, y < x ? (Own)0 : (Own)1) FLOATS(VECTORS, STEP_AT_SCALAR, )

#define SMOOTHSTEP(N, T, I, U, _)                           \
    BUILTIN T##N smoothstep(T##N start, T##N end, T##N x)   \
    {                                                       \
        T##N t = (x - start) / (end - start);               \
        t = t < 0 ? (T##N)0 : t > 1 ? (T##N)1 : t;          \
        return t * t * (3 - 2 * t);                         \
    }
#define SMOOTHSTEP_BY_SCALARS(N, T, I, U, _) BUILTIN T##N smoothstep(T start, T end, T##N x) { return smoothstep((T##N)start, (T##N)end, x); }
#define DEFINE_smoothstep FLOATS(SIZES, SMOOTHSTEP, ) FLOATS(VECTORS, SMOOTHSTEP_BY_SCALARS, )

#define POINTS(M, ...) M(, __VA_ARGS__) M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__)

/* `scale_for` gives a power of two that brings a sum of squares into range. */
#define GEOMETRY(N, T, I, U, large)                                                             \
    HELPER T inner(T x, T y) { return x * y; }                                                  \
    HELPER T inner(T##2 x, T##2 y) { return x.x * y.x + x.y * y.y; }                            \
    HELPER T inner(T##3 x, T##3 y) { return x.z * y.z + inner(x.xy, y.xy); }                    \
    HELPER T inner(T##4 x, T##4 y) { return x.w * y.w + inner(x.xyz, y.xyz); }                  \
    HELPER T scale_for(T square) { return square > large ? 1 / large : square < 1 / large ? large : 1; }
SINGLES(SCALAR, GEOMETRY, 0x1p80f)
DOUBLES(SCALAR, GEOMETRY, 0x1p600)

#define NORM(N, T, I, U, _)                                             \
    HELPER T norm(T##N x)                                               \
    {                                                                   \
        T scale = scale_for(inner(x, x));                               \
        x *= scale;                                                     \
        return square_root(inner(x, x)) * AS(T, 2 * AS(U, (T)1) - AS(U, scale)); \
    }
FLOATS(POINTS, NORM, )

#define MEASURE_1(N, T, I, U, name, ...) BUILTIN T name(T##N x) { return __VA_ARGS__; }
#define MEASURE_2(N, T, I, U, name, ...) BUILTIN T name(T##N x, T##N y) { return __VA_ARGS__; }
#define DEFINE_dot FLOATS(POINTS, MEASURE_2, dot, inner(x, y))
#define DEFINE_length FLOATS(POINTS, MEASURE_1, length, norm(x))
#define DEFINE_distance FLOATS(POINTS, MEASURE_2, distance, norm(x - y))
#define DEFINE_fast_length SINGLES(POINTS, MEASURE_1, fast_length, mapped_fast_sqrt(inner(x, x)))
#define DEFINE_fast_distance SINGLES(POINTS, MEASURE_2, fast_distance, mapped_fast_sqrt(inner(x - y, x - y)))
#define DEFINE_normalize \
    FLOATS(POINTS, WHOLE_1, normalize, x *= scale_for(inner(x, x)), x * (inner(x, x) == 0 ? 1 : mapped_exact_rsqrt(inner(x, x))))
#define DEFINE_fast_normalize SINGLES(POINTS, WHOLE_1, fast_normalize, x * mapped_rsqrt(inner(x, x)))

#define CROSS(N, T, I, U, _)                                                     \
    BUILTIN T##3 cross(T##3 x, T##3 y) { return x.yzx * y.zxy - x.zxy * y.yzx; } \
    BUILTIN T##4 cross(T##4 x, T##4 y) { return (T##4)(cross(x.xyz, y.xyz), 0); }
#define DEFINE_cross FLOATS(SCALAR, CROSS, )

/* A test gives 1 for a scalar, and -1 in each element of a vector. */
#define TEST_1(N, T, I, U, name, ...) BUILTIN int name(T x) { TYPES(N, T, I, U) return __VA_ARGS__; }
#define TEST_2(N, T, I, U, name, ...) BUILTIN int name(T x, T y) { return __VA_ARGS__; }
#define TEST_APART_1(N, T, I, U, name) BUILTIN I##N name(T##N x) { return -(I##N)(EACH##N(COMMA, ON_X, (I)name)); }
#define TEST_APART_2(N, T, I, U, name) BUILTIN I##N name(T##N x, T##N y) { return -(I##N)(EACH##N(COMMA, ON_XY, (I)name)); }
#define TEST(arity, name, ...) FLOATS(SCALAR, TEST_##arity, name, __VA_ARGS__) FLOATS(VECTORS, TEST_APART_##arity, name)
#define DEFINE_isequal TEST(2, isequal, x == y)
#define DEFINE_isnotequal TEST(2, isnotequal, x != y)
#define DEFINE_isgreater TEST(2, isgreater, x > y)
#define DEFINE_isgreaterequal TEST(2, isgreaterequal, x >= y)
#define DEFINE_isless TEST(2, isless, x < y)
#define DEFINE_islessequal TEST(2, islessequal, x <= y)
#define DEFINE_islessgreater TEST(2, islessgreater, x < y || x > y)
#define DEFINE_isordered TEST(2, isordered, !is_nan(x) && !is_nan(y))
#define DEFINE_isunordered TEST(2, isunordered, is_nan(x) || is_nan(y))
#define DEFINE_isfinite TEST(1, isfinite, is_finite(x))
#define DEFINE_isinf TEST(1, isinf, !is_finite(x) && !is_nan(x))
#define DEFINE_isnan TEST(1, isnan, is_nan(x))
#define DEFINE_isnormal TEST(1, isnormal, is_finite(x) && (AS(Unsigned, x) & AS(Unsigned, (Own)INFINITY)))
#define DEFINE_signbit TEST(1, signbit, AS(Signed, x) < 0)

#define OR() |
#define AND() &
#define ELEMENT(i, vector) vector[i]
#define VOTE_ALONE(N, T, I, U, name) BUILTIN int name(T x) { return x < 0; }
#define VOTE(N, T, I, U, name, SEPARATOR) BUILTIN int name(T##N x) { return (EACH##N(SEPARATOR, ELEMENT, x)) < 0; }
#define SIGNED(FOR, M, ...) FOR(M, char, , , __VA_ARGS__) FOR(M, short, , , __VA_ARGS__) FOR(M, int, , , __VA_ARGS__) FOR(M, long, , , __VA_ARGS__)
#define DEFINE_any SIGNED(SCALAR, VOTE_ALONE, any) SIGNED(VECTORS, VOTE, any, OR)
#define DEFINE_all SIGNED(SCALAR, VOTE_ALONE, all) SIGNED(VECTORS, VOTE, all, AND)

#define DEFINE_bitselect \
    NUMBERS(SIZES, WHOLE_3, bitselect, AS(Own, (Unsigned)(AS(Unsigned, x) & ~AS(Unsigned, z) | AS(Unsigned, y) & AS(Unsigned, z))))
/* OpenCL's `?:` already tests the highest bit of a vector's elements. */
#define SELECT(N, T, I, U, _)                                                \
    BUILTIN T##N select(T##N x, T##N y, I##N z) { return z ? y : x; }        \
    BUILTIN T##N select(T##N x, T##N y, U##N z) { return AS(I##N, z) ? y : x; }
#define DEFINE_select NUMBERS(SIZES, SELECT, )

#define PICK(i, M) x[mask[i] % M]
#define PICK_2(i, M) (mask[i] & M ? y[mask[i] % M] : x[mask[i] % M])
#define SHUFFLE(N, M, T, U) BUILTIN T##N shuffle(T##M x, U##N mask) { return (T##N)(EACH##N(COMMA, PICK, M)); }
#define SHUFFLE_2(N, M, T, U) BUILTIN T##N shuffle2(T##M x, T##M y, U##N mask) { return (T##N)(EACH##N(COMMA, (T)PICK_2, M)); }
#define FROM_ANY(F, N, T, U) F(N, 2, T, U) F(N, 4, T, U) F(N, 8, T, U) F(N, 16, T, U)
#define ANY_TO_ANY(N, T, I, U, F) FROM_ANY(F, 2, T, U) FROM_ANY(F, 4, T, U) FROM_ANY(F, 8, T, U) FROM_ANY(F, 16, T, U)
#define DEFINE_shuffle NUMBERS(SCALAR, ANY_TO_ANY, SHUFFLE)
#define DEFINE_shuffle2 NUMBERS(SCALAR, ANY_TO_ANY, SHUFFLE_2)
