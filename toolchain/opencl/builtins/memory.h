/* Loads and stores of vectors, and of halves. spe-build expands these with each name, its size and its rounding. */

/* A vector that is only as aligned as its elements. One of three elements would still move four. */
#define LOOSE(T, N) typedef T##N __attribute__((aligned(sizeof(T)))) Loose;
#define LOAD_IN(space, name, N, T)                                                                    \
    BUILTIN T##N name(size_t index, const space T *start)                                             \
    {                                                                                                 \
        LOOSE(T, N)                                                                                   \
        const space T *x = start + N * index;                                                         \
        return N == 3 ? (T##N)(EACH##N(COMMA, ELEMENT, x)) : *(const space Loose *)x;                 \
    }
#define STORE_IN(space, name, N, T)                           \
    BUILTIN void name(T##N x, size_t index, space T *start)   \
    {                                                         \
        LOOSE(T, N)                                           \
        space T *to = start + N * index;                      \
        if (N == 3)                                           \
            to[0] = x[0], to[1] = x[1], to[2] = x[2 % N];     \
        else                                                  \
            *(space Loose *)to = x;                           \
    }
#define IN_SPACES(_, T, I, U, SPACES, M, name, N) SPACES(M, name, N, T)
#define VLOAD(name, N) NUMBERS(SCALAR, IN_SPACES, READABLE, LOAD_IN, name, N)
#define VSTORE(name, N) NUMBERS(SCALAR, IN_SPACES, WRITABLE, STORE_IN, name, N)

HELPER float from_half(uint bits)
{
    uint magnitude = bits & 0x7fff, normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
    return as_float((magnitude < 0x400 ? as_uint((float)magnitude * 0x1p-24f) : normal) | (bits & 0x8000) << 16);
}

/* `fraction` is the number of bits that T has below the point, and `bias` that of its exponent. */
#define TO_HALF(T, U, fraction, bias)                                                                                     \
    HELPER ushort to_half(T x, enum rounding mode)                                                                        \
    {                                                                                                                     \
        U bits = mapped_bits(x), one = (U)1 << fraction;                                                                  \
        int is_negative = bits >> (BITS(T) - 1), exponent = (int)(bits << 1 >> (fraction + 1)) - bias + 15;               \
        U significand = exponent > 15 - bias ? bits & (one - 1) | one : bits & (one - 1);                                 \
        int dropped = fraction - 10 + (exponent < 1 ? (exponent < -12 ? 13 : 1 - exponent) : 0);                          \
        U kept = significand >> dropped, rest = significand - (kept << dropped);                                          \
        uint result = (exponent < 1 ? 0 : (exponent - 1) << 10) + kept + rounds_up(mode, is_negative, kept, rest, (U)1 << (dropped - 1)); \
        uint overflow = 0x7bff + rounds_up(mode, is_negative, 1u, 1u, 0u);                                                \
        return is_negative << 15 | (is_nan(x) ? 0x7e00 : !is_finite(x) ? 0x7c00 : exponent > 30 ? overflow : result);     \
    }
TO_HALF(float, uint, 23, 127)
TO_HALF(double, ulong, 52, 1023)

#define FROM_HALF(i, _) from_half(bits[i])
#define LOAD_HALVES_IN(space, name, N, stride)                           \
    BUILTIN float##N name(size_t index, const space half *start)         \
    {                                                                    \
        const space ushort *bits = (const space ushort *)start + stride * index; \
        return (float##N)(EACH##N(COMMA, FROM_HALF, ));                  \
    }
#define TO_HALF_AT(i, mode) bits[i] = to_half(elements[i], mode)
#define STORE_HALVES_OF(T, space, name, N, stride, mode)              \
    BUILTIN void name(T##N x, size_t index, space half *start)        \
    {                                                                 \
        space ushort *bits = (space ushort *)start + stride * index;  \
        const T *elements = (const T *)&x;                            \
        EACH##N(COMMA, TO_HALF_AT, mode);                             \
    }
#define STORE_HALVES_IN(...) STORE_HALVES_OF(float, __VA_ARGS__) STORE_HALVES_OF(double, __VA_ARGS__)
#define VLOAD_HALF(name, N, stride, suffix) READABLE(LOAD_HALVES_IN, name, N, stride)
#define VSTORE_HALF(name, N, stride, suffix) WRITABLE(STORE_HALVES_IN, name, N, stride, MODE##suffix)
