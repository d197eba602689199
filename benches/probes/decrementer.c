// Times each small piece of its work by the decrementer.
// spu-image: decrementer.elf -g0 ../kernels/main.c
#include <spu_mfcio.h>

#include "../kernels/kernel.h"

volatile uint32_t ticks;

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0, spent = 0;
    spu_write_decrementer(~0u);
    while (rounds--) {
        uint32_t start = spu_read_decrementer();
        sum = mix(sum, random_word());
        spent += start - spu_read_decrementer();
    }
    ticks = spent;
    return sum;
}
