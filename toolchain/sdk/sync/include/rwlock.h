/* Reader-writer locks. The word counts the readers, or is -1 while a writer holds the lock.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_RWLOCK_H
#define CELL_SPE_RWLOCK_H

#include "atomic.h"

static __inline__ void _rwlock_init(eaddr_t lock) { _atomic_set(lock, 0); }
static __inline__ void _read_unlock(eaddr_t lock) { _atomic_dec(lock); }
static __inline__ void _write_unlock(eaddr_t lock) { _atomic_set(lock, 0); }

static __inline__ int _read_trylock(eaddr_t lock)
{
    int old;
    _SYNC_UPDATE_IF(lock, old, old >= 0, old + 1);
    return old >= 0;
}

static __inline__ int _write_trylock(eaddr_t lock)
{
    int old;
    _SYNC_UPDATE_IF(lock, old, old == 0, -1);
    return old == 0;
}

static __inline__ void _read_lock(eaddr_t lock)
{
    while (!_read_trylock(lock))
        _sync_pause();
}

static __inline__ void _write_lock(eaddr_t lock)
{
    while (!_write_trylock(lock))
        _sync_pause();
}

#endif
