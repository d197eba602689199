// Three passes over a block share one region of local store, so the linker's overlay manager loads code
// by DMA at every call. On the host they are ordinary functions.
// spu-image: overlays.elf -g0 main.c overlays.ld -Wl,--no-warn-rwx-segments
#include "simd.h"

#ifdef __SPU__
#define OVERLAY(name) __attribute__((noinline, section(".overlay." name)))
#else
#define OVERLAY(name) __attribute__((noinline))
#endif

enum { QUADS = 256 };

OVERLAY("whiten") void whiten(vec_uint4 *block, vec_uint4 key) {
    UNROLL(16) for (int i = 0; i < QUADS; i++) {
        vec_uint4 x = block[i] + key;
        block[i] = x ^ rotate_left(x, 5) ^ rotate_left(x, 19);
    }
}

OVERLAY("diffuse") void diffuse(vec_uint4 *block) {
    UNROLL(16) for (int i = 0; i < QUADS / 2; i++) {
        vec_uint4 a = block[i], b = block[QUADS - 1 - i];
        a += rotate_left(b, 9);
        b ^= rotate_left(a, 13);
        block[i] = interleave_first(a, b);
        block[QUADS - 1 - i] = interleave_last(a, b);
    }
}

OVERLAY("digest") vec_uint4 digest(const vec_uint4 *block, vec_uint4 sum) {
    UNROLL(16) for (int i = 0; i < QUADS; i++) sum = rotate_left(sum, 3) + block[i];
    return sum;
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_uint4 block[QUADS];
    vec_uint4 sum = splat_word(0);
    random_words(block, QUADS);
    while (rounds--) {
        whiten(block, sum);
        diffuse(block);
        sum = digest(block, sum);
    }
    return mix_words(0, &sum, sizeof sum);
}
