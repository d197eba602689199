/* The PowerPC libspe2.so.2 that `spe exec` preloads. It holds none of libspe2's rules: it passes each call to
   `spe`, which shares its memory, and calls whatever C functions `spe` asks for in return. */
#ifndef SHIM_H
#define SHIM_H

#define _GNU_SOURCE
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#define EXPORT __attribute__((visibility("default")))
#define FAILED UINT64_MAX

/* The C library's definition of a function that this library replaces, looked up once. */
#define NEXT(name) ({ static __typeof__(&name) next; next ? next : (next = dlsym(RTLD_NEXT, #name)); })

#ifdef __powerpc64__
#define REGISTERS(context) ((context)->uc_mcontext.gp_regs)
#define FLOAT_REGISTERS(context) ((float_register *)(context)->uc_mcontext.fp_regs)
#else
#define REGISTERS(context) ((context)->uc_mcontext.uc_regs->gregs)
#define FLOAT_REGISTERS(context) ((float_register *)&(context)->uc_mcontext.uc_regs->fpregs)
#endif
#define NEXT_INSTRUCTION(context) (REGISTERS(context)[32])
#define CONDITIONS(context) (REGISTERS(context)[38])
typedef uint64_t float_register __attribute__((may_alias));

/* The bytes that dcbz clears. */
enum { LINE = 128 };
/* A primary opcode that is no instruction. It replaces 31 where that has to be emulated. */
enum { TRAPPED = 1 };
/* What replaces an `sc` that has to be emulated, and the bit of the condition register by which one fails. */
enum { TRAPPED_SC = TRAPPED << 26 | 2, CALL_FAILED = 0x10000000 };
enum { PLAIN_MFFS = 0xFC00048E, MFFS_IGNORED = 0x001FF800 };

int __sigaction(int, const struct sigaction *, struct sigaction *);

/* These are `turn` and `Channel` of src/exchange.rs, `Table` of src/bridge/guest.rs, and
   `IllegalInstruction` of src/bridge/illegal.rs. */
enum turn { UNSERVED, FREE, CLAIMED, SERVICE, REQUEST, DONE };
enum { CHANNELS = 1024 };

struct channel {
    _Atomic uint32_t turn, caller_asleep, service_asleep, interrupted, wants_service;
    uint32_t error;
    uint64_t value, arguments[7];
    char name[40];
} __attribute__((aligned(128)));

struct illegal_instruction {
    uint64_t word, address;
    char file[PATH_MAX];
};

struct table {
    _Atomic uint32_t doorbell, fatal_signal, flush_wanted;
    uint64_t sigaction, raise, flush, default_handlers[3], read;
    struct illegal_instruction illegal;
    struct channel channels[CHANNELS];
};

/* channel.c. The table is null in a process that has no SPEs. */
extern struct table *table;
void connect_to_spe(int greeting);
void wake(_Atomic uint32_t *word);
void ring_doorbell(void);
uint64_t forward(const char *name, const uint64_t arguments[7]);
#define FORWARD(name, ...) forward(name, (const uint64_t[7]){__VA_ARGS__})

/* ending.c */
void start_flusher(void);
void flush_streams(void);
void end_by_signal(int number, const siginfo_t *info, ucontext_t *context, int from_cpu);
void record_illegal_instruction(const uint32_t *instruction);

/* start.c. Gives the name by which `spe` can open a file, or an empty one. */
void find_real_path(const char *path, char real[PATH_MAX]);

/* functions.c */
extern int (*const default_handlers[3])(void *, unsigned);

/* signals.c */
void take_over_signals(void);
int exchange_action(int number, const struct sigaction *new, struct sigaction *old);
void raise_fault(int number, int code, void *address);

/* ppu.c, float.c and registers.c. Each says whether it has carried out the instruction that faulted. */
int emulate_instruction(ucontext_t *context);
int emulate_float(ucontext_t *context, uint32_t word);
int emulate_register_access(ucontext_t *context, uintptr_t address);

/* offsets.c, for 32-bit programs. */
void emulate_system_call(ucontext_t *context);

/* ppu.c */
enum { TIME_BASE = 79800000 };
uint64_t time_base(void);

#endif
