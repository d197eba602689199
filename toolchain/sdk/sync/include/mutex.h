/* Mutexes. The word is 1 while one is held, and otherwise 0.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_MUTEX_H
#define CELL_SPE_MUTEX_H

#include "atomic.h"

static __inline__ void _mutex_init(mutex_ea_t mutex) { _atomic_set(mutex, 0); }
static __inline__ void _mutex_unlock(mutex_ea_t mutex) { _atomic_set(mutex, 0); }

static __inline__ int _mutex_trylock(mutex_ea_t mutex)
{
    int old;
    _SYNC_UPDATE_IF(mutex, old, old == 0, 1);
    return old == 0;
}

static __inline__ void _mutex_lock(mutex_ea_t mutex)
{
    while (!_mutex_trylock(mutex))
        _sync_pause();
}

#endif
