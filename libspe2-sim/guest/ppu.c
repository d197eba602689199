/* Emulates the instructions of the Cell's PPU that QEMU's processors lack, or run differently. */
#include "shim.h"

#include <string.h>
#include <time.h>

/* Primary opcodes. */
enum { INDEXED = 31, DOUBLE = 63 };
/* Extended opcodes. LAST_USE is the cache-hint bit that turns lvlx into lvlxl, and likewise for the other three. */
enum { LVLX = 519, LVRX = 551, STVLX = 647, STVRX = 679, LAST_USE = 256, DCBZ = 1014, MFTB = 371, MFSPR = 339 };
/* The low bits of the processor version register's number, and its value, which /proc/cpuinfo gives too. */
enum { PVR = 31, CELL_VERSION = 0x00700501 };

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

/* The time base at a Cell's rate, as /proc/cpuinfo and the SPEs' decrementers have it. QEMU's counts the host's cycles
   instead. */
uint64_t time_base(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * TIME_BASE + (uint64_t)now.tv_nsec * TIME_BASE / 1000000000;
}

static int execute(ucontext_t *context, uint32_t word) {
    unsigned t = word >> 21 & 31, a = word >> 16 & 31, b = word >> 11 & 31, operation = word >> 1 & 1023;
    uintptr_t address = (a ? REGISTERS(context)[a] : 0) + REGISTERS(context)[b];
    switch (word >> 26) {
    case INDEXED:
        return move_partial_vector(operation, vector_register(context, t), (uint8_t *)address);
    case TRAPPED:
#ifndef __powerpc64__
        if (word == TRAPPED_SC) {
            emulate_system_call(context);
            return 1;
        }
#endif
        if (operation == DCBZ)
            memset((void *)(address & -LINE), 0, LINE);
        else if (operation == MFSPR && a == PVR)
            REGISTERS(context)[t] = CELL_VERSION;
        else if (operation == MFTB || operation == MFSPR)
            REGISTERS(context)[t] = time_base() >> (a & 1 ? 32 : 0);
        else
            return 0;
        return 1;
    case DOUBLE:
        return emulate_float(context, word);
    default:
        return 0;
    }
}

int emulate_instruction(ucontext_t *context) {
    if (!execute(context, *(uint32_t *)NEXT_INSTRUCTION(context)))
        return 0;
    NEXT_INSTRUCTION(context) += 4;
    return 1;
}
