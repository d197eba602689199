/* The optimiser mixes the instructions of the two squares, so each line of `norm` begins within one. */
static inline int square(int x) { return x * x; }

static inline int norm(int a, int b)
{
    int sum = square(a);
    sum += square(b);
    return sum;
}

volatile int seen;

__attribute__((noipa)) void measure(const short *values, int count)
{
    for (int i = 0; i < count; i++)
        seen = norm(values[i], i);
}

#include <spu_mfcio.h>

/* The intrinsic's first instruction is also that of the line which uses it. */
static inline void get(int half, unsigned long long from)
{
    static volatile vector float blocks[2][8];
    mfc_get(blocks[half], from, 0, half, 0, 0);
}

int main(__attribute__((unused)) unsigned long long id, unsigned long long argp)
{
    unsigned count = spu_stat_in_mbox();
    get(0, argp);
    for (unsigned i = 0; i < count; i++)
        get(i & 1, argp), seen = i;
    return 0;
}
