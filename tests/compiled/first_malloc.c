/* The first malloc's request to sbrk ends exactly on a page boundary. For 94 bytes it asks for 128: 112 for the block
   and its header, rounded up to 16, and 16 for the smallest free block after it. */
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
