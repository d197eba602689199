/* Runs the case that the first argument names. */
#include "support.h"

#include <dlfcn.h>

__thread spe_stop_info_t stop;

spe_context_ptr_t loaded(unsigned flags)
{
    spe_context_ptr_t spe = spe_context_create(flags, NULL);
    CHECK(spe && spe_program_load(spe, &jobs) == 0);
    return spe;
}

int run(spe_context_ptr_t spe, enum job job, const volatile void *argument)
{
    unsigned entry = SPE_DEFAULT_ENTRY;
    return spe_context_run(spe, &entry, 0, (void *)argument, (void *)job, &stop);
}

static void *run_task(void *given)
{
    struct background *task = given;
    run(task->spe, task->job, task->argument);
    task->stop = stop;
    return NULL;
}

void start(struct background *task)
{
    CHECK(pthread_create(&task->thread, NULL, run_task, task) == 0);
}

int join(struct background *task)
{
    CHECK(pthread_join(task->thread, NULL) == 0 && task->stop.stop_reason == SPE_EXIT);
    return task->stop.result.spe_exit_code;
}

void catch(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

void *page(int protection)
{
    return mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int was_put(const void *bytes)
{
    for (int i = 0; i < PUT_BYTES; i++) {
        if (((const unsigned char *)bytes)[i] != i)
            return 0;
    }
    return 1;
}

int main(int argc, char **argv)
{
    void (*chosen)(char **) = argc > 1 ? dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    CHECK(chosen);
    /* A case that hangs then fails. */
    alarm(120);
    chosen(argv + 2);
    return 0;
}
