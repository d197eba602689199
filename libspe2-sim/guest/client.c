/* The client side of remote calls to `spe`. src/rpc describes the protocol. */
#include "slot.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* How long to spin before sleeping: about the cost of a sleep and a wake-up. */
enum { SPIN_TICKS = TIME_BASE / 1000000 * 30 };
/* A yield that takes this long has given the core to a thread that computes, for its whole time slice. Waits then sleep
   at once, for BACKOFF_FACTOR times as long. spe-sim/src/sync.rs does the same. */
enum { SLOW_YIELD = TIME_BASE / 2000, BACKOFF_FACTOR = 32, LONGEST_BACKOFF = 2 * TIME_BASE };

/* Unlike pthread_cleanup_push, these have their handlers run by longjmp too. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int);

struct table *table;
/* The thread that waits on each slot, if it can be cancelled there. */
static _Atomic pthread_t waiters[SLOTS];

static void run_upcall(struct slot *slot) {
    typedef unsigned long word;
    word (*function)(word, word, word, word, word, word, word) = (void *)(uintptr_t)slot->value;
    const uint64_t *given = slot->arguments;
    errno = 0;
    slot->value = function ? function(given[0], given[1], given[2], given[3], given[4], given[5], given[6])
                              : (uintptr_t)dlsym(RTLD_DEFAULT, slot->name);
    slot->error = errno;
}

static void refuse_upcall(struct slot *slot) {
    slot->value = FAILED;
    slot->error = EINTR;
}

/* Yields the core and returns 1, unless the wait that began at `since` should sleep instead. */
static int try_yield(uint64_t since) {
    /* In units of 2^16 ticks, which wrap, since 32-bit PowerPC has no 64-bit atomics. */
    static _Atomic uint32_t busy_until;
    uint64_t now = time_base();
    if (now - since >= SPIN_TICKS || (uint32_t)(busy_until - (now >> 16)) <= LONGEST_BACKOFF >> 16)
        return 0;
    sched_yield();
    uint64_t taken = time_base() - now, backoff = taken * BACKOFF_FACTOR;
    if (taken >= SLOW_YIELD)
        busy_until = (now + taken + (backoff < LONGEST_BACKOFF ? backoff : LONGEST_BACKOFF)) >> 16;
    return 1;
}

/* Answers upcalls with `respond` until the call is done. */
static void answer_upcalls(struct slot *slot, void (*respond)(struct slot *)) {
    for (uint64_t waiting_since = time_base();;) {
        uint32_t state = slot->state;
        if (state == UPCALL) {
            respond(slot);
            hand_over(slot);
            waiting_since = time_base();
        } else if (state != SERVER) {
            waiters[slot - table->slots] = 0;
            return;
        } else if (!try_yield(waiting_since)) {
            sleep_on(table, slot);
        }
    }
}

/* The cleanup handler of a call, for cancellation and longjmp. It stops the SPE, and waits until the server no longer
   uses this thread's stack. */
static void abandon(void *abandoned) {
    struct slot *slot = abandoned;
    if (!table)
        return;
    set_flag(table, &slot->interrupted);
    answer_upcalls(slot, refuse_upcall);
    slot->state = FREE;
}

static int may_wait(enum function function) {
    return function == CALL_spe_context_run || function == CALL_spe_event_wait ||
           function == CALL_spe_in_mbox_write || function == CALL_spe_out_intr_mbox_read ||
           function == CALL_spu_run || function == CALL_read || function == CALL_write;
}

static uint64_t call(enum function function, const uint64_t arguments[7], int cancellable) {
    int error = errno;
    struct slot *slot = claim(table);
    if (!slot) {
        errno = EAGAIN;
        return FAILED;
    }
    slot->value = function;
    memcpy(slot->arguments, arguments, sizeof slot->arguments);
    slot->error = error;
    struct _pthread_cleanup_buffer cleanup;
    _pthread_cleanup_push(&cleanup, abandon, slot);
    hand_over(slot);
    if (cancellable) {
        waiters[slot - table->slots] = pthread_self();
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        pthread_testcancel();
    }
    answer_upcalls(slot, run_upcall);
    _pthread_cleanup_pop(&cleanup, 0);
    uint64_t value = slot->value;
    errno = slot->error;
    slot->state = FREE;
    if (cancellable && value == FAILED)
        pthread_testcancel();
    return value;
}

#define FUNCTION_NAME(name) #name,

uint64_t forward(enum function function, const uint64_t arguments[7]) {
    static const char *const names[] = {EACH_FUNCTION(FUNCTION_NAME)};
    if (!table) {
        fprintf(stderr, "error: %s: only the process that `spe exec` starts has SPEs\n", names[function]);
        errno = ENOSYS;
        return FAILED;
    }
    /* Cancellation is deferred, because qemu-ppc 7.2 cannot unwind through the signal of an asynchronous one. */
    int type, state, error = errno;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    uint64_t value;
    do {
        errno = error;
        value = call(function, arguments, state == PTHREAD_CANCEL_ENABLE && may_wait(function));
    } while (value == FAILED && errno == ERESTART);
    pthread_setcancelstate(state, NULL);
    pthread_setcanceltype(type, NULL);
    return value;
}

/* Deferred cancellation sends no signal, so a thread that is blocked in a call must be interrupted explicitly. */
EXPORT int pthread_cancel(pthread_t thread) {
    int error = NEXT(pthread_cancel)(thread);
    for (int index = 0; table && index < SLOTS; index++) {
        if (waiters[index] == thread)
            set_flag(table, &table->slots[index].interrupted);
    }
    return error;
}

/* The child of a fork has a copy of the memory, which no SPE can reach. */
static void disconnect(void) {
    table = NULL;
}

void connect_to_spe(int handshake) {
    /* QEMU makes stwcx. atomic only once the program has a shared mapping or a second thread, so this mapping is
       shared. */
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) {
        perror("error: cannot map the memory that is shared with spe");
        _exit(125);
    }
    table->sigaction = (uintptr_t)exchange_action;
    table->raise = (uintptr_t)raise_fault;
    table->flush = (uintptr_t)flush_streams;
    table->read = (uintptr_t)read;
    for (int index = 0; index < 3; index++)
        table->default_handlers[index] = (uintptr_t)default_handlers[index];
    pthread_atfork(NULL, NULL, disconnect);
    uint64_t address = (uintptr_t)table;
    if (write(handshake, &address, sizeof address) != sizeof address) {
        perror("error: cannot reach spe");
        _exit(125);
    }
}
