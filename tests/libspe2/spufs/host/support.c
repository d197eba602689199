/* Runs the case that the first argument names, and helps it. */
#include "support.h"

#include <elf.h>

enum { SPU_RUN = 278, SPU_CREATE = 279 };

extern struct { unsigned size; const unsigned char *image; } programs;

static struct { const char *name; void (*function)(void); } cases[64];

void offer(const char *name, void (*function)(void))
{
    static int count;
    cases[count].name = name;
    cases[count++].function = function;
}

int spu_create(const char *path, unsigned flags)
{
    return syscall(SPU_CREATE, path, flags, 0700, 0);
}

long spu_run(int fd, uint32_t *pc, uint32_t *events)
{
    return syscall(SPU_RUN, fd, pc, events);
}

int open_file(struct context *context, const char *name, int flags)
{
    int fd = openat(context->directory, name, flags);
    CHECK(fd >= 0);
    return fd;
}

struct context *create_in(const char *folder, unsigned flags)
{
    struct context *context = calloc(1, sizeof *context);
    char text[64];
    sprintf(text, "%s/%p", folder, (void *)context);
    CHECK((context->directory = spu_create(text, flags)) >= 0);
    int fd = open_file(context, "mem", O_RDWR);
    context->store = mmap(NULL, LS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    const Elf32_Phdr *code = (const void *)(programs.image + ((const Elf32_Ehdr *)programs.image)->e_phoff);
    CHECK(pwrite(fd, programs.image + code->p_offset, code->p_filesz, 0) == (ssize_t)code->p_filesz && !close(fd));
    fd = open_file(context, "object-id", O_WRONLY);
    CHECK(write(fd, text, sprintf(text, "%p", (void *)programs.image)) > 0 && !close(fd));
    return context;
}

struct context *create(unsigned flags)
{
    return create_in("/spu", flags);
}

uint32_t read_word(struct context *context, const char *name)
{
    uint32_t word;
    int fd = open_file(context, name, O_RDONLY);
    CHECK(read(fd, &word, 4) == 4 && !close(fd));
    return word;
}

void write_word(struct context *context, const char *name, uint32_t word)
{
    int fd = open_file(context, name, O_WRONLY);
    CHECK(write(fd, &word, 4) == 4 && !close(fd));
}

void set_argument(struct context *context, uint64_t value)
{
    int fd = open_file(context, "regs", O_WRONLY);
    CHECK(pwrite(fd, &value, 8, 3 * 16) == 8 && !close(fd));
}

void *map_registers(struct context *context)
{
    int fd = open_file(context, "psmap", O_RDWR);
    void *registers = mmap(NULL, PSMAP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(registers != MAP_FAILED && !close(fd));
    return registers;
}

static void *run_from_pc(void *given)
{
    struct context *context = given;
    context->status = spu_run(context->directory, &context->pc, &context->events);
    context->error = errno;
    context->has_ended = 1;
    return NULL;
}

long run(struct context *context, uint32_t pc)
{
    context->pc = pc;
    run_from_pc(context);
    return context->status;
}

void start(struct context *context, uint32_t pc)
{
    context->pc = pc;
    context->has_ended = 0;
    CHECK(pthread_create(&context->thread, NULL, run_from_pc, context) == 0);
}

long join(struct context *context)
{
    CHECK(pthread_join(context->thread, NULL) == 0);
    errno = context->error;
    return context->status;
}

void ping(struct context *context)
{
    write_word(context, "wbox", 5);
    CHECK(read_word(context, "ibox") == 6);
}

void interrupt(pthread_t thread, _Atomic int *has_ended)
{
    while (!*has_ended) {
        pthread_kill(thread, SIGUSR1);
        usleep(5000);
    }
}

int keeps_waiting(_Atomic int *has_ended)
{
    usleep(250000);
    return !*has_ended;
}

struct sleeper { long (*work)(void *); void *argument; long result; _Atomic int has_ended; };

static void *do_work(void *given)
{
    struct sleeper *sleeper = given;
    sleeper->result = sleeper->work(sleeper->argument) == -1 ? errno : 0;
    sleeper->has_ended = 1;
    return NULL;
}

int sleeps_until_a_signal(long (*work)(void *), void *argument)
{
    struct sleeper sleeper = {work, argument, 0, 0};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, do_work, &sleeper) == 0);
    int has_slept = keeps_waiting(&sleeper.has_ended);
    interrupt(thread, &sleeper.has_ended);
    return !pthread_join(thread, NULL) && has_slept && sleeper.result == EINTR;
}

int is_ready(int fd, short event)
{
    return poll(&(struct pollfd){fd, event, 0}, 1, 0);
}

static void ignore(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL);
    /* A case that hangs then fails. */
    alarm(120);
    for (int index = 0; argc > 1 && cases[index].name; index++) {
        if (!strcmp(cases[index].name, argv[1]))
            return cases[index].function(), 0;
    }
    return 2;
}
