/* The resident dispatcher: takes launches from the mailbox, claims their work-groups, and runs them.

   Local store holds, from the bottom: the image, the kernel's __local variables, its arguments, the cache,
   the work-items, their stacks, and the dispatcher's own stack. */
#include "runtime.h"

/* The linker script gives these: the end of the image, and that of the work-items' stacks. */
extern char __cl_arena[], __cl_arena_end[];

/* Bit 0 of a launch's address asks for the answer in the interrupt mailbox. */
enum { ANSWER_BY_INTERRUPT = 1 };
/* A kernel's entry saves registers 80 to 124 at the top of its frame, and the link register in the 32 bytes
   above. It never returns to read them, so they may lie in the stacks of work-items that have yet to start.
 */
enum { SAVED_REGISTERS = 45 * 16 };

struct __cl_range __cl_range;
struct __cl_group __cl_group;
__cl_word __cl_arguments[MAX_ARGUMENTS];
volatile unsigned long __cl_running;
void (*__cl_after_launch)(void);
struct fault_record spe_kernel_fault __attribute__((aligned(16)));

static struct launch launch __attribute__((aligned(LINE)));
static unsigned launch_address, claimed, groups_run, were_the_last;
static struct __cl_item dispatcher, *items;
/* In a kernel without barriers: the rows that the group has after the running one, and the next one's first
 * id. */
static unsigned rows_left, next_linear_id;

/* Ends the run with the status that tells the host to read spe_kernel_fault. It needs no stack. */
void __attribute__((noreturn, used)) __cl_abandon(void)
{
    if (!(launch.flags & HAS_BARRIERS))
        __cl_item->id[0].value = __cl_running;
    for (int axis = 0; axis < 3; axis++) {
        spe_kernel_fault.global_id[axis] = __cl_group.first_global_id[axis].value + __cl_item->id[axis].value;
        spe_kernel_fault.group_id[axis] = __cl_group.id[axis].value;
    }
    finish_copies();
    wait_for_tags(1 << RUNTIME_TAG);
    for (;;)
        spu_stop(0x2000 + 86);
}

/* Takes a share of what is left: long runs keep the cache warm, and short ones at the end even out the load.
 */
INLINE int claim_groups(void)
{
    unsigned *next = &__cl_reserved_line.words[0], first;
    do {
        lock_line(MFC_GETLLAR_CMD, next, launch_address);
        first = *next;
        if (first >= launch.total_groups)
            return 0;
        claimed = larger((launch.total_groups - first) / (4 * launch.spes), 1);
        *next = first + claimed;
    } while (lock_line(MFC_PUTLLC_CMD, next, launch_address));

    were_the_last = first + claimed == launch.total_groups;
    unsigned row = first / launch.groups[0];
    __cl_group.id[0].value = first % launch.groups[0];
    __cl_group.id[1].value = row % launch.groups[1];
    __cl_group.id[2].value = row / launch.groups[1];
    return 1;
}

INLINE void describe_group(int axis)
{
    unsigned size = __cl_range.enqueued_local_size[axis].value, start = __cl_group.id[axis].value * size;
    __cl_group.size[axis].value = smaller(size, __cl_range.size[axis].value - start);
    __cl_group.first_global_id[axis].value = __cl_range.offset[axis].value + start;
}

/* Fills in __cl_group, or gives 0 when the launch has no more groups. */
static int next_group(void)
{
    /* A kernel need not wait for its copies, but the next group will use their memory. */
    finish_copies();
    int is_new_row = 1;
    if (!claimed) {
        if (were_the_last || !claim_groups())
            return 0;
    } else if (++__cl_group.id[0].value < __cl_range.groups[0].value) {
        is_new_row = 0;
    } else {
        __cl_group.id[0].value = 0;
        if (++__cl_group.id[1].value == __cl_range.groups[1].value) {
            __cl_group.id[1].value = 0;
            __cl_group.id[2].value++;
        }
    }
    describe_group(0);
    if (is_new_row) {
        describe_group(1);
        describe_group(2);
    }
    claimed--;
    groups_run++;
    return 1;
}

unsigned __cl_next_row(void)
{
    struct __cl_item *item = __cl_item;
    if (rows_left) {
        rows_left--;
        if (++item->id[1].value == __cl_group.size[1].value) {
            item->id[1].value = 0;
            item->id[2].value++;
        }
    } else if (next_group()) {
        rows_left = __cl_group.size[1].value * __cl_group.size[2].value - 1;
        item->id[1].value = item->id[2].value = next_linear_id = 0;
    } else {
        __asm__ volatile(__CL_TAKE_NEXT "bi $2" ::: "memory");
        __builtin_unreachable();
    }
    item->linear_id.value = next_linear_id;
    next_linear_id += __cl_group.size[0].value;
    return __cl_group.size[0].value;
}

static unsigned item_size(void) { return launch.stack + sizeof(struct __cl_item); }

/* Makes work-items that will start at the kernel's entry. That is a loop, so they serve every group. */
static void create_items(unsigned count)
{
    unsigned room = launch.stack + SAVED_REGISTERS, bottom = (unsigned)(items + count);
    for (struct __cl_item *item = items; item < items + count; item++, bottom += launch.stack) {
        /* The second word of the stack pointer is the room that is left, which every prologue checks. */
        vec_uint4 pointer = {bottom + room, room};
        __builtin_memcpy(&item->stack, &pointer, sizeof pointer);
        item->resume.value = launch.entry;
        item->link.value = 0;
    }
    items->next.value = (unsigned)&dispatcher;
    dispatcher.next.value = (unsigned)items;
}

/* Joins as many work-items in the ring as the group has, and numbers them. */
static void form_ring(void)
{
    struct __cl_item *last = &dispatcher;
    unsigned count = 0;
    for (unsigned z = 0; z < __cl_group.size[2].value; z++) {
        for (unsigned y = 0; y < __cl_group.size[1].value; y++) {
            for (unsigned x = 0; x < __cl_group.size[0].value; x++) {
                struct __cl_item *item = &items[count];
                item->id[0].value = x;
                item->id[1].value = y;
                item->id[2].value = z;
                item->linear_id.value = count++;
                last->next.value = (unsigned)item;
                last = item;
            }
        }
    }
    last->next.value = (unsigned)&dispatcher;
}

/* Runs each work-item as far as its next barrier, and gives the codes of the places where they stopped. */
INLINE unsigned go_round(void)
{
    __cl_arrivals = 0;
    __CL_SWITCH(0);
    return __cl_arrivals;
}

/* The code of a work-item's place is the operand of the `iohl` in the switch that it made. */
static unsigned code_of(const struct __cl_item *item)
{
    return ((unsigned *)item->resume.value)[-3] >> 7 & 0xffff;
}

/* Blames a barrier at which only some of the work-items wait. */
static void __attribute__((noreturn)) fail_at_barrier(void)
{
    struct __cl_item *first = items, *other = first;
    while (code_of(other) == code_of(first))
        other = (struct __cl_item *)other->next.value;
    const unsigned end = __CL_PLACE_CODE(__CL_END_OF_KERNEL);
    __cl_item = code_of(first) == end ? other : first;
    int has_ended = code_of(first) == end || code_of(other) == end;
    fail(has_ended ? BARRIER_NOT_REACHED : DIFFERENT_BARRIERS, __cl_item->resume.value - 4, 0, 0);
}

static void run_groups_with_barriers(void)
{
    vec_uint4 shape = spu_splats(0u);
    while (next_group()) {
        vec_uint4 wanted = {__cl_group.size[0].value, __cl_group.size[1].value, __cl_group.size[2].value};
        if (spu_extract(spu_orx(wanted ^ shape), 0))
            form_ring();
        shape = wanted;
        for (unsigned codes; (codes = go_round()) != __CL_PLACE_CODE(__CL_END_OF_KERNEL);) {
            if (codes & codes >> 8)
                fail_at_barrier();
        }
    }
}

/* The local store that an argument takes. A copy starts at the same place in its line as the original. */
static unsigned room_for(const struct argument *argument)
{
    return argument->space == GLOBAL ? 0 : round_up(argument->address % LINE + argument->size, LINE);
}

/* Puts the arguments at `free`, and gives their end. */
static char *fetch_arguments(char *free)
{
    for (unsigned index = 0; index < launch.argument_count; index++) {
        const struct argument *argument = &launch.arguments[index];
        unsigned address = argument->address;
        __cl_arguments[index].value = argument->space == GLOBAL ? address : (unsigned)free + address % LINE;
        if (argument->space == VALUE || (argument->space == CONSTANT && argument->size))
            start_get(free, address & -LINE, room_for(argument), RUNTIME_TAG);
        else if (argument->space == CONSTANT && !address)
            __cl_arguments[index].value = 0;
        free += room_for(argument);
    }
    wait_for_tags(1 << RUNTIME_TAG);
    return free;
}

static void check_room(unsigned count)
{
    unsigned long long needed = (unsigned long long)count * item_size() + launch.locals + CACHE_WAY;
    for (unsigned index = 0; index < launch.argument_count; index++)
        needed += room_for(&launch.arguments[index]);
    unsigned room = __cl_arena_end - __cl_arena;
    if (needed > room)
        fail(TOO_LARGE, launch.entry, 0, needed - room + 0x40000);
}

static void run_launch(void)
{
    start_get((char *)&launch, launch_address + LINE, sizeof launch, RUNTIME_TAG);
    wait_for_tags(1 << RUNTIME_TAG);
    __cl_range.dimensions.value = launch.dimensions;
    for (int axis = 0; axis < 3; axis++) {
        __cl_range.size[axis].value = launch.global_size[axis];
        __cl_range.offset[axis].value = launch.global_offset[axis];
        __cl_range.enqueued_local_size[axis].value = launch.local_size[axis];
        __cl_range.groups[axis].value = launch.groups[axis];
    }
    claimed = groups_run = were_the_last = rows_left = 0;

    int has_barriers = launch.flags & HAS_BARRIERS;
    unsigned count = has_barriers ? launch.local_size[0] * launch.local_size[1] * launch.local_size[2] : 1;
    check_room(count);
    char *free = fetch_arguments(__cl_arena + launch.locals);
    items = (struct __cl_item *)(__cl_arena_end - count * item_size());
    __cl_open_cache(free, (char *)items - free, &launch);
    create_items(count);
    /* Without barriers one work-item plays them all, in a loop that has the kernel inlined. */
    if (has_barriers)
        run_groups_with_barriers();
    else
        go_round();
    __cl_flush_cache();
    if (__cl_after_launch)
        __cl_after_launch();
    __cl_after_launch = 0;
}

int main(void)
{
    __cl_item = &dispatcher;
    __cl_reset_cache();
    for (unsigned word; (word = spu_read_in_mbox());) {
        launch_address = word & -LINE;
        run_launch();
        if (word & ANSWER_BY_INTERRUPT)
            spu_write_out_intr_mbox(groups_run);
        else
            spu_write_out_mbox(groups_run);
    }
    return 0;
}
