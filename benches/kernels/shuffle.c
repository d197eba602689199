// Shuffles whose control is known only at run time: each byte is looked up in a table of 256, as an S-box
// is on the SPU, and each quadword is then permuted by a pattern from memory.
// spu-image: shuffle.elf -g0 main.c
#include "simd.h"

enum { PATTERNS = 64 };

static inline vec_uchar16 look_up(const vec_uchar16 *table, vec_uchar16 index) {
    vec_uchar16 found[8], within = index & 31;
    UNROLL(8) for (int i = 0; i < 8; i++) found[i] = shuffle_bytes(table[2 * i], table[2 * i + 1], within);
    UNROLL(4) for (int i = 0; i < 4; i++) found[i] = select_bytes(found[2 * i], found[2 * i + 1], index, 32);
    UNROLL(2) for (int i = 0; i < 2; i++) found[i] = select_bytes(found[2 * i], found[2 * i + 1], index, 64);
    return select_bytes(found[0], found[1], index, 128);
}

void scramble(vec_uchar16 *restrict data, const vec_uchar16 *table, const vec_uchar16 *patterns, size_t count) {
    UNROLL(2) for (size_t i = 0; i < count; i++) {
        data[i] = permute_bytes(look_up(table, data[i]), patterns[i % PATTERNS]);
    }
}

// Permutations lose nothing, so a mistake in any round shows in the result.
static void random_permutation(uint8_t *bytes, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        unsigned other = random_word() % (i + 1);
        bytes[i] = bytes[other];
        bytes[other] = i;
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_uchar16 data[1024], table[16], patterns[PATTERNS];
    for (size_t i = 0; i < sizeof data; i++) ((uint8_t *)data)[i] = random_word();
    random_permutation((uint8_t *)table, 256);
    for (int i = 0; i < PATTERNS; i++) random_permutation((uint8_t *)&patterns[i], 16);
    while (rounds--) scramble(data, table, patterns, LENGTH(data));
    return mix_bytes(0, data, sizeof data);
}
