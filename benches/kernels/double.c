// Jacobi's iteration in double precision, x = Ax + b, on a dense system whose b keeps changing.
// spu-image: double.elf -g0 main.c
#include "simd.h"

enum { SIZE = 96, COLUMN = SIZE / 2, STRIP = 8 };

// `a` is stored by columns.
void iterate(vec_double2 *restrict out, const vec_double2 *a, const vec_double2 *x, const vec_double2 *b) {
    for (int top = 0; top < COLUMN; top += STRIP) {
        vec_double2 sums[STRIP];
        UNROLL(8) for (int i = 0; i < STRIP; i++) sums[i] = b[top + i];
        for (int j = 0; j < COLUMN; j++) {
            const vec_double2 *column = a + 2 * j * COLUMN + top;
            vec_double2 first = {x[j][0], x[j][0]}, second = {x[j][1], x[j][1]};
            UNROLL(8) for (int i = 0; i < STRIP; i++) {
                sums[i] = multiply_add_double(column[i], first, sums[i]);
                sums[i] = multiply_add_double(column[COLUMN + i], second, sums[i]);
            }
        }
        UNROLL(8) for (int i = 0; i < STRIP; i++) out[top + i] = sums[i];
    }
}

static vec_double2 random_pair(double scale) {
    double first = random_float(), second = random_float();
    return (vec_double2){first * scale, second * scale};
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static vec_double2 a[SIZE * COLUMN], b[COLUMN], x[COLUMN], y[COLUMN];
    uint32_t sum = 0;
    round_doubles_to_nearest();
    for (size_t i = 0; i < LENGTH(a); i++) a[i] = random_pair(0x1p-3);
    while (rounds--) {
        b[rounds % COLUMN] = random_pair(1);
        iterate(y, a, x, b);
        iterate(x, a, y, b);
        double element = x[random_word() % COLUMN][rounds & 1];
        uint64_t bits;
        memcpy(&bits, &element, 8);
        sum = mix(mix(sum, bits >> 32), bits);
    }
    return sum;
}
