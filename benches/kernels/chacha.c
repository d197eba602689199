// Encrypts a buffer of words with ChaCha20, four blocks at a time, one in each lane.
// spu-image: chacha.elf -g0 main.c
#include "simd.h"

#define STEP(a, b, d, count) (x[a] += x[b], x[d] = rotate_left(x[d] ^ x[a], count))
#define QUARTER_ROUND(a, b, c, d) (STEP(a, b, d, 16), STEP(c, d, b, 12), STEP(a, b, d, 8), STEP(c, d, b, 7))

// Encrypts 256 bytes, and advances the block counters in `state`.
static void encrypt_four_blocks(vec_uint4 *restrict data, vec_uint4 *restrict state) {
    vec_uint4 x[16];
    UNROLL(16) for (int i = 0; i < 16; i++) x[i] = state[i];
    for (int i = 0; i < 10; i++) {
        QUARTER_ROUND(0, 4, 8, 12);
        QUARTER_ROUND(1, 5, 9, 13);
        QUARTER_ROUND(2, 6, 10, 14);
        QUARTER_ROUND(3, 7, 11, 15);
        QUARTER_ROUND(0, 5, 10, 15);
        QUARTER_ROUND(1, 6, 11, 12);
        QUARTER_ROUND(2, 7, 8, 13);
        QUARTER_ROUND(3, 4, 9, 14);
    }
    UNROLL(16) for (int i = 0; i < 16; i++) x[i] += state[i];
    UNROLL(4) for (int i = 0; i < 4; i++) {
        vec_uint4 a = interleave_first(x[4 * i], x[4 * i + 2]), b = interleave_first(x[4 * i + 1], x[4 * i + 3]);
        vec_uint4 c = interleave_last(x[4 * i], x[4 * i + 2]), d = interleave_last(x[4 * i + 1], x[4 * i + 3]);
        data[i] ^= interleave_first(a, b);
        data[i + 4] ^= interleave_last(a, b);
        data[i + 8] ^= interleave_first(c, d);
        data[i + 12] ^= interleave_last(c, d);
    }
    state[12] += splat_word(4);
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static const uint32_t constants[4] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
    static vec_uint4 data[1024], state[16];
    random_words(data, LENGTH(data));
    for (int i = 0; i < 16; i++) state[i] = splat_word(i < 4 ? constants[i] : random_word());
    state[12] = (vec_uint4){0, 1, 2, 3};
    while (rounds--) {
        for (size_t i = 0; i < LENGTH(data); i += 16) encrypt_four_blocks(data + i, state);
    }
    return mix_words(0, data, sizeof data);
}
