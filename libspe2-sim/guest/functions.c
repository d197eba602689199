/* The functions of libspe2.h. */
#include "shim.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <libspe2.h>
#pragma GCC visibility pop

#define W(argument) ((uintptr_t)(argument))
#define INT(...) return (int)FORWARD(__VA_ARGS__)
#define POINTER(...) return pointer(FORWARD(__VA_ARGS__))

typedef spe_context_ptr_t context;
typedef spe_gang_context_ptr_t gang;
typedef spe_event_handler_ptr_t handler;

static void *pointer(uint64_t value) {
    return value == FAILED ? NULL : (void *)(uintptr_t)value;
}

/* The bits and the offset of `PollFlags` in src/library/poll_flags.rs. */
enum { NO_OUTBOUND = 1, NO_INTERRUPT = 2, NO_ROOM = 4, POLL_FLAGS_OFFSET = 40 };

/* Yields the CPU, since the SPE that is being polled may be waiting for it. Many polling threads would only yield to
   each other, so all but MAX_POLLERS of them sleep instead. */
static void yield_to_spe(void) {
    enum { MAX_POLLERS = 8 };
    static _Atomic int polling;
    static const struct timespec pause_time = {.tv_nsec = 5000000};
    int error = errno;
    int too_many = polling++ >= MAX_POLLERS;
    if (!too_many)
        sched_yield();
    polling--;
    if (too_many)
        syscall(SYS_nanosleep, &pause_time, NULL);
    errno = error;
}

/* Whether the poll flags show that a mailbox's count is 0. That saves a remote call, which would keep a thread of `spe`
   busy too. */
static int poll_finds_nothing(context spe, int flag) {
    if (!spe || !table || !(((volatile uint8_t *)spe)[POLL_FLAGS_OFFSET] & flag))
        return 0;
    yield_to_spe();
    return 1;
}
#define IS_POLL (words && count > 0 && behavior == SPE_MBOX_ANY_NONBLOCKING)
#define COUNT(name, flag, ...) return poll_finds_nothing(spe, flag) ? 0 : (int)FORWARD(name, __VA_ARGS__)

context spe_context_create(unsigned flags, gang group) { POINTER(spe_context_create, flags, W(group)); }
context spe_context_create_affinity(unsigned flags, context neighbor, gang group) {
    POINTER(spe_context_create_affinity, flags, W(neighbor), W(group));
}
int spe_context_destroy(context spe) { INT(spe_context_destroy, W(spe)); }
int spe_context_run(context spe, unsigned *entry, unsigned flags, void *argp, void *envp, spe_stop_info_t *stop) {
    INT(spe_context_run, W(spe), W(entry), flags, W(argp), W(envp), W(stop));
}
gang spe_gang_context_create(unsigned flags) { POINTER(spe_gang_context_create, flags); }
int spe_gang_context_destroy(gang group) { INT(spe_gang_context_destroy, W(group)); }
int spe_cpu_info_get(int query, int node) { INT(spe_cpu_info_get, query, node); }

spe_program_handle_t *spe_image_open(const char *path) { POINTER(spe_image_open, W(path)); }
int spe_image_close(spe_program_handle_t *program) { INT(spe_image_close, W(program)); }
int spe_program_load(context spe, spe_program_handle_t *program) { INT(spe_program_load, W(spe), W(program)); }

int spe_stop_info_read(context spe, spe_stop_info_t *stop) { INT(spe_stop_info_read, W(spe), W(stop)); }
handler spe_event_handler_create(void) { POINTER(spe_event_handler_create, 0); }
int spe_event_handler_destroy(handler events) { INT(spe_event_handler_destroy, W(events)); }
int spe_event_handler_register(handler events, spe_event_unit_t *unit) {
    INT(spe_event_handler_register, W(events), W(unit));
}
int spe_event_handler_deregister(handler events, spe_event_unit_t *unit) {
    INT(spe_event_handler_deregister, W(events), W(unit));
}
int spe_event_wait(handler events, spe_event_unit_t *units, int max_events, int timeout) {
    INT(spe_event_wait, W(events), W(units), max_events, timeout);
}

#define PROXY_DMA(name)                                                                                  \
    int name(context spe, unsigned ls, void *ea, unsigned size, unsigned tag, unsigned tid, unsigned rid) { \
        INT(name, W(spe), ls, W(ea), size, tag, tid, rid);                                               \
    }
PROXY_DMA(spe_mfcio_put)
PROXY_DMA(spe_mfcio_putb)
PROXY_DMA(spe_mfcio_putf)
PROXY_DMA(spe_mfcio_get)
PROXY_DMA(spe_mfcio_getb)
PROXY_DMA(spe_mfcio_getf)
int spe_mfcio_tag_status_read(context spe, unsigned mask, unsigned behavior, unsigned *status) {
    INT(spe_mfcio_tag_status_read, W(spe), mask, behavior, W(status));
}
int spe_mssync_start(context spe) { INT(spe_mssync_start, W(spe)); }
int spe_mssync_status(context spe) { INT(spe_mssync_status, W(spe)); }

int spe_out_mbox_read(context spe, unsigned *words, int count) {
    COUNT(spe_out_mbox_read, words && count > 0 ? NO_OUTBOUND : 0, W(spe), W(words), count);
}
int spe_out_mbox_status(context spe) { COUNT(spe_out_mbox_status, NO_OUTBOUND, W(spe)); }
int spe_in_mbox_write(context spe, unsigned *words, int count, unsigned behavior) {
    COUNT(spe_in_mbox_write, IS_POLL ? NO_ROOM : 0, W(spe), W(words), count, behavior);
}
int spe_in_mbox_status(context spe) { COUNT(spe_in_mbox_status, NO_ROOM, W(spe)); }
int spe_out_intr_mbox_read(context spe, unsigned *words, int count, unsigned behavior) {
    COUNT(spe_out_intr_mbox_read, IS_POLL ? NO_INTERRUPT : 0, W(spe), W(words), count, behavior);
}
int spe_out_intr_mbox_status(context spe) { COUNT(spe_out_intr_mbox_status, NO_INTERRUPT, W(spe)); }
int spe_signal_write(context spe, unsigned signal_reg, unsigned word) {
    INT(spe_signal_write, W(spe), signal_reg, word);
}

void *spe_ls_area_get(context spe) { POINTER(spe_ls_area_get, W(spe)); }
int spe_ls_size_get(context spe) { INT(spe_ls_size_get, W(spe)); }
void *spe_ps_area_get(context spe, enum ps_area area) { POINTER(spe_ps_area_get, W(spe), area); }

int spe_callback_handler_register(void *function, unsigned number, unsigned mode) {
    INT(spe_callback_handler_register, W(function), number, mode);
}
int spe_callback_handler_deregister(unsigned number) { INT(spe_callback_handler_deregister, number); }
void *spe_callback_handler_query(unsigned number) { POINTER(spe_callback_handler_query, number); }

#define DEFAULT_HANDLER(name, code)                                       \
    static int name(void *local_store, unsigned operand) {                \
        return FORWARD(default_handler, code, W(local_store), operand); \
    }
DEFAULT_HANDLER(serve_c99, 0x2100)
DEFAULT_HANDLER(serve_posix, 0x2101)
DEFAULT_HANDLER(serve_libea, 0x2105)
int (*const default_handlers[3])(void *, unsigned) = {serve_c99, serve_posix, serve_libea};
