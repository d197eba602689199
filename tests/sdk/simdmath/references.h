/* The right results where the host's libm does not give them directly. Its long double has 11 bits more than a double. */
#include <float.h>
#include <limits.h>
#include <math.h>

#define HAS_INFINITY (DOUBLE || !SPU)
#define DIGITS BY_PRECISION(24, 53)
#define SMALLEST BY_PRECISION(FLT_MIN, DBL_MIN)

typedef long double Number;

/* A reference may set these: a second result, the least magnitude in whose units the error is taken, and that any result will do. */
static Number second, least_magnitude;
static int unspecified;

static Number unit_in_last_place(Number x) { return ldexpl(1, ilogbl(fmaxl(fabsl(x), SMALLEST)) - DIGITS + 1); }

/* What the SPU's own instructions read. */
static Number operand(Number x) { return SPU && fabsl(x) < SMALLEST ? copysignl(0, x) : x; }
static Number rounded(Number x) { return HAS_INFINITY ? rintl(x) : truncl(x); }
static Number fitting(Number n, int bits) { return n >= -ldexpl(1, bits - 1) && n < ldexpl(1, bits - 1) ? n : NAN; }
static Number scaled(Number x, Number n) { return ldexpl(x, fmaxl(fminl(n, 5000), -5000)); }

/* Among the negative numbers lgamma has zeros, near which only the absolute error is small. */
static Number log_gamma(Number x) {
    least_magnitude = x < 0 ? 1 : 0;
    return lgammal(x);
}

/* The fast forms give 0 where the estimate of the reciprocal underflows. */
static Number fast_quotient(Number x, Number y) {
    unspecified = isfinite(y) && fabsl(y) >= 0x1p125L;
    return x / y;
}

static Number fraction_and_exponent(Number x) {
    int exponent;
    Number fraction = frexpl(x, &exponent);
    second = isfinite(x) ? exponent : NAN;
    return fraction;
}

static Number next_after(Number x, Number y) {
    if (x == y || isunordered(x, y))
        return x == y ? y : NAN;
    if (isinf(x))
        return copysignl(BY_PRECISION(FLT_MAX, DBL_MAX), x);
    Number next = x + copysignl(unit_in_last_place(nextafterl(x, y)), y - x);
    return next == 0 ? copysignl(0, x) : next;
}

/* Seven bits of the quotient. */
static Number remainder_and_quotient(Number x, Number y) {
    Number rest = fmodl(fabsl(x), 128 * fabsl(y)), sign = copysignl(1, x) * copysignl(1, y);
    second = sign * fmodl(rintl((rest - remainderl(rest, y)) / fabsl(y)), 128);
    return remainderl(x, y);
}

static Number quotient_and_remainder(Number x, Number y) {
    second = y ? fmodl(x, y) : x;
    return y ? (x - second) / y : 0;
}
