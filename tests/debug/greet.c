// spu-image: greet.elf -O0 -mstdmain
/* Waits for its standard input. */
#include <stdio.h>

int main(int argc, char **argv)
{
    printf("Initial? ");
    fflush(stdout);
    int initial = getchar();
    printf("%s, %c\n", argv[argc - 1], initial);
    return 0;
}
