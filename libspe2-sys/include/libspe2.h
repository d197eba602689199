/* The interface of libspe2 2.3, which runs programs on the Cell's SPEs. Part of cell-spe: MIT OR Apache-2.0.
 * A call that fails returns -1 or NULL and sets errno. Link with -lspe2 -lpthread. */

#ifndef CELL_SPE_LIBSPE2_H
#define CELL_SPE_LIBSPE2_H

/* Existing programs count on getting these three from here. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "cbea_map.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Contexts and gangs ---- */

/** An SPU program in host memory. */
typedef struct spe_program_handle {
    /** The size of this structure. */
    unsigned int handle_size;
    /** The whole ELF file. */
    void *elf_image;
    /** What the loader copies into the program's `.toe` section, or null. */
    void *toe_shadow;
} spe_program_handle_t;

/** One logical SPE. The members are the library's own. */
struct spe_context {
    spe_program_handle_t handle;
    struct spe_context_base_priv *base_private;
    struct spe_context_event_priv *event_private;
};
typedef struct spe_context *spe_context_ptr_t;

/** A group of contexts. The members are the library's own. */
struct spe_gang_context {
    struct spe_gang_context_base_priv *base_private;
    struct spe_gang_context_event_priv *event_private;
};
typedef struct spe_gang_context *spe_gang_context_ptr_t;

#define SPE_CFG_SIGNOTIFY1_OR 0x10
#define SPE_CFG_SIGNOTIFY2_OR 0x20
#define SPE_MAP_PS 0x40
#define SPE_ISOLATE 0x80
#define SPE_ISOLATE_EMULATE 0x100
#define SPE_EVENTS_ENABLE 0x1000
#define SPE_AFFINITY_MEMORY 0x2000
#define SPE_NOSCHED 0x4000

/** Makes a context with a zeroed local store. `gang` may be null. */
spe_context_ptr_t spe_context_create(unsigned int flags, spe_gang_context_ptr_t gang);
/** Makes a context that is placed next to `neighbor`, which may be null. */
spe_context_ptr_t spe_context_create_affinity(unsigned int flags, spe_context_ptr_t neighbor,
                                              spe_gang_context_ptr_t gang);
/** Frees a context, which must not be running. */
int spe_context_destroy(spe_context_ptr_t spe);
/** Makes an empty gang. No flags are defined. */
spe_gang_context_ptr_t spe_gang_context_create(unsigned int flags);
/** Frees a gang. */
int spe_gang_context_destroy(spe_gang_context_ptr_t gang);

#define SPE_COUNT_PHYSICAL_CPU_NODES 1
#define SPE_COUNT_PHYSICAL_SPES 2
#define SPE_COUNT_USABLE_SPES 3
#define SPE_CPU_TYPE 4
#define SPE_CPU_IS_CELLBE 1
#define SPE_CPU_IS_CELLEDP 2

/** Answers a question about one processor, or about the machine when `node` is -1. */
int spe_cpu_info_get(int question, int node);

/* ---- Loading and running ---- */

/** Why a run ended. `stop_reason` says which member of `result` holds. */
typedef struct spe_stop_info {
    unsigned int stop_reason;
    union {
        int spe_exit_code;
        int spe_signal_code;
        int spe_runtime_error;
        int spe_runtime_exception;
        int spe_runtime_fatal;
        int spe_callback_error;
        int spe_isolation_error;
        void *__reserved_ptr;
        __extension__ unsigned long long __reserved_u64;
    } result;
    /** The SPU's status register, or -1. */
    int spu_status;
} spe_stop_info_t;

#define SPE_DEFAULT_ENTRY 0xffffffffU
#define SPE_RUN_USER_REGS 1
#define SPE_NO_CALLBACKS 2

/* stop_reason */
#define SPE_EXIT 1
#define SPE_STOP_AND_SIGNAL 2
#define SPE_RUNTIME_ERROR 3
#define SPE_RUNTIME_EXCEPTION 4
#define SPE_RUNTIME_FATAL 5
#define SPE_CALLBACK_ERROR 6
#define SPE_ISOLATION_ERROR 7

/* spe_runtime_error */
#define SPE_SPU_STOPPED_BY_STOP 0x2
#define SPE_SPU_HALT 0x4
#define SPE_SPU_WAITING_ON_CHANNEL 0x8
#define SPE_SPU_SINGLE_STEP 0x10
#define SPE_SPU_INVALID_INSTR 0x20
#define SPE_SPU_INVALID_CHANNEL 0x40

/* spe_runtime_exception */
#define SPE_DMA_ALIGNMENT 0x8
#define SPE_DMA_SEGMENTATION 0x20
#define SPE_DMA_STORAGE 0x40
#define SPE_INVALID_DMA 0x800

#define SIGSPE SIGURG

/** Maps an SPU executable, which needs an execute permission bit. */
spe_program_handle_t *spe_image_open(const char *path);
/** Unmaps what `spe_image_open` gave. */
int spe_image_close(spe_program_handle_t *program);
/** Copies a program into local store. */
int spe_program_load(spe_context_ptr_t spe, spe_program_handle_t *program);
/** Runs from `*entry` until the SPU stops, and leaves there the address to resume at.
 *  Returns 0 after an exit, or the code of a stop-and-signal. `stop` may be null. */
int spe_context_run(spe_context_ptr_t spe, unsigned int *entry, unsigned int flags, void *argp, void *envp,
                    spe_stop_info_t *stop);
/** Takes the record of an ended run, without waiting. Needs `SPE_EVENTS_ENABLE`. */
int spe_stop_info_read(spe_context_ptr_t spe, spe_stop_info_t *stop);

/* ---- Events ---- */

/** The caller's own value, handed back with an event. */
typedef union spe_event_data {
    void *ptr;
    unsigned int u32;
    __extension__ unsigned long long u64;
} spe_event_data_t;

/** Some events of one context. */
typedef struct spe_event_unit {
    unsigned int events;
    spe_context_ptr_t spe;
    spe_event_data_t data;
} spe_event_unit_t;

typedef void *spe_event_handler_ptr_t;
typedef int spe_event_handler_t;

#define SPE_EVENT_OUT_INTR_MBOX 0x1
#define SPE_EVENT_IN_MBOX 0x2
#define SPE_EVENT_TAG_GROUP 0x4
#define SPE_EVENT_SPE_STOPPED 0x8
#define SPE_EVENT_ALL_EVENTS 0xf

/** Makes an empty set of events to wait for. */
spe_event_handler_ptr_t spe_event_handler_create(void);
/** Frees a set of events. */
int spe_event_handler_destroy(spe_event_handler_ptr_t handler);
/** Adds events of a context that has `SPE_EVENTS_ENABLE`. */
int spe_event_handler_register(spe_event_handler_ptr_t handler, spe_event_unit_t *unit);
/** Removes events. */
int spe_event_handler_deregister(spe_event_handler_ptr_t handler, spe_event_unit_t *unit);
/** Waits `timeout` milliseconds, or for ever if that is negative. Returns how many units it filled. */
int spe_event_wait(spe_event_handler_ptr_t handler, spe_event_unit_t *units, int max_events, int timeout);

/* ---- Proxy DMA. Tags are 0 to 15; `tid` and `rid` are class identifiers, normally 0. ---- */

#define SPE_TAG_ALL 1
#define SPE_TAG_ANY 2
#define SPE_TAG_IMMEDIATE 3

/** Queues a copy from local store to host memory. */
int spe_mfcio_put(spe_context_ptr_t spe, unsigned int ls, void *ea, unsigned int size, unsigned int tag,
                  unsigned int tid, unsigned int rid);
/** Queues a copy from local store to host memory, with a barrier. */
int spe_mfcio_putb(spe_context_ptr_t spe, unsigned int ls, void *ea, unsigned int size, unsigned int tag,
                   unsigned int tid, unsigned int rid);
/** Queues a copy from local store to host memory, with a fence. */
int spe_mfcio_putf(spe_context_ptr_t spe, unsigned int ls, void *ea, unsigned int size, unsigned int tag,
                   unsigned int tid, unsigned int rid);
/** Queues a copy from host memory to local store. */
int spe_mfcio_get(spe_context_ptr_t spe, unsigned int ls, void *ea, unsigned int size, unsigned int tag,
                  unsigned int tid, unsigned int rid);
/** Queues a copy from host memory to local store, with a barrier. */
int spe_mfcio_getb(spe_context_ptr_t spe, unsigned int ls, void *ea, unsigned int size, unsigned int tag,
                   unsigned int tid, unsigned int rid);
/** Queues a copy from host memory to local store, with a fence. */
int spe_mfcio_getf(spe_context_ptr_t spe, unsigned int ls, void *ea, unsigned int size, unsigned int tag,
                   unsigned int tid, unsigned int rid);
/** Reports finished tags. A `mask` of 0 stands for every tag in use. */
int spe_mfcio_tag_status_read(spe_context_ptr_t spe, unsigned int mask, unsigned int behavior,
                              unsigned int *status);
/** Starts to track the transfers that are on their way to this SPE. */
int spe_mssync_start(spe_context_ptr_t spe);
/** Returns 1 until the tracked transfers have arrived, then 0. */
int spe_mssync_status(spe_context_ptr_t spe);

/* ---- Mailboxes and signals ---- */

#define SPE_MBOX_ALL_BLOCKING 1
#define SPE_MBOX_ANY_BLOCKING 2
#define SPE_MBOX_ANY_NONBLOCKING 3
#define SPE_SIG_NOTIFY_REG_1 1
#define SPE_SIG_NOTIFY_REG_2 2

/** Returns how many words it read, without waiting. */
int spe_out_mbox_read(spe_context_ptr_t spe, unsigned int *words, int count);
/** Returns how many words are waiting. */
int spe_out_mbox_status(spe_context_ptr_t spe);
/** Returns how many words it wrote. */
int spe_in_mbox_write(spe_context_ptr_t spe, unsigned int *words, int count, unsigned int behavior);
/** Returns how many slots are free. */
int spe_in_mbox_status(spe_context_ptr_t spe);
/** Returns how many words it read from the interrupting mailbox. */
int spe_out_intr_mbox_read(spe_context_ptr_t spe, unsigned int *words, int count, unsigned int behavior);
/** Returns how many words are waiting in the interrupting mailbox. */
int spe_out_intr_mbox_status(spe_context_ptr_t spe);
/** Writes a signal-notification register. */
int spe_signal_write(spe_context_ptr_t spe, unsigned int signal_reg, unsigned int word);

/* ---- Direct access ---- */

/** The parts of the problem state; `cbea_map.h` has their layouts. */
enum ps_area {
    SPE_MSSYNC_AREA,
    SPE_MFC_COMMAND_AREA,
    SPE_CONTROL_AREA,
    SPE_SIG_NOTIFY_1_AREA,
    SPE_SIG_NOTIFY_2_AREA
};

/** Returns the mapped local store. Its address also serves other SPEs as a DMA target. */
void *spe_ls_area_get(spe_context_ptr_t spe);
/** Returns the size of local store in bytes. */
int spe_ls_size_get(spe_context_ptr_t spe);
/** Returns mapped registers. Needs `SPE_MAP_PS`. */
void *spe_ps_area_get(spe_context_ptr_t spe, enum ps_area area);

/* ---- Callbacks. Number n serves `stop 0x2100 + n` in every context; 0 to 3 are reserved. ---- */

#define SPE_CALLBACK_NEW 1
#define SPE_CALLBACK_UPDATE 2

/** Installs an `int handler(void *local_store, unsigned int operand_address)`, which returns 0 to resume. */
int spe_callback_handler_register(void *handler, unsigned int number, unsigned int mode);
/** Removes a callback. */
int spe_callback_handler_deregister(unsigned int number);
/** Returns a callback. */
void *spe_callback_handler_query(unsigned int number);

#ifdef __cplusplus
}
#endif

#endif
