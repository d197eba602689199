/* The PowerPC library that `spe exec` preloads: a libspe2.so.2, or with `--spufs` a layer over the C library. It
   implements nothing itself: it forwards each call to `spe`, which shares its memory, and runs the C functions that `spe`
   asks for meanwhile. */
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
/* An illegal primary opcode. patch.c substitutes it for opcode 31 in the instructions that must be emulated. */
enum { TRAPPED = 1 };
/* The word that replaces an `sc` which must be emulated, and the condition-register bit that marks a failed system
   call. */
enum { TRAPPED_SC = TRAPPED << 26 | 2, CALL_FAILED = 0x10000000 };
enum { PLAIN_MFFS = 0xFC00048E, MFFS_IGNORED = 0x001FF800 };

int __sigaction(int, const struct sigaction *, struct sigaction *);

/* These mirror `state` and `Slot` of src/rpc/slot.rs, `SharedTable` of src/bridge/guest.rs, and `IllegalInstruction` of
   src/bridge/illegal.rs. */
enum state { UNSERVED, FREE, CLAIMED, SERVER, UPCALL, DONE };
enum { SLOTS = 1024 };

/* The functions that `spe` carries out, in the order of `Function` in src/call/function.rs. */
#define EACH_FUNCTION(X) \
    X(spe_callback_handler_deregister) X(spe_callback_handler_query) X(spe_callback_handler_register) \
    X(spe_context_create) X(spe_context_create_affinity) X(spe_context_destroy) X(spe_context_run) \
    X(spe_cpu_info_get) X(spe_event_handler_create) X(spe_event_handler_deregister) X(spe_event_handler_destroy) \
    X(spe_event_handler_register) X(spe_event_wait) X(spe_gang_context_create) X(spe_gang_context_destroy) \
    X(spe_image_close) X(spe_image_open) X(spe_in_mbox_status) X(spe_in_mbox_write) X(spe_ls_area_get) \
    X(spe_ls_size_get) X(spe_mfcio_get) X(spe_mfcio_getb) X(spe_mfcio_getf) X(spe_mfcio_put) X(spe_mfcio_putb) \
    X(spe_mfcio_putf) X(spe_mfcio_tag_status_read) X(spe_mssync_start) X(spe_mssync_status) \
    X(spe_out_intr_mbox_read) X(spe_out_intr_mbox_status) X(spe_out_mbox_read) X(spe_out_mbox_status) \
    X(spe_program_load) X(spe_ps_area_get) X(spe_signal_write) X(spe_stop_info_read) X(default_handler) \
    X(load_register) X(store_register) X(correct_mapping) X(spu_create) X(spu_run) X(openat) X(read) X(write) \
    X(fsync)
#define FUNCTION_NUMBER(name) CALL_##name,
enum function { EACH_FUNCTION(FUNCTION_NUMBER) };

struct slot {
    _Atomic uint32_t state, client_asleep, server_asleep, interrupted, wants_server;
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
    struct slot slots[SLOTS];
};

/* client.c. The table is null in a process that has no SPEs. */
extern struct table *table;
void connect_to_spe(int handshake);
uint64_t forward(enum function function, const uint64_t arguments[7]);
#define FORWARD(name, ...) forward(CALL_##name, (const uint64_t[7]){__VA_ARGS__})

/* shutdown.c */
void start_flusher(void);
void flush_streams(void);
void end_by_signal(int number, const siginfo_t *info, ucontext_t *context, int from_cpu);
void record_illegal_instruction(const uint32_t *instruction);

/* start.c. Writes the path by which `spe` can open a file, or an empty string. */
void find_real_path(const char *path, char real[PATH_MAX]);

/* functions.c. The library for spufs has none. */
extern int (*const default_handlers[3])(void *, unsigned);

/* signals.c */
void install_signal_handler(void);
int exchange_action(int number, const struct sigaction *new, struct sigaction *old);
void raise_fault(int number, int code, void *address);

/* ppu.c, float.c and registers.c. Each returns whether it has emulated the instruction that faulted. */
int emulate_instruction(ucontext_t *context);
int emulate_float(ucontext_t *context, uint32_t word);
int emulate_register_access(ucontext_t *context);

/* offsets.c, for 32-bit programs. */
void emulate_system_call(ucontext_t *context);

/* ppu.c */
enum { TIME_BASE = 79800000 };
uint64_t time_base(void);

#endif
