/* The resident half of spe-rt: takes launches from the mailbox, claims their tiles, and runs them.

   Local store holds, from the bottom: the image, a guard, the kernel's __local variables, its arguments, a guard,
   the contexts of a group's chunks, the cache, the windows, and the stack. */
#include <spu_intrinsics.h>

#include "state.h"

#include "dma.h"
#include "ranges.h"

#include "cache.h"
#include "lists.h"

#include "atomics.h"
#include "windows.h"

#include "tiles.h"

#include "plan.h"

/* Bit 0 of a launch's address asks for the answer in the interrupt mailbox. */
enum { ANSWER_BY_INTERRUPT = 1 };
/* The top of local store that is not counted in a launch's stack: the first frame, and the margin of the checks. */
enum { STACK_MARGIN = 1152, LOCAL_STORE = 0x40000 };

extern char _end[];
int __spu_reserve(uint bytes);
int __spu_call_c99(uint function, uint4 *arguments);

/* Takes a share of the tiles that are left: long runs reuse the most, and short ones at the end even out the load. */
static uint claim(uint counter, uint total, uint *count)
{
    uint first;
    do {
        lock_line(GETLLAR, counter);
        first = reserved_line.words[0];
        if (first >= total)
            return *count = 0;
        *count = larger((total - first) / (4 * launch.spes), 1);
        reserved_line.words[0] = first + *count;
    } while (lock_line(PUTLLC, counter));
    return first;
}

/* `counter` is the address of the number of the first tile that no SPE has claimed. */
static void run_tiles(uint counter, const struct plan *plan)
{
    uint4 counts = tile_counts(plan);
    uint inner = plan->inner_axis, total = counts.x * counts.y * counts.z;
    for (uint end = 0, count; end < total && (end = claim(counter, total, &count), count);) {
        uint row = end / counts[inner];
        uint4 place = {row % counts[1 - inner], row % counts[1 - inner], row / counts[1 - inner], 0};
        place[inner] = end % counts[inner];
        for (end += count; count--;) {
            struct box tile = tile_at(plan, place);
            plan->is_staged ? stage_tile(tile) : run_box(&kernel->cached, tile);
            if (++place[inner] == counts[inner] && (place[inner] = 0, ++place[1 - inner] == counts[1 - inner]))
                place[1 - inner] = 0, place.z++;
        }
    }
}

/* Puts the arguments at `free`, and gives their end. A copy starts at the same place in its line as the original. */
static uint fetch_arguments(uint free)
{
    for (struct argument *argument = __cl_arguments; argument < __cl_arguments + launch.argument_count; argument++) {
        uint address = argument->address, room = round_up(address % LINE + argument->size, LINE);
        argument->place = address;
        if (argument->space == GLOBAL || (argument->space == CONSTANT && !address))
            continue;
        argument->place = free + address % LINE;
        if (argument->space != LOCAL && argument->size)
            start_transfer(GET, free, address & -LINE, room, RUNTIME_TAG);
        free += room;
    }
    wait_for_tag(RUNTIME_TAG);
    return free;
}

static NOINLINE void run_launch(uint address)
{
    enum { USUAL_ARGUMENTS = 16 };
    uint arguments = address + 2 * LINE, usual = USUAL_ARGUMENTS * sizeof(struct argument);
    start_transfer(GET, (uint)&launch, address + LINE, sizeof launch, RUNTIME_TAG);
    start_transfer(GET, (uint)__cl_arguments, arguments, usual, RUNTIME_TAG);
    wait_for_tag(RUNTIME_TAG);
    if (launch.argument_count > USUAL_ARGUMENTS) {
        uint rest = launch.argument_count * sizeof(struct argument) - usual;
        start_transfer(GET, (uint)__cl_arguments + usual, arguments + usual, rest, RUNTIME_TAG);
        wait_for_tag(RUNTIME_TAG);
    }
    kernel = &__cl_kernels[launch.kernel];
    uint contexts = fetch_arguments(round_up((uint)_end + GUARD + launch.locals, LINE)) + GUARD;
    __cl_state[GLOBAL_SIZE] = launch.size;
    __cl_state[GLOBAL_OFFSET] = launch.offset;
    __cl_state[ENQUEUED_SIZE] = launch.group;
    __cl_state[GROUP_COUNT] = launch.groups;
    __cl_state[LAUNCH] = (uint4){launch.dimensions, (uint)&scratch, (uint)sink, contexts};

    uint end = (LOCAL_STORE - STACK_MARGIN - launch.stack) & -LINE;
    __spu_reserve(end - (uint)_end);
    struct plan plan = make_plan(contexts, end);
    run_tiles(address, &plan);
    drain();
    __cl_flush_cache();
    __spu_reserve((uint)_end - end);
    if (kernel->prints) {
        enum { FFLUSH = 5, STANDARD_OUTPUT = 2 };
        __spu_call_c99(FFLUSH, (uint4[]){STANDARD_OUTPUT});
    }
}

int main(void)
{
    for (uint word; (word = spu_readch(SPU_RdInMbox));) {
        run_launch(word & -LINE);
        if (word & ANSWER_BY_INTERRUPT)
            spu_writech(SPU_WrOutIntrMbox, 0);
        else
            spu_writech(SPU_WrOutMbox, 0);
    }
    return 0;
}
