// Starts a kernel on the host: the number of rounds is the argument, and the result is printed.
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

#include "../kernel.h"

static char memory[MEMORY_BYTES] __attribute__((aligned(128)));

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s ROUNDS\n", argv[0]);
        return 2;
    }
    // The SPU's single precision always truncates.
    fesetround(FE_TOWARDZERO);
    printf("0x%08x\n", (unsigned)kernel(strtoul(argv[1], NULL, 0), (uintptr_t)memory));
    return 0;
}
