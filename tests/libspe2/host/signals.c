/* Faults, signals and cancellation. */
#include "support.h"

#include <setjmp.h>

static siginfo_t caught;
static volatile sig_atomic_t catches;
static sigjmp_buf escape;

static void note(int number __attribute__((unused)), siginfo_t *info, void *context __attribute__((unused)))
{
    caught = *info;
    catches++;
}

static void repair_fault(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    mprotect(info->si_addr, 4096, PROT_READ | PROT_WRITE);
}

static void leave(int number, siginfo_t *info, void *context)
{
    note(number, info, context);
    siglongjmp(escape, 1);
}

static int was_interrupted(int result)
{
    return result == -1 && stop.stop_reason == SPE_RUNTIME_FATAL && stop.result.spe_runtime_fatal == EINTR;
}

void a_fault_signals_the_running_thread(void)
{
    void *read_only = page(PROT_READ);
    spe_context_ptr_t spe = loaded(0);
    catch(SIGSEGV, note, 0), catch(SIGBUS, note, 0), catch(SIGILL, note, 0), catch(SIGTRAP, note, 0);
    CHECK(was_interrupted(run(spe, PUT, read_only)) && caught.si_signo == SIGSEGV);
    CHECK(caught.si_code == SEGV_ACCERR && caught.si_addr == read_only);
    void *past_the_end = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0);
    CHECK(was_interrupted(run(loaded(0), PUT, past_the_end)) && caught.si_signo == SIGSEGV && caught.si_addr == past_the_end);
    CHECK(was_interrupted(run(loaded(0), MISALIGNED_PUT, page(PROT_WRITE))) && caught.si_code == BUS_ADRALN);
    CHECK(was_interrupted(run(loaded(0), INVALID, NULL)) && caught.si_signo == SIGILL);
    CHECK(was_interrupted(run(loaded(0), BREAKPOINT, NULL)) && caught.si_signo == SIGTRAP && catches == 5);
    CHECK(run(loaded(0), HALT, NULL) == -1 && stop.result.spe_runtime_error == SPE_SPU_HALT && catches == 5);
}

void with_events_a_fault_is_only_an_error(void)
{
    FILE *empty = tmpfile();
    void *past_the_end = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(empty), 0);
    void *addresses[] = {NULL, page(PROT_NONE), page(PROT_READ), past_the_end, (void *)-4096};
    for (unsigned i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        FAILS(run(loaded(SPE_EVENTS_ENABLE), PUT, addresses[i]), EIO);
        CHECK(stop.stop_reason == SPE_RUNTIME_EXCEPTION && stop.result.spe_runtime_exception == SPE_DMA_STORAGE);
    }
    FAILS(run(loaded(SPE_EVENTS_ENABLE), INVALID, NULL), EFAULT);
    CHECK(stop.stop_reason == SPE_RUNTIME_ERROR && stop.result.spe_runtime_error == SPE_SPU_INVALID_INSTR);
}

void dma_is_tried_again_after_a_handler_has_mapped_its_page(void)
{
    void *target = page(PROT_NONE);
    catch(SIGSEGV, repair_fault, SA_RESTART);
    CHECK(run(loaded(0), PUT, target) == 0 && catches == 1 && was_put(target));
}

void the_faults_of_the_host_still_reach_its_handler(void)
{
    volatile int *target = page(PROT_NONE);
    struct sigaction shown;
    CHECK(run(loaded(SPE_MAP_PS), EXIT_WITH, NULL) == 0);
    catch(SIGSEGV, repair_fault, SA_RESETHAND);
    CHECK(sigaction(SIGSEGV, NULL, &shown) == 0 && shown.sa_sigaction == repair_fault);
    *target = 5;
    CHECK(catches == 1 && sigaction(SIGSEGV, NULL, &shown) == 0 && shown.sa_handler == SIG_DFL);
}

static pthread_t victim;
static spe_context_ptr_t spinning;
static volatile int signalling;

/* A signal that comes just before a call interrupts nothing, so it sends them until told to stop, or 20 times. */
static void *send_signals(void *limit)
{
    unsigned word = 1;
    while (spinning && !spe_out_intr_mbox_status(spinning))
        continue;
    for (int sent = 0; signalling && (!limit || sent < 20); sent++)
        pthread_kill(victim, SIGUSR1), usleep(2000);
    if (limit)
        spe_in_mbox_write(spinning, &word, 1, SPE_MBOX_ALL_BLOCKING);
    return NULL;
}

static pthread_t start_signalling(spe_context_ptr_t spe, int limited)
{
    pthread_t thread;
    victim = pthread_self(), spinning = spe, signalling = 1;
    CHECK(pthread_create(&thread, NULL, send_signals, limited ? &victim : NULL) == 0);
    return thread;
}

static void stop_signalling(pthread_t thread)
{
    signalling = 0;
    pthread_join(thread, NULL);
}

void a_caught_signal_interrupts_a_run_which_can_resume(void)
{
    unsigned entry = SPE_DEFAULT_ENTRY;
    catch(SIGUSR1, note, 0);
    pthread_t thread = start_signalling(loaded(0), 0);
    CHECK(was_interrupted(spe_context_run(spinning, &entry, 0, NULL, (void *)SPIN, &stop)));
    stop_signalling(thread);
    CHECK(spe_in_mbox_write(spinning, &entry, 1, SPE_MBOX_ALL_BLOCKING) == 1);
    CHECK(spe_context_run(spinning, &entry, 0, NULL, NULL, &stop) == 0 && stop.result.spe_exit_code == 7);
}

void a_signal_with_sa_restart_does_not_interrupt_a_run(void)
{
    catch(SIGUSR1, note, SA_RESTART);
    start_signalling(loaded(0), 1);
    CHECK(run(spinning, SPIN, NULL) == 0 && stop.result.spe_exit_code == 7 && catches > 0);
}

void a_signal_interrupts_waits_for_mail_and_timed_waits_for_events(void)
{
    spe_event_unit_t unit;
    unsigned word;
    catch(SIGUSR1, note, 0);
    pthread_t thread = start_signalling(NULL, 0);
    FAILS(spe_out_intr_mbox_read(loaded(0), &word, 1, SPE_MBOX_ALL_BLOCKING), EIO);
    CHECK(spe_event_wait(spe_event_handler_create(), &unit, 1, 1000000) == 0);
    stop_signalling(thread);
}

void a_handler_can_jump_out_of_a_run(void)
{
    static spe_context_ptr_t spe;
    spe = loaded(0);
    catch(SIGSEGV, leave, 0);
    if (!sigsetjmp(escape, 1))
        run(spe, PUT, NULL), abort();
    CHECK(spe_program_load(spe, &jobs) == 0 && run(spe, EXIT_WITH, (void *)4) == 0 && stop.result.spe_exit_code == 4);
}

static void *await_mail(void *spe)
{
    unsigned word;
    spe_out_intr_mbox_read(spe, &word, 1, SPE_MBOX_ALL_BLOCKING);
    return NULL;
}

void a_cancelled_thread_leaves_its_context_usable(void)
{
    struct background task = {.spe = loaded(0), .job = SPIN};
    pthread_t reader;
    void *result;
    start(&task);
    await_mail(task.spe);
    CHECK(pthread_create(&reader, NULL, await_mail, task.spe) == 0 && usleep(20000) == 0);
    CHECK(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(pthread_cancel(task.thread) == 0 && pthread_join(task.thread, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(spe_program_load(task.spe, &jobs) == 0 && run(task.spe, EXIT_WITH, (void *)4) == 0);
}

void put_to_null(void)
{
    puts("before");
    run(loaded(0), PUT, NULL);
}

void crash(void)
{
    CHECK(run(loaded(SPE_MAP_PS), EXIT_WITH, NULL) == 0);
    *(volatile int *)page(PROT_READ) = 0;
}
