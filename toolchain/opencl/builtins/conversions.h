/* The conversions. spe-build expands CONVERT for each name. */

/* A name's suffix. Without one, a conversion is a cast. */
enum rounding { MODE, MODE_rte, MODE_rtz, MODE_rtp, MODE_rtn };

/* Whether a magnitude goes up when its lowest bits are dropped. They are `rest`, of which `halfway` is the middle. */
#define ROUNDS_UP(U)                                                                        \
    HELPER int rounds_up(enum rounding mode, int is_negative, U kept, U rest, U halfway)    \
    {                                                                                       \
        if (mode == MODE || mode == MODE_rte)                                               \
            return rest > halfway || (rest && rest == halfway && kept & 1);                 \
        return rest && mode == (is_negative ? MODE_rtn : MODE_rtp);                         \
    }
ROUNDS_UP(uint) ROUNDS_UP(ulong)

/* An integer, rounded to so many significant bits. */
HELPER double round_to_bits(ulong magnitude, int is_negative, int bits, enum rounding mode)
{
    int length = magnitude >> 32 ? 64 - __builtin_clz(magnitude >> 32) : 32 - __builtin_clz(magnitude | 1);
    ulong unit = 1UL << (length > bits ? length - bits : 0), rest = magnitude & (unit - 1);
    double result = (double)(magnitude - rest) + (rounds_up(mode, is_negative, (ulong)((magnitude & unit) != 0), rest, unit / 2) ? (double)unit : 0);
    return is_negative ? -result : result;
}

/* The nearest single, moved by one unit if that is on the wrong side. */
HELPER float round_to_single(double x, enum rounding mode)
{
    float nearest = x;
    double size = __builtin_fabs(x), rounded = __builtin_fabs((double)nearest);
    int goes_up = mode == (x < 0 ? MODE_rtn : MODE_rtp);
    return as_float(as_int(nearest) + (mode == MODE_rte ? 0 : goes_up ? rounded < size : -(rounded > size)));
}

#define WHOLE_NUMBER(N, T, I, U, _) \
    HELPER T whole_number(T x, enum rounding mode) { return mode == MODE_rte ? mapped_rint(x) : mode == MODE_rtp ? mapped_ceil(x) : mode == MODE_rtn ? mapped_floor(x) : x; }
FLOATS(SCALAR, WHOLE_NUMBER, )
#define ALREADY_WHOLE(N, T, I, U, _) HELPER T whole_number(T x, enum rounding mode) { return x; }
INTEGERS(SCALAR, ALREADY_WHOLE, )

/* From the type S. Each test is a constant. */
#define CONVERT_ELEMENT(_, S, I, U, name, T, saturates, mode)                                                           \
    HELPER T name##_element(S x)                                                                                        \
    {                                                                                                                   \
        if (IS_FLOAT(T) && mode != MODE && !IS_FLOAT(S))                                                                \
            return round_to_bits(x < 0 ? -(ulong)x : (ulong)x, x < 0, sizeof(T) == 4 ? FLT_MANT_DIG : DBL_MANT_DIG, mode); \
        if (IS_FLOAT(T))                                                                                                \
            return mode != MODE && sizeof(S) > sizeof(T) ? (T)round_to_single(x, mode) : (T)x;                          \
        x = whole_number(x, mode);                                                                                      \
        const ulong highest = ULONG_MAX >> (64 - BITS(T) + IS_SIGNED(T));                                               \
        const long lowest = IS_SIGNED(T) ? ~highest : 0;                                                                \
        if (saturates && IS_FLOAT(S))                                                                                   \
            return x >= 2 * (S)(highest / 2 + 1) ? (T)highest : x <= (S)lowest ? (T)lowest : x != x ? (T)0 : (T)x;      \
        if (saturates)                                                                                                  \
            return x < 0 ? ((long)x < lowest ? (T)lowest : (T)x) : (ulong)x > highest ? (T)highest : (T)x;              \
        return x;                                                                                                       \
    }
#define CONVERT_SCALAR(_, S, I, U, name, T, N, is_cast) BUILTIN T name(S x) { return name##_element(x); }
#define CONVERT_VECTOR(_, S, I, U, name, T, N, is_cast) \
    BUILTIN T##N name(S##N x) { return is_cast ? __builtin_convertvector(x, T##N) : (T##N)(EACH##N(COMMA, ON_X, name##_element)); }

/* FORM is SCALAR or VECTOR. */
#define CONVERT(name, T, FORM, N, saturates, suffix) \
    NUMBERS(SCALAR, CONVERT_ELEMENT, name, T, saturates, MODE##suffix) NUMBERS(SCALAR, CONVERT_##FORM, name, T, N, !saturates && MODE##suffix == MODE)
