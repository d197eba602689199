/* The MFC's commands. Local store is addressed by numbers here, as it is there. */

enum { PUT = 0x20, GET = 0x40, MFCSYNC = 0xcc, GETLLAR = 0xd0, PUTLLC = 0xb4 };
/* These are added to PUT or GET. */
enum { WITH_BARRIER = 1, WITH_FENCE = 2, AS_LIST = 4 };
enum { MAX_DMA = 16384 };
/* Tiles alternate between the tags 0 and 1. */
enum { RUNTIME_TAG = 2 };

INLINE void command(uint opcode, uint local, uint global, uint size, uint tag) { spu_mfcdma32((void *)local, global, size, tag, opcode); }

/* Whole quadwords, of any size. */
static NOINLINE void start_transfer(uint opcode, uint local, uint global, uint size, uint tag)
{
    for (uint done = 0; done < size; done += MAX_DMA)
        command(opcode, local + done, global + done, smaller(size - done, MAX_DMA), tag);
}

INLINE void wait_for_tag(uint tag)
{
    spu_writech(MFC_WrTagMask, 1 << tag);
    spu_mfcstat(2);
}

static union {
    uint words[LINE / 4];
    uint4 quads[LINE / 16];
} reserved_line __attribute__((aligned(LINE)));

/* Runs getllar or putllc, and gives its status. */
INLINE uint lock_line(uint opcode, uint global)
{
    command(opcode, (uint)&reserved_line, global, LINE, RUNTIME_TAG);
    return spu_readch(MFC_RdAtomicStat);
}
