/* Each object of libsync is an aligned, big-endian 32-bit word in main memory, named by its effective address.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_SYNC_TYPES_H
#define CELL_SPE_SYNC_TYPES_H

typedef unsigned long long eaddr_t;
typedef eaddr_t atomic_ea_t;
typedef eaddr_t mutex_ea_t;
typedef eaddr_t cond_ea_t;
typedef eaddr_t completion_ea_t;

/* Room for a condition, of the size that IBM's headers give it. Only its first word is used. */
typedef struct {
#if defined __SPU__ || defined CELL_SPE_LIBSYNC_H
    int num_threads_signal, num_threads_waiting;
#else
    short num_threads_signal, num_threads_waiting;
#endif
} condition_variable_t
#ifdef __SPU__
    __attribute__((aligned(128)));
#else
    __attribute__((aligned(16)));
#endif

/* IBM's headers define the rest too, and programs rely on them. */
#ifdef __SPU__

#include <spu_intrinsics.h>

typedef int s32;
typedef unsigned int u32;
typedef unsigned long long u64;

typedef union {
    u64 ull;
    u32 ui[2];
} addr64;

#ifndef likely
#define likely(condition) __builtin_expect((condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect((condition), 0)
#endif

#else

typedef union {
    unsigned long long ull;
    unsigned int ui[2];
} val64;

#endif

#endif
