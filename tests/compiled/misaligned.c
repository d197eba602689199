/* Issues a misaligned get from an inlined function. */
#include <spu_mfcio.h>

static char buffer[64] __attribute__((aligned(16)));

static inline void fetch(unsigned long long ea)
{
    mfc_get(buffer, ea + 8, 32, 3, 0, 0);
}

int main(unsigned long long id, unsigned long long argp)
{
    fetch(argp);
    return id;
}
