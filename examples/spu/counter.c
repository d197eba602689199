// Adds 1 to the word at `argp`, `envp` times, with the MFC's reservations.
// spu-image: counter.elf

#include <spu_mfcio.h>

static volatile unsigned int line[32] __attribute__((aligned(128)));

// Fails if anybody else has stored to the line between the two commands.
static int try_increment(unsigned long long counter)
{
    mfc_getllar(line, counter, 0, 0);
    mfc_read_atomic_status();
    line[0] += 1;
    mfc_putllc(line, counter, 0, 0);
    return !(mfc_read_atomic_status() & MFC_PUTLLC_STATUS);
}

int main(unsigned long long speid, unsigned long long argp, unsigned long long envp)
{
    unsigned int done = 0, retries = 0;
    (void)speid;
    while (done < envp) {
        if (try_increment(argp))
            done++;
        else
            retries++;
    }
    spu_write_out_mbox(retries);
    return 0;
}
