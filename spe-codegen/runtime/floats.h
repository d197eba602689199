// Division, square root, remainder and rounding of doubles, done in integers so that they are exact.

#define FRACTION_BITS 52
#define BIAS 1023
#define LEADING_ONE (1ull << FRACTION_BITS)
#define SIGN (1ull << 63)
#define INFINITE (0x7ffull << FRACTION_BITS)
#define NOT_A_NUMBER __builtin_nan("")

static inline uint64_t bits_of(double value) { return REINTERPRET(double, uint64_t, value); }
static inline double double_of(uint64_t bits) { return REINTERPRET(uint64_t, double, bits); }

// A finite magnitude that is not zero, as `significand` * 2^(`exponent` - 52) with bit 52 set.
typedef struct {
    uint64_t significand;
    int exponent;
} Unpacked;

static inline Unpacked unpack(uint64_t magnitude) {
    int field = magnitude >> FRACTION_BITS, shift = field ? 0 : __builtin_clzll(magnitude) - 11;
    return (Unpacked){(magnitude << shift) % LEADING_ONE | LEADING_ONE, (field ? field : 1 - shift) - BIAS};
}

// Rounds to the nearest double. `significand` has two more bits than an unpacked one, and the last of them is set if
// any lower one would be.
static double pack(uint64_t sign, uint64_t significand, int exponent) {
    if (exponent > BIAS) return double_of(sign | INFINITE);
    if (exponent < 1 - BIAS) {
        int shift = 1 - BIAS - exponent > 60 ? 60 : 1 - BIAS - exponent;
        significand = significand >> shift | (significand << (64 - shift) != 0);
        exponent = 1 - BIAS;
    }
    uint64_t rounded = (significand + 1 + (significand >> 2 & 1)) >> 2;
    return double_of(sign | (((uint64_t)(exponent + BIAS - 1) << FRACTION_BITS) + rounded));
}

// A significand as a double from 1 to 2, and back from one below 4.
static inline double scaled(uint64_t significand) { return double_of(significand + ((uint64_t)(BIAS - 1) << FRACTION_BITS)); }

static inline uint64_t unscaled(double value) {
    Unpacked parts = unpack(bits_of(value));
    return parts.significand << (parts.exponent + 1) >> 1;
}

API double __spu_divide_double(double a, double b) {
    uint64_t sign = (bits_of(a) ^ bits_of(b)) & SIGN, upper = bits_of(a) & ~SIGN, lower = bits_of(b) & ~SIGN;
    if (__builtin_expect(upper - 1 >= INFINITE - 1 || lower - 1 >= INFINITE - 1, 0)) {
        if (upper > INFINITE || lower > INFINITE || upper == lower) return NOT_A_NUMBER;
        return double_of(sign | (upper > lower ? INFINITE : 0));
    }
    Unpacked x = unpack(upper), y = unpack(lower);
    double dividend = scaled(x.significand), divisor = scaled(y.significand), reciprocal = 1 / (float)divisor;
    reciprocal = __builtin_fma(__builtin_fma(-divisor, reciprocal, 1), reciprocal, reciprocal);
    double estimate = dividend * reciprocal;
    estimate = __builtin_fma(__builtin_fma(-divisor, estimate, dividend), reciprocal, estimate);

    // The estimate is so close that the remainder fits 64 bits, though the products do not.
    int is_small = x.significand < y.significand;
    uint64_t quotient = unscaled(estimate) << (1 + is_small);
    int64_t remainder = (x.significand << (FRACTION_BITS + 1 + is_small)) - quotient * y.significand;
    for (; remainder < 0; quotient--) remainder += y.significand;
    for (; remainder >= (int64_t)y.significand; quotient++) remainder -= y.significand;
    return pack(sign, quotient << 1 | (remainder != 0), x.exponent - y.exponent - is_small);
}

API double __spu_square_root(double a) {
    if (__builtin_expect(bits_of(a) - 1 >= INFINITE - 1, 0)) return bits_of(a) << 1 == 0 || bits_of(a) == INFINITE ? a : NOT_A_NUMBER;
    Unpacked x = unpack(bits_of(a));
    int is_odd = x.exponent & 1;
    double square = double_of(bits_of(scaled(x.significand)) + is_odd * LEADING_ONE);
    float rough = __builtin_sqrtf(square);
    double estimate = rough, half_inverse = 0.5f / rough;
    for (int step = 0; step < 2; step++) estimate = __builtin_fma(__builtin_fma(-estimate, estimate, square), half_inverse, estimate);

    uint64_t root = unscaled(estimate) << 1;
    int64_t remainder = (x.significand << (FRACTION_BITS + 2 + is_odd)) - root * root;
    for (; remainder < 0; root--) remainder += 2 * root - 1;
    for (; remainder > (int64_t)(2 * root); root++) remainder -= 2 * root + 1;
    return pack(0, root << 1 | (remainder != 0), x.exponent >> 1);
}

API double fmod(double a, double b) {
    uint64_t sign = bits_of(a) & SIGN, upper = bits_of(a) & ~SIGN, lower = bits_of(b) & ~SIGN;
    if (upper >= INFINITE || lower - 1 >= INFINITE) return NOT_A_NUMBER;
    if (upper < lower) return a;
    Unpacked x = unpack(upper), y = unpack(lower);
    uint64_t rest = x.significand;
    for (int steps = x.exponent - y.exponent;; steps--, rest <<= 1) {
        rest = rest >= y.significand ? rest - y.significand : rest;
        if (!steps) break;
    }
    if (!rest) return double_of(sign);
    int shift = __builtin_clzll(rest) - 11;
    return pack(sign, rest << (shift + 2), y.exponent - shift);
}

enum Rounding { TOWARD_ZERO, DOWN, UP, HALF_AWAY, HALF_EVEN };

static inline double to_integer(double value, enum Rounding rounding) {
    uint64_t sign = bits_of(value) & SIGN, magnitude = bits_of(value) & ~SIGN;
    int exponent = (magnitude >> FRACTION_BITS) - BIAS;
    if (exponent >= FRACTION_BITS) return value;
    // `unit` added to `whole` gives the next integer, and `half` is the fraction that lies between the two.
    uint64_t unit = exponent < 0 ? bits_of(1) : LEADING_ONE >> exponent, half = exponent < 0 ? bits_of(0.5) : unit / 2;
    uint64_t whole = exponent < 0 ? 0 : magnitude & -unit, fraction = magnitude - whole;
    _Bool grows = rounding == DOWN        ? sign && fraction
                  : rounding == UP        ? !sign && fraction
                  : rounding == HALF_AWAY ? fraction >= half
                  : rounding == HALF_EVEN ? fraction + ((whole & unit) != 0) > half
                                          : 0;
    return double_of(sign | (grows ? whole + unit : whole));
}

// A single of 2^23 or more is whole, and may be too large for `fesd`.
#define ROUNDING(name, rounding)                                               \
    API double name(double value) { return to_integer(value, rounding); }      \
    API float name##f(float value) { return __builtin_fabsf(value) < 0x1p23f ? (float)name(value) : value; }

ROUNDING(trunc, TOWARD_ZERO)
ROUNDING(floor, DOWN)
ROUNDING(ceil, UP)
ROUNDING(round, HALF_AWAY)
ROUNDING(roundeven, HALF_EVEN)
ROUNDING(rint, HALF_EVEN)
ROUNDING(nearbyint, HALF_EVEN)

API float fmodf(float a, float b) { return fmod(a, b); }

// These make a call of the library's function what the back end has for the operation.
API double sqrt(double value) { return __spu_square_root(value); }
API float sqrtf(float value) { return __builtin_sqrtf(value); }
API double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
API float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
API double fabs(double value) { return __builtin_fabs(value); }
API float fabsf(float value) { return __builtin_fabsf(value); }

#define POWER(name, type)                                                      \
    API type name(type base, int exponent) {                                   \
        type power = 1;                                                        \
        for (int rest = exponent; rest; rest /= 2, base *= base) power = rest % 2 ? power * base : power; \
        return exponent < 0 ? 1 / power : power;                               \
    }

POWER(__spu_powi, double)
POWER(__spu_powif, float)

// C's complex product, and its quotient by Smith's method. Neither recovers an infinity from NaNs.
#define COMPLEX(letter, type)                                                                      \
    API _Complex type __mul##letter##c3(type a, type b, type c, type d) {                          \
        return __builtin_complex(a * c - b * d, a * d + b * c);                                    \
    }                                                                                              \
    API _Complex type __div##letter##c3(type a, type b, type c, type d) {                          \
        if (fabs(c) < fabs(d)) return __div##letter##c3(b, -a, d, -c);                             \
        type ratio = d / c, divisor = c + d * ratio;                                               \
        return __builtin_complex((a + b * ratio) / divisor, (b - a * ratio) / divisor);            \
    }

COMPLEX(s, float)
COMPLEX(d, double)
