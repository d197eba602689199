// Multiplication and division of integers of up to 128 bits. The back end deals with signs.

// Each step multiplies by a reciprocal that is a little too small. The first leaves at most 14 bits of the quotient
// to find, and the second at most 1.
API Words __spu_divide_32(Words dividend, Words divisor) {
    const Singles ones = {1, 1, 1, 1}, d = __builtin_convertvector(divisor, Singles);
    Singles reciprocal = __spu_fi(d, __spu_frest(d));
    reciprocal = (Singles)((Words)__spu_fma(__spu_fnms(d, reciprocal, ones), reciprocal, reciprocal) - 8);
#define ESTIMATE(words) __builtin_convertvector(__builtin_convertvector(words, Singles) * reciprocal, Words)
    Words first = ESTIMATE(dividend), rest = dividend - first * divisor, second = ESTIMATE(rest);
#undef ESTIMATE
    return first + second - (Words)(rest - second * divisor >= divisor);
}

// Long division, from the first bit that the quotient can have.
#define DIVIDE_BY_BITS(type, leading_zeros)                                    \
    if (divisor > dividend) return 0;                                          \
    int shift = leading_zeros(divisor) - leading_zeros(dividend);              \
    type quotient = 0;                                                         \
    for (divisor <<= shift; shift >= 0; shift--, divisor >>= 1) {              \
        _Bool fits = dividend >= divisor;                                      \
        dividend = fits ? dividend - divisor : dividend;                       \
        quotient = quotient << 1 | fits;                                       \
    }                                                                          \
    return quotient

API uint64_t __spu_divide_64(uint64_t dividend, uint64_t divisor) {
    if ((dividend | divisor) >> 32 == 0) return (uint32_t)dividend / (uint32_t)divisor;
    DIVIDE_BY_BITS(uint64_t, __builtin_clzll);
}

static inline int leading_zeros_128(uint128_t value) {
    return value >> 64 ? __builtin_clzll(value >> 64) : 64 + __builtin_clzll(value);
}

API uint128_t __spu_divide_128(uint128_t dividend, uint128_t divisor) { DIVIDE_BY_BITS(uint128_t, leading_zeros_128); }

API uint128_t __spu_multiply_128(uint128_t a, uint128_t b) {
    uint64_t a0 = (uint32_t)a, a1 = (uint64_t)a >> 32, b0 = (uint32_t)b, b1 = (uint64_t)b >> 32;
    uint64_t lowest = a0 * b0, first = a1 * b0 + (lowest >> 32), second = a0 * b1 + (uint32_t)first;
    uint64_t high = a1 * b1 + (first >> 32) + (second >> 32);
    high += (uint64_t)(a >> 64) * (uint64_t)b + (uint64_t)a * (uint64_t)(b >> 64);
    return (uint128_t)high << 64 | second << 32 | (uint32_t)lowest;
}
