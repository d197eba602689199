// spu-image: workers-O0.elf -O0
// spu-image: workers-O2.elf
/* Each SPE takes a job from its mailbox: 1 ends well, and the others go wrong in one way each. */
#include <spu_mfcio.h>

volatile unsigned block[4] __attribute__((aligned(16)));
volatile unsigned spins;

__attribute__((noipa)) void fetch(unsigned long long from)
{
    mfc_get(block, from, sizeof block, 5, 0, 0);
}

__attribute__((noipa)) void await(void)
{
    mfc_write_tag_mask(1 << 5);
    mfc_read_tag_status_all();
}

__attribute__((noipa)) int work(int id, unsigned job, unsigned long long argp)
{
    block[0] = 7;
    fetch(job == 2 ? argp + 8 : argp);
    if (job == 3)
        block[1] = id;
    await();
    while (job == 4)
        spins++;
    return block[0] == 7;
}

int main(unsigned long long speid, unsigned long long argp)
{
    unsigned job = spu_read_in_mbox();
    return work(speid, job, argp);
}
