// 64-bit integers: products, shifts by a variable, comparisons and remainders.
// spu-image: int64.elf -g0 ../kernels/main.c
#include "../kernels/kernel.h"

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint64_t state = 1, sum = 0;
    while (rounds--) {
        for (int i = 0; i < 8; i++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            uint64_t output = state ^ state >> (5 + (state >> 59));
            sum += output < sum ? output : output << i;
        }
        sum += state % (sum >> 24 | 1);
    }
    return sum ^ sum >> 32;
}
