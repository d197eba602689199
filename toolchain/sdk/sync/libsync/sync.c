/* libsync: each function calls its inline version. Part of cell-spe: MIT OR Apache-2.0. */

#include <atomic.h>
#include <completion.h>
#include <cond.h>
#include <libsync.h>
#include <mutex.h>
#include <rwlock.h>
#include <sync_barrier.h>

int atomic_read(atomic_ea_t ea) { return _atomic_read(ea); }
void atomic_set(atomic_ea_t ea, int value) { _atomic_set(ea, value); }
int atomic_add_return(int amount, atomic_ea_t ea) { return _atomic_add_return(amount, ea); }
int atomic_sub_return(int amount, atomic_ea_t ea) { return _atomic_sub_return(amount, ea); }
int atomic_inc_return(atomic_ea_t ea) { return _atomic_inc_return(ea); }
int atomic_dec_return(atomic_ea_t ea) { return _atomic_dec_return(ea); }
void atomic_add(int amount, atomic_ea_t ea) { _atomic_add(amount, ea); }
void atomic_sub(int amount, atomic_ea_t ea) { _atomic_sub(amount, ea); }
void atomic_inc(atomic_ea_t ea) { _atomic_inc(ea); }
void atomic_dec(atomic_ea_t ea) { _atomic_dec(ea); }
int atomic_sub_and_test(int amount, atomic_ea_t ea) { return _atomic_sub_and_test(amount, ea); }
int atomic_dec_and_test(atomic_ea_t ea) { return _atomic_dec_and_test(ea); }
int atomic_dec_if_positive(atomic_ea_t ea) { return _atomic_dec_if_positive(ea); }

void mutex_init(mutex_ea_t mutex) { _mutex_init(mutex); }
void mutex_unlock(mutex_ea_t mutex) { _mutex_unlock(mutex); }
int mutex_trylock(mutex_ea_t mutex) { return _mutex_trylock(mutex); }
void mutex_lock(mutex_ea_t mutex) { _mutex_lock(mutex); }

void cond_init(cond_ea_t cond) { _cond_init(cond); }
void cond_signal(cond_ea_t cond) { _cond_signal(cond); }
void cond_broadcast(cond_ea_t cond) { _cond_broadcast(cond); }
void cond_wait(cond_ea_t cond, mutex_ea_t mutex) { _cond_wait(cond, mutex); }

void init_completion(completion_ea_t completion) { _init_completion(completion); }
void complete_all(completion_ea_t completion) { _complete_all(completion); }
void complete(completion_ea_t completion) { _complete(completion); }
void wait_for_completion(completion_ea_t completion) { _wait_for_completion(completion); }

void rwlock_init(eaddr_t lock) { _rwlock_init(lock); }
void read_unlock(eaddr_t lock) { _read_unlock(lock); }
void write_unlock(eaddr_t lock) { _write_unlock(lock); }
int read_trylock(eaddr_t lock) { return _read_trylock(lock); }
int write_trylock(eaddr_t lock) { return _write_trylock(lock); }
void read_lock(eaddr_t lock) { _read_lock(lock); }
void write_lock(eaddr_t lock) { _write_lock(lock); }

void sync_barrier_init(eaddr_t barrier, int parties) { _sync_barrier_init(barrier, parties); }
int sync_barrier_wait(eaddr_t barrier) { return _sync_barrier_wait(barrier); }
