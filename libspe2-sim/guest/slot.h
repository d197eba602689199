/* How a client claims a slot and hands it to `spe`. src/rpc describes the protocol. */
#ifndef SLOT_H
#define SLOT_H

#include "shim.h"
#include "system_call.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stddef.h>

static inline void wake(_Atomic uint32_t *word) {
    SYSTEM_CALL(futex, (long)word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static inline void ring_doorbell(struct table *shared) {
    shared->doorbell++;
    wake(&shared->doorbell);
}

static inline void set_flag(struct table *shared, _Atomic uint32_t *flag) {
    *flag = 1;
    ring_doorbell(shared);
}

static inline void hand_over(struct slot *slot) {
    slot->state = SERVER;
    if (atomic_exchange(&slot->server_asleep, 0))
        wake(&slot->state);
}

static inline struct slot *claim(struct table *shared) {
    for (struct slot *slot = shared->slots; slot < shared->slots + SLOTS; slot++) {
        uint32_t state = slot->state;
        while (state == FREE || state == UNSERVED) {
            if (atomic_compare_exchange_strong(&slot->state, &state, CLAIMED)) {
                slot->interrupted = 0;
                if (state == UNSERVED)
                    set_flag(shared, &slot->wants_server);
                return slot;
            }
        }
    }
    return NULL;
}

/* Sleeps while the server has the slot, and tells it if a signal ends the sleep. */
static inline void sleep_on(struct table *shared, struct slot *slot) {
    slot->client_asleep = 1;
    if (SYSTEM_CALL(futex, (long)&slot->state, FUTEX_WAIT_PRIVATE, SERVER) == -EINTR)
        set_flag(shared, &slot->interrupted);
}

#endif
