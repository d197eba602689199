/* Two functions that share an address. The one that argv[1] names divides by zero.
   Each is one line, because the scheduler gives the halt the line of its neighbour. */
#include <stdio.h>

__attribute__((section(".first"), noinline))
int first(int divisor) { return 100 / divisor; }

__attribute__((section(".second"), noinline))
int second(int divisor) { return 300 % divisor; }

int main(int argc, char **argv)
{
    char victim = argc > 1 ? argv[1][0] : 0;
    for (int round = 0; round < 2; round++) {
        printf("%d ", first(victim == 'f' && round ? 0 : 7));
        printf("%d ", second(victim == 's' && round ? 0 : 7));
    }
    return 0;
}
