/* What the cases of the simulated spufs share. They use the kernel's interface alone, and no libspe2. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../../library_calls/check.h"

#define FAILS(call, error) CHECK((call) == -1 && errno == (error))

/* Defines a case, which `main` runs by name. */
#define CASE(name)                                                                      \
    static void name(void);                                                             \
    __attribute__((constructor)) static void offer_##name(void) { offer(#name, name); } \
    static void name(void)
void offer(const char *name, void (*function)(void));

enum { EVENTS = 1, GANG = 2, PINNED = 4 };
enum { LS_SIZE = 256 << 10, PSMAP_SIZE = 128 << 10, SPES = 6 };
/* Addresses in programs.s, and status words. */
enum { ECHO = 0, REPORT = 0x40, EXIT = 0x80, BREAK = 0x90, INVALID = 0xA0, SYSTEM_CALL = 0xB0, COUNT = 0xC0, PUT = 0x100 };
enum { CALL_BLOCK = 0x800, PUT_WORD = 0x100C, EXITED = 0x20000002 };

struct context {
    int directory;
    unsigned char *store;
    /* Of the latest run. */
    pthread_t thread;
    uint32_t pc, events;
    long status;
    int error;
    _Atomic int has_ended;
};

int spu_create(const char *path, unsigned flags);
long spu_run(int fd, uint32_t *pc, uint32_t *events);
/* Creates a context in `folder`, and loads programs.s. */
struct context *create_in(const char *folder, unsigned flags);
struct context *create(unsigned flags);
int open_file(struct context *context, const char *name, int flags);
/* Each opens a file, transfers one word, and closes it. */
uint32_t read_word(struct context *context, const char *name);
void write_word(struct context *context, const char *name, uint32_t word);
/* Sets the first 8 bytes of r3. */
void set_argument(struct context *context, uint64_t value);
void *map_registers(struct context *context);

long run(struct context *context, uint32_t pc);
void start(struct context *context, uint32_t pc);
long join(struct context *context);
/* For a context that runs ECHO: waits until it has had an SPE. */
void ping(struct context *context);
/* Sends signals to a thread until it sets `has_ended`. */
void interrupt(pthread_t thread, _Atomic int *has_ended);
/* Whether `has_ended` stays clear for a while. */
int keeps_waiting(_Atomic int *has_ended);
/* Whether `work`, on a thread of its own, keeps waiting until a signal ends it with EINTR. */
int sleeps_until_a_signal(long (*work)(void *), void *argument);
int is_ready(int fd, short event);
