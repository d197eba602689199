// The C library's `qsort`, which calls back for each comparison.
// spu-image: qsort.elf -g0 ../kernels/main.c
#include <stdlib.h>

#include "../kernels/kernel.h"

static int compare(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static uint32_t words[1024];
    uint32_t sum = 0;
    while (rounds--) {
        for (size_t i = 0; i < LENGTH(words); i++) words[i] = random_word();
        qsort(words, LENGTH(words), sizeof *words, compare);
        sum = mix(sum, words[sum % LENGTH(words)]);
    }
    return sum;
}
