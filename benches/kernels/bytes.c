// Loops that store single bytes: a translation through a table, an image's prediction filter, and Base64.
// spu-image: bytes.elf -g0 main.c
#include "kernel.h"

enum { WIDTH = 192, PIXELS = 64 * WIDTH };

void translate(uint8_t *out, const uint8_t *in, const uint8_t *table, int count) {
    for (int i = 0; i < count; i++) out[i] = table[in[i]];
}

// Adds to each pixel the mean of those to its left and above it.
void unfilter(uint8_t *image, int width, int count) {
    for (int i = width; i < count; i++) image[i] += (image[i - 1] + image[i - width]) / 2;
}

void base64(uint8_t *out, const uint8_t *in, int count) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int i = 0; i < count; i += 3) {
        uint32_t group = in[i] << 16 | in[i + 1] << 8 | in[i + 2];
        *out++ = digits[group >> 18];
        *out++ = digits[group >> 12 & 63];
        *out++ = digits[group >> 6 & 63];
        *out++ = digits[group & 63];
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static uint8_t image[PIXELS], text[PIXELS / 3 * 4], table[256];
    for (int i = 0; i < 256; i++) table[i] = random_word();
    for (size_t i = 0; i < sizeof text; i++) text[i] = random_word();
    uint32_t sum = 0;
    while (rounds--) {
        translate(image, text + PIXELS / 3, table, PIXELS);
        unfilter(image, WIDTH, PIXELS);
        base64(text, image, PIXELS);
        sum = mix(sum, text[random_word() % sizeof text]);
    }
    return mix_bytes(sum, text, sizeof text);
}
