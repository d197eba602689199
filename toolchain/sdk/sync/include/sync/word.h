/* Atomic access to a word of main memory, from an SPU or from the host.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_SYNC_WORD_H
#define CELL_SPE_SYNC_WORD_H

#include "types.h"

#ifdef __SPU__

#include <spu_mfcio.h>

/* It holds a whole reservation line. The stack is aligned to only 16 bytes, so there is room to align one. */
struct _sync_reservation {
    int space[64] __attribute__((aligned(16)));
};

static __inline__ volatile int *_sync_line(struct _sync_reservation *reservation)
{
    return (volatile int *)(((unsigned int)reservation->space + 127) & ~127u);
}

/* Reads the word, and begins an update of it. */
static __inline__ int _sync_reserve(struct _sync_reservation *reservation, eaddr_t ea)
{
    mfc_getllar(_sync_line(reservation), ea >> 7 << 7, 0, 0);
    (void)mfc_read_atomic_status();
    __asm__ __volatile__("" ::: "memory");
    return _sync_line(reservation)[(ea & 127) / 4];
}

/* Writes the word and returns 1, or returns 0 if someone else may have written it first. */
static __inline__ int _sync_commit(struct _sync_reservation *reservation, eaddr_t ea, int value)
{
    _sync_line(reservation)[(ea & 127) / 4] = value;
    __asm__ __volatile__("" ::: "memory");
    spu_dsync();
    mfc_putllc(_sync_line(reservation), ea >> 7 << 7, 0, 0);
    return !(mfc_read_atomic_status() & MFC_PUTLLC_STATUS);
}

static __inline__ void _sync_pause(void) {}

#else

#include <sched.h>
#include <stddef.h>

struct _sync_reservation {
    int seen;
};

static __inline__ int _sync_big_endian(int value)
{
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? value : (int)__builtin_bswap32(value);
}

static __inline__ int _sync_reserve(struct _sync_reservation *reservation, eaddr_t ea)
{
    reservation->seen = __atomic_load_n((int *)(size_t)ea, __ATOMIC_SEQ_CST);
    return _sync_big_endian(reservation->seen);
}

static __inline__ int _sync_commit(struct _sync_reservation *reservation, eaddr_t ea, int value)
{
    return __sync_bool_compare_and_swap((int *)(size_t)ea, reservation->seen, _sync_big_endian(value));
}

/* The thread that is awaited may need this processor, or this thread's to run its SPE. */
static __inline__ void _sync_pause(void) { sched_yield(); }

#endif

static __inline__ int _sync_read(eaddr_t ea)
{
    struct _sync_reservation reservation;
    return _sync_reserve(&reservation, ea);
}

/* Reads the word into the variable `old`, and if `condition` then holds, replaces it with `value`, all in one
 * atomic step. */
#define _SYNC_UPDATE_IF(ea, old, condition, value)                        \
    do {                                                                  \
        struct _sync_reservation _reservation;                            \
        do                                                                \
            old = _sync_reserve(&_reservation, ea);                       \
        while ((condition) && !_sync_commit(&_reservation, ea, value));   \
    } while (0)

#endif
