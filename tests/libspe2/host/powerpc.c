/* What `spe exec` adds to QEMU. It is compiled with -mcpu=cell. */
#include "support.h"

#ifdef __powerpc__
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <glob.h>
#include <malloc.h>
#include <math.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/time.h>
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

#define FLAGS_OF(instruction, from, value) \
    (feclearexcept(FE_ALL_EXCEPT), CONVERT(instruction, from, integer, value), fetestexcept(FE_ALL_EXCEPT))

void doubleword_conversions_set_the_status_bits(void)
{
    CHECK(FLAGS_OF("fctid", real, 4.0) == 0 && FLAGS_OF("fctidz", real, -0x1p63) == 0 && FLAGS_OF("fcfid", integer, 1LL << 60) == 0);
    CHECK(FLAGS_OF("fctid", real, 2.5) == FE_INEXACT && FLAGS_OF("fctidz", real, 1e-300) == FE_INEXACT);
    CHECK(FLAGS_OF("fcfid", integer, INT64_MAX) == FE_INEXACT && CONVERT("fcfid", integer, real, INT64_MAX) == 0x1p63);
    CHECK(FLAGS_OF("fctid", real, 0x1p63) == FE_INVALID && FLAGS_OF("fctidz", real, NAN) == FE_INVALID);
    unsigned conditions;
    double result;
    feclearexcept(FE_ALL_EXCEPT);
    __asm__ volatile("fctidz. %0, %2; mfcr %1" : "=d"(result), "=r"(conditions) : "d"((double)INFINITY) : "cr1");
    CHECK((conditions >> 24 & 15) == 10); /* An exception, and an invalid operation. */
}

/* Code that is made at run time cannot be patched beforehand. */
void later_forms_of_mffs_only_read_the_status_register(void)
{
    enum { MFFSCE = 1 << 16, MFFSCRN = 22 << 16, MFFSCRNI_1 = 23 << 16 | 1 << 11, MFFSL = 24 << 16 };
    static const uint32_t forms[] = {0, MFFSCE, MFFSCRN, MFFSCRNI_1, MFFSL};
    CHECK(fesetround(FE_UPWARD) == 0 && feraiseexcept(FE_DIVBYZERO) == 0);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        uint32_t *code = page(PROT_READ | PROT_WRITE | PROT_EXEC);
        union { double real; uint64_t bits; } status;
        code[0] = 0xFC00048E | forms[i], code[1] = 0x4E800020; /* mffs 0; blr */
        __asm__ volatile("mtctr %1; bctrl; fmr %0, 0" : "=d"(status.real) : "r"(code) : "ctr", "lr", "fr0", "memory");
        CHECK((status.bits & (FE_DIVBYZERO | 3)) == (FE_DIVBYZERO | FE_UPWARD) && fegetround() == FE_UPWARD);
    }
}

static sem_t ticked;

static void tick_in_handler(int number)
{
    if (number && __builtin_ppc_get_timebase())
        sem_post(&ticked);
}

static void tick_in_thread(union sigval value)
{
    tick_in_handler(value.sival_int);
}

void instructions_are_emulated_in_handlers_and_in_the_threads_of_timers(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick_in_thread, .sigev_value.sival_int = 1};
    timer_t timer;
    CHECK(sem_init(&ticked, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0 && sem_wait(&ticked) == 0);
    size_t used = mallinfo2().uordblks;
    for (int i = 0; i < 1000; i++)
        CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_delete(timer) == 0);
    CHECK(mallinfo2().uordblks < used + 8000);
    /* Most of these signals come while an instruction is being emulated. */
    signal(SIGPROF, tick_in_handler);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    for (int ticks = 0; ticks < 20; ticks += sem_trywait(&ticked) == 0)
        CHECK(__builtin_ppc_get_timebase());
}

void open_library(char **arguments)
{
    CHECK(dlopen(arguments[0], RTLD_NOW));
}

__attribute__((noinline)) static void use_instruction(const char *name)
{
    if (!strcmp(name, "modsw"))
        __asm__ volatile(".machine push; .machine power9; modsw 0, 0, 0; .machine pop" : : : "r0");
    if (!strcmp(name, "mulld"))
        __asm__ volatile("mulld 0, 0, 0" : : : "r0");
    __asm__ volatile(".long 0");
}

void run_illegal_instruction(char **arguments)
{
    puts("before");
    use_instruction(arguments[0]);
}

void the_root_and_proc_are_those_of_the_machine(void)
{
    static const char *const cases[][2] = {{"/", "etc"}, {"/.", "dev"}, {"/proc", "self"}, {"/proc/", "meminfo"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        DIR *folder = opendir(cases[i][0]);
        struct dirent64 *entry;
        while ((entry = readdir64(folder)) && strcmp(entry->d_name, cases[i][1]))
            continue;
        CHECK(entry);
    }
    struct stat64 root, parent;
    CHECK(stat64("/", &root) == 0 && stat64("/etc/..", &parent) == 0 && root.st_ino == parent.st_ino);
}

void a_mapping_begins_beyond_4_gib_in_its_file(void)
{
    const off64_t far = 5ll << 30;
    char text[4] = "";
    int fd = open64("file", O_RDWR | O_CREAT, 0600);
    CHECK(unlink("file") == 0 && pwrite64(fd, "abc", 3, far) == 3);
    char *shared = mmap64(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, far);
    char *private = mmap64(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, far);
    CHECK(shared != MAP_FAILED && private != MAP_FAILED && !strcmp(shared, "abc") && !strcmp(private, "abc"));
    private[0] = 'P', shared[1] = 'S';
    CHECK(pread64(fd, text, 3, far) == 3 && !strcmp(text, "aSc"));
}

/* These are the functions whose offsets are as wide as a long. */
void a_folder_is_listed_in_full_and_again_from_any_position(void)
{
    enum { FILES = 50, ENTRIES = FILES + 2 };
    char names[ENTRIES][sizeof(struct dirent)];
    long positions[ENTRIES];
    struct dirent **sorted, *entry;
    glob_t matches;
    CHECK(mkdir("folder", 0700) == 0);
    for (int i = 0; i < FILES; i++)
        CHECK(sprintf(names[i], "folder/%d", i) > 0 && close(creat(names[i], 0600)) == 0);
    CHECK(scandir("folder", &sorted, NULL, alphasort) == ENTRIES);
    CHECK(glob("folder/*", 0, NULL, &matches) == 0 && matches.gl_pathc == FILES);
    DIR *folder = opendir("folder");
    for (int i = 0; i < ENTRIES; i++) {
        CHECK((positions[i] = telldir(folder)) >= 0 && (entry = readdir(folder)));
        strcpy(names[i], entry->d_name);
    }
    errno = 0;
    CHECK(!readdir(folder) && errno == 0);
    for (int i = ENTRIES; i--;) {
        seekdir(folder, positions[i]);
        CHECK((entry = readdir(folder)) && !strcmp(entry->d_name, names[i]));
    }
}

void dcbz_clears_one_line_of_128_bytes(void)
{
    static char lines[384] __attribute__((aligned(128)));
    memset(lines, 1, sizeof lines);
    __asm__ volatile("dcbz 0, %0" : : "r"(lines + 200) : "memory");
    for (int i = 0; i < 384; i++)
        CHECK(lines[i] == (i / 128 != 1));
    /* The C library uses it too, and must clear no more than it is asked to. */
    static char block[4096] __attribute__((aligned(128)));
    void *(*volatile fill)(void *, int, size_t) = memset;
    fill(block, 1, sizeof block), fill(block + 32, 0, 4000);
    for (int i = 0; i < 4096; i++)
        CHECK(block[i] == (i < 32 || i >= 4032));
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
