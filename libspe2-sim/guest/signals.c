/* The signal handler that this library chains in front of the program's. It emulates the instructions that QEMU lacks,
   and replaces the default action of each fatal signal so that output can be saved. */
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <time.h>

static const struct sigaction default_action;
/* The program's own action for each signal that has our handler. */
static struct sigaction actions[NSIG];
/* The si_code and si_addr of an SPE's fault. They are passed here rather than with the signal, because QEMU treats a
   signal with a fault's si_code as its own crash. */
static __thread struct { int number, code; void *address; } raised __attribute__((tls_model("initial-exec")));

static int is_fault(int number) {
    return number == SIGILL || number == SIGTRAP || number == SIGBUS || number == SIGSEGV;
}

static int ends_by_default(int number) {
    switch (number) {
    case SIGCHLD: case SIGCONT: case SIGSTOP: case SIGTSTP: case SIGTTIN: case SIGTTOU: case SIGURG: case SIGWINCH:
        return 0;
    default:
        return 1;
    }
}

static int needs_our_handler(int number, sighandler_t handler, int flags) {
    int may_be_default = handler == SIG_DFL || (handler != SIG_IGN && flags & SA_RESETHAND);
    return is_fault(number) || (ends_by_default(number) && may_be_default);
}

/* Removes from a mask the signals that emulation needs, since a fault whose signal is blocked kills the process. */
static void allow_emulation(sigset_t *blocked) {
    sigdelset(blocked, SIGILL);
    sigdelset(blocked, SIGSEGV);
    sigdelset(blocked, SIGBUS);
}

static void unblock_emulation(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

static int emulate(int number, siginfo_t *info, ucontext_t *context) {
    /* After a jump to a bad address there is no instruction to read. */
    if (number == SIGSEGV && ((uintptr_t)info->si_addr ^ NEXT_INSTRUCTION(context)) < 4096)
        return 0;
    if (number == SIGSEGV || number == SIGBUS)
        return emulate_register_access(context);
    if (number != SIGILL)
        return 0;
    if (emulate_instruction(context))
        return 1;
    record_illegal_instruction((uint32_t *)NEXT_INSTRUCTION(context));
    return 0;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    int error = errno, from_cpu = info->si_code > 0 && (is_fault(number) || number == SIGFPE);
    if (from_cpu && emulate(number, info, context)) {
        errno = error;
        return;
    }
    if (!from_cpu && raised.number == number) {
        raised.number = 0;
        info->si_code = raised.code;
        info->si_addr = raised.address;
    }
    struct sigaction action = actions[number];
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && from_cpu)) {
        end_by_signal(number, info, context, from_cpu);
        errno = error;
    } else if (action.sa_handler != SIG_IGN) {
        if (action.sa_flags & SA_RESETHAND)
            exchange_action(number, &default_action, NULL);
        errno = error;
        action.sa_sigaction(number, info, context);
    }
}

int exchange_action(int number, const struct sigaction *new, struct sigaction *old) {
    struct sigaction before;
    if (__sigaction(number, NULL, &before))
        return -1;
    if (before.sa_sigaction == on_signal)
        before = actions[number];
    if (new) {
        struct sigaction installed = *new;
        allow_emulation(&installed.sa_mask);
        if (new->sa_sigaction != on_signal && needs_our_handler(number, new->sa_handler, new->sa_flags)) {
            actions[number] = *new;
            installed.sa_sigaction = on_signal;
            /* SIGILL stays unblocked, since another signal's handler may interrupt an emulation and need one itself. */
            installed.sa_flags = (new->sa_flags & ~SA_RESETHAND) | SA_SIGINFO | (number == SIGILL ? SA_NODEFER : 0) |
                                 (new->sa_handler == SIG_DFL ? SA_RESTART : 0);
        }
        if (__sigaction(number, &installed, NULL))
            return -1;
    }
    if (old)
        *old = before;
    return 0;
}

void install_signal_handler(void) {
    struct sigaction inherited;
    for (int number = 1; number < NSIG; number++) {
        if (!__sigaction(number, NULL, &inherited))
            exchange_action(number, &inherited, NULL);
    }
    unblock_emulation();
}

void raise_fault(int number, int code, void *address) {
    raised = (__typeof__(raised)){number, code, address};
    raise(number);
}

EXPORT int sigaction(int number, const struct sigaction *new, struct sigaction *old) {
    return exchange_action(number, new, old);
}

static sighandler_t replace_handler(int number, sighandler_t handler, int flags) {
    struct sigaction new = {.sa_handler = handler, .sa_flags = flags}, old;
    return exchange_action(number, &new, &old) ? SIG_ERR : old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    if (needs_our_handler(number, handler, 0))
        return replace_handler(number, handler, SA_RESTART);
    /* glibc's `signal` must install it, since only glibc knows what `siginterrupt` has asked for. */
    sighandler_t old = ssignal(number, handler);
    return (void *)old == (void *)on_signal ? actions[number].sa_handler : old;
}

/* Under -std=c99, glibc's header redirects `signal` to this. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return replace_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t blocked;
    if (set && how != SIG_UNBLOCK) {
        blocked = *set;
        allow_emulation(&blocked);
        set = &blocked;
    }
    /* The constructor has already resolved this symbol, so a signal handler never calls dlsym. */
    return NEXT(pthread_sigmask)(how, set, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    int error = pthread_sigmask(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

/* glibc calls a SIGEV_THREAD timer's function with every signal blocked, so each function gets a wrapper that unblocks
   those of emulation. Wrappers belong to functions rather than timers, because such a thread may start after its timer
   is deleted. */
typedef void timer_function(union sigval);
#define EACH_WRAPPER(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
enum { WRAPPERS = 16 };
static timer_function *_Atomic wrapped[WRAPPERS];
#define DEFINE(n) static void wrapper##n(union sigval value) { unblock_emulation(); wrapped[n](value); }
EACH_WRAPPER(DEFINE)
#define LIST(n) wrapper##n,
static timer_function *const wrappers[WRAPPERS] = {EACH_WRAPPER(LIST)};

/* Returns the function's wrapper, or the function itself if all wrappers are taken. */
static timer_function *wrap(timer_function *function) {
    for (int index = 0; index < WRAPPERS; index++) {
        timer_function *found = NULL;
        if (atomic_compare_exchange_strong(&wrapped[index], &found, function) || found == function)
            return wrappers[index];
    }
    return function;
}

EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    struct sigevent changed;
    if (event && event->sigev_notify == SIGEV_THREAD) {
        changed = *event;
        changed.sigev_notify_function = wrap(event->sigev_notify_function);
        event = &changed;
    }
    return NEXT(timer_create)(clock, event, timer);
}
