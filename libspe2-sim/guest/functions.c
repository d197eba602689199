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
#define INT(...) return (int)FORWARD(__func__, __VA_ARGS__)
#define POINTER(...) return pointer(FORWARD(__func__, __VA_ARGS__))

typedef spe_context_ptr_t context;
typedef spe_gang_context_ptr_t gang;
typedef spe_event_handler_ptr_t handler;

static void *pointer(uint64_t value) {
    return value == FAILED ? NULL : (void *)(uintptr_t)value;
}

/* The bits of `Notice` in src/library/mailbox.rs. */
enum { NO_OUTBOUND = 1, NO_INTERRUPT = 2, NO_ROOM = 4, NOTICE_OFFSET = 40 };

/* The SPE that is being polled may be waiting for this core. A crowd of polling threads would only pass the
   core among themselves, so all but a few of them rest. */
static void give_way(void) {
    enum { FEW = 8 };
    static _Atomic int polling;
    static const struct timespec rest = {.tv_nsec = 5000000};
    int error = errno;
    int crowded = polling++ >= FEW;
    if (!crowded)
        sched_yield();
    polling--;
    if (crowded)
        syscall(SYS_nanosleep, &rest, NULL);
    errno = error;
}

/* Polling would keep a thread of `spe` busy too. */
static int lacks(context spe, int what) {
    if (!spe || !table || !(((volatile uint8_t *)spe)[NOTICE_OFFSET] & what))
        return 0;
    give_way();
    return 1;
}
#define IS_POLL (words && count > 0 && behavior == SPE_MBOX_ANY_NONBLOCKING)
#define COUNT(what, ...) return lacks(spe, what) ? 0 : (int)FORWARD(__func__, __VA_ARGS__)

context spe_context_create(unsigned flags, gang group) { POINTER(flags, W(group)); }
context spe_context_create_affinity(unsigned flags, context neighbor, gang group) {
    POINTER(flags, W(neighbor), W(group));
}
int spe_context_destroy(context spe) { INT(W(spe)); }
int spe_context_run(context spe, unsigned *entry, unsigned flags, void *argp, void *envp, spe_stop_info_t *stop) {
    INT(W(spe), W(entry), flags, W(argp), W(envp), W(stop));
}
gang spe_gang_context_create(unsigned flags) { POINTER(flags); }
int spe_gang_context_destroy(gang group) { INT(W(group)); }
int spe_cpu_info_get(int question, int node) { INT(question, node); }

spe_program_handle_t *spe_image_open(const char *path) { POINTER(W(path)); }
int spe_image_close(spe_program_handle_t *program) { INT(W(program)); }
int spe_program_load(context spe, spe_program_handle_t *program) { INT(W(spe), W(program)); }

int spe_stop_info_read(context spe, spe_stop_info_t *stop) { INT(W(spe), W(stop)); }
handler spe_event_handler_create(void) { POINTER(0); }
int spe_event_handler_destroy(handler events) { INT(W(events)); }
int spe_event_handler_register(handler events, spe_event_unit_t *unit) { INT(W(events), W(unit)); }
int spe_event_handler_deregister(handler events, spe_event_unit_t *unit) { INT(W(events), W(unit)); }
int spe_event_wait(handler events, spe_event_unit_t *units, int most, int timeout) {
    INT(W(events), W(units), most, timeout);
}

#define PROXY_DMA(name)                                                                                  \
    int name(context spe, unsigned ls, void *ea, unsigned size, unsigned tag, unsigned tid, unsigned rid) { \
        INT(W(spe), ls, W(ea), size, tag, tid, rid);                                                     \
    }
PROXY_DMA(spe_mfcio_put)
PROXY_DMA(spe_mfcio_putb)
PROXY_DMA(spe_mfcio_putf)
PROXY_DMA(spe_mfcio_get)
PROXY_DMA(spe_mfcio_getb)
PROXY_DMA(spe_mfcio_getf)
int spe_mfcio_tag_status_read(context spe, unsigned mask, unsigned behavior, unsigned *status) {
    INT(W(spe), mask, behavior, W(status));
}
int spe_mssync_start(context spe) { INT(W(spe)); }
int spe_mssync_status(context spe) { INT(W(spe)); }

int spe_out_mbox_read(context spe, unsigned *words, int count) {
    COUNT(words && count > 0 ? NO_OUTBOUND : 0, W(spe), W(words), count);
}
int spe_out_mbox_status(context spe) { COUNT(NO_OUTBOUND, W(spe)); }
int spe_in_mbox_write(context spe, unsigned *words, int count, unsigned behavior) {
    COUNT(IS_POLL ? NO_ROOM : 0, W(spe), W(words), count, behavior);
}
int spe_in_mbox_status(context spe) { COUNT(NO_ROOM, W(spe)); }
int spe_out_intr_mbox_read(context spe, unsigned *words, int count, unsigned behavior) {
    COUNT(IS_POLL ? NO_INTERRUPT : 0, W(spe), W(words), count, behavior);
}
int spe_out_intr_mbox_status(context spe) { COUNT(NO_INTERRUPT, W(spe)); }
int spe_signal_write(context spe, unsigned signal_reg, unsigned word) { INT(W(spe), signal_reg, word); }

void *spe_ls_area_get(context spe) { POINTER(W(spe)); }
int spe_ls_size_get(context spe) { INT(W(spe)); }
void *spe_ps_area_get(context spe, enum ps_area area) { POINTER(W(spe), area); }

int spe_callback_handler_register(void *function, unsigned number, unsigned mode) { INT(W(function), number, mode); }
int spe_callback_handler_deregister(unsigned number) { INT(number); }
void *spe_callback_handler_query(unsigned number) { POINTER(number); }

#define DEFAULT_HANDLER(name, code)                                       \
    static int name(void *local_store, unsigned operand) {                \
        return FORWARD("default_handler", code, W(local_store), operand); \
    }
DEFAULT_HANDLER(serve_c99, 0x2100)
DEFAULT_HANDLER(serve_posix, 0x2101)
DEFAULT_HANDLER(serve_libea, 0x2105)
int (*const default_handlers[3])(void *, unsigned) = {serve_c99, serve_posix, serve_libea};
