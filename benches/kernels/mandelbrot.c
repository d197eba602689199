// The Mandelbrot set, eight points at a time. A lane that has escaped keeps being squared until the
// others have too, so it soon overflows; a mask keeps it out of the count.
// spu-image: mandelbrot.elf -g0 main.c
#include "simd.h"

enum { WIDTH = 128, HEIGHT = 64, LIMIT = 256 };

void draw_row(vec_uint4 *restrict row, float left, float y) {
    const vec_float4 lanes = {0, 1, 2, 3}, step = splat_float(0x3p-7f), ci = splat_float(y);
    for (int x = 0; x < WIDTH; x += 8) {
        vec_float4 cr[2], re[2], im[2];
        vec_uint4 inside[2], count[2];
        UNROLL(2) for (int i = 0; i < 2; i++) {
            re[i] = cr[i] = multiply_add(lanes + splat_float(x + 4 * i), step, splat_float(left));
            im[i] = ci;
            inside[i] = splat_word(~0u);
            count[i] = splat_word(0);
        }
        for (int n = 0; n < LIMIT && any(inside[0] | inside[1]); n++) {
            UNROLL(2) for (int i = 0; i < 2; i++) {
                vec_float4 r = re[i], m = im[i];
                inside[i] &= greater(splat_float(4), multiply_add(r, r, m * m));
                count[i] -= inside[i];
                re[i] = multiply_add(r, r, subtract_product(m, m, cr[i]));
                im[i] = multiply_add(r + r, m, ci);
            }
        }
        row[x / 4] = count[0];
        row[x / 4 + 1] = count[1];
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_uint4 row[WIDTH / 4];
    vec_uint4 sum = splat_word(0);
    while (rounds--) {
        float left = -2.125f + (float)(random_word() % 1024) * 0x1p-15f;
        for (int y = 0; y < HEIGHT; y++) {
            draw_row(row, left, (float)(2 * y + 1 - HEIGHT) * 0x5p-8f);
            for (size_t i = 0; i < LENGTH(row); i++) sum = rotate_left(sum, 5) + row[i];
        }
    }
    return mix_words(0, &sum, sizeof sum);
}
