// Adds to counters in main storage with `getllar` and `putllc`, which nothing contends for.
// spu-image: atomics.elf -g0 ../kernels/main.c
#include "mfc.h"

uint32_t kernel(uint32_t rounds, uint64_t memory) {
    uint32_t sum = 0;
    while (rounds--) sum = mix(sum, fetch_and_add(memory + random_word() % 64 * 128, rounds));
    return sum;
}
