/* Scales a buffer in place, one block at a time, and waits for every transfer. */
#include <spu_mfcio.h>

enum { BLOCKS = 6, VECTORS = 1024 };

static vec_float4 block[VECTORS] __attribute__((aligned(128)));

static void wait_for_dma(void)
{
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
}

__attribute__((noinline)) void scale(vec_float4 gain)
{
    for (int i = 0; i < VECTORS; i += 4)
        for (int j = i; j < i + 4; j++)
            block[j] = spu_madd(block[j], gain, gain);
}

int main(unsigned long long id, unsigned long long buffer, unsigned long long unused)
{
    for (int n = 0; n < BLOCKS; n++) {
        unsigned long long at = buffer + (id * BLOCKS + n) * sizeof block;
        mfc_get(block, at, sizeof block, 0, 0, 0);
        wait_for_dma();
        scale(spu_splats(0.5f));
        mfc_put(block, at, sizeof block, 0, 0, 0);
        wait_for_dma();
    }
    if (unused)
        spu_write_out_mbox(1);
    return 0;
}
