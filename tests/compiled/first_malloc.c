/* The first block of the heap, with malloc's overhead of 34 bytes, ends exactly on a page boundary. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    sbrk((0u - 128 - (uintptr_t)sbrk(0)) % 4096);
    void *volatile block = malloc(94);
    puts(block ? "allocated" : "null");
    return 0;
}
