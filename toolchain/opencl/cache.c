/* The cache behind __global, and atomic updates.

   GCC compiles each access to its __ea address space into a lookup in __cache_tag_array, and calls
   __cache_fetch or __cache_fetch_dirty on a miss. A miss here fetches a block of eight lines in one transfer.
   Only bytes that were stored are written back, so SPEs can share a line. */
#include "runtime.h"

enum { WAYS = 4, SETS = CACHE_WAY / LINE, COLUMNS = CACHE_WAY / BLOCK };

/* No line has this address. */
enum { NO_LINE = 1 };

/* The layout that GCC's lookup expects. Each way has one word of `tags` and of `lines`. */
struct set {
    vec_uint4 tags, unused, lines, unused_too;
    /* One bit for each byte that was stored. */
    vec_ushort8 dirty[WAYS];
} __cache_tag_array[SETS] __attribute__((aligned(LINE)));

_Static_assert(sizeof __cache_tag_array == 16384, "the symbol below is its size");
__asm__(".global __cache_tag_array_size\n.set __cache_tag_array_size, 16384");

struct range {
    unsigned start, size __attribute__((aligned(16)));
};

/* The buffer arguments in whole lines, with those that overlap merged, so that no line can be in two blocks.
 */
static struct range buffers[MAX_ARGUMENTS];
static unsigned buffer_count;

/* The blocks that compete for the same sets. A block is shorter at either end of a buffer. */
static struct column {
    struct range blocks[WAYS];
    unsigned oldest __attribute__((aligned(16)));
} columns[COLUMNS];

static char *data;
static unsigned ways, is_empty = 1;

union reserved_line __cl_reserved_line __attribute__((aligned(LINE)));

INLINE struct set *set_of(unsigned address) { return &__cache_tag_array[address / LINE % SETS]; }
INLINE struct column *column_of(unsigned address) { return &columns[address / BLOCK % COLUMNS]; }
INLINE char *place_of(unsigned address, unsigned way) { return data + way * CACHE_WAY + address % CACHE_WAY; }
INLINE vec_uint4 lane_of(unsigned way) { return spu_maskw(8 >> way); }
INLINE int is_any_set(vec_ushort8 bits) { return spu_extract(spu_orx((vec_uint4)bits), 0) != 0; }

INLINE int overlap(struct range a, struct range b)
{
    return a.size && b.size && (a.start - b.start < b.size || b.start - a.start < a.size);
}

/* The way that holds `address`, or more than any way. */
INLINE unsigned way_of(unsigned address)
{
    /* Four bits, the highest for way 0. */
    unsigned matches = spu_extract(spu_gather(spu_cmpeq(set_of(address)->tags, address & -LINE)), 0);
    return __builtin_clz(matches << 1 | 1) - (31 - WAYS);
}

INLINE const struct range *buffer_of(unsigned address, unsigned size, unsigned pc)
{
    for (const struct range *buffer = buffers; buffer < buffers + buffer_count; buffer++) {
        unsigned offset = address - buffer->start;
        if (offset < buffer->size && size <= buffer->size - offset)
            return buffer;
    }
    fail(OUTSIDE_BUFFERS, pc, address, size);
}

/* Writes the stored bytes of a line, and keeps whatever others have written to the rest. */
INLINE void merge_line(unsigned line, const vec_uint4 *ours, vec_ushort8 dirty)
{
    vec_uint4 *theirs = __cl_reserved_line.quads;
    do {
        lock_line(MFC_GETLLAR_CMD, theirs, line);
#pragma GCC unroll 8
        for (int quad = 0; quad < LINE / 16; quad++)
            theirs[quad] = spu_sel(theirs[quad], ours[quad], (vec_uint4)spu_maskb(spu_extract(dirty, quad)));
    } while (lock_line(MFC_PUTLLC_CMD, theirs, line));
}

/* Starts to write a block back, and says whether there is a transfer to wait for. */
INLINE int clean(struct range block, unsigned way)
{
    unsigned end = block.start + block.size, run = block.start;
    int started = 0;
    vec_ushort8 any = spu_splats((unsigned short)0);
    for (struct set *set = set_of(block.start), *last = set + block.size / LINE; set < last; set++)
        any |= set->dirty[way];
    if (!is_any_set(any))
        return 0;
    for (unsigned line = block.start;; line += LINE) {
        vec_ushort8 dirty = spu_splats((unsigned short)0);
        if (line != end) {
            dirty = set_of(line)->dirty[way];
            set_of(line)->dirty[way] = spu_splats((unsigned short)0);
        }
        if (!is_any_set(~dirty))
            continue;
        if (run != line) {
            start_put(place_of(run, way), run, line - run, RUNTIME_TAG);
            started = 1;
        }
        if (line == end)
            return started;
        if (is_any_set(dirty))
            merge_line(line, (vec_uint4 *)place_of(line, way), dirty);
        run = line + LINE;
    }
}

/* Makes the lookup find the lines of `block`, or else miss them. */
INLINE void set_tags(struct range block, unsigned way, int is_present)
{
    vec_uint4 tag = spu_splats(is_present ? block.start : NO_LINE), lane = lane_of(way);
    for (struct set *set = set_of(block.start), *last = set + block.size / LINE; set < last; set++) {
        set->tags = spu_sel(set->tags, tag, lane);
        tag += is_present ? LINE : 0;
    }
}

INLINE void forget(struct range *block, unsigned way)
{
    set_tags(*block, way, 0);
    block->size = 0;
}

/* Brings in the block around `address`, and gives its way. */
INLINE unsigned fetch(unsigned address, unsigned size, unsigned pc)
{
    const struct range *buffer = buffer_of(address, size, pc);
    unsigned start = larger(address & -BLOCK, buffer->start);
    struct range block = {start, smaller(BLOCK - start % BLOCK, buffer->start + buffer->size - start)};

    struct column *column = column_of(address);
    unsigned way = column->oldest;
    column->oldest = way + 1 < ways ? way + 1 : 0;
    struct range victim = column->blocks[way];
    column->blocks[way] = block;
    is_empty = 0;

    finish_copies();
    clean(victim, way);
    /* The fence keeps it behind the puts from the same memory. */
    spu_mfcdma32(place_of(start, way), start, block.size, RUNTIME_TAG, MFC_GETF_CMD);
    if (block.size != BLOCK)
        set_tags(victim, way, 0);
    set_tags(block, way, 1);
    wait_for_tags(1 << RUNTIME_TAG);
    return way;
}

/* A store has a size, and a load gives 0. With -O0 and -Os, GCC calls this for hits too. */
static void *look_up(unsigned address, unsigned size, unsigned pc)
{
    unsigned way = way_of(address);
    if (way >= WAYS)
        way = fetch(address, size, pc);
    /* As many bits as the store has bytes, moved to its place in the line. */
    qword bits = si_rotqmbi(si_rotqmbybi(si_fsmbi(0xffff), si_from_int(7 - size)), si_from_int(-size));
    bits = si_nor(bits, bits);
    bits = si_rotqbi(si_rotqbybi(bits, si_from_int(-address)), si_from_int(-address));
    set_of(address)->dirty[way] |= (vec_ushort8)bits;
    return place_of(address, way);
}

void *__cache_fetch(unsigned address) { return look_up(address, 0, CALLER); }
void *__cache_fetch_dirty(unsigned address, unsigned size) { return look_up(address, size, CALLER); }

void __cl_reset_cache(void)
{
    for (int set = 0; set < SETS; set++)
        __cache_tag_array[set].tags = spu_splats((unsigned)NO_LINE);
}

INLINE void add_buffer(unsigned start, unsigned end)
{
    for (struct range *other = buffers; other < buffers + buffer_count;) {
        if (!overlap(*other, (struct range){start, end - start})) {
            other++;
            continue;
        }
        end = larger(end, other->start + other->size);
        start = smaller(start, other->start);
        *other = buffers[--buffer_count];
    }
    buffers[buffer_count++] = (struct range){start, end - start};
}

void __cl_open_cache(char *memory, unsigned size, const struct launch *launch)
{
    buffer_count = 0;
    for (unsigned index = 0; index < launch->argument_count; index++) {
        const struct argument *argument = &launch->arguments[index];
        if (argument->space == GLOBAL && argument->size)
            add_buffer(argument->address & -LINE, round_up(argument->address + argument->size, LINE));
    }
    ways = smaller(size / CACHE_WAY, WAYS);
    if (memory != data) {
        data = memory;
        vec_uint4 lines = (vec_uint4){0, CACHE_WAY, 2 * CACHE_WAY, 3 * CACHE_WAY} + (unsigned)memory;
        for (int set = 0; set < SETS; set++, lines += LINE)
            __cache_tag_array[set].lines = lines;
    }
}

void __cl_flush_cache(void)
{
    finish_copies();
    for (struct column *column = columns; column < columns + COLUMNS && !is_empty; column++) {
        for (unsigned way = 0; way < ways; way++) {
            if (column->blocks[way].size) {
                clean(column->blocks[way], way);
                forget(&column->blocks[way], way);
            }
        }
        column->oldest = 0;
    }
    is_empty = 1;
    /* A finished put has left local store, but only this makes it visible to every processor. */
    mfc_sync(RUNTIME_TAG);
    wait_for_tags(1 << RUNTIME_TAG);
}

void __cl_check_range(unsigned address, unsigned size, unsigned pc) { buffer_of(address, size, pc); }

void __cl_bypass_cache(unsigned address, unsigned size, int is_put)
{
    int started = 0;
    unsigned count = is_empty ? 0 : smaller((address % BLOCK + size + BLOCK - 1) / BLOCK, COLUMNS);
    for (unsigned index = 0; index < count; index++) {
        struct range *blocks = column_of(address + index * BLOCK)->blocks;
        for (unsigned way = 0; way < ways; way++) {
            if (!overlap(blocks[way], (struct range){address, size}))
                continue;
            finish_copies();
            started |= clean(blocks[way], way);
            if (is_put)
                forget(&blocks[way], way);
        }
    }
    if (started)
        wait_for_tags(1 << RUNTIME_TAG);
}

unsigned __cl_reserve(unsigned address)
{
    unsigned way = way_of(address), line = address & -LINE;
    finish_copies();
    if (way >= WAYS) {
        buffer_of(address, 4, CALLER);
    } else if (is_any_set(set_of(address)->dirty[way])) {
        merge_line(line, (vec_uint4 *)place_of(line, way), set_of(address)->dirty[way]);
        set_of(address)->dirty[way] = spu_splats((unsigned short)0);
    }
    lock_line(MFC_GETLLAR_CMD, &__cl_reserved_line, line);
    return __cl_reserved_line.words[address % LINE / 4];
}

int __cl_commit(unsigned address, unsigned value)
{
    __cl_reserved_line.words[address % LINE / 4] = value;
    if (lock_line(MFC_PUTLLC_CMD, &__cl_reserved_line, address & -LINE))
        return 0;
    unsigned way = way_of(address);
    if (way < WAYS)
        *(unsigned *)place_of(address, way) = value;
    return 1;
}
