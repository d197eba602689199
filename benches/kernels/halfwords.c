// Loops that store halfwords, on 16-bit sound: an echo that saturates, a low-pass filter and a histogram.
// spu-image: halfwords.elf -g0 main.c
#include "kernel.h"

enum { SAMPLES = 8192, BINS = 1024 };

void add_echo(int16_t *out, const int16_t *in, int delay, int count) {
    for (int i = delay; i < count; i++) {
        int sample = in[i] + (out[i - delay] * 3 >> 2);
        out[i] = sample > INT16_MAX ? INT16_MAX : sample < INT16_MIN ? INT16_MIN : sample;
    }
}

void low_pass(int16_t *samples, int count) {
    int level = 0;
    for (int i = 0; i < count; i++) {
        level += (samples[i] - level) >> 2;
        samples[i] = level;
    }
}

void count_levels(uint16_t *bins, const int16_t *samples, int count) {
    for (int i = 0; i < count; i++) bins[(uint16_t)samples[i] / (65536 / BINS)]++;
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static int16_t dry[SAMPLES], wet[SAMPLES];
    static uint16_t bins[BINS];
    for (int i = 0; i < SAMPLES; i++) dry[i] = random_word();
    while (rounds--) {
        add_echo(wet, dry, 100 + random_word() % 128, SAMPLES);
        low_pass(wet, SAMPLES);
        count_levels(bins, wet, SAMPLES);
    }
    uint32_t sum = 0;
    for (int i = 0; i < BINS; i++) sum = mix(sum, bins[i]);
    return sum;
}
