// A cipher in the manner of RC5, in which every lane rotates and shifts by counts that its data gives.
// spu-image: shifts.elf -g0 main.c
#include "simd.h"

enum { KEYS = 24, WAYS = 4 };

void encrypt_blocks(vec_uint4 *restrict data, const vec_uint4 *keys, int count) {
    const vec_uint4 low_bits = splat_word(31);
    for (int i = 0; i < count; i += 2 * WAYS) {
        vec_uint4 a[WAYS], b[WAYS];
        UNROLL(4) for (int j = 0; j < WAYS; j++) a[j] = data[i + 2 * j], b[j] = data[i + 2 * j + 1];
        for (int key = 0; key < KEYS; key += 2) {
            UNROLL(4) for (int j = 0; j < WAYS; j++) {
                a[j] = rotate_lanes_left(a[j] ^ b[j], b[j]) + keys[key];
                b[j] ^= shift_lanes_right(a[j], a[j] & low_bits);
                b[j] = rotate_lanes_left(b[j], a[j]) + keys[key + 1];
                a[j] += shift_lanes_left(b[j], b[j] & low_bits);
            }
        }
        UNROLL(4) for (int j = 0; j < WAYS; j++) data[i + 2 * j] = a[j], data[i + 2 * j + 1] = b[j];
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_uint4 data[1024], keys[KEYS];
    random_words(data, LENGTH(data));
    for (int i = 0; i < KEYS; i++) keys[i] = splat_word(random_word());
    while (rounds--) encrypt_blocks(data, keys, LENGTH(data));
    return mix_words(0, data, sizeof data);
}
