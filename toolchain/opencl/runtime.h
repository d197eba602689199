/* What the parts of the runtime share, and the layouts that the host knows too. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <spu_mfcio.h>

#include "state.h"

/* The functions that kernels call run on a work-item's stack, so they avoid calls and frames of their own. */
#define INLINE static inline __attribute__((always_inline))
/* The instruction that called the function that is running. */
#define CALLER ((unsigned)__builtin_return_address(0) - 4)

enum { LINE = 128, MAX_DMA = 16384, MAX_ARGUMENTS = 16 };

/* What the cache fetches at a miss. */
enum { BLOCK = 8 * LINE };

/* The other tags are the events of asynchronous copies. */
enum { RUNTIME_TAG = 0 };

enum space { VALUE, GLOBAL, CONSTANT, LOCAL };
enum { HAS_BARRIERS = 1 };

/* It follows a line whose first word is the number of the first group that no SPE has claimed. */
struct launch {
    unsigned entry, locals, stack, flags;
    unsigned dimensions, argument_count, spes, total_groups;
    unsigned global_size[4], local_size[4], global_offset[4], groups[4];
    unsigned unused[8];
    struct argument {
        unsigned space, size, address, unused;
    } arguments[MAX_ARGUMENTS];
};

enum fault { OUTSIDE_BUFFERS = 1, BARRIER_NOT_REACHED, TOO_LARGE, DIFFERENT_BARRIERS };

extern struct fault_record {
    unsigned code, pc, address, size;
    unsigned global_id[4], group_id[4];
} spe_kernel_fault;

/* Tells the host which instruction of the running work-item did what, and ends the run. */
INLINE __attribute__((noreturn)) void fail(enum fault code, unsigned pc, unsigned address, unsigned size)
{
    *(vec_uint4 *)&spe_kernel_fault = (vec_uint4){code, pc, address, size};
    /* A jump, since GCC gives a frame to any function with a call. */
    __asm__ volatile("br __cl_abandon" ::: "memory");
    __builtin_unreachable();
}

INLINE unsigned round_up(unsigned number, unsigned unit) { return (number + unit - 1) & -unit; }
INLINE unsigned smaller(unsigned a, unsigned b) { return a < b ? a : b; }
INLINE unsigned larger(unsigned a, unsigned b) { return a > b ? a : b; }

/* GCC does not know that channel instructions touch memory. */
INLINE void compiler_barrier(void) { __asm__ volatile("" ::: "memory"); }

/* Starts to read whole quadwords, of any size. */
INLINE void start_get(char *local, unsigned global, unsigned size, unsigned tag)
{
    compiler_barrier();
    for (unsigned done = 0; done < size; done += MAX_DMA)
        spu_mfcdma32(local + done, global + done, smaller(size - done, MAX_DMA), tag, MFC_GET_CMD);
}

/* Starts to write whole quadwords. Another SPE may be fetching any block that they do not fill, so there each
   line is a command of its own, which that SPE sees all of or none of. */
INLINE void start_put(char *local, unsigned global, unsigned size, unsigned tag)
{
    compiler_barrier();
    for (unsigned piece; size; local += piece, global += piece, size -= piece) {
        int fills_block = global % BLOCK == 0 && size >= BLOCK;
        piece = fills_block ? smaller(size & -BLOCK, MAX_DMA) : smaller(size, LINE - global % LINE);
        spu_mfcdma32(local, global, piece, tag, MFC_PUT_CMD);
    }
}

INLINE void wait_for_tags(unsigned mask)
{
    mfc_write_tag_mask(mask);
    mfc_read_tag_status_all();
    compiler_barrier();
}

/* Runs getllar or putllc, and gives its status. */
INLINE unsigned lock_line(unsigned command, void *local, unsigned global)
{
    compiler_barrier();
    spu_mfcdma32(local, global, LINE, RUNTIME_TAG, command);
    unsigned status = mfc_read_atomic_status();
    compiler_barrier();
    return status;
}

/* The line that getllar fills. */
extern union reserved_line {
    unsigned words[LINE / 4];
    vec_uint4 quads[LINE / 16];
} __cl_reserved_line;

/* The cache takes one way of this size at least, and more if there is room. */
enum { CACHE_WAY = 16384 };

void __cl_reset_cache(void);
/* Gives the cache its memory, and the buffers that kernels may reach. It must be empty. */
void __cl_open_cache(char *memory, unsigned size, const struct launch *launch);
/* Fails, and blames `pc`, unless the range lies in a buffer. */
void __cl_check_range(unsigned address, unsigned size, unsigned pc);
/* Makes a range safe for DMA that passes the cache by. */
void __cl_bypass_cache(unsigned address, unsigned size, int is_put);

/* The tags of the asynchronous copies that nobody has waited for. */
extern unsigned __cl_copies;

/* The cache calls this before it moves anything, since a copy may share a line with what it moves. */
INLINE void finish_copies(void)
{
    if (__builtin_expect(__cl_copies, 0)) {
        wait_for_tags(__cl_copies);
        __cl_copies = 0;
    }
}

#endif
