// What every kernel shares: its entry point, its test data and its checksum.
#ifndef KERNEL_H
#define KERNEL_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Does `rounds` equal pieces of work and sums up their results. `memory` is the effective address of
// MEMORY_BYTES of main memory, for the kernels that use DMA.
#ifdef __cplusplus
extern "C"
#endif
uint32_t kernel(uint32_t rounds, uint64_t memory);

#define MEMORY_BYTES (1 << 20)
#define UNUSED_MEMORY uint64_t memory __attribute__((unused))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)

// Applies a macro to so many different names.
#define TIMES_4(action, name) action(name##0) action(name##1) action(name##2) action(name##3)
#define TIMES_16(action, name) TIMES_4(action, name##0) TIMES_4(action, name##1) TIMES_4(action, name##2) TIMES_4(action, name##3)
#define TIMES_64(action, name) TIMES_16(action, name##0) TIMES_16(action, name##1) TIMES_16(action, name##2) TIMES_16(action, name##3)

// The host starts by truncating, as the SPU's single precision does. Its double precision rounds to nearest.
#if defined __SPU__ || defined PORTABLE
#define round_doubles_to_nearest()
#else
#include <fenv.h>
#define round_doubles_to_nearest() fesetround(FE_TONEAREST)
#endif

// Marsaglia's xorshift.
static inline uint32_t random_word(void) {
    static uint32_t state = 0x2545f491;
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state;
}

// From -1 to 1, and exact, so rounding has no say in it.
static inline float random_float(void) { return (float)((int32_t)random_word() >> 8) * 0x1p-23f; }

static inline uint32_t mix(uint32_t sum, uint32_t word) { return ((sum << 5 | sum >> 27) ^ word) + 0x9e3779b9; }

static inline uint32_t mix_bytes(uint32_t sum, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) sum = mix(sum, ((const uint8_t *)data)[i]);
    return sum;
}

static inline uint32_t mix_words(uint32_t sum, const void *data, size_t size) {
    for (size_t i = 0; i < size; i += 4) {
        uint32_t word;
        memcpy(&word, (const char *)__builtin_assume_aligned(data, 4) + i, 4);
        // The SPU's single precision has no negative zero.
        sum = mix(sum, word == 0x80000000 ? 0 : word);
    }
    return sum;
}

#endif
