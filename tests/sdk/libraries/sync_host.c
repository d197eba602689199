#include <libspe2.h>
#include <pthread.h>

#include "sync.h"

extern spe_program_handle_t sync_spu;
static int shared[WORDS] __attribute__((aligned(128)));

static void *run(void *party)
{
    spe_context_ptr_t spe = spe_context_create(0, NULL);
    unsigned int entry = SPE_DEFAULT_ENTRY;
    CHECK(spe && !spe_program_load(spe, &sync_spu) && !spe_context_run(spe, &entry, 0, shared, party, NULL));
    return NULL;
}

int main(void)
{
    eaddr_t words = (size_t)shared;
    pthread_t threads[PARTIES];

    sync_barrier_init(AT(BARRIER), PARTIES);
    /* About to wrap, and one ticket ahead, as IBM's code for the PPU leaves it. */
    atomic_set(AT(COND), 0xfffdfffc);
    for (size_t party = 1; party < PARTIES; party++)
        CHECK(!pthread_create(&threads[party], NULL, run, (void *)party));
    take_part(words, 0);
    for (size_t party = 1; party < PARTIES; party++)
        pthread_join(threads[party], NULL);
    printf("%d %d %d %d %d %d\n", atomic_read(AT(ATOMIC)), atomic_read(AT(GUARDED)), atomic_read(AT(TURN)),
           atomic_read(AT(FIRST)), atomic_read(AT(LAST)), atomic_read(AT(PASSED)));
    return 0;
}
