/* Prints its argument; without one, it reads a buffer that a transfer is still filling. */
#include <spu_mfcio.h>
#include <stdio.h>

struct shape { const char *name; int sides[2]; } box = {"box", {3, 4}};
volatile int copy[4] __attribute__((aligned(16)));
__ea int original[4] __attribute__((aligned(16))) = {1, 2, 3, 4};

__attribute__((noipa)) int area(struct shape *shape) {
    return shape->sides[0] * shape->sides[1];
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        printf("given %s\n", argv[1]);
        return area(&box) & 0x7f;
    }
    mfc_get(copy, (unsigned) original, 16, 1, 0, 0);
    int early = copy[0];
    mfc_write_tag_mask(1 << 1);
    mfc_read_tag_status_all();
    return early;
}
