// The gravity among 512 bodies, by an estimated reciprocal square root and one step of Newton's method.
// Estimates differ among processors, so the result is a magnitude to be compared within a tolerance.
// spu-image: nbody.elf -g0 main.c
#include "simd.h"

enum { BODIES = 512, GROUPS = BODIES / 4 };

typedef struct {
    vec_float4 x, y, z;
} Vector4;

static inline vec_float4 dot(Vector4 a, Vector4 b, vec_float4 plus) {
    return multiply_add(a.x, b.x, multiply_add(a.y, b.y, multiply_add(a.z, b.z, plus)));
}

static inline vec_float4 reciprocal_root(vec_float4 x) {
    vec_float4 guess = estimate_reciprocal_root(x);
    vec_float4 error = subtract_product(x * guess, guess, splat_float(1));
    return multiply_add(error, guess * splat_float(0.5f), guess);
}

// The acceleration at four places. A body is x, y, z and mass.
static Vector4 gravity(Vector4 at, const vec_float4 *bodies) {
    const vec_float4 softening = splat_float(0x1p-6f);
    Vector4 sum = {splat_float(0), splat_float(0), splat_float(0)};
    UNROLL(4) for (int i = 0; i < BODIES; i++) {
        vec_float4 body = bodies[i];
        Vector4 to = {splat_lane(body, 0) - at.x, splat_lane(body, 1) - at.y, splat_lane(body, 2) - at.z};
        vec_float4 inverse = reciprocal_root(dot(to, to, softening));
        vec_float4 pull = (splat_lane(body, 3) * inverse) * (inverse * inverse);
        sum.x = multiply_add(to.x, pull, sum.x);
        sum.y = multiply_add(to.y, pull, sum.y);
        sum.z = multiply_add(to.z, pull, sum.z);
    }
    return sum;
}

static void place(vec_float4 *body) {
    random_floats(body, 1);
    (*body)[3] = (float)(random_word() % 256 + 1) * 0x1p-8f;
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_float4 bodies[BODIES];
    uint64_t total = 0;
    for (int i = 0; i < BODIES; i++) place(&bodies[i]);
    for (uint32_t round = 0; round < rounds; round++) {
        // Following orbits would magnify the estimates' differences, so a body moves at random instead.
        place(&bodies[round % BODIES]);
        for (int group = 0; group < GROUPS; group++) {
            const vec_float4 *b = &bodies[4 * group];
            Vector4 at = {{b[0][0], b[1][0], b[2][0], b[3][0]},
                          {b[0][1], b[1][1], b[2][1], b[3][1]},
                          {b[0][2], b[1][2], b[2][2], b[3][2]}};
            Vector4 acceleration = gravity(at, bodies);
            vec_float4 square = dot(acceleration, acceleration, splat_float(0));
            total += (uint32_t)(square[0] + square[1] + square[2] + square[3]);
        }
    }
    return rounds ? total / rounds : 0;
}
