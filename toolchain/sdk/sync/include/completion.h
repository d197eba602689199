/* Completions. The word counts the waiters that may pass, or is MAX_THREADS_WAITING once all may.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_COMPLETION_H
#define CELL_SPE_COMPLETION_H

#include "atomic.h"

#define MAX_THREADS_WAITING 32000

static __inline__ void _init_completion(completion_ea_t completion) { _atomic_set(completion, 0); }
static __inline__ void _complete_all(completion_ea_t completion) { _atomic_set(completion, MAX_THREADS_WAITING); }

static __inline__ void _complete(completion_ea_t completion)
{
    int old;
    _SYNC_UPDATE_IF(completion, old, old < MAX_THREADS_WAITING - 1, old + 1);
}

static __inline__ void _wait_for_completion(completion_ea_t completion)
{
    for (;;) {
        int old;
        _SYNC_UPDATE_IF(completion, old, old != 0 && old != MAX_THREADS_WAITING, old - 1);
        if (old != 0)
            return;
        _sync_pause();
    }
}

#endif
