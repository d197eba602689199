/* Emulates the floating-point instructions of the PPU that QEMU rejects. It uses integer arithmetic only, since
   floating-point arithmetic would depend on and change the signal handler's FPSCR. */
#include "shim.h"

enum { MFFS = 583, FCTID = 814, FCTIDZ = 815, FCFID = 846 };
/* The floating-point status and control register, which a context keeps after the 32 data registers. */
enum { FPSCR = 32 };
enum {
    FX = 1u << 31, FEX = 1 << 30, VX = 1 << 29, XX = 1 << 25, VXSNAN = 1 << 24, FR = 1 << 18, FI = 1 << 17,
    FPRF = 31 << 12, NEGATIVE = 8 << 12, POSITIVE = 4 << 12, ZERO = 2 << 12, VXCVI = 1 << 8, VE = 1 << 7, XE = 1 << 3,
};
enum rounding { NEAREST, TOWARD_ZERO, UPWARD, DOWNWARD };

#define SIGN (1ull << 63)
#define IMPLICIT_ONE (1ull << 52)

/* A value, and the bits of the FPSCR that it sets. */
struct result { uint64_t value; uint32_t status; };

/* Shifts a magnitude right by `bits`, rounding as `mode` says. */
static struct result round_off(uint64_t magnitude, int bits, int negative, enum rounding mode) {
    uint64_t kept = magnitude >> bits, half = 1ull << (bits - 1), rest = magnitude & (2 * half - 1);
    if (!rest)
        return (struct result){kept, 0};
    int up = mode == NEAREST ? rest + (kept & 1) > half : mode == (negative ? DOWNWARD : UPWARD);
    return (struct result){kept + up, XX | FI | (up ? FR : 0)};
}

static struct result to_integer(uint64_t real, enum rounding mode) {
    int negative = real >> 63, biased = real >> 52 & 2047, exponent = biased - 1075;
    uint64_t fraction = real & (IMPLICIT_ONE - 1), significand = fraction | (biased ? IMPLICIT_ONE : 0);
    if (biased == 2047 && fraction)
        return (struct result){SIGN, VX | VXCVI | (fraction >> 51 ? 0 : VXSNAN)};
    if (exponent >= 11)
        return (struct result){SIGN - !negative, negative && exponent == 11 && !fraction ? 0 : VX | VXCVI};
    struct result result = exponent >= 0 ? (struct result){significand << exponent, 0}
                                         : round_off(significand, exponent < -63 ? 63 : -exponent, negative, mode);
    if (negative)
        result.value = -result.value;
    return result;
}

static struct result to_double(uint64_t integer, enum rounding mode) {
    if (!integer)
        return (struct result){0, ZERO};
    int negative = integer >> 63;
    uint64_t magnitude = negative ? -integer : integer;
    int width = 64 - __builtin_clzll(magnitude);
    struct result result =
        width > 53 ? round_off(magnitude, width - 53, negative, mode) : (struct result){magnitude << (53 - width), 0};
    /* The implicit one, and any carry out of it, add to the exponent. */
    result.value += (integer & SIGN) | (uint64_t)(1021 + width) << 52;
    result.status |= negative ? NEGATIVE : POSITIVE;
    return result;
}

/* fctid, fctidz and fcfid, which a 32-bit program may use on a 64-bit processor such as the PPU. */
static void convert(float_register *registers, unsigned operation, unsigned target, unsigned source) {
    uint32_t old = registers[FPSCR];
    enum rounding mode = operation == FCTIDZ ? TOWARD_ZERO : old & 3;
    struct result result = (operation == FCFID ? to_double : to_integer)(registers[source], mode);
    int traps_as_invalid = result.status & VX && old & VE, traps = traps_as_invalid || (result.status & XX && old & XE);
    if (!traps_as_invalid)
        registers[target] = result.value;
    registers[FPSCR] = (old & ~(FR | FI | (operation == FCFID ? FPRF : 0))) | result.status |
                       (result.status & ~old & (XX | VXSNAN | VXCVI) ? FX : 0) | (traps ? FEX : 0);
    if (traps)
        raise(SIGFPE);
}

int emulate_float(ucontext_t *context, uint32_t word) {
    float_register *registers = FLOAT_REGISTERS(context);
    unsigned target = word >> 21 & 31, operation = word >> 1 & 1023;
    if (operation == MFFS)
        registers[target] = (uint32_t)registers[FPSCR];
    else if (operation == FCTID || operation == FCTIDZ || operation == FCFID)
        convert(registers, operation, target, word >> 11 & 31);
    else
        return 0;
    /* The record forms copy the FPSCR's summary bits to field 1 of the condition register. */
    if (word & 1)
        CONDITIONS(context) = (CONDITIONS(context) & ~0x0F000000) | (registers[FPSCR] >> 4 & 0x0F000000);
    return 1;
}
