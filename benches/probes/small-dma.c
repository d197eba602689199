// Updates scattered quadwords with eight gets in flight, and then eight puts.
// spu-image: small-dma.elf -g0 ../kernels/main.c
#include "mfc.h"

enum { BATCH = 8 };

uint32_t kernel(uint32_t rounds, uint64_t memory) {
    static volatile vec_uint4 quads[BATCH];
    vec_uint4 sum = spu_splats(1u);
    while (rounds--) {
        uint64_t first = memory + random_word() % (MEMORY_BYTES / 2 / 16) * 16;
        for (int i = 0; i < BATCH; i++) mfc_get(&quads[i], first + i * 4112, 16, 0, 0, 0);
        wait_for(0);
        for (int i = 0; i < BATCH; i++) {
            quads[i] = sum = spu_rl(sum, 3) + quads[i] + rounds;
            mfc_put(&quads[i], first + i * 4112, 16, 0, 0, 0);
        }
        wait_for(0);
    }
    return spu_extract(sum, 0);
}
