/* Shares the signals of faults with the program. Our handler stays in front, emulates what QEMU lacks, and
   passes everything else to the action that the program has asked for. */
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>

int __sigaction(int, const struct sigaction *, struct sigaction *);

static struct sigaction actions[SIGSEGV + 1];
static int in_use;
/* QEMU takes a signal sent with a fault's si_code for a fault of its own, so the details go round it. */
static __thread struct { int number, code; void *address; } raised __attribute__((tls_model("initial-exec")));

static int is_shared(int number) {
    return in_use && (number == SIGILL || number == SIGTRAP || number == SIGBUS || number == SIGSEGV);
}

/* A fault whose signal is blocked ends the process, so those that emulation needs never are. */
static void allow_emulation(sigset_t *blocked) {
    sigdelset(blocked, SIGILL);
    sigdelset(blocked, SIGSEGV);
}

static void on_fault(int number, siginfo_t *info, void *context) {
    int error = errno, from_cpu = info->si_code > 0;
    int emulated = from_cpu && ((number == SIGILL && emulate_instruction(context)) ||
                                (number == SIGSEGV && emulate_register_access(context, (uintptr_t)info->si_addr)));
    errno = error;
    if (emulated)
        return;
    if (!from_cpu && raised.number == number) {
        raised.number = 0;
        info->si_code = raised.code;
        info->si_addr = raised.address;
    }
    static const struct sigaction default_action;
    struct sigaction action = actions[number];
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && from_cpu)) {
        __sigaction(number, &default_action, NULL);
        /* Otherwise the instruction faults again. */
        if (!from_cpu)
            raise(number);
    } else if (action.sa_handler != SIG_IGN) {
        if (action.sa_flags & SA_RESETHAND)
            actions[number] = default_action;
        action.sa_sigaction(number, info, context);
    }
}

int exchange_action(int number, const struct sigaction *new, struct sigaction *old) {
    struct sigaction wanted, installed;
    if (new) {
        installed = wanted = *new;
        allow_emulation(&installed.sa_mask);
    }
    if (!is_shared(number))
        return __sigaction(number, new ? &installed : NULL, old);
    if (old)
        *old = actions[number];
    if (!new)
        return 0;
    actions[number] = wanted;
    installed.sa_sigaction = on_fault;
    installed.sa_flags = (wanted.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    return __sigaction(number, &installed, NULL);
}

void take_over_signals(void) {
    struct sigaction inherited;
    sigset_t blocked;
    in_use = 1;
    for (int number = 1; number <= SIGSEGV; number++) {
        if (is_shared(number) && !__sigaction(number, NULL, &inherited))
            exchange_action(number, &inherited, NULL);
    }
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

void raise_fault(int number, int code, void *address) {
    raised = (__typeof__(raised)){number, code, address};
    raise(number);
}

EXPORT int sigaction(int number, const struct sigaction *new, struct sigaction *old) {
    return exchange_action(number, new, old);
}

static sighandler_t exchange_handler(int number, sighandler_t handler, int flags) {
    struct sigaction new = {.sa_handler = handler, .sa_flags = flags}, old;
    return exchange_action(number, &new, &old) ? SIG_ERR : old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return is_shared(number) ? exchange_handler(number, handler, SA_RESTART) : ssignal(number, handler);
}

/* What `signal` means under -std=c99. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return exchange_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t blocked;
    if (set && how != SIG_UNBLOCK) {
        blocked = *set;
        allow_emulation(&blocked);
        set = &blocked;
    }
    /* The constructor has made this look-up, so a signal handler never does. */
    return NEXT(pthread_sigmask)(how, set, old);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    int error = pthread_sigmask(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}
