/* spu_run: scheduling, signals, faults and mapped registers. */
#include "support.h"

enum { IN_MBOX = 0x400C, MBOX_STAT = 0x4014, SIGNAL_1 = 0x1400C };

static uint32_t counted(struct context *context)
{
    uint32_t r5;
    int fd = open_file(context, "regs", O_RDONLY);
    CHECK(pread(fd, &r5, 4, 5 * 16) == 4 && !close(fd));
    return r5;
}

CASE(a_signal_stops_the_spu_and_a_run_resumes_it)
{
    struct context *context = create(0);
    start(context, COUNT);
    while (!counted(context))
        continue;
    interrupt(context->thread, &context->has_ended);
    FAILS(join(context), EINTR);
    uint32_t first = counted(context);
    CHECK((context->pc & ~4) == COUNT && counted(context) == first);
    start(context, context->pc);
    while (counted(context) == first)
        continue;
}

CASE(more_contexts_than_spes_take_turns)
{
    struct context *contexts[SPES + 2];
    for (int index = 0; index < SPES + 2; index++)
        start(contexts[index] = create(0), ECHO);
    for (int index = 0; index < 2 * (SPES + 2); index++)
        ping(contexts[index % (SPES + 2)]);
}

static struct context *pin_every_spe(void)
{
    struct context *last = NULL;
    for (int index = 0; index < SPES; index++)
        CHECK(run(last = create(PINNED), EXIT) == EXITED);
    return last;
}

CASE(a_seventh_pinned_context_waits_until_one_is_closed)
{
    struct context *sixth = pin_every_spe(), *seventh = create(PINNED);
    start(seventh, EXIT);
    CHECK(keeps_waiting(&seventh->has_ended));
    close(sixth->directory);
    CHECK(join(seventh) == EXITED);
}

CASE(pin_seven)
{
    pin_every_spe();
    run(create(PINNED), EXIT);
}

CASE(wait_for_mail_that_never_comes)
{
    run(create(0), ECHO);
}

static volatile int caught;

static void record(int number)
{
    caught = number;
}

CASE(a_fault_is_an_event_or_else_a_signal)
{
    struct context *context = create(EVENTS);
    CHECK(run(context, INVALID) == 0x20 && context->events == 0x10);
    set_argument(context, 0xC);
    CHECK(run(context, PUT) >= 0 && context->events == 0x40);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = record}, NULL);
    FAILS(run(create(0), INVALID), EINTR);
    CHECK(caught == SIGILL);
}

CASE(reach_a_breakpoint)
{
    run(create(EVENTS), BREAK);
}

CASE(an_interrupted_system_call_leaves_the_pc_on_its_operand)
{
    enum { READ = 3 };
    struct context *context = create(0);
    int ends[2];
    char text[8] = "";
    CHECK(pipe(ends) == 0);
    uint64_t *block = (uint64_t *)(context->store + CALL_BLOCK);
    memcpy(block, (uint64_t[]){READ, ends[0], (uintptr_t)text, 7}, 32);
    do {
        start(context, SYSTEM_CALL);
        CHECK(keeps_waiting(&context->has_ended));
        interrupt(context->thread, &context->has_ended);
        FAILS(join(context), EINTR);
    } while (context->pc == SYSTEM_CALL);
    CHECK(context->pc == SYSTEM_CALL + 4 && *block == READ);
    CHECK(write(ends[1], "hello", 5) == 5 && run(context, SYSTEM_CALL) == EXITED);
    CHECK(*block == 5 && !strcmp(text, "hello"));
}

static struct context *putter(uint32_t word, void *to)
{
    struct context *context = create(EVENTS);
    memcpy(context->store + PUT_WORD, &word, 4);
    set_argument(context, (uintptr_t)to);
    return context;
}

CASE(dma_to_the_registers_of_a_saved_context_waits_until_it_is_loaded)
{
    struct context *receiver = create(0);
    char *registers = map_registers(receiver);
    struct context *sender = putter(8, registers + IN_MBOX);
    start(sender, PUT);
    CHECK(keeps_waiting(&sender->has_ended) && read_word(receiver, "wbox_stat") == 4);
    start(receiver, ECHO);
    CHECK(join(sender) == EXITED && read_word(receiver, "ibox") == 9);

    CHECK(run(putter(3, receiver->store + 0x200C), PUT) == EXITED && receiver->store[0x200F] == 3);
    write_word(receiver, "wbox", 0);
    CHECK(join(receiver) == EXITED && read_word(receiver, "ibox") == 1);
    /* It keeps its SPE after its run, since no other context needs that. */
    CHECK(run(putter(21, registers + SIGNAL_1), PUT) == EXITED && read_word(receiver, "signal1") == 21);
    CHECK(mmap(registers, PSMAP_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == registers);
    CHECK(run(putter(4, registers + IN_MBOX), PUT) == EXITED && registers[IN_MBOX + 3] == 4);
}

static _Atomic int has_loaded;

static void *load_mailbox_status(void *registers)
{
    uintptr_t status = *(volatile uint32_t *)((char *)registers + MBOX_STAT);
    has_loaded = 1;
    return (void *)status;
}

CASE(a_load_from_mapped_registers_sleeps_until_the_context_is_loaded)
{
    struct context *context = create(0);
    char *registers = map_registers(context);
    pthread_t thread;
    void *status;
    CHECK(pthread_create(&thread, NULL, load_mailbox_status, registers) == 0 && keeps_waiting(&has_loaded));
    start(context, ECHO);
    CHECK(pthread_join(thread, &status) == 0 && (uintptr_t)status == 4 << 8);
    *(volatile uint32_t *)(registers + IN_MBOX) = 40;
    CHECK(read_word(context, "ibox") == 41);
}
