/* The PowerPC end of the channels to `spe`. src/exchange.rs describes them. */
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* About what it costs to sleep and be woken. */
enum { SPIN_TICKS = TIME_BASE / 1000000 * 30 };

/* Unlike pthread_cleanup_push, these have their handlers run by longjmp too. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int);

struct table *table;
/* The thread that waits on each channel, if it can be cancelled there. */
static _Atomic pthread_t waiters[CHANNELS];

void wake(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void ring_doorbell(void) {
    table->doorbell++;
    wake(&table->doorbell);
}

static void raise_flag(_Atomic uint32_t *flag) {
    *flag = 1;
    ring_doorbell();
}

static void hand_over(struct channel *channel) {
    channel->turn = SERVICE;
    if (atomic_exchange(&channel->service_asleep, 0))
        wake(&channel->turn);
}

static struct channel *claim(void) {
    for (struct channel *channel = table->channels; channel < table->channels + CHANNELS; channel++) {
        uint32_t turn = channel->turn;
        while (turn == FREE || turn == UNSERVED) {
            if (atomic_compare_exchange_strong(&channel->turn, &turn, CLAIMED)) {
                channel->interrupted = 0;
                if (turn == UNSERVED)
                    raise_flag(&channel->wants_service);
                return channel;
            }
        }
    }
    return NULL;
}

static void answer(struct channel *channel) {
    typedef unsigned long word;
    word (*function)(word, word, word, word, word, word, word) = (void *)(uintptr_t)channel->value;
    const uint64_t *given = channel->arguments;
    errno = 0;
    channel->value = function ? function(given[0], given[1], given[2], given[3], given[4], given[5], given[6])
                              : (uintptr_t)dlsym(RTLD_DEFAULT, channel->name);
    channel->error = errno;
}

static void refuse(struct channel *channel) {
    channel->value = FAILED;
    channel->error = EINTR;
}

/* Responds to requests until the call is done. */
static void converse(struct channel *channel, void (*respond)(struct channel *)) {
    for (uint64_t waiting_since = time_base();;) {
        uint32_t turn = channel->turn;
        if (turn == REQUEST) {
            respond(channel);
            hand_over(channel);
            waiting_since = time_base();
        } else if (turn != SERVICE) {
            waiters[channel - table->channels] = 0;
            return;
        } else if (time_base() - waiting_since < SPIN_TICKS) {
            sched_yield();
        } else {
            channel->caller_asleep = 1;
            if (syscall(SYS_futex, &channel->turn, FUTEX_WAIT_PRIVATE, SERVICE, NULL) && errno == EINTR)
                raise_flag(&channel->interrupted);
        }
    }
}

/* Stops the SPE of a thread that is leaving its call, and waits until nothing uses the thread's stack. */
static void abandon(void *left) {
    struct channel *channel = left;
    if (!table)
        return;
    raise_flag(&channel->interrupted);
    converse(channel, refuse);
    channel->turn = FREE;
}

static int may_wait(const char *name) {
    return !strcmp(name, "spe_context_run") || !strcmp(name, "spe_event_wait") ||
           !strcmp(name, "spe_in_mbox_write") || !strcmp(name, "spe_out_intr_mbox_read");
}

static uint64_t call(const char *name, const uint64_t arguments[7], int cancellable) {
    int error = errno;
    struct channel *channel = claim();
    if (!channel) {
        errno = EAGAIN;
        return FAILED;
    }
    strcpy(channel->name, name);
    memcpy(channel->arguments, arguments, sizeof channel->arguments);
    channel->error = error;
    struct _pthread_cleanup_buffer cleanup;
    _pthread_cleanup_push(&cleanup, abandon, channel);
    hand_over(channel);
    if (cancellable) {
        waiters[channel - table->channels] = pthread_self();
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        pthread_testcancel();
    }
    converse(channel, answer);
    _pthread_cleanup_pop(&cleanup, 0);
    uint64_t value = channel->value;
    errno = channel->error;
    channel->turn = FREE;
    if (cancellable && value == FAILED)
        pthread_testcancel();
    return value;
}

uint64_t forward(const char *name, const uint64_t arguments[7]) {
    if (!table) {
        fprintf(stderr, "error: %s: only the process that `spe exec` starts has SPEs\n", name);
        errno = ENOSYS;
        return FAILED;
    }
    /* Deferred, because qemu-ppc 7.2 cannot unwind through the signal that cancels a thread at once. */
    int type, state, error = errno;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    uint64_t value;
    do {
        errno = error;
        value = call(name, arguments, state == PTHREAD_CANCEL_ENABLE && may_wait(name));
    } while (value == FAILED && errno == ERESTART);
    pthread_setcancelstate(state, NULL);
    pthread_setcanceltype(type, NULL);
    return value;
}

/* A deferred cancellation sends no signal, so a thread that waits here has to be told. */
EXPORT int pthread_cancel(pthread_t thread) {
    int error = NEXT(pthread_cancel)(thread);
    for (int index = 0; table && index < CHANNELS; index++) {
        if (waiters[index] == thread)
            raise_flag(&table->channels[index].interrupted);
    }
    return error;
}

/* The child of a fork has a copy of the memory, which no SPE can reach. */
static void disconnect(void) {
    table = NULL;
}

void connect_to_spe(int greeting) {
    /* Only after a shared mapping, or a second thread, does QEMU make stwcx. atomic. */
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) {
        perror("error: cannot map the channels to spe");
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
    if (write(greeting, &address, sizeof address) != sizeof address) {
        perror("error: cannot reach spe");
        _exit(125);
    }
}
