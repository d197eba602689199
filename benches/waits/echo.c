// Answers each word of the inbound mailbox through the interrupt mailbox, until the word is 0.
// spu-image: echo.elf -g0
#include <spu_mfcio.h>

int main(void) {
    for (unsigned word; (word = spu_read_in_mbox());) spu_write_out_intr_mbox(word);
    return 0;
}
