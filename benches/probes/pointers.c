// Calls of small functions through a table, each chosen by the result of the one before.
// spu-image: pointers.elf -g0 ../kernels/main.c
#include "../kernels/kernel.h"

#define DEFINE(name)                                                                                              \
    static uint32_t name(uint32_t x) { return (x ^ __COUNTER__) + (x >> (1 + __COUNTER__ % 13)); }
#define LIST(name) name,

TIMES_16(DEFINE, step)
static uint32_t (*const steps[])(uint32_t) = {TIMES_16(LIST, step)};

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t x = 1;
    while (rounds--) x = steps[x >> 8 & 15](x + rounds);
    return x;
}
