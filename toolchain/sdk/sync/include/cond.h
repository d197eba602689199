/* Condition variables. Each waiter takes a ticket. The word's low half counts the tickets taken, and its high half
 * those that have been signalled.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_COND_H
#define CELL_SPE_COND_H

#include "mutex.h"

static __inline__ unsigned int _sync_signalled(int word) { return (unsigned int)word >> 16; }

/* How many waiters there are, or -1 if the next one has been signalled already. */
static __inline__ int _sync_waiters(int word) { return (short)(word - _sync_signalled(word)); }

/* As in IBM's library, a broadcast from the host also signals the next ticket. That saves a waiter that comes just
 * too late, and IBM's own example needs it. */
#ifdef __SPU__
#define _SYNC_SPARE_SIGNALS 0
#else
#define _SYNC_SPARE_SIGNALS 1
#endif

static __inline__ void _cond_init(cond_ea_t cond) { _atomic_set(cond, 0); }

static __inline__ void _cond_signal(cond_ea_t cond)
{
    int old;
    _SYNC_UPDATE_IF(cond, old, _sync_waiters(old) > 0, old + 0x10000u);
}

static __inline__ void _cond_broadcast(cond_ea_t cond)
{
    int old;
    _SYNC_UPDATE_IF(cond, old, 1, ((unsigned int)old + _SYNC_SPARE_SIGNALS) << 16 | (old & 0xffff));
}

static __inline__ void _cond_wait(cond_ea_t cond, mutex_ea_t mutex)
{
    int old, word;

    _SYNC_UPDATE_IF(cond, old, 1, (old & 0xffff0000u) | ((old + 1u) & 0xffff));
    _mutex_unlock(mutex);
    /* The ticket is the low half of `old`. Wait while it lies between the two counts. */
    do {
        _sync_pause();
        word = _sync_read(cond);
    } while ((unsigned short)(old - _sync_signalled(word)) < _sync_waiters(word));
    _mutex_lock(mutex);
}

#endif
