/* Uses a value that nothing wrote, in the way that its argument names. Comments mark each use and each origin. */
#include <spu_mfcio.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name) static __attribute__((noipa)) void name(void)

static __ea char far[1024] __attribute__((aligned(128)));
static volatile int sink, one = 1, table[16];

/* The compiler can tell neither what this does to the memory, nor where the result points. */
static __attribute__((noipa)) void *opaque(void *pointer) { return pointer; }

static __attribute__((noipa)) void wait(void)
{
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
}

static __attribute__((noipa)) void fill_stack(void)
{
    char used[2048];
    opaque(memset(used, 0, sizeof used));
}

CASE(sum) { /* sum from */
    unsigned bins[64] __attribute__((aligned(16)));
    opaque(bins);
    for (int i = 0; i < 64; i++)
        bins[i] = i;
    unsigned more[8] __attribute__((aligned(16)));
    bins[9] += ((unsigned *)opaque(more))[5];
    mfc_put(opaque(bins), (unsigned)far, sizeof bins, 0, 0, 0); /* sum */
    wait();
}

CASE(branch) { /* branch from */
    struct { char set, unset; } flags;
    flags.set = 1;
    opaque(&flags);
    if (flags.unset) wait(); /* branch */
    sink = 0;
}

CASE(bit) { /* bit from */
    struct { unsigned set : 1, unset : 1; } flags;
    flags.set = 1;
    opaque(&flags);
    if (flags.set) wait();
    if (flags.unset) wait(); /* bit */
    sink = 0;
}

CASE(address) {
    free(opaque(calloc(4, sizeof(int))));
    int *indices = opaque(malloc(4 * sizeof(int))); /* address from */
    sink = table[indices[3] & 15]; /* address */
}

CASE(grown) {
    int *numbers = opaque(calloc(2, sizeof(int)));
    numbers = opaque(realloc(numbers, 64 * sizeof(int))); /* grown from */
    if (numbers[1]) wait();
    if (numbers[2] > one) wait(); /* grown */
    sink = 0;
}

static __attribute__((noipa)) int *local_variable(void) { int number = 1; return opaque(&number); } /* dangling from */

CASE(dangling) {
    if (*local_variable()) wait(); /* dangling */
    sink = 0;
}

CASE(mailbox) { /* mailbox from */
    unsigned word;
    spu_write_out_mbox(*(unsigned *)opaque(&word)); /* mailbox */
}

CASE(copy) { /* copy from */
    static char outgoing[32] __attribute__((aligned(16)));
    char forgotten[32];
    memcpy(outgoing, opaque(forgotten), sizeof outgoing);
    mfc_put(opaque(outgoing), (unsigned)far, sizeof outgoing, 0, 0, 0); /* copy */
    wait();
}

CASE(list) { /* list from */
    mfc_list_element_t element __attribute__((aligned(16)));
    element.notify = 0, element.eal = (unsigned)far;
    mfc_putl(table, 0, opaque(&element), sizeof element, 0, 0, 0); /* list */
    wait();
}

CASE(string) { /* string from */
    char name[64];
    memcpy(name, "no end", 6);
    sink = strlen(opaque(name)); /* string */
}

int main(int argc, char **argv)
{
#define RUN(name) if (!strcmp(argv[argc - 1], #name)) fill_stack(), name()
    RUN(sum); RUN(branch); RUN(bit); RUN(address); RUN(grown);
    RUN(dangling); RUN(mailbox); RUN(copy); RUN(list); RUN(string);
    return 0;
}
