// Looks for mail and for a signal between small pieces of work. Neither comes.
// spu-image: rchcnt.elf -g0 ../kernels/main.c
#include <spu_mfcio.h>

#include "../kernels/kernel.h"

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    while (rounds-- && !spu_stat_in_mbox() && !spu_stat_signal1()) sum = mix(sum, random_word());
    return sum;
}
