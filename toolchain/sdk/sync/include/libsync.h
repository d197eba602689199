/* libsync, for the SPU and the host. The headers of the inline versions say what each object's word holds.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_LIBSYNC_H
#define CELL_SPE_LIBSYNC_H

#include "sync/types.h"

#ifdef __cplusplus
extern "C" {
#endif

int atomic_read(atomic_ea_t ea);
void atomic_set(atomic_ea_t ea, int value);
int atomic_add_return(int amount, atomic_ea_t ea);
int atomic_sub_return(int amount, atomic_ea_t ea);
int atomic_inc_return(atomic_ea_t ea);
int atomic_dec_return(atomic_ea_t ea);
void atomic_add(int amount, atomic_ea_t ea);
void atomic_sub(int amount, atomic_ea_t ea);
void atomic_inc(atomic_ea_t ea);
void atomic_dec(atomic_ea_t ea);
int atomic_sub_and_test(int amount, atomic_ea_t ea);
int atomic_dec_and_test(atomic_ea_t ea);
int atomic_dec_if_positive(atomic_ea_t ea);

void mutex_init(mutex_ea_t mutex);
void mutex_unlock(mutex_ea_t mutex);
int mutex_trylock(mutex_ea_t mutex);
void mutex_lock(mutex_ea_t mutex);

void cond_init(cond_ea_t cond);
void cond_signal(cond_ea_t cond);
void cond_broadcast(cond_ea_t cond);
void cond_wait(cond_ea_t cond, mutex_ea_t mutex);

void init_completion(completion_ea_t completion);
void complete_all(completion_ea_t completion);
void complete(completion_ea_t completion);
void wait_for_completion(completion_ea_t completion);

void rwlock_init(eaddr_t lock);
void read_unlock(eaddr_t lock);
void write_unlock(eaddr_t lock);
int read_trylock(eaddr_t lock);
int write_trylock(eaddr_t lock);
void read_lock(eaddr_t lock);
void write_lock(eaddr_t lock);

void sync_barrier_init(eaddr_t barrier, int parties);
int sync_barrier_wait(eaddr_t barrier);

#ifdef __cplusplus
}
#endif

#endif
