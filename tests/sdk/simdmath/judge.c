/* Runs on the host. `judge ask BLOCKS` prints requests for target.c: each function's special cases, and that many blocks of
   seeded samples. `judge check BLOCKS` reads the replies, and prints each function's largest error and its cycles for
   one vector. It fails if an error is over its bound or a special case is wrong. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "functions.h"
#include "references.h"

enum { BYTES = BY_PRECISION(4, 8), BITS = 8 * BYTES, LANES = VECTORS * 16 / BYTES, BIAS = BY_PRECISION(127, 1023) };
enum { CYCLES_PER_TICK = 40 };

#define SIGN (UINT64_C(1) << (BITS - 1))
#define LEADING_ONE (UINT64_C(1) << (DIGITS - 1))
#define ALL_ONES (SIGN | (SIGN - 1))
#define INFINITE (SIGN - LEADING_ONE)

#define ENTRY(name, shape, kinds, bound, low, high, reference) \
    static Number reference_##name(Number x, Number y, Number z) { return (void)y, (void)z, reference; }
VECTOR_FUNCTIONS ARRAY_FUNCTIONS
#undef ENTRY

typedef struct {
    const char *name, *kinds;
    double bound, low, high;
    Number (*reference)(Number, Number, Number);
} Function;

#define ENTRY(name, shape, kinds, bound, low, high, reference) {#name, kinds, bound, low, high, reference_##name},
static const Function functions[] = {VECTOR_FUNCTIONS ARRAY_FUNCTIONS};

static int is_real(char kind) { return kind == 'r' || kind == 'b'; }

static Number decode(uint64_t bits, char kind) {
    if (!is_real(kind))
        return kind != 'u' && bits & SIGN ? bits - ldexpl(1, BITS) : bits;
    uint64_t fraction = bits % LEADING_ONE;
    int exponent = bits % SIGN / LEADING_ONE;
    Number magnitude = ldexpl(exponent ? fraction + LEADING_ONE : 2 * fraction, exponent - BIAS - DIGITS + 1);
    if (HAS_INFINITY && bits % SIGN >= INFINITE)
        magnitude = fraction ? NAN : INFINITY;
    if (!DOUBLE && kind == 'r' && exponent == 0)
        magnitude = 0;
    return copysignl(magnitude, bits & SIGN ? -1 : 1);
}

static uint64_t encode(Number x, char kind) {
    union {
        float single;
        uint32_t word;
        double real;
        uint64_t doubleword;
    } number;
    if (!is_real(kind))
        return (uint64_t)(int64_t)x & ALL_ONES;
    return DOUBLE ? (number.real = x, number.doubleword) : (number.single = x, number.word);
}

/* SplitMix64. */
static uint64_t random_bits(void) {
    static uint64_t state;
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static Number uniform(Number low, Number high) { return low + (high - low) * ldexpl(random_bits(), -64); }

/* Every pair of these is tried, with both signs. */
enum { SPECIALS = 32 };

static uint64_t special(int index, char kind) {
    const uint64_t patterns[] = {0, 1, LEADING_ONE - 1, LEADING_ONE, INFINITE - 1, INFINITE, SIGN - 1};
    static const double numbers[] = {0.5, 1, 2, 2.5, 3, 4, 27, 1000, 0x1p31};
    int which = index % SPECIALS / 2;
    uint64_t bits = which < 7 ? patterns[which] : encode(numbers[which - 7], kind);
    return index % 2 == 0 ? bits : is_real(kind) ? bits ^ SIGN : -bits & ALL_ONES;
}

static uint64_t sample(const Function *function, char kind, int spread) {
    Number sign = random_bits() % 2 ? -1 : 1;
    if (kind == 'n')
        return encode(uniform(-2.2 * BIAS, 2.2 * BIAS), kind);
    if (spread != 0 && !is_real(kind))
        return ((random_bits() & ALL_ONES) >> random_bits() % BITS) * (uint64_t)(int64_t)sign & ALL_ONES;
    switch (spread) {
    case 1: return random_bits() & ALL_ONES;
    case 2: return encode(sign * exp2l(uniform(-DIGITS - 4, DIGITS + 12)), kind);
    case 3: return encode(uniform(-3, 3), kind);
    /* Halves, and the numbers near them. */
    case 4: return encode(roundl(uniform(-24, 24)) / 2 + sign * exp2l(uniform(-DIGITS - 16, 0)), kind);
    case 5: return encode(roundl(uniform(-12, 36)), kind);
    /* Multiples of pi/2, where the reduction cancels most. */
    case 6: return encode(roundl(exp2l(uniform(0, DIGITS))) * acosl(0), kind);
    default: return encode(uniform(function->low, function->high), kind);
    }
}

/* The arguments of one call, which is the given number after the special cases, or a negative number among them. */
static void choose(const Function *function, int call, uint64_t arguments[3]) {
    int special_case = call + SPECIALS * SPECIALS;
    const int specials[] = {special_case, special_case / SPECIALS, special_case / 3};
    /* The first block is the one that is timed. */
    int spread = call < LANES ? 0 : call % 9;
    memset(arguments, 0, 3 * sizeof *arguments);
    for (int i = 0; function->kinds[i] != '>'; i++)
        arguments[i] = call < 0 ? special(specials[i], function->kinds[i]) : sample(function, function->kinds[i], spread);
    /* The error of pow grows with the logarithm of its result, so this spreads that over the whole range. */
    if (strstr(function->name, "pow") && call >= 0 && spread >= 7) {
        arguments[0] = encode(uniform(0.5, 2), 'r');
        arguments[1] = encode(uniform(-BIAS, BIAS) / log2l(decode(arguments[0], 'r')), 'r');
    }
}

/* In units in the last place; infinite for a wrong special case. */
static Number error_of(uint64_t bits, Number right, char kind) {
    Number got = decode(bits, kind), limit = HAS_INFINITY ? ldexpl(1, BIAS + 1) : decode(SIGN - 1, 'r');
    if (isnan(right))
        return !is_real(kind) || !HAS_INFINITY || isnan(got) ? 0 : INFINITY;
    if (!is_real(kind))
        return got == right ? 0 : INFINITY;
    /* Singles underflow to zero, and on the SPU to +0. */
    if (!DOUBLE && kind == 'r' && got == 0 && fabsl(right) < SMALLEST * (1 + 0x1p-20L))
        return !SPU && !signbit(got) != !signbit(right) ? INFINITY : 0;
    if (isnan(got) || (isinf(right) && fabsl(got) < limit))
        return INFINITY;
    if (least_magnitude == 0 && (!signbit(got) != !signbit(right) || (right == 0 && got != 0)))
        return INFINITY;
    got = fmaxl(fminl(got, limit), -limit);
    right = fmaxl(fminl(right, limit), -limit);
    return fabsl(got - right) / unit_in_last_place(fmaxl(fabsl(right), least_magnitude));
}

static int is_small_integer(Number x) { return x == truncl(x) && fabsl(x) <= 0x1p20; }

static Number error_of_call(const Function *function, const uint64_t arguments[3], const uint64_t results[2]) {
    const char *kinds = strchr(function->kinds, '>') + 1;
    Number x[3] = {0};
    for (int i = 0; function->kinds[i] != '>'; i++)
        x[i] = decode(arguments[i], function->kinds[i]);
    least_magnitude = unspecified = 0;
    Number right = function->reference(x[0], x[1], x[2]);
    if (unspecified)
        return 0;
    if (kinds[0] == 'l')
        return isnan(right) || right == (int64_t)(results[0] << 32 | results[1]) ? 0 : INFINITY;
    Number error = error_of(results[0], right, kinds[0]);
    /* Truncation must not make 6 / 3 or 3^2 fall short of an integer. */
    int integers = is_small_integer(right) && is_small_integer(x[0]) && is_small_integer(x[1]) && is_small_integer(x[2]);
    if (error > 0 && integers && !strstr(function->name, "fast"))
        return INFINITY;
    return kinds[1] ? fmaxl(error, error_of(results[1], second, kinds[1])) : error;
}

static void put(uint64_t value, int bytes) {
    while (bytes--)
        putchar_unlocked(value >> 8 * bytes);
}

static uint64_t get(int bytes) {
    uint64_t value = 0;
    while (bytes--) {
        int byte = getchar_unlocked();
        if (byte == EOF) {
            fputs("the replies end too soon\n", stderr);
            exit(1);
        }
        value = value << 8 | byte;
    }
    return value;
}

static void ask(int index, uint64_t arguments[LANES][3]) {
    put((uint64_t)index << 32, 8);
    put(0, 8);
    for (int i = 0; i < 3 * LANES; i++)
        put(arguments[i % LANES][i / LANES], BYTES);
}

/* Returns the cycles for one vector. */
static double read_reply(uint64_t results[LANES][2]) {
    double ticks = get(8) >> 32;
    get(8);
    for (int i = 0; i < 2 * LANES; i++)
        results[i % LANES][i / LANES] = get(BYTES);
    return ticks * CYCLES_PER_TICK / VECTORS;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    int asking = strcmp(argv[1], "ask") == 0, blocks = atoi(argv[2]), failed = 0;
    for (size_t index = 0; index < sizeof functions / sizeof *functions; index++) {
        const Function *function = &functions[index];
        uint64_t arguments[LANES][3], results[LANES][2];
        double cycles = 0, worst = 0;
        char example[160];
        for (int block = function->kinds[1] == '>' ? -1 : -SPECIALS * SPECIALS / LANES; block < blocks; block++) {
            for (int lane = 0; lane < LANES; lane++)
                choose(function, block * LANES + lane, arguments[lane]);
            if (asking) {
                ask(index, arguments);
                continue;
            }
            double taken = read_reply(results);
            cycles = block == 0 ? taken : cycles;
            for (int lane = 0; lane < LANES; lane++) {
                double error = error_of_call(function, arguments[lane], results[lane]);
                if (error > worst) {
                    worst = error;
                    snprintf(example, sizeof example, "bits %" PRIx64 ", %" PRIx64 " give %" PRIx64 ", %" PRIx64,
                             arguments[lane][0], arguments[lane][1], results[lane][0], results[lane][1]);
                }
            }
        }
        if (!asking)
            printf("%s %.1f %.0f\n", function->name, ceil(worst * 10) / 10, cycles);
        if (worst > function->bound) {
            fprintf(stderr, "%s is wrong by %.2f units, over %g: %s\n", function->name, worst, function->bound, example);
            failed = 1;
        }
    }
    return failed;
}
