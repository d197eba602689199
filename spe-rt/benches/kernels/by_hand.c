/* The benchmark's kernels as a Cell programmer would write them for one SPE: vectorised, unrolled and double-buffered.
   Unlike the kernels, they rely on what the benchmark's inputs are like: aligned, and sized in whole blocks. */
#include <simdmath/inline.h>
#include <spe_offload.h>

/* A launch's buffers, their sizes in bytes, and the words of its other arguments. */
typedef struct {
    unsigned buffers[5], sizes[5];
    union { unsigned word; float single; } values[6];
} Launch;

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

enum { BLOCK = 16384, QUADS = BLOCK / 16, BLOCKS = 10 };
static vec_float4 blocks[BLOCKS][QUADS] __attribute__((aligned(128)));

INLINE unsigned smaller(unsigned a, unsigned b) { return a < b ? a : b; }
INLINE void get(void *local, unsigned global, unsigned size, unsigned tag) { spu_mfcdma32(local, global, size, tag, MFC_GET_CMD); }
INLINE void get_later(void *local, unsigned global, unsigned size, unsigned tag) { spu_mfcdma32(local, global, size, tag, MFC_GETB_CMD); }

INLINE void put(void *local, unsigned global, unsigned size, unsigned tag)
{
    __asm__ volatile("" ::: "memory");
    spu_mfcdma32(local, global, size, tag, MFC_PUT_CMD);
}

INLINE void wait_for(unsigned tag)
{
    mfc_write_tag_mask(1 << tag);
    mfc_read_tag_status_all();
    __asm__ volatile("" ::: "memory");
}

/* Bytes `offset` to `offset + 15` of two quadwords. */
INLINE vec_float4 window(vec_float4 a, vec_float4 b, unsigned char offset)
{
    return spu_shuffle(a, b, (vec_uchar16)((vec_uint4){0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f} + offset * 0x01010101));
}

INLINE vec_float4 lane(vec_float4 a, int index) { return spu_shuffle(a, a, (vec_uchar16)spu_splats(0x00010203u + index * 0x04040404)); }

INLINE void transpose_four(vec_float4 rows[4])
{
    const vec_uchar16 high = {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23}, low = high | 8;
    vec_float4 a = spu_shuffle(rows[0], rows[2], high), b = spu_shuffle(rows[1], rows[3], high);
    vec_float4 c = spu_shuffle(rows[0], rows[2], low), d = spu_shuffle(rows[1], rows[3], low);
    rows[0] = spu_shuffle(a, b, high), rows[1] = spu_shuffle(a, b, low), rows[2] = spu_shuffle(c, d, high), rows[3] = spu_shuffle(c, d, low);
}

/* Runs the statement that follows for each block of `size` bytes, while the next arrives. It sees the block of `first`
   as x and that of `second` as y, and what it leaves in `out` goes to `to`. An address of 0 is left out. */
#define STREAM(to, first, second, size)                                                                            \
    for (unsigned side = 0, at = 0, end = ((size) + 15) & -16; at < end && (fetch_blocks(first, second, at, end, side), 1); \
         to ? put(blocks[4 + side], to + at, smaller(BLOCK, end - at), side) : (void)0, at += BLOCK, side ^= 1)    \
        for (vec_float4 *restrict x __attribute__((unused)) = blocks[side], *restrict y __attribute__((unused)) = blocks[2 + side], \
                        *restrict out __attribute__((unused)) = blocks[4 + side], *once = x; once; once = 0)

INLINE void fetch_blocks(unsigned first, unsigned second, unsigned at, unsigned end, unsigned side)
{
    for (unsigned next = at ? at + BLOCK : 0, its = at ? !side : 0; next < end && next <= at + BLOCK; next += BLOCK, its ^= 1) {
        get_later(blocks[its], first + next, smaller(BLOCK, end - next), its);
        if (second)
            get(blocks[2 + its], second + next, smaller(BLOCK, end - next), its);
    }
    wait_for(side);
}

#include "matrices.h"
#include "streams.h"

SPE_OFFLOAD(saxpy, Launch);
SPE_OFFLOAD(triad, Launch);
SPE_OFFLOAD(options, Launch);
SPE_OFFLOAD(hash64, Launch);
SPE_OFFLOAD(fir, Launch);
SPE_OFFLOAD(fields, Launch);
SPE_OFFLOAD(reduce, Launch);
SPE_OFFLOAD(scan, Launch);
SPE_OFFLOAD(histogram, Launch);
SPE_OFFLOAD(peak, Launch);
SPE_OFFLOAD(stencil, Launch);
SPE_OFFLOAD(blur, Launch);
SPE_OFFLOAD(matmul, Launch);
SPE_OFFLOAD(by_rows, Launch);
SPE_OFFLOAD(by_columns, Launch);
SPE_OFFLOAD(transpose, Launch);
SPE_OFFLOAD(nbody, Launch);
SPE_OFFLOAD(spmv, Launch);
