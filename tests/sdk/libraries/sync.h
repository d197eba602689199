/* What the host and each SPE do with libsync, all at once. */
#include <libsync.h>

#include "check.h"

enum { PARTIES = 3, ROUNDS = 20 };
/* The shared words. Each party has one more from OWN on. */
enum { BARRIER, LAST, ATOMIC, MUTEX, GUARDED, COND, TURN, RWLOCK, FIRST, SECOND, ONE, ALL, PASSED, OWN, WORDS = OWN + PARTIES };

#define AT(word) (words + 4 * (word))

/* Not atomic, so it needs a lock. */
static void increment(atomic_ea_t word) { atomic_set(word, atomic_read(word) + 1); }

/* These results and layouts are those of IBM's library. */
static void alone(atomic_ea_t word)
{
    atomic_set(word, 1);
    CHECK(atomic_dec_and_test(word) == 0 && atomic_dec_if_positive(word) == -1 && atomic_sub_and_test(2, word) == 1);
    CHECK(atomic_add_return(5, word) == -2 && atomic_dec_if_positive(word) == 2 && atomic_sub_return(2, word) == 2);
    CHECK(mutex_trylock(word) == 1 && mutex_trylock(word) == 0 && atomic_read(word) == 1);
    rwlock_init(word);
    CHECK(read_trylock(word) && read_trylock(word) && !write_trylock(word) && atomic_read(word) == 2);
    rwlock_init(word);
    CHECK(write_trylock(word) && !read_trylock(word) && atomic_read(word) == -1);
    atomic_set(word, 0xffff0002);
    cond_signal(word);
    CHECK(atomic_read(word) == 0x00000002);
    cond_broadcast(word);
    cond_signal(word);
#ifdef __SPU__
    CHECK(atomic_read(word) == 0x00020002);
#else
    CHECK(atomic_read(word) == 0x00030002);
    /* So a waiter that comes late does not wait. */
    int mutex = 0;
    cond_wait(word, (size_t)&mutex);
    CHECK(atomic_read(word) == 0x00030003);
#endif
}

static void take_part(eaddr_t words, int party)
{
    alone(AT(OWN + party));
    for (int round = 0; round < ROUNDS; round++) {
        atomic_inc(AT(ATOMIC));
        mutex_lock(AT(MUTEX));
        increment(AT(GUARDED));
        while (atomic_read(AT(TURN)) % PARTIES != party)
            cond_wait(AT(COND), AT(MUTEX));
        increment(AT(TURN));
        cond_broadcast(AT(COND));
        mutex_unlock(AT(MUTEX));

        write_lock(AT(RWLOCK));
        increment(AT(FIRST));
        increment(AT(SECOND));
        write_unlock(AT(RWLOCK));
        read_lock(AT(RWLOCK));
        CHECK(atomic_read(AT(FIRST)) == atomic_read(AT(SECOND)));
        read_unlock(AT(RWLOCK));

        atomic_add(sync_barrier_wait(AT(BARRIER)), AT(LAST));
        CHECK(atomic_read(AT(ATOMIC)) >= PARTIES * (round + 1));
    }
    if (party == 0) {
        for (int other = 1; other < PARTIES; other++)
            wait_for_completion(AT(ONE));
        CHECK(atomic_read(AT(ONE)) == 0 && atomic_read(AT(PASSED)) == 0);
        complete_all(AT(ALL));
    } else {
        complete(AT(ONE));
        wait_for_completion(AT(ALL));
        atomic_inc(AT(PASSED));
    }
}
