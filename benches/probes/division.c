// Division of words, for which the SPU has no instruction: Euclid's algorithm, and digits in any base.
// spu-image: division.elf -g0 ../kernels/main.c
#include "../kernels/kernel.h"

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    while (rounds--) {
        uint32_t a = random_word(), b = random_word();
        for (int32_t number = a, base = 2 + b % 64; number; number /= base) sum = mix(sum, number % base);
        while (b) {
            uint32_t rest = a % b;
            a = b, b = rest;
        }
        sum = mix(sum, a);
    }
    return sum;
}
