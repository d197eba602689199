// Branchy scalar code: sorts random words, and takes the CRC-32 of the outcome.
// spu-image: quicksort.elf -g0 main.c
#include "kernel.h"

void quicksort(uint32_t *keys, int low, int high) {
    while (low < high) {
        uint32_t pivot = keys[(low + high) / 2];
        int i = low, j = high;
        while (i <= j) {
            while (keys[i] < pivot) i++;
            while (keys[j] > pivot) j--;
            if (i <= j) {
                uint32_t key = keys[i];
                keys[i++] = keys[j];
                keys[j--] = key;
            }
        }
        quicksort(keys, low, j);
        low = i;
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static uint32_t keys[8192], table[256];
    uint32_t crc = ~0u;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t entry = byte;
        for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
        table[byte] = entry;
    }
    while (rounds--) {
        for (size_t i = 0; i < LENGTH(keys); i++) keys[i] = random_word();
        quicksort(keys, 0, LENGTH(keys) - 1);
        for (size_t i = 0; i < LENGTH(keys); i++) {
            crc ^= keys[i];
            for (int byte = 0; byte < 4; byte++) crc = crc >> 8 ^ table[crc & 255];
        }
    }
    return ~crc;
}
