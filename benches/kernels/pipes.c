// Turns, moves and scales points of the complex plane, in a loop that pipes-loop.s schedules by hand.
// spu-image: pipes.elf -g0 main.c pipes-loop.s
#include "simd.h"

// A vector is two points. `count` is a multiple of 16, and at least 32.
void move_points(vec_float4 *points, int count, vec_float4 cosine, vec_float4 sine, vec_float4 offset,
                 vec_float4 scale)
#ifdef __SPU__
    ;
#else
{
    UNROLL(8) for (int i = 0; i < count; i++) {
        vec_float4 point = points[i], swapped = shuffle_words(point, point, 1, 0, 3, 2);
        points[i] = multiply_add(swapped, sine, multiply_add(point, cosine, offset)) * scale;
    }
}
#endif

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_float4 points[1024];
    // The scale undoes the growth that the turn brings, so that every round shows in the result.
    const vec_float4 cosine = splat_float(0.75f), sine = {-1, 1, -1, 1}, scale = splat_float(0x1.99999ap-1f);
    random_floats(points, LENGTH(points));
    while (rounds--) move_points(points, LENGTH(points), cosine, sine, splat_float(random_float()), scale);
    return mix_words(0, points, sizeof points);
}
