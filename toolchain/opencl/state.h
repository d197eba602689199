/* What kernels share with the dispatcher: the running work-item, its group and the launch. */
#ifndef __CL_STATE_H
#define __CL_STATE_H

/* Kernels cannot name this type, since their `long` has 64 bits. So no store of theirs can alias one of
   these, and GCC keeps ids in registers. A quadword each makes a load a single instruction. */
typedef struct {
    unsigned long value;
} __attribute__((aligned(16))) __cl_word;

/* The work-items of a group form a ring, with the dispatcher. */
struct __cl_item {
    __cl_word resume, stack, link, next;
    __cl_word id[3], linear_id;
};

register struct __cl_item *__cl_item __asm__("$126");
/* Every work-item ORs in the code of the place at which it waits. */
register unsigned long __cl_arrivals __asm__("$125");

extern struct __cl_range {
    __cl_word dimensions, size[3], offset[3], enqueued_local_size[3], groups[3];
} __cl_range;

extern struct __cl_group {
    __cl_word id[3], size[3], first_global_id[3];
} __cl_group;

/* For a __global pointer its effective address; for any other argument its place in local store. */
extern __cl_word __cl_arguments[16];

/* For a kernel without barriers: describes the next row of work-items in __cl_group and __cl_item, and gives
   its length. It does not return when the launch has no more. */
unsigned __cl_next_row(void);

/* The place in that row, for a fault's report. GCC keeps the id itself in a register. */
extern volatile unsigned long __cl_running;

/* What the dispatcher must call before it answers, if anything. */
extern void (*__cl_after_launch)(void);

/* A place's code is its number and the complement of that, so a mixture of codes has a bit set in both. */
#define __CL_PLACE_CODE(place) ((place) << 8 | (255 - (place)))
#define __CL_END_OF_KERNEL 0

/* The names of the ten registers whose numbers start with `n`. */
#define __CL_TEN(n) #n "0", #n "1", #n "2", #n "3", #n "4", #n "5", #n "6", #n "7", #n "8", #n "9"

/* Loads the next member's registers, with the address at which it resumes in $2. */
#define __CL_TAKE_NEXT "lqd $126, 48($126)\n\tlqd $2, 0($126)\n\tlqd $1, 16($126)\n\tlqd $0, 32($126)\n\t"

/* Label 77 marks each place where a work-item resumes. This one is for the first to look back to. */
__asm__(".text\n77:");

/* Runs the next member of the ring. No register survives, so GCC saves just those that are live. It does not
   save the link register in a function that it takes for a leaf.

   The next one most often waits at this barrier or at the one before. The first case takes no branch. The
   second takes a direct one, so that a binary translator sees a phase of the kernel as an ordinary loop. */
#define __CL_SWITCH(code)                                                                            \
    __asm__ volatile("ila $3, 77f\n\t"                                                               \
                     "stqd $3, 0($126)\n\t"                                                          \
                     "stqd $1, 16($126)\n\t"                                                         \
                     "stqd $0, 32($126)\n\t" __CL_TAKE_NEXT "ila $4, 77b\n\t"                        \
                     "ceq $4, $4, $2\n\t"                                                            \
                     "ceq $3, $3, $2\n\t"                                                            \
                     "iohl $125, %1\n\t"                                                             \
                     "brnz $4, 77b\n\t"                                                              \
                     "biz $3, $2\n"                                                                  \
                     "77:"                                                                           \
                     : "+r"(__cl_arrivals)                                                           \
                     : "i"(code), "r"(__cl_item)                                                     \
                     : "memory", "2", "3", "4", "5", "6", "7", "8", "9", __CL_TEN(1), __CL_TEN(2),   \
                       __CL_TEN(3), __CL_TEN(4), __CL_TEN(5), __CL_TEN(6), __CL_TEN(7), __CL_TEN(8), \
                       __CL_TEN(9), __CL_TEN(10), __CL_TEN(11), "120", "121", "122", "123", "124")

/* Writes back what this SPE has stored in __global memory, and forgets what it has read. */
void __cl_flush_cache(void);

/* An atomic update of a __global word: `commit` gives 0 if another processor came between the two. */
unsigned __cl_reserve(unsigned address);
int __cl_commit(unsigned address, unsigned value);

/* Copies `count` elements of `size` bytes, `stride` elements apart in __global memory. Gives the event. */
unsigned __cl_copy(void *local, unsigned global, int is_put, unsigned size, unsigned count, unsigned stride,
                   unsigned event);
void __cl_wait_for_copies(unsigned count, const unsigned *events);

#endif
