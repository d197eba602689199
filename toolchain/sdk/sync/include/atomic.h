/* Atomic arithmetic. As in IBM's library, what is returned or tested is the value before the operation.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_ATOMIC_H
#define CELL_SPE_ATOMIC_H

#include "sync/word.h"

#ifndef __SPU__
typedef unsigned int atomic_t __attribute__((aligned(128)));
#endif

static __inline__ int _atomic_read(atomic_ea_t ea) { return _sync_read(ea); }

static __inline__ void _atomic_set(atomic_ea_t ea, int value)
{
    struct _sync_reservation reservation;
    do
        _sync_reserve(&reservation, ea);
    while (!_sync_commit(&reservation, ea, value));
}

static __inline__ int _atomic_add_return(int amount, atomic_ea_t ea)
{
    int old;
    _SYNC_UPDATE_IF(ea, old, 1, (unsigned int)old + amount);
    return old;
}

static __inline__ int _atomic_sub_return(int amount, atomic_ea_t ea) { return _atomic_add_return(0u - amount, ea); }
static __inline__ int _atomic_inc_return(atomic_ea_t ea) { return _atomic_add_return(1, ea); }
static __inline__ int _atomic_dec_return(atomic_ea_t ea) { return _atomic_add_return(-1, ea); }
static __inline__ void _atomic_add(int amount, atomic_ea_t ea) { _atomic_add_return(amount, ea); }
static __inline__ void _atomic_sub(int amount, atomic_ea_t ea) { _atomic_sub_return(amount, ea); }
static __inline__ void _atomic_inc(atomic_ea_t ea) { _atomic_inc_return(ea); }
static __inline__ void _atomic_dec(atomic_ea_t ea) { _atomic_dec_return(ea); }
static __inline__ int _atomic_sub_and_test(int amount, atomic_ea_t ea) { return _atomic_sub_return(amount, ea) == 0; }
static __inline__ int _atomic_dec_and_test(atomic_ea_t ea) { return _atomic_dec_return(ea) == 0; }

/* Returns the old value less one, whether or not it has stored that. */
static __inline__ int _atomic_dec_if_positive(atomic_ea_t ea)
{
    int old;
    _SYNC_UPDATE_IF(ea, old, old > 0, old - 1);
    return old - 1u;
}

#endif
