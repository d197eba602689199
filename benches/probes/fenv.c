// A loop of singles in a program that reads the FPSCR only once, in `nearbyint` at its end.
// spu-image: fenv.elf -g0 ../kernels/main.c -lm
#include <math.h>

#include "../kernels/simd.h"

enum { QUADS = 256 };

static vec_float4 input[QUADS], smooth[QUADS];

static __attribute__((noipa)) void filter(vec_float4 decay) {
    for (int i = 0; i < QUADS; i++) smooth[i] = multiply_add(smooth[i], decay, input[i]);
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    for (int i = 0; i < QUADS; i++) input[i] = splat_float(random_float());
    while (rounds--) filter(splat_float(random_float()));
    volatile double fraction = 0.25;
    return mix_words(nearbyint(fraction), smooth, sizeof smooth);
}
