/* The layouts that the runtime shares with the host and with compiled kernels, and the report of a fault.
   spe-codegen/src/kernels/state.rs has the compiler's side. */

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* The instruction that called the function that is running. */
#define CALLER ((uint)__builtin_return_address(0) - 4)

typedef unsigned uint;
typedef vec_uint4 uint4;
typedef vec_int4 int4;
/* A word that has a quadword to itself, and so takes one instruction to load or store. */
#define WORD __attribute__((aligned(16)))

enum { LINE = 128, MAX_ARGUMENTS = 128, MAX_WINDOWS = 16 };
/* Lanes that are masked off may read and rewrite this far past __local memory. */
enum { GUARD = 1024 };

/* In the host's block, it follows the line of the shared counter. The arguments follow it. */
static struct launch {
    uint kernel, locals, stack, flags;
    uint dimensions, argument_count, spes, total_groups;
    uint4 size, group, offset, groups;
    uint4 unused[2];
} launch __attribute__((aligned(LINE)));

enum space { VALUE, GLOBAL, CONSTANT, LOCAL };

struct argument {
    uint space, size, address;
    /* What the kernel gets: the address of a __global buffer, or else a place in local store. */
    uint place;
} __cl_arguments[MAX_ARGUMENTS] __attribute__((aligned(LINE)));

/* The rows of the state. Most have a word for each axis. */
enum {
    GLOBAL_ID, LOCAL_ID, GROUP_ID, LOCAL_SIZE, FIRST_ID, GLOBAL_SIZE, GLOBAL_OFFSET, ENQUEUED_SIZE, GROUP_COUNT, LAUNCH,
    LOWEST, HIGHEST = LOWEST + 3, CLIP_START = HIGHEST + 3, CLIP_END, WINDOWS
};

uint4 __cl_state[WINDOWS + MAX_WINDOWS];

/* One variant of a kernel. Its entry runs the group that the state describes. */
struct code {
    void (*entry)(void);
    uint lanes, context_size;
};

/* How a kernel uses a buffer, and how it uses a window. */
enum { READ = 1, WRITTEN = 2, CACHED = 4, SHADOWED = 4, WHOLE_BUFFER = 8 };
/* A window lies in a buffer that the kernel writes. */
enum { CHANGING = 16 };

extern const struct kernel {
    struct code cached, staged, aligned;
    /* Fills __cl_extents for the ids from LOWEST to HIGHEST. It gives 0 if the stores would leave gaps unrecorded. */
    int (*describe)(void);
    /* Narrows CLIP_START and CLIP_END to the ids that do anything. It gives 0 if it cannot tell. */
    int (*clip)(void);
    const unsigned char *uses;
    uint window_count, lane_axis, ignores_groups;
    /* How far lanes that are masked off may read and rewrite past a window. */
    uint reach;
    uint has_loops, prints;
} __cl_kernels[];

static const struct kernel *kernel;

/* What a work-group reduction adds up, and what the lanes of a gather or scatter use when they are masked off. */
static uint4 scratch, sink[LINE / 16];

INLINE uint round_up(uint number, uint unit) { return (number + unit - 1) & -unit; }
INLINE uint smaller(uint a, uint b) { return a < b ? a : b; }
INLINE uint larger(uint a, uint b) { return a > b ? a : b; }
INLINE uint4 each_smaller(uint4 a, uint4 b) { return spu_sel(a, b, spu_cmpgt(a, b)); }
INLINE uint4 each_larger(uint4 a, uint4 b) { return spu_sel(b, a, spu_cmpgt(a, b)); }
INLINE int is_any_set(uint4 bits) { return spu_orx(bits).x != 0; }

enum fault { OUTSIDE_BUFFER = 1, UNMATCHED_BARRIER = 5 };

/* Its code, instruction, address and size; the work-item, and the argument; the group. */
volatile uint4 spe_kernel_fault[3];

/* Tells the host what the instruction at `pc` did for a lane of the running chunk, and ends the run. */
static NOINLINE __attribute__((noreturn, cold)) void fail(enum fault code, uint pc, uint address, uint size, uint lane, int buffer)
{
    uint4 id = __cl_state[GLOBAL_ID], group = launch.group;
    id[kernel->lane_axis] += lane;
    id.w = buffer, group.w = 1;
    spe_kernel_fault[0] = (uint4){code, pc, address, size};
    spe_kernel_fault[1] = id;
    spe_kernel_fault[2] = (id - launch.offset) / group;
    spu_writech(MFC_WrTagMask, -1);
    spu_mfcstat(2);
    for (;;)
        spu_stop(0x2000 + 86);
}

NOINLINE void __cl_unmatched_barrier(void) { fail(UNMATCHED_BARRIER, CALLER, 0, 0, 0, -1); }
