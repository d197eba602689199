/* The cache behind the __global accesses that are not staged.

   A line's set comes from a multiplicative hash of its address, so that no stride keeps to a few sets. Only the bytes
   that were stored are written back, so SPEs can share a line.

   A way may instead hold *sums*: what atomic additions have yet to add to each word of a line. */

enum { WAYS = 4, READ_AHEAD = 7 };
/* A tag is the address of a line, that plus SUMS, or NO_LINE. */
enum { NO_LINE = 1, SUMS = 2 };

/* One bit for each byte of a line, from the highest down. */
typedef unsigned __int128 __attribute__((aligned(16))) byte_mask;

struct set {
    uint4 tags;
    uint oldest WORD;
    byte_mask dirty[WAYS];
};

enum { SET_SIZE = sizeof(struct set) + WAYS * LINE, MIN_CACHE = 8192 };

static struct set *sets;
/* Until the first miss, there is one set, which matches nothing. */
static uint set_count, wanted_sets, lines;
static int is_cache_empty = 1, is_putting, has_sums;

static void close_cache(void)
{
    is_cache_empty = set_count = 1, has_sums = 0;
    sets->tags = NO_LINE;
}

/* `memory` starts a line. */
static void open_cache(uint memory, uint size)
{
    wanted_sets = size / SET_SIZE;
    lines = memory;
    sets = (struct set *)(memory + wanted_sets * WAYS * LINE);
    close_cache();
}

INLINE uint4 set_numbers(uint4 addresses)
{
    return spu_mule((vec_ushort8)(addresses / LINE * 0x9e3779b1), (vec_ushort8)spu_splats(set_count << 16)) >> 16;
}

INLINE uint set_number(uint address) { return set_numbers(address).x; }
INLINE uint line_at(uint set, uint way) { return lines + (set * WAYS + way) * LINE; }

/* The way that has `tag`, or WAYS. */
INLINE uint way_tagged(uint set, uint tag)
{
    uint matches = spu_gather(spu_cmpeq(sets[set].tags, tag)).x;
    return __builtin_clz(matches << 1 | 1) - (31 - WAYS);
}

INLINE uint way_of(uint set, uint address) { return way_tagged(set, address & -LINE); }
INLINE int is_cached(uint address) { return way_of(set_number(address), address) != WAYS; }

INLINE int lies_in(const struct argument *buffer, uint address, uint size)
{
    uint offset = address - buffer->address;
    return (offset < buffer->size) & (size <= buffer->size - offset);
}

static NOINLINE const struct argument *find_buffer(uint address, uint size, int buffer, uint pc, uint lane)
{
    for (uint index = 0; index < launch.argument_count && buffer < 0; index++) {
        if (__cl_arguments[index].space == GLOBAL && lies_in(&__cl_arguments[index], address, size))
            return &__cl_arguments[index];
    }
    fail(OUTSIDE_BUFFER, pc, address, size, lane, buffer);
}

/* Fails unless the bytes lie in the argument `buffer`, or in any if that is -1. Gives the argument. */
INLINE const struct argument *check_bounds(uint address, uint size, int buffer, uint pc, uint lane)
{
    const struct argument *own = &__cl_arguments[buffer & (MAX_ARGUMENTS - 1)];
    return UNLIKELY((buffer < 0) | !lies_in(own, address, size)) ? find_buffer(address, size, buffer, pc, lane) : own;
}

/* Writes back the stored bytes of a line, and keeps whatever others have written to the rest. Or adds its sums. */
static NOINLINE void clean(uint set, uint way)
{
    byte_mask dirty = sets[set].dirty[way];
    uint tag = sets[set].tags[way], local = line_at(set, way);
    sets[set].dirty[way] = 0;
    if (!~dirty) {
        command(PUT, local, tag, LINE, RUNTIME_TAG);
        is_putting = 1;
        return;
    }
    do {
        lock_line(GETLLAR, tag & -LINE);
#pragma unroll
        for (int quad = 0; quad < LINE / 16; quad++) {
            uint4 stored = (uint4)spu_maskb((unsigned short)(dirty >> (112 - 16 * quad)));
            uint4 old = reserved_line.quads[quad], own = ((uint4 *)local)[quad];
            reserved_line.quads[quad] = tag & SUMS ? old + own : spu_sel(old, own, stored);
        }
    } while (lock_line(PUTLLC, tag & -LINE));
}

INLINE void finish_cache_transfers(void)
{
    wait_for_tag(RUNTIME_TAG);
    is_putting = 0;
}

/* Brings main storage up to date with a line or its sums, and empties their way. */
static NOINLINE void evict(uint line)
{
    uint set = set_number(line), way = smaller(way_tagged(set, line), way_tagged(set, line + SUMS));
    if (way == WAYS)
        return;
    if (sets[set].dirty[way]) {
        clean(set, way);
        finish_cache_transfers();
    }
    sets[set].tags[way] = NO_LINE;
}

/* Gives `tag` the oldest way of its set, and returns that way's place. */
INLINE uint take_way(uint tag, byte_mask dirty)
{
    uint set = set_number(tag), way = sets[set].oldest++ % WAYS;
    if (UNLIKELY(sets[set].dirty[way]))
        clean(set, way);
    sets[set].tags[way] = tag, sets[set].dirty[way] = dirty;
    return line_at(set, way);
}

static NOINLINE void clear_sets(void)
{
    is_cache_empty = 0, set_count = wanted_sets;
    for (uint set = 0; set < set_count; set++)
        sets[set] = (struct set){NO_LINE, 0, {0}};
}

/* Begins the sums of a line at zero. */
static NOINLINE void begin_sums(uint line)
{
    if (is_cache_empty)
        clear_sets();
    evict(line);
    uint4 *sums = (uint4 *)take_way(line + SUMS, 1);
    finish_cache_transfers();
    __builtin_memset(sums, 0, LINE);
    has_sums = 1;
}

/* Brings in the line of `address`. If the one before is here, the program may be streaming, and more follow. */
static NOINLINE void miss(uint address, const struct argument *buffer)
{
    if (UNLIKELY(is_cache_empty))
        clear_sets();
    uint line = address & -LINE, left = (buffer->address + buffer->size - 1 - line) / LINE;
    uint ahead = is_cached(line - LINE) && is_cached(line - 2 * LINE) ? smaller(left, READ_AHEAD) : 0;
    do {
        if (UNLIKELY(has_sums))
            evict(line);
        uint place = take_way(line, 0);
        /* The barrier keeps this get and the next behind a put from the same place, or to it. */
        command(GET | (is_putting ? WITH_BARRIER : 0), place, line, LINE, RUNTIME_TAG);
        is_putting = 0;
        line += LINE;
    } while (ahead-- && !is_cached(line));
    finish_cache_transfers();
}

/* The place in local store of bytes that lie in one line. */
INLINE void *look_up(uint address, uint size, const struct argument *buffer, int is_store)
{
    uint set, way;
    while (set = set_number(address), UNLIKELY((way = way_of(set, address)) == WAYS))
        miss(address, buffer);
    sets[set].dirty[way] |= (byte_mask)-is_store << (LINE - size) >> address % LINE;
    return (void *)(line_at(set, way) + address % LINE);
}

/* Copies up to a quadword between any two places. */
INLINE void copy_piece(uint to, uint from, uint size)
{
    vec_uchar16 places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, *target = (vec_uchar16 *)(to & -16);
    const vec_uchar16 *source = (vec_uchar16 *)(from & -16), *last = (vec_uchar16 *)((from + size - 1) & -16);
    vec_uchar16 bytes = spu_shuffle(*source, *last, (vec_uchar16)((uint4)places + (uint4)spu_splats((unsigned char)(from % 16))));
    *target = spu_sel(*target, spu_rlqwbyte(bytes, -to), spu_maskb((0xffff0000u >> size & 0xffff) >> to % 16));
}

static NOINLINE void move_bytes(char *local, uint address, uint size, const struct argument *buffer, int is_store)
{
    while (size) {
        uint left = smaller(size, LINE - address % LINE), cached = (uint)look_up(address, left, buffer, is_store);
        uint to = is_store ? cached : (uint)local, from = is_store ? (uint)local : cached;
        local += left, address += left, size -= left;
        for (uint piece; left; to += piece, from += piece, left -= piece)
            copy_piece(to, from, piece = smaller(left, 16 - to % 16));
    }
}

/* What kernels call. A set of lanes has a bit for each, from the highest down, and `local` has room for them all. */

NOINLINE void *__cl_reach(uint address, uint size, int buffer, int is_store)
{
    return look_up(address, size, check_bounds(address, size, buffer, CALLER, 0), is_store);
}

NOINLINE void __cl_transfer_lanes(char *local, const uint *addresses, uint size, uint lanes, int buffer, int is_store)
{
    for (uint lane; lanes; lanes ^= 0x80000000u >> lane) {
        lane = __builtin_clz(lanes);
        move_bytes(local + lane * size, addresses[lane], size, check_bounds(addresses[lane], size, buffer, CALLER, lane), is_store);
    }
}

/* Moves bytes from or to the start of a quadword, with no branch. It fails unless all are in the cache. */
INLINE int move_if_cached(vec_uchar16 *restrict local, uint address, uint size, int is_store)
{
    uint offset = address % 16, end = address + size, ways = 0;
    vec_uchar16 order = (vec_uchar16)((uint4){0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f} + (is_store ? 16 - offset : offset) * 0x01010101), before = 0;
    for (uint at = address - offset; at < end; at += 16, local++) {
        uint set = set_number(at), way = way_of(set, at);
        vec_uchar16 *cached = way == WAYS ? (void *)sink : (void *)(line_at(set, way) + at % LINE), own = is_store ? *local : *cached;
        ways |= way;
        if (is_store) {
            uint bits = 0xffff >> (larger(at, address) - at) & 0xffff0000u >> smaller(end - at, 16);
            *cached = spu_sel(*cached, spu_shuffle(before, own, order), spu_maskb(bits));
            *(way == WAYS ? (byte_mask *)sink : &sets[set].dirty[way]) |= (byte_mask)bits << (LINE - 16) >> at % LINE;
        } else {
            *(at <= address ? (vec_uchar16 *)sink : local - 1) = spu_shuffle(before, own, order);
        }
        before = own;
    }
    if (!is_store)
        *((end - 1) % 16 < offset ? (vec_uchar16 *)sink : local - 1) = spu_shuffle(before, before, order);
    return ways < WAYS;
}

static NOINLINE void move_runs(char *local, uint address, uint size, uint lanes, int buffer, int is_store, uint pc)
{
    const struct argument *own = &__cl_arguments[buffer & (MAX_ARGUMENTS - 1)];
    while (lanes) {
        uint lane = __builtin_clz(lanes), count = spu_cntlz((uint4)~(lanes << lane)).x, offset = lane * size;
        if (UNLIKELY((buffer < 0) | !lies_in(own, address + offset, count * size)))
            count = 1, own = check_bounds(address + offset, size, buffer, pc, lane);
        move_bytes(local + offset, address + offset, count * size, own, is_store);
        lanes &= 0x7fffffffu >> (lane + count - 1);
    }
}

/* Each lane's bytes follow those of the lane before. */
#define ROW_TRANSFER(name, is_store)                                                                                    \
    NOINLINE void name(char *local, uint address, uint size, uint lanes, int buffer)                                    \
    {                                                                                                                   \
        uint bytes = spu_cntlz((uint4)~lanes).x * size;                                                                 \
        int is_plain = !(~lanes & -lanes) & (buffer >= 0) & lies_in(&__cl_arguments[buffer & (MAX_ARGUMENTS - 1)], address, bytes); \
        if (UNLIKELY(!is_plain) || UNLIKELY(!move_if_cached((vec_uchar16 *)local, address, bytes, is_store)))           \
            move_runs(local, address, size, lanes, buffer, is_store, CALLER);                                           \
    }
ROW_TRANSFER(__cl_load_row, 0)
ROW_TRANSFER(__cl_store_row, 1)

/* Where four words are in the cache. */
struct found {
    /* A mask of those that are there and in bounds. The others are in the sink. */
    uint4 is_here, places, dirty_masks;
};

INLINE struct found find_words(uint4 addresses, int buffer)
{
    const struct argument *own = &__cl_arguments[buffer & (MAX_ARGUMENTS - 1)];
    uint4 limit = (own->size - 3) & -((buffer >= 0) & (own->size >= 4));
    uint4 numbers = set_numbers(addresses), tags[4], wanted = addresses & -LINE;
    /* LLVM would do a plain multiplication for each lane alone. */
    uint4 own_sets = (uint)sets + spu_mulo((vec_ushort8)numbers, (vec_ushort8)sizeof(struct set));
#pragma unroll
    for (int lane = 0; lane < 4; lane++)
        tags[lane] = *(uint4 *)own_sets[lane];
    /* A transposition, so that each way is compared for all lanes at once. */
    uint4 halves[] = {__builtin_shufflevector(tags[0], tags[1], 0, 4, 1, 5), __builtin_shufflevector(tags[2], tags[3], 0, 4, 1, 5),
                      __builtin_shufflevector(tags[0], tags[1], 2, 6, 3, 7), __builtin_shufflevector(tags[2], tags[3], 2, 6, 3, 7)};
    uint4 hits[] = {spu_cmpeq(__builtin_shufflevector(halves[0], halves[1], 0, 1, 4, 5), wanted),
                    spu_cmpeq(__builtin_shufflevector(halves[0], halves[1], 2, 3, 6, 7), wanted),
                    spu_cmpeq(__builtin_shufflevector(halves[2], halves[3], 0, 1, 4, 5), wanted),
                    spu_cmpeq(__builtin_shufflevector(halves[2], halves[3], 2, 3, 6, 7), wanted)};
    uint4 is_here = (hits[0] | hits[1] | hits[2] | hits[3]) & spu_cmpgt(limit, addresses - own->address);
    uint4 offsets = ((hits[1] | hits[3]) & LINE) | ((hits[2] | hits[3]) & 2 * LINE);
    return (struct found){is_here, spu_sel((uint4)(uint)sink, lines + numbers * WAYS * LINE + addresses % LINE + offsets, is_here),
                          own_sets + __builtin_offsetof(struct set, dirty) + offsets / (LINE / sizeof(byte_mask))};
}

/* Moves the words of the lanes that `masks` has, one at a time. */
static NOINLINE void move_words(uint *words, const uint *addresses, const uint4 *masks, uint count, int buffer, int is_store, uint pc)
{
    for (uint part = 0; part < count; part++) {
        for (uint bits = spu_gather(masks[part]).x << 28, own; bits; bits ^= 0x80000000u >> own) {
            uint lane = 4 * part + (own = __builtin_clz(bits));
            uint *place = look_up(addresses[lane], 4, check_bounds(addresses[lane], 4, buffer, pc, lane), is_store);
            *(is_store ? place : &words[lane]) = *(is_store ? &words[lane] : place);
        }
    }
}

/* Gives the lanes that are still to load, and leaves only those in `masks`. No store comes between the loads, so the
   parts, of which there are up to four, hide one another's latency. */
INLINE uint4 gather_parts(uint4 *words, const uint4 *addresses, uint4 *masks, uint count, int buffer)
{
    uint4 loaded[4], left[4], missed = 0;
#pragma unroll
    for (uint part = 0; part < count; part++) {
        struct found found = find_words(addresses[part], buffer);
        loaded[part] = (uint4){*(uint *)found.places.x, *(uint *)found.places.y, *(uint *)found.places.z, *(uint *)found.places.w};
        missed |= left[part] = masks[part] & ~found.is_here;
    }
#pragma unroll
    for (uint part = 0; part < count; part++)
        words[part] = loaded[part], masks[part] = left[part];
    return missed;
}

/* Loads a word for each lane of `count` quadwords, with no branch if all are in the cache. It overwrites `masks`. */
NOINLINE void __cl_gather(uint4 *restrict words, const uint4 *restrict addresses, uint4 *restrict masks, uint count, int buffer)
{
    uint4 missed = 0;
    if (UNLIKELY(count != 4)) {
        for (uint part = 0; part < count; part++)
            missed |= gather_parts(words + part, addresses + part, masks + part, 1, buffer);
    } else {
        missed = gather_parts(words, addresses, masks, 4, buffer);
    }
    if (UNLIKELY(is_any_set(missed)))
        move_words((uint *)words, (const uint *)addresses, masks, count, buffer, 0, CALLER);
}

NOINLINE void __cl_scatter(uint4 *restrict words, const uint4 *restrict addresses, uint4 *restrict masks, uint count, int buffer)
{
    uint4 missed = 0;
    for (uint part = 0; part < count; part++) {
        struct found found = find_words(addresses[part], buffer);
        uint4 is_due = found.is_here & masks[part], values = words[part], offsets = addresses[part] % LINE;
        uint4 places = spu_sel((uint4)(uint)sink, found.places, is_due), dirty_masks = spu_sel((uint4)(uint)sink, found.dirty_masks, is_due);
        missed |= masks[part] &= ~is_due;
#pragma unroll
        for (int lane = 0; lane < 4; lane++) {
            *(uint *)places[lane] = values[lane];
            *(byte_mask *)dirty_masks[lane] |= (byte_mask)15 << (LINE - 4) >> offsets[lane];
        }
    }
    if (UNLIKELY(is_any_set(missed)))
        move_words((uint *)words, (const uint *)addresses, masks, count, buffer, 1, CALLER);
}

static void empty_cache(void)
{
    if (is_cache_empty)
        return;
    for (uint set = 0; set < set_count; set++) {
        const byte_mask *dirty = sets[set].dirty;
        for (uint way = 0; UNLIKELY(dirty[0] | dirty[1] | dirty[2] | dirty[3]); way++) {
            if (dirty[way])
                clean(set, way);
        }
    }
    finish_cache_transfers();
    close_cache();
}

/* Writes back what this SPE has stored, and forgets what it has read. */
NOINLINE void __cl_flush_cache(void)
{
    empty_cache();
    /* A finished put has left local store, but only this makes it visible to every processor. */
    command(MFCSYNC, 0, 0, 0, RUNTIME_TAG);
    wait_for_tag(RUNTIME_TAG);
}
