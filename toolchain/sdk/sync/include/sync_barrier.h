/* Barriers, which IBM's library lacks. From the top, the word holds 2 bits that count the rounds, 15 for the number
 * of parties, and 15 for those that have arrived.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_SYNC_BARRIER_H
#define CELL_SPE_SYNC_BARRIER_H

#include "atomic.h"

/* `parties` is from 1 to 32767. */
static __inline__ void _sync_barrier_init(eaddr_t barrier, int parties) { _atomic_set(barrier, parties << 15); }

static __inline__ int _sync_is_last(int word) { return (word & 0x7fff) + 1 == (word >> 15 & 0x7fff); }

/* Waits until all parties have called it. Returns 1 to the last of them, and 0 to the others. */
static __inline__ int _sync_barrier_wait(eaddr_t barrier)
{
    int old;

    _SYNC_UPDATE_IF(barrier, old, 1, _sync_is_last(old) ? (old & ~0x7fffu) + (1u << 30) : old + 1u);
    if (_sync_is_last(old))
        return 1;
    while (_sync_read(barrier) >> 30 == old >> 30)
        _sync_pause();
    return 0;
}

#endif
