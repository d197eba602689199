// The SPU half of the crate in docs/testing.md.
// spu-image: scale.elf
#include <spu_mfcio.h>

static volatile struct { float values[7], factor; } job __attribute__((aligned(16)));

static void wait_for_dma(void)
{
    mfc_write_tag_mask(1 << 0);
    mfc_read_tag_status_all();
}

int main(unsigned long long speid, unsigned long long argp)
{
    mfc_get(&job, argp, sizeof job, 0, 0, 0);
    wait_for_dma();
    for (int i = 0; i < 7; i++)
        job.values[i] *= job.factor;
    mfc_put(&job, argp, sizeof job, 0, 0, 0);
    wait_for_dma();
    return 0;
}
