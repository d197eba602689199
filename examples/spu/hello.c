// Greets, and answers a number with its square.
// spu-image: hello.elf

#include <spu_mfcio.h>
#include <stdio.h>

int main(void)
{
    unsigned int number = spu_read_in_mbox();
    printf("Hello from an SPE, which was sent %u\n", number);
    spu_write_out_mbox(number * number);
    return 0;
}
