/* Contexts, runs, callbacks and library calls. */
#include "support.h"

#include <fcntl.h>
#include <sys/wait.h>

void a_run_resumes_after_each_stop_and_gives_the_exit_code(void)
{
    spe_context_ptr_t spe = loaded(0);
    unsigned entry = SPE_DEFAULT_ENTRY;
    CHECK(spe_context_run(spe, &entry, 0, NULL, (void *)STOP_TWICE, &stop) == 0x11);
    CHECK(stop.stop_reason == SPE_STOP_AND_SIGNAL && stop.result.spe_signal_code == 0x11 && stop.spu_status == 0x110002);
    CHECK(spe_context_run(spe, &entry, 0, NULL, NULL, NULL) == 0x22);
    CHECK(spe_context_run(spe, &entry, 0, NULL, NULL, &stop) == 0 && stop.stop_reason == SPE_EXIT);
    CHECK(run(loaded(0), EXIT_WITH, (void *)77) == 0 && stop.result.spe_exit_code == 77);
}

void abort_and_exit(void)
{
    CHECK(run(loaded(0), ABORT, NULL) == 0 && stop.stop_reason == SPE_EXIT && stop.result.spe_exit_code == 6);
    CHECK(run(loaded(0), EXIT_WITH, (void *)6) == 0 && stop.result.spe_exit_code == 6);
}

void bad_arguments_set_the_documented_errno(void)
{
    spe_context_ptr_t spe = loaded(0);
    unsigned word = 0;
    FAILS(spe_context_create(SPE_ISOLATE, NULL), ENODEV);
    FAILS(spe_context_create(SPE_AFFINITY_MEMORY, NULL), EINVAL);
    FAILS(spe_context_create_affinity(0, NULL, NULL), ESRCH);
    FAILS(spe_program_load(spe, NULL), EINVAL);
    FAILS(spe_in_mbox_write(spe, &word, 1, 9), EINVAL);
    FAILS(spe_signal_write(spe, 3, 0), EINVAL);
    FAILS(spe_ps_area_get(spe, SPE_CONTROL_AREA), EACCES);
    FAILS(spe_stop_info_read(spe, &stop), ENOTSUP);
    FAILS(spe_mfcio_put(spe, 0, &word, 4, 16, 0, 0), EINVAL);
    FAILS(spe_callback_handler_deregister(1), EACCES);
    FAILS(spe_cpu_info_get(SPE_COUNT_USABLE_SPES, 1), EINVAL);
    CHECK(spe_context_destroy(spe) == 0);
    FAILS(spe_ls_size_get(spe), ESRCH);
    CHECK(spe_ls_area_get(NULL) == NULL && errno == ESRCH);
}

void a_gang_keeps_the_rules_of_affinity(void)
{
    spe_gang_context_ptr_t gang = spe_gang_context_create(0);
    spe_context_ptr_t middle = spe_context_create_affinity(SPE_AFFINITY_MEMORY, NULL, gang);
    spe_context_ptr_t left = spe_context_create_affinity(0, middle, gang);
    CHECK(left && spe_context_create_affinity(0, middle, gang));
    FAILS(spe_context_create_affinity(0, middle, gang), EEXIST);
    FAILS(spe_context_create_affinity(SPE_AFFINITY_MEMORY, NULL, gang), EEXIST);
    FAILS(spe_context_create_affinity(0, left, spe_gang_context_create(0)), EINVAL);
    CHECK(spe_program_load(left, &jobs) == 0 && run(left, EXIT_WITH, NULL) == 0);
    FAILS(spe_context_create_affinity(0, left, gang), EBUSY);
    CHECK(spe_gang_context_destroy(gang) == 0);
}

void an_image_opens_only_if_it_is_a_whole_executable(void)
{
    spe_context_ptr_t spe = spe_context_create(0, NULL);
    spe_program_handle_t *image = spe_image_open("jobs.elf");
    CHECK(image && spe_program_load(spe, image) == 0 && spe_image_close(image) == 0);
    CHECK(run(spe, EXIT_WITH, (void *)5) == 0 && stop.result.spe_exit_code == 5);
    FAILS(spe_image_open("absent"), ENOENT);
    FAILS(spe_image_open("."), EINVAL);
    CHECK(truncate("jobs.elf", 500) == 0 && close(creat("plain", 0644)) == 0);
    FAILS(spe_image_open("jobs.elf"), EINVAL);
    FAILS(spe_image_open("plain"), EACCES);
}

void a_new_local_store_is_zeroed_and_lies_below_4_gib(void)
{
    for (int round = 0; round < 3; round++) {
        spe_context_ptr_t spe = spe_context_create(0, NULL);
        char *store = spe_ls_area_get(spe);
        CHECK(spe_ls_size_get(spe) == 0x40000 && (uint64_t)(uintptr_t)store >> 32 == 0 && store[0x30000] == 0);
        store[0x30000] = 1;
        CHECK(spe_context_destroy(spe) == 0);
    }
}

void print_in_turns(void)
{
    char line[32];
    printf("host read %s", fgets(line, sizeof line, stdin));
    CHECK(run(loaded(0), READ_LINE, NULL) == 0);
    printf("host, ");
    CHECK(run(loaded(0), PRINT, (void *)2) == 0);
    printf("host read %s", fgets(line, sizeof line, stdin));
}

void the_spu_uses_the_descriptors_and_directory_of_its_host(void)
{
    char text[4] = "";
    int fd = open("shared", O_RDWR | O_CREAT, 0644);
    CHECK(run(loaded(0), USE_FILES, (void *)(intptr_t)fd) == 0 && stop.result.spe_exit_code == 0);
    CHECK(pread(fd, text, 3, 0) == 3 && !strcmp(text, "spu") && access("lines", F_OK) == 0);
}

void the_host_can_read_what_the_spu_allocates(void)
{
    spe_context_ptr_t spe = loaded(0);
    unsigned high, low;
    CHECK(run(spe, USE_HEAP, NULL) == 0 && spe_out_mbox_read(spe, &low, 1) == 1);
    CHECK(spe_out_intr_mbox_read(spe, &high, 1, SPE_MBOX_ALL_BLOCKING) == 1);
    void *block = (void *)(uintptr_t)((uint64_t)high << 32 | low);
    CHECK(was_put(block));
#ifdef __powerpc__
    free(block);
#else
    CHECK(high == 0);
#endif
}

void the_spu_finds_the_time_base_in_cpuinfo(void)
{
    spe_context_ptr_t spe = loaded(0);
    unsigned rate;
    CHECK(run(spe, TIME_BASE, NULL) == 0 && spe_out_mbox_read(spe, &rate, 1) == 1 && rate == 79800000);
}

static spe_context_ptr_t calling;
static pthread_t caller;
static int verdict, calls;
static int (*original)(void *, unsigned);

static int callback(void *store, unsigned operand)
{
    CHECK(pthread_equal(pthread_self(), caller) && store == spe_ls_area_get(calling) && ((char *)store)[operand] == 7);
    return verdict;
}

void a_callback_runs_on_the_calling_thread_and_may_use_the_library(void)
{
    caller = pthread_self();
    CHECK(run(calling = loaded(0), CALL_BACK, NULL) == -1 && stop.result.spe_callback_error == -1);
    CHECK(spe_callback_handler_register(callback, CALLBACK_CLASS, SPE_CALLBACK_NEW) == 0);
    CHECK(run(calling = loaded(0), CALL_BACK, NULL) == 0 && stop.stop_reason == SPE_EXIT);
    verdict = 9;
    FAILS(run(calling = loaded(0), CALL_BACK, NULL), EFAULT);
    CHECK(stop.stop_reason == SPE_CALLBACK_ERROR && stop.result.spe_callback_error == 9);
}

static int count_call(void *store, unsigned operand)
{
    calls++;
    return original(store, operand);
}

void a_replaced_default_callback_can_pass_calls_on(void)
{
    CHECK((original = spe_callback_handler_query(0)) && spe_callback_handler_register(count_call, 0, SPE_CALLBACK_UPDATE) == 0);
    the_spu_finds_the_time_base_in_cpuinfo();
    CHECK(calls > 3);
}

void a_forked_child_leaves_the_spes_of_its_parent_alone(void)
{
    int status;
    CHECK(run(loaded(0), EXIT_WITH, NULL) == 0);
    if (fork() == 0) {
#ifdef __powerpc__
        _exit(spe_context_create(0, NULL) == NULL && errno == ENOSYS ? 3 : 1);
#else
        _exit(run(loaded(0), EXIT_WITH, (void *)3) + stop.result.spe_exit_code);
#endif
    }
    CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 3 && run(loaded(0), EXIT_WITH, NULL) == 0);
}

void the_process_ends_when_its_last_thread_does(void)
{
    CHECK(run(loaded(0), EXIT_WITH, NULL) == 0);
    pthread_exit(NULL);
}

void spin_for_ever(void)
{
    CHECK(run(loaded(0), PRINT, NULL) == 0);
    run(loaded(0), SPIN, NULL);
}

void count_spes(void)
{
    printf("%d\n", spe_cpu_info_get(SPE_COUNT_USABLE_SPES, -1));
}

void use_files(void)
{
    run(loaded(0), USE_FILES, (void *)1);
    exit(stop.result.spe_exit_code);
}

void run_own_image(void)
{
    static char buffer[128] __attribute__((aligned(128)));
    spe_context_ptr_t spe = spe_context_create(0, NULL);
    CHECK(spe_program_load(spe, spe_image_open("own.elf")) == 0);
    CHECK(run(spe, EXIT_WITH, buffer) == 0);
    puts("after");
}

/* The first child exits at once. The second makes many events, and waits for ever once its parent has ended. */
void fork_two_children(void)
{
    static unsigned char target[256] __attribute__((aligned(128)));
    int parent_alive[2], child_busy[2];
    char byte;
    CHECK(run(loaded(0), EXIT_WITH, NULL) == 0);
    if (fork() == 0)
        exit(0);
    CHECK(wait(NULL) > 0 && pipe(parent_alive) == 0 && pipe(child_busy) == 0);
    if (fork() == 0) {
        spe_context_ptr_t spe = loaded(0);
        alarm(30);
        for (int i = 0; i < 200; i++)
            CHECK(run(spe, PUT, target) == 0);
        CHECK(close(child_busy[1]) == 0 && close(parent_alive[1]) == 0 && read(parent_alive[0], &byte, 1) == 0);
        run(spe, ECHO, NULL);
    }
    CHECK(close(child_busy[1]) == 0 && read(child_busy[0], &byte, 1) == 0);
}

void a_context_waits_while_every_spe_is_pinned(void)
{
    spe_context_ptr_t last = NULL;
    for (int left = spe_cpu_info_get(SPE_COUNT_USABLE_SPES, -1); left; left--)
        CHECK(run(last = loaded(SPE_NOSCHED), EXIT_WITH, NULL) == 0);
    static volatile unsigned char bytes[PUT_BYTES] __attribute__((aligned(128)));
    struct background extra = {.spe = loaded(SPE_NOSCHED), .job = PUT, .argument = (void *)bytes};
    start(&extra);
    usleep(200000);
    CHECK(!was_put((void *)bytes) && spe_context_destroy(last) == 0);
    CHECK(join(&extra) == 0 && was_put((void *)bytes));
}
