/* Runs tiles, which are boxes of work-items, with double buffering: while one runs, the next one's windows arrive
   and the last one's leave. Tiles take their windows from the two ends of one area by turns, each with its own tag. */

/* Global ids. The end is not in it. */
struct box {
    uint4 start, end;
};

static struct tile {
    struct box box;
    struct window windows[MAX_WINDOWS];
    /* The local store of its windows, or 0 if they no longer hold what they did. */
    uint size WORD;
} tiles[2], measured;

static uint area_start, area_size;
/* The end of the area that the newest tile has, and whether that tile has yet to run. */
static uint newest, is_pending;

/* A bit for each window that is written, and for each such window, one for each in the same buffer. */
static uint written_windows, has_neighbours;
static uint4 neighbours[MAX_WINDOWS];

/* A tile that cannot be staged is cut in two, unless it has no more work-items than this. */
enum { MIN_ITEMS = 256 };

INLINE uint4 group_size(void) { return (uint4){launch.group.x, launch.group.y, launch.group.z, 1}; }
INLINE uint volume(uint4 size) { return size.x * size.y * size.z; }

static NOINLINE void run_box(const struct code *code, struct box box)
{
    void (*entry)(void) = code->entry;
    if (kernel->ignores_groups) {
        __cl_state[FIRST_ID] = box.start;
        __cl_state[LOCAL_SIZE] = box.end - box.start;
        return entry();
    }
    uint4 size = group_size(), first_group = (box.start - launch.offset) / size, group = first_group, start = box.start;
    for (;;) {
        uint4 own = each_smaller(size, box.end - start);
        __cl_state[GROUP_ID] = group;
        __cl_state[FIRST_ID] = start;
        __cl_state[LOCAL_SIZE] = own;
        entry();
        /* An axis moves on if all before it have reached their ends, and starts again if it has reached its own. */
        uint4 is_last = spu_cmpeq(start + own, box.end), wraps = is_last & is_last.xxxx & is_last.xyyy;
        if (wraps.z)
            return;
        uint4 moves = (uint4){-1, wraps.x, wraps.y, 0};
        start = spu_sel(start + (size & moves), box.start, wraps);
        group = spu_sel(group - moves, first_group, wraps);
    }
}

/* A mask of the axes on which the box has both whole groups and a smaller one. */
INLINE uint4 ragged_axes(struct box box)
{
    uint4 size = box.end - box.start;
    return kernel->ignores_groups ? 0 : spu_cmpgt(size, group_size()) & ~spu_cmpeq(size % group_size(), 0);
}

/* Has the kernel fill __cl_extents. */
static NOINLINE int describe(struct box box)
{
    __cl_state[LOWEST + GLOBAL_ID] = box.start;
    __cl_state[HIGHEST + GLOBAL_ID] = box.end - 1;
    if (!kernel->ignores_groups) {
        __cl_state[LOCAL_SIZE] = each_smaller(group_size(), box.end - box.start);
        __cl_state[HIGHEST + LOCAL_ID] = __cl_state[LOCAL_SIZE] - 1;
        __cl_state[LOWEST + GROUP_ID] = (box.start - launch.offset) / group_size();
        __cl_state[HIGHEST + GROUP_ID] = (box.end - 1 - launch.offset) / group_size();
    }
    return kernel->describe();
}

/* Whether a window of `a` overlaps one of `b`, and either is written. */
static NOINLINE int conflict(const struct tile *a, const struct tile *b)
{
    for (uint written = written_windows, one; written; written &= ~(1u << one)) {
        one = 31 - __builtin_clz(written);
        for (uint others = neighbours[one].x & ~(a == b ? 1u << one : 0), other; others; others &= ~(1u << other)) {
            other = 31 - __builtin_clz(others);
            if (overlap(a->windows[one].shape, b->windows[other].shape) || (other != one && overlap(b->windows[one].shape, a->windows[other].shape)))
                return 1;
        }
    }
    return 0;
}

/* Fills `measured`, and says whether the box can be staged. A window that is pinned gets no size and no flags. */
static NOINLINE int measure_tile(struct box box)
{
    if (!describe(box))
        return 0;
    uint size = round_up(kernel->reach, LINE);
    for (uint index = 0; index < kernel->window_count; index++) {
        const struct extent *extent = &__cl_extents[index];
        const struct pinned *held = &pinned[index];
        struct window *window = &measured.windows[index];
        int4 flip = {-1, 0, -1, 0};
        int is_held = held->is_there & (held->pitch == extent->pitch) & !is_any_set(spu_cmpgt(extent->bounds ^ flip, held->bounds ^ flip));
        if (UNLIKELY(is_held | (extent->flags & WHOLE_BUFFER)))
            *window = (struct window){.view = held->is_there ? held->view : 0};
        else if (UNLIKELY(!measure(window, extent)))
            return 0;
        size += window->size;
    }
    measured.box = box, measured.size = size;
    return size <= area_size && !(has_neighbours && conflict(&measured, &measured));
}

static NOINLINE void run_pending(uint end)
{
    const struct tile *tile = &tiles[end];
    uint4 low_bits = 0;
    finish_transfers(end);
    for (uint index = 0; index < kernel->window_count; index++) {
        low_bits |= __cl_state[WINDOWS + index] = tile->windows[index].view;
        if (UNLIKELY(tile->windows[index].flags & SHADOWED))
            clear_shadow(&tile->windows[index]);
    }
    int is_aligned = kernel->aligned.entry && (low_bits.x | low_bits.z) % 16 == 0;
    uint4 excess = tile->box.start % 4 | (each_smaller(group_size(), tile->box.end - tile->box.start) & (kernel->aligned.lanes - 1));
    is_aligned &= kernel->ignores_groups | !excess[kernel->lane_axis];
    run_box(is_aligned ? &kernel->aligned : &kernel->staged, tile->box);
    begin_transfers(end, PUT);
    for (uint index = 0; index < kernel->window_count; index++) {
        if (tile->windows[index].flags & WRITTEN)
            write_back(&tile->windows[index]);
    }
    end_transfers();
}

/* Runs the tile that is waiting, and waits until all windows have left. */
static NOINLINE void drain(void)
{
    if (is_pending)
        run_pending(newest);
    is_pending = 0;
    finish_transfers(0);
    finish_transfers(1);
}

/* Starts to fetch the measured tile, and meanwhile runs the one before. */
static NOINLINE void submit(void)
{
    uint end = 1 - newest;
    if (UNLIKELY(measured.size + tiles[newest].size > area_size)) {
        /* There is no room for two. At the same end, it may at least find some of its windows in place. */
        drain();
        end = newest, tiles[1 - end].size = 0;
    } else if (UNLIKELY(is_pending && conflict(&measured, &tiles[newest]))) {
        drain();
    }
    struct tile *tile = &tiles[end];
    uint free = area_start + (end ? area_size - measured.size : 0) + round_up(kernel->reach, LINE);
    /* The barrier keeps the gets behind the puts from the same end. */
    begin_transfers(end, GET | WITH_BARRIER);
    for (uint index = 0; index < kernel->window_count; index++) {
        struct window *new = &measured.windows[index], *old = &tile->windows[index];
        if (!UNLIKELY(!new->size))
            place(new, free);
        free += new->size;
        int is_there = (tile->size != 0) & (old->local == new->local) & !is_any_set(old->shape ^ new->shape) & !(new->flags & CHANGING);
        *old = *new;
        if (new->flags & READ & !is_there)
            fetch(new);
    }
    end_transfers();
    tile->box = measured.box, tile->size = measured.size;
    if (is_pending)
        run_pending(newest);
    newest = end, is_pending = 1;
}

/* The smallest box that can run by itself without idle lanes. */
INLINE uint4 unit_size(void)
{
    uint lanes = larger(kernel->staged.lanes, kernel->aligned.lanes);
    return !kernel->ignores_groups ? group_size() : kernel->lane_axis ? (uint4){1, lanes, 1, 1} : (uint4){lanes, 1, 1, 1};
}

/* Stages as much of a box as can be, and runs the rest through the cache, which also finds any access out of bounds. */
static NOINLINE void stage_tile(struct box whole)
{
    struct box boxes[64];
    boxes[0] = whole;
    for (uint count = 1; count;) {
        struct box box = boxes[--count];
        uint4 ragged = ragged_axes(box);
        if (!is_any_set(ragged) && measure_tile(box)) {
            submit();
            continue;
        }
        uint4 unit = unit_size(), size = box.end - box.start, units = (size - 1) / unit + 1;
        uint axis = ragged.x ? 0 : ragged.y ? 1 : kernel->lane_axis ^ (units[1 - kernel->lane_axis] > 1);
        if (is_any_set(ragged) || (units[axis] > 1 && volume(size) > MIN_ITEMS)) {
            boxes[count] = boxes[count + 1] = box;
            uint middle = box.start[axis] + (is_any_set(ragged) ? units[axis] - 1 : units[axis] / 2) * unit[axis];
            boxes[count++].start[axis] = middle;
            boxes[count++].end[axis] = middle;
        } else {
            drain();
            run_box(&kernel->cached, box);
            empty_cache();
        }
    }
}
