/* Windows: the rectangles of buffers that a tile of work-items uses, and their copies in local store. */

/* What a kernel's `describe` writes. An offset in the buffer is a row times the pitch, plus a column. */
struct extent {
    /* The first and last row, and the first and last column. */
    int4 bounds;
    int pitch;
    uint buffer, flags, unused;
} __cl_extents[MAX_WINDOWS];

struct window {
    /* The address of its first byte, the bytes of a row, the rows, and the distance between them. */
    uint4 shape;
    /* What the kernel gets: the addresses that row 0 and column 0 would have in local store and in the shadow, and
       the pitch there. The shadow has a byte of ones for each that was stored. */
    uint4 view;
    uint local WORD, local_pitch WORD, size WORD, flags WORD;
};

/* A window that is in local store for the whole launch. */
static struct pinned {
    int4 bounds;
    uint4 view;
    int pitch WORD, is_there WORD;
} pinned[MAX_WINDOWS];

/* Rows that lie less than this apart are fetched with the gaps between them. */
enum { MIN_GAP = LINE };
/* A DMA is twice as fast if both addresses lie alike in their lines, which is worth padding rows this long for. */
enum { LONG_ROW = 512 };
enum { TOO_LARGE = 1 << 20 };

INLINE uint footprint(uint4 shape, uint pitch) { return (shape.z - 1) * pitch + shape.y; }

/* Works out a window, as if its copy began at address 0. It fails unless all of it lies in the buffer. */
static NOINLINE int measure(struct window *window, const struct extent *extent)
{
    const struct argument *buffer = &__cl_arguments[extent->buffer];
    range rows = extent->bounds.xyxy, columns = extent->bounds.zwzw;
    range offsets = sum(product(rows, extent->pitch), columns);
    if (UNLIKELY(!is_natural(offsets) | ((uint)offsets.y >= buffer->size)))
        return 0;
    uint pitch = __builtin_abs(extent->pitch), local_pitch = pitch, flags = extent->flags | (kernel->uses[extent->buffer] & WRITTEN ? CHANGING : 0);
    uint4 shape = {buffer->address + offsets.x, columns.y - columns.x + 1, rows.y - rows.x + 1, pitch};
    if (shape.z == 1 || shape.y + ((flags & (WRITTEN | SHADOWED)) == WRITTEN ? 1 : MIN_GAP) > pitch) {
        shape.y = offsets.y - offsets.x + 1, shape.z = 1;
    } else {
        uint needed = pitch % 16 ? shape.y + 30 : round_up(shape.x % 16 + shape.y, 16);
        local_pitch = smaller(pitch, needed + ((pitch - needed) & (shape.y >= LONG_ROW ? LINE - 1 : 15)));
    }
    int is_upward = extent->pitch >= 0;
    uint step = is_upward ? local_pitch : -local_pitch, origin = -(step * (is_upward ? rows.x : rows.y) + columns.x);
    uint size = round_up(smaller(footprint(shape, local_pitch), TOO_LARGE) + LINE - 1 + kernel->reach, LINE);
    *window = (struct window){shape, {origin, origin + size, step, 0}, 0, local_pitch, flags & SHADOWED ? 2 * size : size, flags};
    return 1;
}

/* Gives a window the local store from `free`, which starts a line. */
INLINE void place(struct window *window, uint free)
{
    window->local = free + window->shape.x % LINE;
    window->view += (uint4){window->local, window->local, 0, 0};
}

/* Whether two shapes may share a byte. */
static int overlap(uint4 a, uint4 b)
{
    if (!UNLIKELY(a.x - b.x < footprint(b, b.w) || b.x - a.x < footprint(a, a.w)))
        return 0;
    uint4 lower = a.x < b.x ? a : b, upper = a.x < b.x ? b : a;
    uint pitch = a.z > 1 ? a.w : b.w;
    if (a.z > 1 ? b.z > 1 && b.w != pitch : b.z == 1)
        return 1;
    uint column = (upper.x - lower.x) % pitch;
    return column < lower.y || column + upper.y > pitch;
}

/* Adds exactly the bytes of each row. */
static NOINLINE void add_exactly(const struct window *window)
{
    uint4 shape = window->shape;
    uint local = window->local, pitch = window->local_pitch;
    if ((shape.x | shape.y) % 16 == 0 && shape.z == 1)
        return add_block(local, shape.x, shape.y);
    if ((shape.x | shape.y | shape.w) % 16 == 0 && shape.y == pitch && shape.y <= MAX_DMA)
        return add_rows(local, shape.x, shape.y, shape.w, shape.z);
    if (list.opcode != PUT || shape.w % 16 || shape.z > MAX_EDGES) {
        for (uint row = 0; row < shape.z; row++)
            add_bytes(local + row * pitch, shape.x + row * shape.w, shape.y);
        return;
    }
    /* All the rows are cut alike. */
    for (uint piece; shape.y; local += piece, shape.x += piece, shape.y -= piece) {
        piece = first_piece(shape.x, shape.y, MAX_DMA);
        if (piece < 16)
            add_edges(local, pitch, shape.x, shape.w, piece, shape.z);
        for (uint row = 0; piece >= 16 && row < shape.z; row++)
            command(PUT, local + row * pitch, shape.x + row * shape.w, piece, list.tag);
    }
}

static void fetch(const struct window *window)
{
    uint4 shape = window->shape;
    if ((window->flags & (WRITTEN | SHADOWED)) == WRITTEN)
        return add_exactly(window);
    /* Another SPE may be storing within a window that this one does not fill. That is harmless, but only for a
       single line can the checker tell it from a race. */
    if (UNLIKELY(window->flags & CHANGING)) {
        /* So may an earlier tile of this one's. */
        wait_for_tag(1 - list.tag);
        for (uint row = 0; row < shape.z; row++)
            add_lines(window->local + row * window->local_pitch, shape.x + row * shape.w, shape.y);
        return;
    }
    /* Each row runs on to the next one's place, so that all make one list. */
    uint local = window->local, address = shape.x, pitch = window->local_pitch, rows = shape.z - 1;
    if (!rows)
        return add_block(local & -16, address & -16, round_up(local % 16 + shape.y, 16));
    if (pitch % 16 == 0 && pitch <= MAX_DMA) {
        add_rows(local & -16, address & -16, pitch, shape.w, rows);
        local += rows * pitch, address += rows * shape.w, rows = 0;
    }
    for (; rows--; local += pitch, address += shape.w)
        add_bytes(local & -16, address & -16, ((local + pitch) & -16) - (local & -16));
    add_bytes(local & -16, address & -16, round_up(local % 16 + shape.y, 16));
}

static NOINLINE void clear_shadow(const struct window *window)
{
    uint4 *quad = (uint4 *)((window->local & -LINE) + window->size / 2), *end = quad + window->size / 32;
    for (; quad != end; quad += LINE / 16) {
#pragma unroll
        for (int index = 0; index < LINE / 16; index++)
            quad[index] = 0;
    }
}

union mask_view {
    byte_mask mask;
    uint4 words;
    vec_ushort8 halves;
};

/* A bit for each byte of eight quadwords of a shadow. */
INLINE byte_mask stored_bytes(const vec_uchar16 *marks)
{
    union mask_view view;
#pragma unroll
    for (int quad = 0; quad < LINE / 16; quad++)
        view.halves[quad] = spu_gather(marks[quad]).x;
    return view.mask;
}

/* Adds the runs of bytes that the shadow shows were stored, in one row. */
static NOINLINE void add_stored(uint local, uint address, uint size, uint to_shadow)
{
    uint end = local + size, start = 0;
    byte_mask before = 0;
    /* The last pass sees the byte after the row, which ends any run. */
    for (uint at = local & -16; at <= end; at += LINE) {
        byte_mask bits = stored_bytes((vec_uchar16 *)(at + to_shadow));
        bits &= end - at < LINE ? ~((byte_mask)-1 >> (end - at)) : (byte_mask)-1;
        for (uint4 changes = (union mask_view){bits ^ (bits >> 1 | before << (LINE - 1))}.words; UNLIKELY(is_any_set(changes));) {
            uint word = __builtin_clz(spu_gather(~spu_cmpeq(changes, 0)).x) - 28, bit = spu_cntlz(changes)[word], place = at + 32 * word + bit;
            changes[word] ^= 0x80000000u >> bit;
            if (start)
                add_bytes(start, start - local + address, place - start);
            start = start ? 0 : place;
        }
        before = bits;
    }
}

INLINE void write_back(const struct window *window)
{
    uint4 shape = window->shape;
    if (!(window->flags & SHADOWED))
        return add_exactly(window);
    for (uint row = 0; row < shape.z; row++)
        add_stored(window->local + row * window->local_pitch, shape.x + row * shape.w, shape.y, window->size / 2);
}
