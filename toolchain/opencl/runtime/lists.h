/* Gathers a tile's transfers into few DMA lists, so that they fit the MFC's queue and the SPU need not wait. */

enum { MAX_ELEMENTS = 512, MAX_EDGES = 64 };

/* A size, and an effective address. */
typedef unsigned long long element;

/* What the MFC may be reading for the commands of one tag. */
static struct list_memory {
    element elements[MAX_ELEMENTS + 2] WORD, edge_elements[MAX_EDGES];
    /* An element of under 16 bytes takes a whole quadword of local store. So such a put works from a copy. */
    uint4 edges[MAX_EDGES];
    uint used WORD, edges_used WORD;
} list_memories[2];

/* The list that is being written. It takes one stretch of local store, which ends at `end`. */
static struct {
    struct list_memory *memory WORD;
    uint tag WORD, opcode WORD, first WORD, first_edge WORD, start WORD, end WORD;
} list;

/* `opcode` may have a barrier, which only the first command keeps. */
static void begin_transfers(uint tag, uint opcode)
{
    list.memory = &list_memories[tag];
    list.tag = tag, list.opcode = opcode, list.end = 0;
    list.first = list.memory->used, list.first_edge = list.memory->edges_used;
}

static void finish_transfers(uint tag)
{
    wait_for_tag(tag);
    list_memories[tag].used = list_memories[tag].edges_used = 0;
}

/* Gives the index at which the next list can begin, in a quadword of its own. */
INLINE uint issue(const element *elements, uint first, uint end, uint local)
{
    if (end == first)
        return end;
    uint address = elements[first], opcode = list.opcode;
    list.opcode &= ~WITH_BARRIER;
    if (end - first == 1)
        return command(opcode, local + address % 16, address, elements[first] >> 32, list.tag), first;
    command(opcode | AS_LIST, local, (uint)&elements[first], (end - first) * sizeof(element), list.tag);
    return round_up(end, 2);
}

static NOINLINE void issue_list(void)
{
    list.first = list.memory->used = issue(list.memory->elements, list.first, list.memory->used, list.start);
    list.end = 0;
}

static NOINLINE void end_transfers(void)
{
    struct list_memory *memory = list.memory;
    if (UNLIKELY(list.end))
        issue_list();
    issue(memory->edge_elements, list.first_edge, memory->edges_used, (uint)&memory->edges[list.first_edge]);
    list.first_edge = memory->edges_used = round_up(memory->edges_used, 2);
}

static NOINLINE void make_room_in_lists(void)
{
    end_transfers();
    finish_transfers(list.tag);
    list.first = list.first_edge = 0;
}

/* Adds one transfer of a size that the MFC takes. */
INLINE void add_element(uint local, uint address, uint size)
{
    struct list_memory *memory = list.memory;
    element new = (element)size << 32 | address;
    if (UNLIKELY((memory->used >= MAX_ELEMENTS - 2) | (memory->edges_used == MAX_EDGES)))
        make_room_in_lists();
    local &= -16;
    if (UNLIKELY(local != list.end)) {
        if (size < 16 && list.opcode == PUT) {
            memory->edges[memory->edges_used] = *(uint4 *)local;
            memory->edge_elements[memory->edges_used++] = new;
            return;
        }
        issue_list();
        list.start = local;
    }
    memory->elements[memory->used++] = new;
    list.end = local + larger(size, 16);
}

/* The size of the first transfer of these bytes, which is at most `limit`. */
INLINE uint first_piece(uint address, uint size, uint limit)
{
    uint aligned = (address | 16) & -(address | 16), piece = smaller(aligned, 0x80000000u >> __builtin_clz(size));
    return piece == 16 ? smaller(size & -16, limit) : piece;
}

/* Adds exactly these bytes. */
static NOINLINE void add_bytes(uint local, uint address, uint size)
{
    do {
        uint piece = first_piece(address, size, MAX_DMA);
        add_element(local, address, piece);
        local += piece, address += piece, size -= piece;
    } while (UNLIKELY(size));
}

/* The same, with a command of its own for each line. */
static NOINLINE void add_lines(uint local, uint address, uint size)
{
    uint opcode = list.opcode, tag = list.tag;
    list.opcode &= ~WITH_BARRIER;
    for (uint piece; size; local += piece, address += piece, size -= piece, opcode &= ~WITH_BARRIER) {
        piece = first_piece(address, size, LINE - address % LINE);
        command(opcode, local, address, piece, tag);
    }
}

/* Adds rows of whole quadwords, each of at most MAX_DMA bytes, that follow one another in local store. */
static NOINLINE void add_rows(uint local, uint address, uint size, uint pitch, uint rows)
{
    while (rows) {
        add_element(local, address, size);
        uint used = list.memory->used, count = smaller(rows, MAX_ELEMENTS - 1 - used);
        /* Two at a time, so the first is written again if it starts a quadword. The last may be one too many. */
        uint4 *pair = (uint4 *)&list.memory->elements[used & -2], both = {size, address + pitch, size, address + 2 * pitch};
        both -= used % 2 ? (uint4){0, pitch, 0, pitch} : 0;
        for (uint row = 0; row <= count / 2; row++, both += (uint4){0, 2 * pitch, 0, 2 * pitch})
            pair[row] = both;
        list.memory->used = used + count - 1;
        list.end = local += count * size;
        address += count * pitch, rows -= count;
    }
}

/* Whole quadwords that are too many to gain from a list. */
INLINE void add_block(uint local, uint address, uint size)
{
    do {
        uint piece = smaller(size, MAX_DMA);
        command(list.opcode, local, address, piece, list.tag);
        list.opcode &= ~WITH_BARRIER;
        local += piece, address += piece, size -= piece;
    } while (UNLIKELY(size));
}

/* Adds a put of the same few bytes from each row. `rows` is at most MAX_EDGES. */
INLINE void add_edges(uint local, uint local_pitch, uint address, uint pitch, uint size, uint rows)
{
    struct list_memory *memory = list.memory;
    if (UNLIKELY(memory->edges_used + rows > MAX_EDGES))
        make_room_in_lists();
    uint4 *restrict edge = &memory->edges[memory->edges_used];
    element *restrict next = &memory->edge_elements[memory->edges_used];
    memory->edges_used += rows;
    for (local &= -16; rows--; local += local_pitch, address += pitch)
        *edge++ = *(uint4 *)local, *next++ = (element)size << 32 | address;
}
