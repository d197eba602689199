// A `sync` after each store, as code that is careful about DMA has.
// spu-image: sync.elf -g0 ../kernels/main.c
#include <spu_intrinsics.h>

#include "../kernels/kernel.h"

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static volatile uint32_t cells[64];
    uint32_t sum = 0;
    while (rounds--) {
        cells[rounds % 64] = sum = mix(sum, cells[sum % 64]);
        spu_sync();
    }
    return sum;
}
