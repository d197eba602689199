/* Mistakes for the checker, chosen by name, and code that only looks like one. */
#include <ea.h>
#include <setjmp.h>
#include <spu_mfcio.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNED __attribute__((aligned(128)))
#define CALLED __attribute__((noinline))

static unsigned ea;
static volatile struct { int fetched, own; } pair ALIGNED;
static volatile char table[4096];

static void finish(void)
{
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
}

CALLED static void neighbour(void)
{
    mfc_get(&pair.fetched, ea, 4, 0, 0, 0);
    pair.own = 7; /* neighbour */
    finish();
}

CALLED static int recurse(int depth) { volatile char frame[2048]; frame[0] = table[0]; return depth ? recurse(depth - 1) + frame[0] : 0; } /* recursion */

CALLED static int large(void) { volatile char frame[100000]; frame[0] = 1; return frame[0]; } /* heap */

CALLED static void unwritten(void)
{
    char *buffer = malloc(1024);
    mfc_put((void *)((unsigned)(buffer + 127) & ~127), ea, 512, 0, 0, 0); /* unwritten */
    finish();
}

CALLED static void correct(void)
{
    static jmp_buf back;
    volatile struct { int value; char padding[124]; } message __attribute__((aligned(16)));
    int scanned[4] __attribute__((aligned(16)));

    sscanf("42", "%d", scanned);
    mfc_put(scanned, ea, 16, 0, 0, 0);
    message.value = 1;
    mfc_put(&message, ea + 128, sizeof message, 0, 0, 0);
    if (!setjmp(back))
        longjmp(back, 1);
    finish();

    mfc_put(&pair.fetched, ea + 256, 4, 0, 0, 0);
    pair.own = 7;
    mfc_getf(&pair.fetched, ea, 4, 0, 0, 0);
    int own = pair.own;
    finish();
    printf("%d %d\n", pair.fetched, own);
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    ea = ((unsigned)malloc_ea(1024) + 127) & ~127;
    if (!strcmp(name, "neighbour"))
        neighbour();
    else if (!strcmp(name, "recursion"))
        recurse(1000);
    else if (!strcmp(name, "heap") && malloc(200000))
        return large() - 1;
    else if (!strcmp(name, "unwritten"))
        unwritten();
    else
        correct();
    return 0;
}
