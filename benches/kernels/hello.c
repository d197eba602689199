// The least that a C program does, to measure what starting one costs.
// spu-image: hello.elf -g0
#include <stdio.h>

int main(void) {
    printf("Hello from %d SPE\n", 1);
    return 0;
}
