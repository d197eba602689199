// Little but calls and returns: Takeuchi's function, and the towers of Hanoi.
// spu-image: calls.elf -g0 main.c
#include "kernel.h"

int takeuchi(int x, int y, int z) {
    return y < x ? takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y)) : z;
}

// Mixes every move into `sum`.
uint32_t hanoi(uint32_t sum, int discs, int from, int to, int spare) {
    if (discs == 0) return sum;
    sum = hanoi(sum, discs - 1, from, spare, to);
    return hanoi(mix(sum, 4 * from + to), discs - 1, spare, to, from);
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    while (rounds--) {
        int base = random_word() % 1024;
        sum = mix(sum, takeuchi(base + 18, base + 12, base + 6));
        sum = hanoi(sum, 14, 0, 1, 2);
    }
    return sum;
}
