/* The integer functions. */

#define HIGHEST(T) ((T)(ULONG_MAX >> (64 - BITS(T) + IS_SIGNED(T))))
#define LOWEST(T) ((T)~HIGHEST(T))

#define UNSIGNED_1(N, T, I, U, name, ...) BUILTIN U##N name(T##N x) { TYPES(N, T, I, U) return __VA_ARGS__; }
#define UNSIGNED_2(N, T, I, U, name, ...) BUILTIN U##N name(T##N x, T##N y) { TYPES(N, T, I, U) return __VA_ARGS__; }
#define DEFINE_abs INTEGERS(SIZES, UNSIGNED_1, abs, x < (Own)0 ? -AS(Unsigned, x) : AS(Unsigned, x))
#define DEFINE_abs_diff INTEGERS(SIZES, UNSIGNED_2, abs_diff, x > y ? AS(Unsigned, x) - AS(Unsigned, y) : AS(Unsigned, y) - AS(Unsigned, x))
#define DEFINE_hadd INTEGERS(SIZES, WHOLE_2, hadd, (x & y) + ((x ^ y) >> (Own)1))
#define DEFINE_rhadd INTEGERS(SIZES, WHOLE_2, rhadd, (x | y) - ((x ^ y) >> (Own)1))

#define WRAPPED(x, operator, y) AS(Own, (Unsigned)(AS(Unsigned, x) operator AS(Unsigned, y)))
#define LIMIT(is_low) ((is_low) ? (Own)LOWEST(Element) : (Own)HIGHEST(Element))
#define DEFINE_add_sat INTEGERS(SIZES, WHOLE_2, add_sat, (WRAPPED(x, +, y) < x) != (y < (Own)0) ? LIMIT(y < (Own)0) : WRAPPED(x, +, y))
#define DEFINE_sub_sat INTEGERS(SIZES, WHOLE_2, sub_sat, (WRAPPED(x, -, y) > x) != (y < (Own)0) ? LIMIT(y > (Own)0) : WRAPPED(x, -, y))

#define COUNT(n) ((Unsigned)(n) & (Unsigned)(BITS(Element) - 1))
#define DEFINE_rotate \
    INTEGERS(SIZES, WHOLE_2, rotate, AS(Own, (Unsigned)(AS(Unsigned, x) << COUNT(AS(Unsigned, y)) | AS(Unsigned, x) >> COUNT(-AS(Unsigned, y)))))

HELPER int leading_zeros(uint x) { return x ? __builtin_clz(x) : 32; }
HELPER int leading_zeros(ulong x) { return x >> 32 ? leading_zeros((uint)(x >> 32)) : 32 + leading_zeros((uint)x); }
#define DEFINE_clz ELEMENTWISE(1, INTEGERS, clz, leading_zeros((ulong)(Unsigned)x) - (64 - BITS(Own)))
#define DEFINE_popcount ELEMENTWISE(1, INTEGERS, popcount, __builtin_popcount((Unsigned)x) + __builtin_popcount((ulong)(Unsigned)x >> 32))

/* The upper half of a product. OpenCL's `long long` has 128 bits. */
#define HIGH_HALF(T, Wide) HELPER T high_half(T x, T y) { return (Wide)x * y >> BITS(T); }
HIGH_HALF(char, int) HIGH_HALF(uchar, uint) HIGH_HALF(short, int) HIGH_HALF(ushort, uint) HIGH_HALF(int, long) HIGH_HALF(uint, ulong)
HIGH_HALF(long, long long) HIGH_HALF(ulong, unsigned long long)
#define DEFINE_mul_hi ELEMENTWISE(2, INTEGERS, mul_hi, high_half(x, y))
#define DEFINE_mad_hi ELEMENTWISE(3, INTEGERS, mad_hi, (Unsigned)high_half(x, y) + (Unsigned)z)

#define SATURATED_SUM(T, Wide)                                                \
    HELPER T saturated_sum(T x, T y, T z)                                     \
    {                                                                         \
        Wide sum = (Wide)x * y + z;                                           \
        return sum > HIGHEST(T) ? HIGHEST(T) : sum < LOWEST(T) ? LOWEST(T) : sum; \
    }
SATURATED_SUM(char, int) SATURATED_SUM(uchar, uint) SATURATED_SUM(short, int) SATURATED_SUM(ushort, uint)
SATURATED_SUM(int, long) SATURATED_SUM(uint, ulong) SATURATED_SUM(long, long long) SATURATED_SUM(ulong, unsigned long long)
#define DEFINE_mad_sat ELEMENTWISE(3, INTEGERS, mad_sat, saturated_sum(x, y, z))

#define DEFINE_mul24 WORDS(SIZES, WHOLE_2, mul24, WRAPPED(x, *, y))
#define DEFINE_mad24 WORDS(SIZES, WHOLE_3, mad24, WRAPPED(WRAPPED(x, *, y), +, z))

#define UPSAMPLE(R, T, U) BUILTIN R upsample(T x, U y) { return (ulong)x << BITS(T) | y; } VECTORS(UPSAMPLE_APART, R, T, U)
#define UPSAMPLE_APART(N, R, T, U) BUILTIN R##N upsample(T##N x, U##N y) { return (R##N)(EACH##N(COMMA, ON_XY, upsample)); }
#define UPSAMPLES(R, T) UPSAMPLE(R, T, u##T) UPSAMPLE(u##R, u##T, u##T)
#define DEFINE_upsample UPSAMPLES(short, char) UPSAMPLES(int, short) UPSAMPLES(long, int)
