/* Plans a launch: whether to stage it, how to share out local store, and the size and order of its tiles.
   Every SPE makes the same plan. */

struct plan {
    /* The work-items that do anything, the corner from which tiles count, and their size. */
    struct box range;
    uint4 origin, tile;
    /* The axis along which tiles follow one another. */
    uint inner_axis;
    int is_staged;
};

/* Larger tiles would save no more, and would leave the SPU idle for longer during the first get and the last put. */
enum { MAX_ITEMS = 8192, TILES_PER_SPE = 12 };
/* The least that is left for tiles when a buffer is kept whole. */
enum { MIN_AREA = 16384 };
/* What a row of a window, and a row of work-items, cost beside their bytes. */
enum { ROW_COST = 256, ITEM_ROW_COST = 512 };

INLINE uint4 tile_counts(const struct plan *plan)
{
    uint4 size = plan->range.end - plan->origin;
    return ((size - 1) / plan->tile + 1) & spu_cmpgt(plan->range.end, plan->range.start);
}

INLINE struct box tile_at(const struct plan *plan, uint4 place)
{
    uint4 start = plan->origin + place * plan->tile;
    return (struct box){each_larger(start, plan->range.start), start + each_smaller(plan->tile, plan->range.end - start)};
}

static uint context_bytes(const struct code *code)
{
    uint4 size = kernel->lane_axis ? launch.group.yxzw : launch.group;
    return code->context_size ? round_up((size.x + code->lanes - 1) / code->lanes * size.y * size.z * code->context_size, LINE) : 0;
}

/* Whether one argument is written, and lies so near another that their transfers could overlap. */
static int arguments_overlap(void)
{
    for (uint one = 0; one < launch.argument_count; one++) {
        for (uint other = 0; kernel->uses[one] & WRITTEN && other < launch.argument_count; other++) {
            const struct argument *a = &__cl_arguments[one], *b = &__cl_arguments[other];
            uint unit = (kernel->uses[one] | kernel->uses[other]) & CACHED ? LINE : 16;
            uint a_start = a->address & -unit, b_start = b->address & -unit;
            if (one != other && kernel->uses[other] && a->size && b->size &&
                (a_start - b_start < b->size + b->address % unit || b_start - a_start < a->size + a->address % unit))
                return 1;
        }
    }
    return 0;
}

static void find_neighbours(void)
{
    written_windows = has_neighbours = 0;
    for (uint one = 0; one < kernel->window_count; one++) {
        uint others = 0;
        if (!(__cl_extents[one].flags & WRITTEN))
            continue;
        for (uint other = 0; other < kernel->window_count; other++)
            others |= (uint)(__cl_extents[other].buffer == __cl_extents[one].buffer) << other;
        written_windows |= 1 << one, neighbours[one] = others, has_neighbours |= others != 1u << one;
    }
}

INLINE uint take_from_area(uint size)
{
    area_start += size, area_size -= size;
    return area_start - size;
}

/* Keeps the buffers that are indexed at random, if they fit. Says whether the cache is still needed. */
static int pin_tables(void)
{
    uint cached = 0;
    for (uint index = 0; index < launch.argument_count; index++)
        cached += (kernel->uses[index] & CACHED) != 0;
    for (uint index = 0; index < kernel->window_count; index++) {
        const struct argument *buffer = &__cl_arguments[__cl_extents[index].buffer];
        uint offset = buffer->address % LINE, size = round_up(offset + buffer->size + kernel->reach, LINE);
        pinned[index].is_there = __cl_extents[index].flags & WHOLE_BUFFER && buffer->size && size + MIN_AREA + MIN_CACHE <= area_size;
        if (pinned[index].is_there) {
            uint local = take_from_area(size) + offset;
            start_transfer(GET, local & -16, buffer->address & -16, round_up(offset % 16 + buffer->size, 16), RUNTIME_TAG);
            pinned[index].view = (uint4){local, 0, 0, buffer->size};
            cached--;
        }
    }
    wait_for_tag(RUNTIME_TAG);
    return cached != 0;
}

/* Measures a whole tile in the middle of the range, moved by so many tiles. */
static int measure_sample(const struct plan *plan, uint4 move)
{
    uint4 last = tile_counts(plan) - 1;
    struct box box = tile_at(plan, each_smaller(last / 2 + move, last));
    box.end -= (box.end - box.start) % group_size() & ragged_axes(box);
    return measure_tile(box);
}

/* The bytes to move for each work-item of the measured tile. */
static float cost_of_tile(void)
{
    uint4 size = measured.box.end - measured.box.start;
    uint bytes = kernel->ignores_groups ? size[1 - kernel->lane_axis] * ITEM_ROW_COST : 0;
    for (const struct window *window = measured.windows; window < measured.windows + kernel->window_count; window++)
        bytes += window->shape.z * (window->shape.y + ROW_COST);
    return (float)bytes / volume(size);
}

INLINE uint power_above(uint number) { return number > 1 ? 2u << (31 - __builtin_clz(number - 1)) : 1; }

/* Finds the largest tiles of which two fit, or else one, in the proportions that move least. */
static int choose_tile(struct plan *plan)
{
    uint4 unit = plan->tile = unit_size(), units = tile_counts(plan);
    uint lanes = kernel->lane_axis, total = volume(each_smaller(units, (uint4){1 << 14, 1 << 14, 8, 1}));
    uint count = smaller(larger(total / (TILES_PER_SPE * launch.spes), kernel->has_loops ? 1 : MIN_ITEMS / volume(unit)), MAX_ITEMS / volume(unit));
    uint most = power_above(smaller(count, total / launch.spes) / 2 + 1);
    for (count = most; count; count /= 2) {
        uint4 best = 0;
        float least = 0;
        for (uint wide = smaller(count, power_above(units[lanes])), tall = 0; wide && tall < units[1 - lanes]; wide /= 2) {
            tall = smaller(count / wide, power_above(units[1 - lanes]));
            plan->tile = unit * (lanes ? (uint4){tall, wide, 1, 1} : (uint4){wide, tall, 1, 1});
            if (!measure_sample(plan, 0) || (2 * measured.size > area_size && count > 1))
                continue;
            float cost = cost_of_tile();
            if (best.x && cost >= least)
                break;
            best = plan->tile, least = cost;
        }
        if (!best.x)
            continue;
        /* If the room was the limit, half as much again may fit. */
        uint axis = best[1 - lanes] > unit[1 - lanes] ? 1 - lanes : lanes;
        plan->tile = best;
        plan->tile[axis] += best[axis] / unit[axis] / 2 * unit[axis];
        if (count < most && !kernel->has_loops && measure_sample(plan, 0) && 2 * measured.size <= area_size)
            return 1;
        return plan->tile = best, measure_sample(plan, 0);
    }
    return 0;
}

/* Keeps each window that is only read, if its tiles would move all that the launch uses of it twice or more. */
static void pin_windows(const struct plan *plan)
{
    uint tiles_each = volume(tile_counts(plan)) / launch.spes, needed = 2 * measured.size;
    describe(plan->range);
    begin_transfers(0, GET);
    for (uint index = 0; index < kernel->window_count; index++) {
        const struct extent *extent = &__cl_extents[index];
        struct window whole, *part = &measured.windows[index];
        if (!part->size || kernel->uses[extent->buffer] & WRITTEN || !measure(&whole, extent))
            continue;
        if ((float)part->shape.y * part->shape.z * tiles_each >= 2.0f * whole.size && whole.size + needed - 2 * part->size <= area_size) {
            needed -= 2 * part->size;
            place(&whole, take_from_area(whole.size));
            fetch(&whole);
            pinned[index] = (struct pinned){extent->bounds, whole.view, extent->pitch, 1};
        }
    }
    end_transfers();
    finish_transfers(0);
}

/* The bytes of the windows that stay the same from one tile to the next along an axis. */
static uint reuse_along(const struct plan *plan, uint axis)
{
    uint bytes = 0;
    if (measure_sample(plan, axis ? (uint4){0, 1, 0, 0} : (uint4){1, 0, 0, 0})) {
        for (uint index = 0; index < kernel->window_count; index++)
            bytes += is_any_set(measured.windows[index].shape ^ tiles[0].windows[index].shape) ? 0 : measured.windows[index].size;
    }
    return bytes;
}

static int plan_staging(struct plan *plan, uint free, uint end)
{
    uint contexts = larger(context_bytes(&kernel->cached), larger(context_bytes(&kernel->staged), context_bytes(&kernel->aligned)));
    if (free + contexts + MIN_CACHE + MIN_AREA > end || is_any_set(spu_cmpgt(plan->range.end, MODERATE)) || arguments_overlap())
        return 0;
    __cl_state[CLIP_START] = plan->range.start, __cl_state[CLIP_END] = plan->range.end;
    if (kernel->clip && !kernel->clip())
        return 0;
    plan->range = (struct box){__cl_state[CLIP_START], __cl_state[CLIP_END]};
    plan->origin = kernel->ignores_groups ? plan->range.start & -unit_size() : plan->origin;
    if (!volume(tile_counts(plan)))
        return 1;

    area_start = free + contexts, area_size = end - area_start;
    describe(plan->range);
    find_neighbours();
    uint cache = pin_tables() ? larger((area_size - smaller(area_size / 4, 2 * MIN_AREA)) & -LINE, MIN_CACHE) : MIN_CACHE;
    open_cache(take_from_area(cache), cache);
    if (!choose_tile(plan))
        return 0;
    pin_windows(plan);
    uint4 counts = tile_counts(plan);
    plan->inner_axis = kernel->lane_axis;
    if (counts.x > 1 && counts.y > 1 && measure_sample(plan, 0)) {
        __builtin_memcpy(tiles[0].windows, measured.windows, kernel->window_count * sizeof(struct window));
        plan->inner_axis ^= reuse_along(plan, 1 - kernel->lane_axis) > reuse_along(plan, kernel->lane_axis);
    }
    tiles[0].size = tiles[1].size = 0;
    return 1;
}

/* Local store from `free` to `end` is for the contexts, the cache and the windows. */
static NOINLINE struct plan make_plan(uint free, uint end)
{
    struct box range = {launch.offset, launch.offset + (uint4){launch.size.x, launch.size.y, launch.size.z, 1}};
    struct plan by_groups = {range, range.start, group_size(), 0, 0}, staged = by_groups;
    if (kernel->describe && plan_staging(&staged, free, end))
        return staged.is_staged = 1, staged;
    free += context_bytes(&kernel->cached);
    open_cache(free, end - free);
    return by_groups;
}
