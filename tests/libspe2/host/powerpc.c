/* What `spe exec` adds to QEMU. It is compiled with -mcpu=cell. */
#include "support.h"

#ifdef __powerpc__
#include <fenv.h>
#include <math.h>
#include <time.h>

typedef unsigned char bytes __attribute__((vector_size(16)));

void unaligned_vector_loads_and_stores_work_with_signals_blocked(void)
{
    static unsigned char from[48] __attribute__((aligned(16))), to[48] __attribute__((aligned(16)));
    sigset_t all;
    CHECK(sigfillset(&all) == 0 && sigdelset(&all, SIGALRM) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    for (int i = 0; i < 48; i++)
        from[i] = i + 1;
    for (long offset = 1; offset <= 16; offset++) {
        bytes left, right, whole;
        __asm__ volatile("lvlx %0, 0, %2; lvrxl %1, %3, %2" : "=&v"(left), "=&v"(right) : "r"(from + offset), "b"(16) : "memory");
        whole = left | right;
        CHECK(!memcmp(&whole, from + offset, 16));
        memset(to, 0, sizeof to);
        __asm__ volatile("stvlxl %0, 0, %1; stvrx %0, %2, %1" : : "v"(whole), "r"(to + offset), "b"(16) : "memory");
        CHECK(!memcmp(to + offset, from + offset, 16) && to[offset - 1] == 0 && to[offset + 16] == 0);
    }
}

#define CONVERT(instruction, from, to, value) \
    ({ union { double real; long long integer; } in = {.from = value}, out; \
       __asm__ volatile(instruction " %0, %1" : "=d"(out.real) : "d"(in.real) : "memory"); out.to; })

void doubleword_conversions_round_and_saturate(void)
{
    CHECK(CONVERT("fcfid", integer, real, -5000000000) == -5e9 && CONVERT("fctidz", real, integer, -5e9 - 0.75) == -5000000000);
    CHECK(CONVERT("fctid", real, integer, 2.5) == 2 && CONVERT("fctid", real, integer, -3.5) == -4);
    CHECK(CONVERT("fctidz", real, integer, 1e30) == INT64_MAX && CONVERT("fctidz", real, integer, NAN) == INT64_MIN);
    fesetround(FE_UPWARD);
    CHECK(CONVERT("fctid", real, integer, 2.25) == 3 && CONVERT("fcfid", integer, real, (1LL << 53) + 1) == 0x1p53 + 2);
    CHECK(fegetround() == FE_UPWARD);
}

void dcbz_clears_one_line_of_128_bytes(void)
{
    static char lines[384] __attribute__((aligned(128)));
    memset(lines, 1, sizeof lines);
    __asm__ volatile("dcbz 0, %0" : : "r"(lines + 200) : "memory");
    for (int i = 0; i < 384; i++)
        CHECK(lines[i] == (i / 128 != 1));
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

void the_time_base_ticks_at_the_rate_in_cpuinfo(void)
{
    char line[100];
    unsigned rate = 0;
    for (FILE *file = fopen("/proc/cpuinfo", "r"); fgets(line, sizeof line, file);)
        sscanf(line, "timebase : %u", &rate);
    double before = seconds();
    uint64_t first = __builtin_ppc_get_timebase();
    usleep(20000);
    double elapsed = (double)(__builtin_ppc_get_timebase() - first) / rate;
    CHECK(rate == 79800000 && elapsed >= 0.02 && elapsed <= seconds() - before);
}

void dma_reaches_data_in_a_page_that_holds_code(void)
{
    uint32_t *code = page(PROT_READ | PROT_WRITE | PROT_EXEC);
    code[0] = 0x4E800020; /* blr */
    __asm__ volatile("mtctr %0; bctrl" : : "r"(code) : "ctr", "lr", "memory");
    CHECK(run(loaded(0), PUT, code + 64) == 0 && was_put(code + 64));
}

void a_large_aligned_block_has_the_slack_of_64_kib_pages(void)
{
    char *block, *next;
    CHECK(posix_memalign((void **)&next, 128, 1 << 20) == 0 && posix_memalign((void **)&block, 128, 1 << 20) == 0);
    for (int offset = 0; offset < 60000; offset += 8 * PUT_BYTES)
        CHECK(run(loaded(0), PUT, block + (1 << 20) + offset) == 0);
    free(next), free(block);
}
#endif

void show_surroundings(char **arguments)
{
    while (*arguments)
        printf("[%s]", *arguments++);
    for (char **variable = environ; *variable; variable++)
        printf(" %s", *variable);
    exit(42);
}

static void exit_with_number(int number)
{
    _exit(number);
}

void await_signal(void)
{
    signal(SIGUSR1, exit_with_number);
    fclose(stdout);
    run(loaded(0), SPIN, NULL);
}
