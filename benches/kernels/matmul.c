// Adds the product of two 64x64 matrices to a third, with a block of 4x16 sums held in registers.
// spu-image: matmul.elf -g0 main.c
// spu-image: matmul-unrolled.elf -g0 -DUNROLLED main.c
#include "simd.h"

enum { SIZE = 64, ROW = SIZE / 4 };

#ifdef UNROLLED
#define INNER_LOOP UNROLL(16)
#else
#define INNER_LOOP
#endif

// Adds to the block the terms of one column of `a` and one row of `b`.
#define ADD_TERMS(lane)                                                                \
    UNROLL(4) for (int i = 0; i < 4; i++) {                                            \
        vec_float4 factor = splat_lane(a[i * ROW + k], lane);                          \
        UNROLL(4) for (int j = 0; j < 4; j++) {                                        \
            sums[i][j] = multiply_add(factor, b[(4 * k + lane) * ROW + j], sums[i][j]); \
        }                                                                              \
    }

static void multiply_block(vec_float4 *restrict c, const vec_float4 *a, const vec_float4 *b) {
    vec_float4 sums[4][4];
    UNROLL(16) for (int i = 0; i < 16; i++) sums[i / 4][i % 4] = c[i / 4 * ROW + i % 4];
    INNER_LOOP for (int k = 0; k < ROW; k++) {
        ADD_TERMS(0)
        ADD_TERMS(1)
        ADD_TERMS(2)
        ADD_TERMS(3)
    }
    UNROLL(16) for (int i = 0; i < 16; i++) c[i / 4 * ROW + i % 4] = sums[i / 4][i % 4];
}

void multiply(vec_float4 *restrict c, const vec_float4 *a, const vec_float4 *b) {
    for (int row = 0; row < SIZE; row += 4) {
        for (int column = 0; column < ROW; column += 4) {
            multiply_block(c + row * ROW + column, a + row * ROW, b + column);
        }
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_float4 a[SIZE * ROW], b[SIZE * ROW], c[SIZE * ROW];
    random_floats(a, LENGTH(a));
    random_floats(b, LENGTH(b));
    while (rounds--) multiply(c, a, b);
    return mix_words(0, c, sizeof c);
}
