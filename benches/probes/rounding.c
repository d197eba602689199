// Interval arithmetic: bounds a sum of doubles from both sides, by changing the rounding mode.
// spu-image: rounding.elf -g0 ../kernels/main.c -lm
#include <fenv.h>

#include "../kernels/kernel.h"

static double terms[512];

static __attribute__((noipa)) double total(int mode) {
    double sum = 0;
    fesetround(mode);
    for (size_t i = 0; i < LENGTH(terms); i++) sum = __builtin_fma(terms[i], terms[i], sum);
    return sum;
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    for (size_t i = 0; i < LENGTH(terms); i++) terms[i] = random_word();
    while (rounds--) {
        terms[random_word() % LENGTH(terms)] = random_word();
        for (int upper = 0; upper < 2; upper++) {
            double bound = total(upper ? FE_UPWARD : FE_DOWNWARD);
            uint64_t bits;
            memcpy(&bits, &bound, sizeof bits);
            sum = mix(sum, bits);
        }
    }
    return sum;
}
