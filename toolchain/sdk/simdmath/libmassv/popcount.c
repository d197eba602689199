/* MASSV's counts of bits. */
#include <massv.h>

unsigned int vpopcnt4(void *x, int *count) {
    const unsigned int *words = x;
    unsigned int total = 0;
    for (int i = 0; i < *count; i++)
        total += __builtin_popcount(words[i]);
    return total;
}

unsigned int vpopcnt8(void *x, int *count) {
    const unsigned long long *doublewords = x;
    unsigned int total = 0;
    for (int i = 0; i < *count; i++)
        total += __builtin_popcountll(doublewords[i]);
    return total;
}
