// A 1024-point complex FFT of radix 2 in Pease's form: every stage has the same shape, and the spectrum
// comes out in bit-reversed order.
// spu-image: fft.elf -g0 main.c
#include "simd.h"

enum { STAGES = 10, POINTS = 1 << STAGES, HALF = POINTS / 8 };

typedef struct {
    vec_float4 re, im;
} Complex4;

static Complex4 twiddles[STAGES][HALF];

static inline Complex4 product(Complex4 a, Complex4 b) {
    return (Complex4){multiply_subtract(a.re, b.re, a.im * b.im), multiply_add(a.re, b.im, a.im * b.re)};
}

static void make_twiddles(void) {
    static float re[POINTS / 2], im[POINTS / 2];
    Complex4 root = {splat_float(0x1.fffd88p-1f), splat_float(-0x1.921f10p-8f)};
    Complex4 power = {splat_float(1), splat_float(0)};
    for (int i = 0; i < POINTS / 2; i++) {
        re[i] = power.re[0];
        im[i] = power.im[0];
        power = product(power, root);
    }
    for (int stage = 0; stage < STAGES; stage++) {
        for (int i = 0; i < POINTS / 2; i++) {
            twiddles[stage][i / 4].re[i % 4] = re[i >> stage << stage];
            twiddles[stage][i / 4].im[i % 4] = im[i >> stage << stage];
        }
    }
}

void butterflies(Complex4 *restrict out, const Complex4 *in, const Complex4 *twiddle) {
    UNROLL(4) for (int i = 0; i < HALF; i++) {
        Complex4 a = in[i], b = in[i + HALF];
        Complex4 sum = {a.re + b.re, a.im + b.im};
        Complex4 turned = product((Complex4){a.re - b.re, a.im - b.im}, twiddle[i]);
        out[2 * i] = (Complex4){interleave_first(sum.re, turned.re), interleave_first(sum.im, turned.im)};
        out[2 * i + 1] = (Complex4){interleave_last(sum.re, turned.re), interleave_last(sum.im, turned.im)};
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static Complex4 signal[2 * HALF], work[2][2 * HALF];
    uint32_t sum = 0;
    make_twiddles();
    for (int i = 0; i < 2 * HALF; i++) {
        random_floats(&signal[i].re, 1);
        random_floats(&signal[i].im, 1);
    }
    while (rounds--) {
        random_floats(&signal[rounds % LENGTH(signal)].re, 1);
        const Complex4 *in = signal;
        for (int stage = 0; stage < STAGES; stage++) {
            butterflies(work[stage & 1], in, twiddles[stage]);
            in = work[stage & 1];
        }
        sum = mix_words(sum, &in[random_word() % LENGTH(signal)], sizeof *in);
    }
    return mix_words(sum, work, sizeof work);
}
