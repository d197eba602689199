/* Ends in the way that its argument names, two calls below main. A comment marks the line of each way. */
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static volatile int zero, table[4];

static void ignore(int number) { (void)number; }

static __attribute__((noipa)) void give_up(void) { abort(); } /* abort */

static __attribute__((noipa)) void trap(void) { __builtin_trap(); } /* trap */

static __attribute__((noipa)) void insist(void) { assert(zero == 1); } /* assert */

static __attribute__((noipa)) void overrun(void) { table[zero + 4] = 1; } /* bounds */

static __attribute__((noipa)) void divide(void) { table[0] /= zero; } /* divide */

static __attribute__((noipa)) void leave(void) { exit(SIGABRT); }

static __attribute__((noipa)) void descend(int depth, void (*end)(void))
{
    if (depth == 0)
        end(); /* end */
    else
        descend(depth - 1, end); /* recursion */
    zero = 0;
}

int main(int argc, char **argv)
{
    static const struct { const char *name; void (*end)(void); } ways[] = {
        {"abort", give_up}, {"handled", give_up}, {"trap", trap}, {"assert", insist},
        {"bounds", overrun}, {"divide", divide}, {"exit", leave},
    };
    if (!strcmp(argv[argc - 1], "handled"))
        signal(SIGABRT, ignore);
    for (unsigned i = 0; i < sizeof ways / sizeof *ways; i++)
        if (!strcmp(argv[argc - 1], ways[i].name))
            descend(3, ways[i].end); /* main */
    return 0;
}
