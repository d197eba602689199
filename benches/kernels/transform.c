// Streams vertices through a 4x4 matrix that changes with every frame.
// spu-image: transform.elf -g0 main.c
#include "simd.h"

enum { VERTICES = 4096 };

void transform(vec_float4 *restrict out, const vec_float4 *in, const vec_float4 *matrix, int count) {
    vec_float4 x = matrix[0], y = matrix[1], z = matrix[2], w = matrix[3];
    for (int i = 0; i < count; i += 8) {
        UNROLL(8) for (int j = 0; j < 8; j++) {
            vec_float4 vertex = in[i + j];
            vec_float4 sum = splat_lane(vertex, 0) * x;
            sum = multiply_add(splat_lane(vertex, 1), y, sum);
            sum = multiply_add(splat_lane(vertex, 2), z, sum);
            out[i + j] = multiply_add(splat_lane(vertex, 3), w, sum);
        }
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_float4 in[VERTICES], out[VERTICES], matrix[4];
    uint32_t sum = 0;
    random_floats(in, VERTICES);
    while (rounds--) {
        random_floats(matrix, 4);
        transform(out, in, matrix, VERTICES);
        sum = mix_words(sum, &out[random_word() % VERTICES], 16);
    }
    return mix_words(sum, out, sizeof out);
}
