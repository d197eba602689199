// Starts a kernel on the SPU: the number of rounds comes from the mailbox, and the result goes back to it.
#ifdef __SPU__
#include <spu_mfcio.h>
#else
// For `spe compile`, whose front end takes the target for a PowerPC.
unsigned __spu_rdch(unsigned channel);
void __spu_wrch(unsigned channel, unsigned word);
#define spu_read_in_mbox() __spu_rdch(29)
#define spu_write_out_mbox(word) __spu_wrch(28, word)
#endif

#include "kernel.h"

int main(unsigned long long speid, unsigned long long argp) {
    (void)speid;
    spu_write_out_mbox(kernel(spu_read_in_mbox(), argp));
    return 0;
}
