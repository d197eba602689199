// Starts a kernel on the SPU: the number of rounds comes from the mailbox, and the result goes back to it.
#include <spu_mfcio.h>

#include "kernel.h"

int main(unsigned long long speid, unsigned long long argp) {
    (void)speid;
    spu_write_out_mbox(kernel(spu_read_in_mbox(), argp));
    return 0;
}
