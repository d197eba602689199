/* Flushes the program's streams before a signal or a time-out ends it. `spe` then writes the reports.
   src/native/shutdown.rs does the same for an x86-64 program. */
#include "slot.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/syscall.h>
#include <unistd.h>

void _IO_list_lock(void);
FILE *_IO_iter_begin(void), *_IO_iter_next(FILE *);

/* Flushes every stream. Unlike fflush(NULL), it does not wait for a thread that is blocked reading one. It keeps the
   streams locked, so nothing more is written and `exit` cannot finish. */
void flush_streams(void) {
    _IO_list_lock();
    for (FILE *stream = _IO_iter_begin(); stream; stream = _IO_iter_next(stream)) {
        if (__fpending(stream))
            flockfile(stream);
        else if (!__fwriting(stream) || ftrylockfile(stream))
            continue;
        fflush(stream);
    }
}

/* The process that has the flusher thread. A child may get a signal before any handler of `fork` has cleared `table`. */
static pid_t flushed_process;

static void die_of(int number) {
    static const struct sigaction default_action;
    sigset_t only;
    __sigaction(number, &default_action, NULL);
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

static void *flush_when_asked(void *unused) {
    while (!table->flush_wanted)
        syscall(SYS_futex, &table->flush_wanted, FUTEX_WAIT_PRIVATE, 0, NULL);
    flush_streams();
    die_of(table->fatal_signal);
    return unused;
}

void start_flusher(void) {
    pthread_t thread;
    sigset_t all, before;
    flushed_process = getpid();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* glibc ends the process when its count of threads reaches 0, so the flusher thread is taken out of that count. */
    _Atomic unsigned *threads = dlsym(RTLD_DEFAULT, "__nptl_nthreads");
    if (threads && !pthread_create(&thread, NULL, flush_when_asked, NULL))
        --*threads;
    else
        fputs("warning: cannot start the thread that saves the program's output if it is interrupted\n", stderr);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Whether the thread can return from the handler without repeating a fault or letting the program see the signal's
   effect. */
static int can_resume(const siginfo_t *info, ucontext_t *context, int from_cpu) {
    int from_itself = info->si_code <= 0 && info->si_code != SI_TIMER && info->si_pid == getpid();
    return !from_cpu && !from_itself && !(REGISTERS(context)[3] == EINTR && CONDITIONS(context) & CALL_FAILED);
}

/* Handles a fatal signal. The interrupted thread may be in the middle of writing a buffer, so if it can, it resumes and
   the flusher thread flushes. */
void end_by_signal(int number, const siginfo_t *info, ucontext_t *context, int from_cpu) {
    if (!table || getpid() != flushed_process)
        die_of(number);
    uint32_t none = 0;
    int is_first = atomic_compare_exchange_strong(&table->fatal_signal, &none, number);
    if (is_first)
        ring_doorbell(table);
    if (!can_resume(info, context, from_cpu)) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        while (!is_first)
            pause();
        flush_streams();
        die_of(number);
    } else if (is_first) {
        table->flush_wanted = 1;
        wake(&table->flush_wanted);
    }
}

void record_illegal_instruction(const uint32_t *instruction) {
    if (!table)
        return;
    struct illegal_instruction *record = &table->illegal;
    struct link_map *object;
    Dl_info unused;
    record->word = *instruction;
    record->address = (uintptr_t)instruction;
    record->file[0] = 0;
    if (dladdr1(instruction, &unused, (void **)&object, RTLD_DL_LINKMAP)) {
        record->address -= object->l_addr;
        find_real_path(*object->l_name ? object->l_name : "/proc/self/exe", record->file);
    }
}
