// About 200 KB of branchy code with no hot spot: each round calls 192 different functions once.
// spu-image: branchy.elf -O1 -g0 -s ../kernels/main.c
#include "../kernels/kernel.h"

static uint32_t cells[64];

// Each step takes its constants from the compiler's counter, so no two are alike.
#define PICK(n, salt, range) (((n) * 2654435761u >> (salt)) % (range))
#define STEP_WITH(n)                                                                                              \
    x = (x ^ PICK(n, 3, 499)) + (x >> (1 + PICK(n, 9, 9)));                                                       \
    if (x & 1 << PICK(n, 14, 9)) cells[PICK(n, 20, 64)] += x;                                                     \
    else x += cells[x % 64];
#define STEP STEP_WITH_VALUE(__COUNTER__)
#define STEP_WITH_VALUE(n) STEP_WITH(n)

#define DEFINE(name)                                                                                              \
    static __attribute__((noinline)) uint32_t name(uint32_t x) {                                                  \
        STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP return x;                                               \
    }
#define CALL(name) x = name(x);
#define ALL(action) TIMES_64(action, f) TIMES_64(action, g) TIMES_64(action, h)

ALL(DEFINE)

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t x = 1;
    while (rounds--) { ALL(CALL) }
    return x;
}
