/* Programs that a signal or a time-out ends. ending.rs checks what they leave behind. */
#include "agent.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Prints the line that the test waits for. */
static void announce(void)
{
    CHECK(write(STDERR_FILENO, "ready\n", 6) == 6);
}

/* Leaves output of the host's and of an SPU's in the buffers of stdout and of two files. */
static void write_without_flushing(void)
{
    enum { FOPEN = 10, FPUTS = 12 };
    char *text = (char *)callers_store() + DATA;
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    puts("host");
    CHECK(run(loaded(0), PRINT, NULL) == 0 && fputs("host file", fopen("host.txt", "w")) >= 0);
    memcpy(text, "spu.txt\0w\0spu file", 19);
    uint64_t file = LIBRARY_CALL(C99, FOPEN, WORD(DATA), WORD(DATA + 8));
    CHECK(file && LIBRARY_CALL(C99, FPUTS, WORD(DATA + 10), file) != WORD(-1));
}

static void *read_for_ever(void *stream)
{
    getc(stream);
    return NULL;
}

static void raise_again(int number)
{
    raise(number);
}

static void restore_and_raise(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

/* The argument says what the program is doing at the end. Unless it is "idle", SPE 2 spins. */
void leave_output_buffered(char **arguments)
{
    static struct background task = {.job = SPIN};
    const char *state = arguments[0];
    unsigned word;
    pthread_t reader;
    int ends[2];
    write_without_flushing();
    /* The lock of this stream is never released. */
    CHECK(pipe(ends) == 0 && pthread_create(&reader, NULL, read_for_ever, fdopen(ends[0], "r")) == 0);
    if (strcmp(state, "idle")) {
        task.spe = loaded(0);
        start(&task);
        CHECK(spe_out_intr_mbox_read(task.spe, &word, 1, SPE_MBOX_ALL_BLOCKING) == 1);
    }
    if (!strcmp(state, "one-shot handler"))
        sigaction(SIGINT, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND}, NULL);
    if (!strcmp(state, "handler"))
        signal(SIGINT, restore_and_raise);
    announce();
    if (!strcmp(state, "abort"))
        abort();
    if (!strcmp(state, "crash"))
        *(volatile int *)page(PROT_READ) = 0;
    if (!strcmp(state, "joining"))
        join(&task);
    while (!strcmp(state, "polling"))
        spe_out_mbox_status(task.spe);
    while (!strcmp(state, "allocating"))
        free(strdup(state)), free(memset(malloc(5000), 0, 5000));
    pause();
    puts("the pause has ended");
}

void print_numbers_for_ever(void)
{
    CHECK(run(loaded(0), EXIT_WITH, NULL) == 0);
    for (unsigned number = 0;; number++) {
        printf("%u\n", number);
        if (number == 5000)
            announce();
    }
}

/* Its standard output is a pipe that nobody reads. */
void fill_the_pipe(void)
{
    write_without_flushing();
    static char page[4096];
    CHECK(fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK) == 0);
    while (write(STDOUT_FILENO, page, sizeof page) > 0)
        continue;
    CHECK(fcntl(STDOUT_FILENO, F_SETFL, 0) == 0);
    announce();
    pause();
}

static void *write_five_words(void *spe)
{
    unsigned words[] = {1, 2, 3, 4, 5};
    spe_in_mbox_write(spe, words, 5, SPE_MBOX_ALL_BLOCKING);
    return NULL;
}

static void *await_event(void *handler)
{
    spe_event_unit_t unit;
    spe_event_wait(handler, &unit, 1, -1);
    return NULL;
}

/* SPE 0 has exited after writing the wrong mailbox, SPE 1 has not been started, and SPE 2 waits for a signal. */
void block_in_each_call(void)
{
    static struct background task = {.job = AWAIT_SIGNAL};
    struct agent *agent = new_agent();
    pthread_t thread;
    unsigned word;
    start_agent(agent, SEND_42);
    CHECK(pthread_join(agent->thread, NULL) == 0 && pthread_create(&thread, NULL, write_five_words, loaded(0)) == 0);
    task.spe = loaded(0);
    start(&task);
    /* The first of these waits is cancelled, so the report must not list it. */
    CHECK(pthread_create(&thread, NULL, await_event, spe_event_handler_create()) == 0 && usleep(20000) == 0);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, await_event, spe_event_handler_create()) == 0);
    spe_out_intr_mbox_read(agent->spe, &word, 1, SPE_MBOX_ALL_BLOCKING);
}

/* Prints the number of each signal that it takes, until SIGTERM. Lower numbers are taken first. */
void list_signals(void)
{
    sigset_t wanted;
    CHECK(sigemptyset(&wanted) == 0 && (sigaddset(&wanted, SIGINT) | sigaddset(&wanted, SIGTERM)) == 0);
    CHECK(sigprocmask(SIG_BLOCK, &wanted, NULL) == 0 && run(loaded(0), EXIT_WITH, NULL) == 0);
    announce();
    for (int number; sigwait(&wanted, &number) == 0 && number != SIGTERM;)
        fprintf(stderr, "%d\n", number);
}

static void ignore(int number)
{
    (void)number;
}

void the_program_sees_only_its_own_signal_actions(void)
{
    struct sigaction shown;
    int status;
    signal(SIGHUP, SIG_IGN), signal(SIGTERM, SIG_DFL);
    CHECK(run(loaded(0), EXIT_WITH, NULL) == 0 && raise(SIGHUP) == 0);
    CHECK(sigaction(SIGTERM, NULL, &shown) == 0 && shown.sa_handler == SIG_DFL);
    CHECK(signal(SIGTERM, ignore) == SIG_DFL && raise(SIGTERM) == 0 && signal(SIGTERM, SIG_DFL) == ignore);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESETHAND}, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0 && sigaction(SIGUSR1, NULL, &shown) == 0 && shown.sa_handler == SIG_DFL);
    FAILS(signal(SIGKILL, ignore), EINVAL);
    FAILS(sigaction(1000, NULL, &shown), EINVAL);
    /* A child has a copy of its parent's buffers, which it must not write. */
    FILE *file = tmpfile();
    CHECK(fputs("once", file) >= 0);
    if (fork() == 0)
        raise(SIGTERM), _exit(0);
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && lseek(fileno(file), 0, SEEK_END) == 0);
}

#ifndef __powerpc__
/* It calls the C library's own sigaction, as a program does that loads libspe2 with dlopen. */
void real_time_signals_are_left_free(void)
{
    extern int __sigaction(int, const struct sigaction *, struct sigaction *);
    struct sigaction shown;
    CHECK(run(loaded(0), EXIT_WITH, NULL) == 0);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(__sigaction(number, NULL, &shown) == 0 && shown.sa_handler == SIG_DFL);
}
#endif
