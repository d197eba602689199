/* An unrepaired GCC computes the bytes of a constant's bit-field as if the field filled a whole integer. */
#include <stdio.h>

static const struct {
    unsigned high : 20, low : 12;
} bits = {0x12345, 0x678};

int main(void)
{
    const unsigned char *bytes = (const unsigned char *)&bits;
    printf("%02x %02x %02x %02x\n", bytes[0], bytes[1], bytes[2], bytes[3]);
    return 0;
}
