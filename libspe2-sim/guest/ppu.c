/* The instructions of the Cell's PPU that QEMU's processors lack, or run differently. */
#include "shim.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { LINE = 128, PAGE = 4096 };
/* Primary opcodes. TRAPPED is no instruction, and stands for INDEXED where that has to be emulated. */
enum { TRAPPED = 1, INDEXED = 31, DOUBLE = 63 };
/* Extended opcodes. LAST_USE is the cache hint of lvlxl and its like. */
enum { LVLX = 519, LVRX = 551, STVLX = 647, STVRX = 679, LAST_USE = 256, DCBZ = 1014, MFTB = 371, MFSPR = 339 };
enum { FCTID = 814, FCTIDZ = 815, FCFID = 846 };

void make_instruction_trap(uint32_t *instruction) {
    void *page = (void *)((uintptr_t)instruction & -PAGE);
    if (mprotect(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
        *instruction = TRAPPED << 26 | (*instruction & 0x03FFFFFF);
        mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    }
}

static uint8_t *vector_register(ucontext_t *context, unsigned number) {
#ifdef __powerpc64__
    return (uint8_t *)context->uc_mcontext.v_regs->vrregs[number];
#else
    return (uint8_t *)context->uc_mcontext.uc_regs->vrregs.vrregs[number];
#endif
}

/* The left forms use the bytes from the address to the end of its quadword, and the right forms those before it. */
static int move_partial_vector(unsigned operation, uint8_t *vector, uint8_t *address) {
    size_t before = (uintptr_t)address % 16, after = 16 - before;
    uint8_t loaded[16] = {0};
    switch (operation & ~LAST_USE) {
    case LVLX: memcpy(loaded, address, after); break;
    case LVRX: memcpy(loaded + after, address - before, before); break;
    case STVLX: memcpy(address, vector, after); return 1;
    case STVRX: memcpy(address - before, vector + after, before); return 1;
    default: return 0;
    }
    memcpy(vector, loaded, 16);
    return 1;
}

/* QEMU's time base counts the host's cycles, which /proc/cpuinfo and the SPEs' decrementers do not. */
uint64_t time_base(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * TIME_BASE + (uint64_t)now.tv_nsec * TIME_BASE / 1000000000;
}

#ifndef __powerpc64__
static int64_t to_integer(double value, int truncate) {
    if (!(value >= -0x1p63))
        return INT64_MIN;
    if (value >= 0x1p63)
        return INT64_MAX;
    if (!truncate && value > -0x1p52 && value < 0x1p52) {
        /* The sum has no fraction, so the addition rounds in the current mode. */
        double shift = value < 0 ? -0x1p52 : 0x1p52;
        volatile double sum = value + shift;
        value = sum - shift;
    }
    return value;
}

/* Only the addition rounds. Zero is apart because it would come out negative when rounding down. */
static double to_double(int64_t value) {
    return value ? (int32_t)(value >> 32) * 0x1p32 + (uint32_t)value : 0;
}

/* A 32-bit program may use these on a 64-bit processor. */
static int convert(fpregset_t *registers, unsigned operation, unsigned target, unsigned source) {
    union { double real; int64_t integer; } value = {registers->fpregs[source]};
    __asm__ volatile("mtfsf 1, %1" : "+m"(value) : "d"(registers->fpscr));
    if (operation == FCFID)
        value.real = to_double(value.integer);
    else if (operation == FCTID || operation == FCTIDZ)
        value.integer = to_integer(value.real, operation == FCTIDZ);
    else
        return 0;
    registers->fpregs[target] = value.real;
    return 1;
}
#endif

static int carry_out(ucontext_t *context, uint32_t word) {
    unsigned t = word >> 21 & 31, a = word >> 16 & 31, b = word >> 11 & 31, operation = word >> 1 & 1023;
    uintptr_t address = (a ? REGISTERS(context)[a] : 0) + REGISTERS(context)[b];
    switch (word >> 26) {
    case INDEXED:
        return move_partial_vector(operation, vector_register(context, t), (uint8_t *)address);
    case TRAPPED:
        if (operation == DCBZ)
            memset((void *)(address & -LINE), 0, LINE);
        else if (operation == MFTB || operation == MFSPR)
            REGISTERS(context)[t] = time_base() >> (a & 1 ? 32 : 0);
        else
            return 0;
        return 1;
#ifndef __powerpc64__
    case DOUBLE:
        return convert(&context->uc_mcontext.uc_regs->fpregs, operation, t, b);
#endif
    default:
        return 0;
    }
}

int emulate_instruction(ucontext_t *context) {
    if (!carry_out(context, *(uint32_t *)NEXT_INSTRUCTION(context)))
        return 0;
    NEXT_INSTRUCTION(context) += 4;
    return 1;
}
