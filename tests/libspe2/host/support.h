/* What the host's cases share. Each is a function, which `main` calls by name. */
#define _GNU_SOURCE
#include <libspe2.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../library_calls/check.h"
#include "../jobs.h"

#define FAILS(call, error) CHECK((errno = 0, (call), errno == (error)))

extern spe_program_handle_t jobs;
/* How the last run on this thread ended. */
extern __thread spe_stop_info_t stop;

struct background {
    spe_context_ptr_t spe;
    enum job job;
    void *argument;
    pthread_t thread;
    spe_stop_info_t stop;
};

spe_context_ptr_t loaded(unsigned flags);
int run(spe_context_ptr_t spe, enum job job, const volatile void *argument);
void start(struct background *task);
/* Gives the exit status. */
int join(struct background *task);
void catch(int number, void (*handler)(int, siginfo_t *, void *), int flags);
void *page(int protection);
/* Whether the job PUT has written here. */
int was_put(const void *bytes);
