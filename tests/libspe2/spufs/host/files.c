/* Creating contexts, and their files. */
#include "support.h"

#include <dirent.h>
#include <mntent.h>

CASE(the_machine_is_a_ps3_with_spufs_mounted)
{
    int spes = 0, others = 0;
    DIR *folder = opendir("/sys/devices/system/spu");
    for (struct dirent *entry; (entry = readdir(folder));)
        *(strncmp(entry->d_name, "spu", 3) ? &others : &spes) += 1;
    /* The others are `.`, `..`, `power` and `uevent`. */
    CHECK(spes == SPES && others == 4);
    FILE *mounts = setmntent("/proc/mounts", "r");
    struct mntent *mount;
    while ((mount = getmntent(mounts)) && strcmp(mount->mnt_type, "spufs"))
        continue;
    CHECK(mount && access(mount->mnt_dir, W_OK) == 0);
    CHECK(run(create_in(mount->mnt_dir, 0), EXIT) == EXITED);
    puts(mount->mnt_dir);
}

CASE(creation_fails_as_on_a_ps3)
{
    int first = spu_create("/spu/one", 0);
    CHECK(first >= 0 && !(fcntl(first, F_GETFD) & FD_CLOEXEC));
    FAILS(spu_create("/spu/one", 0), EEXIST);
    FAILS(spu_create("/spu/one/inner", 0), EINVAL);
    FAILS(spu_create("/spu/absent/inner", 0), ENOENT);
    FAILS(spu_create("/tmp/elsewhere", 0), EINVAL);
    CHECK(spu_create("/spu/gang", GANG) >= 0);
    FAILS(spu_create("/spu/gang/near-memory", 0x20), EINVAL);
    FAILS(openat(first, "absent", O_RDONLY), ENOENT);
    FAILS(openat(create(PINNED)->directory, "regs", O_RDONLY), ENOENT);
    CHECK(open("/spu/one/mbox_stat", O_RDONLY) >= 0);
    uint32_t pc = 0;
    FAILS(spu_run(0, &pc, NULL), EINVAL);
    FAILS(spu_run(999, &pc, NULL), EBADF);
    int copy = dup(first);
    close(first);
    FAILS(spu_create("/spu/one", 0), EEXIST);
    close(copy);
    CHECK(spu_create("/spu/one", 0) >= 0);
}

CASE(closing_a_member_of_a_gang_removes_the_files_of_the_others)
{
    CHECK(spu_create("/spu/gang", GANG) >= 0);
    struct context *first = create_in("/spu/gang", 0), *second = create_in("/spu/gang", 0);
    int opened_early = open_file(second, "wbox", O_WRONLY);
    close(first->directory);
    FAILS(openat(second->directory, "wbox", O_WRONLY), ENOENT);
    CHECK(write(opened_early, "word", 4) == 4 && run(second, EXIT) == EXITED);
}

CASE(mailboxes_and_signals_work_while_the_context_is_saved)
{
    struct context *context = create(0);
    int wbox = open_file(context, "wbox", O_WRONLY | O_NONBLOCK), mbox = open_file(context, "mbox", O_RDONLY);
    int ibox = dup(open_file(context, "ibox", O_RDONLY | O_NONBLOCK));
    uint32_t words[6] = {0};
    CHECK(is_ready(wbox, POLLOUT) && !is_ready(ibox, POLLIN));
    FAILS(write(wbox, words, 3), EINVAL);
    FAILS(read(wbox, words, 4), EBADF);
    CHECK(write(wbox, words, sizeof words) == 16 && !is_ready(wbox, POLLOUT) && read_word(context, "wbox_stat") == 0);
    FAILS(write(wbox, words, 4), EAGAIN);
    FAILS(read(mbox, words, 4), EAGAIN);
    FAILS(read(ibox, words, 4), EAGAIN);

    int type = open_file(context, "signal1_type", O_WRONLY);
    char text[8] = "";
    CHECK(write(type, "1", 1) == 1 && read(open_file(context, "signal1_type", O_RDONLY), text, 8) == 2 && *text == '1');
    write_word(context, "signal1", 0x10);
    write_word(context, "signal1", 0x01);
    CHECK(read_word(context, "signal1") == 0x11);
    set_argument(context, 77ull << 32);
    CHECK(run(context, REPORT) == 0x20070002 && context->pc == REPORT + 16 && context->events == 0);
    CHECK(read_word(context, "mbox_stat") == 1 && read_word(context, "ibox_stat") == 1 && is_ready(ibox, POLLIN));
    CHECK(read(mbox, words, 8) == 4 && read(ibox, words + 1, 8) == 4 && words[0] == 77 && words[1] == 0x11);
    CHECK(!is_ready(ibox, POLLIN) && run(context, ECHO) == EXITED && is_ready(wbox, POLLOUT));
}

static long read_four_bytes(void *fd)
{
    uint32_t word;
    return read(*(int *)fd, &word, 4);
}

CASE(a_blocked_read_ends_with_a_word_or_a_signal)
{
    struct context *context = create(0);
    int ibox = open_file(context, "ibox", O_RDONLY);
    CHECK(sleeps_until_a_signal(read_four_bytes, &ibox));
    start(context, ECHO);
    for (int round = 0; round < 100; round++)
        ping(context);
}

struct command { int fd; struct { uint32_t pad, ls; uint64_t ea; uint16_t size, tag, class, opcode; } bytes; };

static long issue(void *given)
{
    struct command *command = given;
    return write(command->fd, &command->bytes, 24);
}

CASE(proxy_dma_needs_an_spe_and_its_page_faults_need_a_run)
{
    struct context *context = create(0);
    int mfc = open_file(context, "mfc", O_RDWR), impatient = open_file(context, "mfc", O_RDWR | O_NONBLOCK);
    char *pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *touched = memset(pages, 0, 16), *untouched = pages + (1 << 16);
    strcpy((char *)context->store + 0x2000, "from the SPE");
    struct command put = {impatient, {0, 0x2000, (uintptr_t)touched, 16, 3, 0, 0x20}};
    CHECK(sleeps_until_a_signal(issue, &put));

    uint32_t tags;
    CHECK(run(context, EXIT) == EXITED && issue(&put) == 24 && is_ready(mfc, POLLIN));
    CHECK(read(mfc, &tags, 4) == 4 && tags == 1 << 3 && !strcmp(touched, "from the SPE"));
    put.bytes.ea = (uintptr_t)untouched;
    CHECK(issue(&put) == 24 && fsync(mfc) == 0 && sleeps_until_a_signal(read_four_bytes, &mfc));
    CHECK(run(context, EXIT) == EXITED && read(mfc, &tags, 4) == 4 && !strcmp(untouched, "from the SPE"));
    put.bytes.tag = 16;
    FAILS(issue(&put), EIO);
}

CASE(write_to_mfc_before_the_first_run)
{
    static char buffer[16] __attribute__((aligned(16)));
    issue(&(struct command){open_file(create(0), "mfc", O_RDWR), {0, 0, (uintptr_t)buffer, 16, 0, 0, 0x20}});
}
