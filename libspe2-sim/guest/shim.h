/* The PowerPC libspe2.so.2 that `spe exec` preloads. It holds none of libspe2's rules: it passes each call to
   `spe`, which shares its memory, and calls whatever C functions `spe` asks for in return. */
#ifndef SHIM_H
#define SHIM_H

#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#define EXPORT __attribute__((visibility("default")))
#define FAILED UINT64_MAX

/* The C library's definition of a function that this library replaces, looked up once. */
#define NEXT(name) ({ static __typeof__(&name) next; next ? next : (next = dlsym(RTLD_NEXT, #name)); })

#ifdef __powerpc64__
#define REGISTERS(context) ((context)->uc_mcontext.gp_regs)
#else
#define REGISTERS(context) ((context)->uc_mcontext.uc_regs->gregs)
#endif
#define NEXT_INSTRUCTION(context) (REGISTERS(context)[32])

/* These are `turn` and `Channel` of src/exchange.rs, and `Table` of src/bridge/guest.rs. */
enum turn { UNSERVED, FREE, CLAIMED, SERVICE, REQUEST, DONE };
enum { CHANNELS = 1024 };

struct channel {
    _Atomic uint32_t turn, caller_asleep, service_asleep, interrupted, wants_service;
    uint32_t error;
    uint64_t value, arguments[7];
    char name[40];
} __attribute__((aligned(128)));

struct table {
    _Atomic uint32_t doorbell;
    uint64_t sigaction, raise, default_handlers[3], read;
    struct channel channels[CHANNELS];
};

/* channel.c */
int is_connected(void);
uint64_t forward(const char *name, const uint64_t arguments[7]);
#define FORWARD(name, ...) forward(name, (const uint64_t[7]){__VA_ARGS__})

/* functions.c */
extern int (*const default_handlers[3])(void *, unsigned);

/* signals.c */
void take_over_signals(void);
int exchange_action(int number, const struct sigaction *new, struct sigaction *old);
void raise_fault(int number, int code, void *address);

/* ppu.c and registers.c. Each says whether it has carried out the instruction that faulted. */
int emulate_instruction(ucontext_t *context);
int emulate_register_access(ucontext_t *context, uintptr_t address);

/* ppu.c */
enum { TIME_BASE = 79800000 };
uint64_t time_base(void);
void make_instruction_trap(uint32_t *instruction);

#endif
