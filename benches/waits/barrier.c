// Six SPEs meet at a barrier in each round: each adds to a counter, and spins on its line until all have.
// spu-image: barrier.elf -g0 ../kernels/main.c
#include "../probes/mfc.h"

enum { SPES = 6 };

// Gives the number of rounds in which the counter showed that no SPE had run ahead.
uint32_t kernel(uint32_t rounds, uint64_t memory) {
    uint32_t in_step = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        in_step += fetch_and_add(memory, 1) / SPES == round;
        while (reserve(memory)[0] / SPES == round) {}
    }
    return in_step;
}
