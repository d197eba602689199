/* A shared library of a PowerPC host. Its constructor uses the instructions that `spe exec` has to correct. */
#ifdef __powerpc__
#include <math.h>
#include <sys/auxv.h>
#include <time.h>

#include "../library_calls/check.h"

static unsigned long long ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 79800000ull + now.tv_nsec * 798ull / 10000;
}

__attribute__((constructor)) static void check_instructions(void)
{
    static char lines[384] __attribute__((aligned(128)));
    volatile double half = 0.5;
    unsigned long version;
    unsigned long long before = ticks(), time_base = __builtin_ppc_get_timebase();
    CHECK(before <= time_base && time_base <= ticks() && fabs(sin(half) - 0.479425538604203) < 1e-15);
    memset(lines, 1, sizeof lines);
    __asm__ volatile("dcbz 0, %1; mfpvr %0" : "=r"(version) : "r"(lines + 200) : "memory");
    for (int i = 0; i < 384; i++)
        CHECK(lines[i] == (i / 128 != 1));
    CHECK(getauxval(AT_DCACHEBSIZE) == 128 && version == 0x00700501);
    puts("checked");
}
#endif
