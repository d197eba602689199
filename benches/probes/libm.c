// The C library's elementary functions, in both precisions.
// spu-image: libm.elf -g0 ../kernels/main.c -lm
#include <math.h>

#include "../kernels/kernel.h"

// The result is a mean, in which the last bits of two libraries hardly count.
uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    double sum = 0;
    round_doubles_to_nearest();
    for (uint32_t i = 0; i < rounds; i++) {
        float x = 2 + random_float();
        sum += sin(x) + exp(x) + log(x) + pow(x, 1.5) + atan(x) + sqrt(x);
        sum += cosf(x) + expf(x) + logf(x) + powf(x, 1.5f) + tanhf(x) + sqrtf(x);
    }
    return sum / rounds * 1e6;
}
