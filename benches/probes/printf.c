// Calls `sprintf` after some functions have become hot. newlib's runs dozens of `sync`s in each call.
// spu-image: printf.elf -g0 ../kernels/main.c
// spu-image: printf-big.elf -g0 -s -DBIG ../kernels/main.c
#include <stdio.h>

#include "../kernels/kernel.h"

#ifdef BIG
#define TIMES_256(action, name) TIMES_64(action, name##a) TIMES_64(action, name##b) TIMES_64(action, name##c) TIMES_64(action, name##d)
#define ALL(action) TIMES_256(action, f) TIMES_256(action, g) TIMES_256(action, h) TIMES_256(action, k)
#else
#define ALL(action) TIMES_16(action, f)
#endif

#define DEFINE(name)                                                                                              \
    static uint32_t name(uint32_t x) { return (x ^ __COUNTER__) + (x >> (1 + __COUNTER__ % 13)); }
#define LIST(name) name,

ALL(DEFINE)
static uint32_t (*const functions[])(uint32_t) = {ALL(LIST)};

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t x = 1;
    for (int pass = 0; pass < 5000; pass++)
        for (size_t i = 0; i < LENGTH(functions); i++) x = functions[i](x);
    char text[16];
    while (rounds--) x = mix(x, sprintf(text, "%u", (unsigned)x) + text[0]);
    return x;
}
