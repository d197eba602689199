/* An SPU's system calls, and its library calls that concern processes. Whatever the host, the numbers, flags and
   structures are those of 64-bit PowerPC. */
#include "agent.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/timex.h>
#include <sys/wait.h>

enum {
    READ = 3, WRITE = 4, OPEN = 5, CLOSE = 6, WAITPID = 7, UNLINK = 10, TIME = 13, LSEEK = 19, GETPID = 20, GETUID = 24,
    NICE = 34, KILL = 37, RENAME = 38, MKDIR = 39, PIPE = 42, TIMES = 43, IOCTL = 54, FCNTL = 55, SGETMASK = 68,
    SSETMASK = 69, SETRLIMIT = 75, GETRUSAGE = 77, MMAP = 90, MUNMAP = 91, FTRUNCATE = 93, SOCKETCALL = 102,
    SETITIMER = 104, GETITIMER = 105, STAT = 106, FSTAT = 108, SYSINFO = 116, UNAME = 122, LLSEEK = 140, GETDENTS = 141,
    SELECT = 142, READV = 145, WRITEV = 146, POLL = 167, PREAD = 179, PWRITE = 180, SENDFILE = 186, GETRLIMIT = 190,
    GETDENTS64 = 202, FUTEX = 221, GETAFFINITY = 223, IO_SETUP = 227, IO_GETEVENTS = 229, IO_SUBMIT = 230,
    EPOLL_CTL = 237, EPOLL_WAIT = 238, TIMER_CREATE = 240, TIMER_SETTIME = 241, TIMER_GETTIME = 242, STATFS64 = 252,
    OPENAT = 286, UTIMENSAT = 304, EVENTFD = 307, PREADV = 320, PRLIMIT = 325, SOCKET = 326, BIND = 327, CONNECT = 328,
    LISTEN = 329, ACCEPT = 330, GETSOCKNAME = 331, SOCKETPAIR = 333, SEND = 334, SENDTO = 335, RECV = 336,
    SETSOCKOPT = 339, GETSOCKOPT = 340, SENDMSG = 341, RECVMSG = 342, RECVMMSG = 343, SENDMMSG = 349, BPF = 361,
    MSGGET = 399, MSGSND = 400, MSGRCV = 401, MSGCTL = 402,
};
enum { PPC_FIONREAD = 0x4004667F, PPC_TCGETS = 0x402C7413, PPC_TCSETS = 0x802C7414, PPC_TIOCGWINSZ = 0x40087468 };
enum { PPC_O_DIRECTORY = 0x4000, PPC_ECHO = 8, PPC_ICANON = 0x100, PPC_VMIN = 5, PPC_SO_RCVTIMEO = 18, PPC_SO_PEERCRED = 21 };

#define H(value) htobe16(value)
#define I(value) htobe32(value)
#define Q(value) htobe64(value)
#define FAR (5ull << 30)

void the_spu_asks_how_much_waits_in_a_pipe(void)
{
    uint32_t ends[2], waiting = 0;
    char text[8] = "";
    CHECK(SYSTEM_CALL(PIPE, EA(ends)) == 0 && write(I(ends[1]), "seven b", 7) == 7);
    CHECK(SYSTEM_CALL(IOCTL, I(ends[0]), PPC_FIONREAD, EA(&waiting)) == 0 && waiting == I(7));
    CHECK(SYSTEM_CALL(IOCTL, I(ends[0]), PPC_FIONREAD, 16) == -EFAULT && SYSTEM_CALL(IOCTL, 999, PPC_FIONREAD, EA(&waiting)) == -EBADF);
    uint64_t pieces[] = {Q(EA(text + 4)), Q(2), Q(EA(text)), Q(4)};
    CHECK(SYSTEM_CALL(READV, I(ends[0]), EA(pieces), 2) == 6 && !strcmp(text, "ven se"));
}

void system_calls_on_files_use_powerpc_structures_and_wide_offsets(void)
{
    uint64_t status[18], position, times[] = {Q(1000), Q(1), Q(2000), Q(2)}, system[15];
    char text[4] = "";
    struct stat64 expected;
    struct statfs64 expected_system;
    int64_t fd = SYSTEM_CALL(OPENAT, AT_FDCWD, EA("file"), O_RDWR | O_CREAT, 0600);
    CHECK(fd > 2 && SYSTEM_CALL(FTRUNCATE, fd, FAR) == 0 && SYSTEM_CALL(LSEEK, fd, -1, SEEK_END) == FAR - 1);
    CHECK(SYSTEM_CALL(PWRITE, fd, EA("abc"), 3, FAR) == 3 && SYSTEM_CALL(PREAD, fd, EA(text), 3, FAR + 1) == 2 && !strcmp(text, "bc"));
    uint64_t piece[] = {Q(EA(text)), Q(3)};
    CHECK(SYSTEM_CALL(PREADV, fd, EA(piece), 1, FAR, 0) == 3 && !strcmp(text, "abc"));
    CHECK(SYSTEM_CALL(LLSEEK, fd, 1, 2, EA(&position), SEEK_SET) == 0 && position == Q((1ull << 32) + 2));
    int64_t mapped = SYSTEM_CALL(MMAP, 0, 4096, PROT_READ, MAP_SHARED, fd, FAR);
    CHECK(mapped > 0 && !strcmp((char *)(uintptr_t)mapped, "abc") && SYSTEM_CALL(MUNMAP, mapped, 4096) == 0);

    CHECK(SYSTEM_CALL(UTIMENSAT, AT_FDCWD, EA("file"), EA(times), 0) == 0 && SYSTEM_CALL(RENAME, EA("file"), EA("new")) == 0);
    CHECK(SYSTEM_CALL(STAT, EA("file"), EA(status)) == -ENOENT && SYSTEM_CALL(FSTAT, fd, EA(status)) == 0 && fstat64(fd, &expected) == 0);
    CHECK(status[0] == Q(expected.st_dev) && status[1] == Q(expected.st_ino) && status[2] == Q(1) && Q(status[3]) >> 32 == expected.st_mode);
    CHECK(status[6] == Q(FAR + 3) && !memcmp(status + 9, times, sizeof times));
    CHECK(SYSTEM_CALL(STATFS64, EA("."), sizeof system, EA(system)) == 0 && statfs64(".", &expected_system) == 0);
    CHECK(system[2] == Q(expected_system.f_blocks) && system[8] == Q(expected_system.f_namelen));

    struct { uint16_t type, whence; uint64_t start, length; uint32_t owner; } lock = {H(F_WRLCK), 0, Q(FAR), Q(1), 0};
    CHECK(SYSTEM_CALL(FCNTL, fd, 6 /* F_SETLK */, EA(&lock)) == 0);
    lock.start = lock.length = 0;
    CHECK(SYSTEM_CALL(FCNTL, open64("new", O_RDWR), 36 /* F_OFD_GETLK */, EA(&lock)) == 0 && lock.start == Q(FAR) && lock.owner == I(getpid()));
    int ends[2];
    position = Q(FAR + 2);
    CHECK(pipe(ends) == 0 && SYSTEM_CALL(SENDFILE, ends[1], fd, EA(&position), 9) == 1 && position == Q(FAR + 3));
    CHECK(SYSTEM_CALL(OPEN, EA("new"), PPC_O_DIRECTORY) == -ENOTDIR && SYSTEM_CALL(UNLINK, EA("new")) == 0);
}

void the_spu_lists_a_directory_with_either_system_call(void)
{
    CHECK(SYSTEM_CALL(MKDIR, EA("folder"), 0700) == 0 && close(creat("folder/a long name", 0600)) == 0);
    for (int is_old = 0; is_old <= 1; is_old++) {
        char entries[256] __attribute__((aligned(8)));
        int64_t fd = SYSTEM_CALL(OPEN, EA("folder"), PPC_O_DIRECTORY), found = 0;
        int64_t length = SYSTEM_CALL(is_old ? GETDENTS : GETDENTS64, fd, EA(entries), sizeof entries);
        CHECK(length == 24 + 24 + 32 && SYSTEM_CALL(FCNTL, fd, F_GETFL) & PPC_O_DIRECTORY);
        for (char *entry = entries, *next; entry < entries + length; entry = next) {
            next = entry + H(*(uint16_t *)(entry + 16));
            found += !strcmp(entry + 19 - is_old, "a long name") && (is_old ? next[-1] : entry[18]) == 8 /* DT_REG */;
        }
        CHECK(found == 1);
    }
}

void the_spu_reads_and_changes_the_settings_of_a_terminal(void)
{
    struct { uint32_t input, output, control, local; uint8_t characters[19], line; uint32_t speeds[2]; } settings;
    struct winsize size = {.ws_row = 24, .ws_col = 132};
    struct termios before, after;
    uint16_t shown[4];
    int master, fd;
    CHECK(openpty(&master, &fd, NULL, NULL, &size) == 0 && tcgetattr(fd, &before) == 0);
    CHECK(SYSTEM_CALL(IOCTL, fd, PPC_TIOCGWINSZ, EA(shown)) == 0 && shown[0] == H(24) && shown[1] == H(132));
    CHECK(SYSTEM_CALL(IOCTL, fd, PPC_TCGETS, EA(&settings)) == 0 && settings.local & I(PPC_ECHO) && settings.local & I(PPC_ICANON));
    settings.local &= ~I(PPC_ECHO), settings.characters[PPC_VMIN] = 9;
    CHECK(SYSTEM_CALL(IOCTL, fd, PPC_TCSETS, EA(&settings)) == 0 && tcgetattr(fd, &after) == 0 && after.c_cc[VMIN] == 9);
    CHECK(after.c_iflag == before.c_iflag && after.c_oflag == before.c_oflag && after.c_cflag == before.c_cflag);
    CHECK(after.c_lflag == (before.c_lflag & ~ECHO) && after.c_cc[VSUSP] == before.c_cc[VSUSP]);
    CHECK(SYSTEM_CALL(IOCTL, open(".", O_RDONLY), PPC_TCGETS, EA(&settings)) == -ENOTTY);
}

void the_spu_waits_for_descriptors_and_futexes(void)
{
    uint64_t count = Q(3), timeout[] = {0, Q(1000)}, set[2] = {Q(1ull << 40), 0};
    int64_t fd = SYSTEM_CALL(EVENTFD, 2), idle = SYSTEM_CALL(EVENTFD, 0);
    CHECK(dup2(fd, 40) == 40 && dup2(idle, 70) == 70 && SYSTEM_CALL(WRITE, fd, EA(&count), 8) == 8);
    set[1] = Q(1 << 6);
    CHECK(SYSTEM_CALL(SELECT, 71, EA(set), 0, 0, EA(timeout)) == 1 && set[0] == Q(1ull << 40) && set[1] == 0);
    struct { uint32_t fd; uint16_t wanted, found; } polled[] = {{I(idle), H(1), 0}, {I(fd), H(1), 0}};
    CHECK(SYSTEM_CALL(POLL, EA(polled), 2, 0) == 1 && polled[0].found == 0 && polled[1].found == H(1));
    struct { uint32_t events; uint64_t data; } event = {I(EPOLLIN), Q(0x0102030405060708)}, found[2];
    int epoll = epoll_create(1);
    CHECK(SYSTEM_CALL(EPOLL_CTL, epoll, EPOLL_CTL_ADD, fd, EA(&event)) == 0 && SYSTEM_CALL(EPOLL_WAIT, epoll, EA(found), 2, 0) == 1);
    CHECK(found[0].events == event.events && found[0].data == event.data);
    CHECK(SYSTEM_CALL(READ, fd, EA(&count), 8) == 8 && count == Q(5));

    uint32_t word = I(7);
    uint64_t brief[] = {0, Q(1000)};
    CHECK(SYSTEM_CALL(FUTEX, EA(&word), 0, 8, EA(brief)) == -EAGAIN && SYSTEM_CALL(FUTEX, EA(&word), 0, 7, EA(brief)) == -ETIMEDOUT);
    CHECK(SYSTEM_CALL(FUTEX, EA(&word), 1, 1) == 0);
}

void the_spu_connects_sockets_and_passes_a_descriptor(void)
{
    struct { uint16_t family; char path[14]; } address = {H(AF_UNIX), "socket"}, named;
    uint32_t length = I(sizeof named), credentials[3];
    uint64_t made[] = {Q(AF_UNIX), Q(SOCK_STREAM), 0}, timeout[] = {Q(90), Q(500000)}, shown[2];
    int64_t server = SYSTEM_CALL(SOCKET, AF_UNIX, SOCK_STREAM, 0), client = SYSTEM_CALL(SOCKETCALL, 1, EA(made));
    CHECK(SYSTEM_CALL(BIND, server, EA(&address), sizeof address) == 0 && SYSTEM_CALL(LISTEN, server, 1) == 0);
    CHECK(SYSTEM_CALL(GETSOCKNAME, server, EA(&named), EA(&length)) == 0 && length == I(9) && !memcmp(&named, &address, 9));
    CHECK(SYSTEM_CALL(CONNECT, client, EA(&address), sizeof address) == 0 && (server = SYSTEM_CALL(ACCEPT, server, 0, 0)) > 0);
    length = I(sizeof credentials);
    CHECK(SYSTEM_CALL(GETSOCKOPT, server, SOL_SOCKET, PPC_SO_PEERCRED, EA(credentials), EA(&length)) == 0 && credentials[0] == I(getpid()));
    length = I(sizeof shown);
    CHECK(SYSTEM_CALL(SETSOCKOPT, server, SOL_SOCKET, PPC_SO_RCVTIMEO, EA(timeout), sizeof timeout) == 0);
    CHECK(SYSTEM_CALL(GETSOCKOPT, server, SOL_SOCKET, PPC_SO_RCVTIMEO, EA(shown), EA(&length)) == 0);
    CHECK(length == I(sizeof shown) && shown[0] == timeout[0] && shown[1] == timeout[1]);

    char text[4] = "abc";
    int ends[2];
    CHECK(pipe(ends) == 0);
    uint64_t piece[] = {Q(EA(text)), Q(3)};
    struct { uint64_t length; uint32_t level, type, fd; } control = {Q(20), I(SOL_SOCKET), I(SCM_RIGHTS), I(ends[1])};
    uint64_t message[8] = {0, 0, Q(EA(piece)), Q(1), Q(EA(&control)), Q(sizeof control)};
    CHECK(SYSTEM_CALL(SENDMSG, client, EA(message), 0) == 3);
    memset(&control, 0, sizeof control), memset(text, 0, sizeof text);
    CHECK(SYSTEM_CALL(RECVMSG, server, EA(message), 0) == 3 && !strcmp(text, "abc") && message[5] == Q(sizeof control));
    CHECK(control.length == Q(20) && control.type == I(SCM_RIGHTS) && write(I(control.fd), "x", 1) == 1 && read(ends[0], text, 1) == 1);
    message[4] = message[5] = 0;
    CHECK(SYSTEM_CALL(SENDMMSG, client, EA(message), 1, 0) == 1 && SYSTEM_CALL(RECV, server, EA(text), 2, 0) == 2);
    CHECK(SYSTEM_CALL(SEND, client, EA("y"), 1, 0) == 1 && SYSTEM_CALL(RECVMMSG, server, EA(message), 1, 0, 0) == 1);
    CHECK(message[7] == Q(WORD(2)) && !memcmp(text, "cy", 2));
}

void the_spu_asks_about_its_process_and_sets_timers(void)
{
    uint64_t limit[] = {Q(100), Q(200)}, shown[18], timer[] = {0, 0, Q(5000), 0};
    struct rlimit64 expected;
    cpu_set_t processors;
    CHECK(SYSTEM_CALL(GETPID) == getpid() && SYSTEM_CALL(GETUID) == getuid() && SYSTEM_CALL(TIMES, EA(shown)) > 0);
    CHECK(SYSTEM_CALL(SETRLIMIT, RLIMIT_NOFILE, EA(limit)) == 0 && getrlimit64(RLIMIT_NOFILE, &expected) == 0 && expected.rlim_max == 200);
    CHECK(SYSTEM_CALL(GETRLIMIT, RLIMIT_FSIZE, EA(shown)) == 0 && getrlimit64(RLIMIT_FSIZE, &expected) == 0 && shown[0] == Q(expected.rlim_cur));
    CHECK(SYSTEM_CALL(GETRUSAGE, RUSAGE_SELF, EA(shown)) == 0 && Q(shown[1]) < 1000000 && Q(shown[4]) - 1 < 1 << 30);
    CHECK(SYSTEM_CALL(SYSINFO, EA(shown)) == 0 && Q(shown[4]) * (Q(shown[13]) >> 32) > Q(shown[5]) && Q(shown[0]) < 1 << 30);
    CHECK(SYSTEM_CALL(GETAFFINITY, 0, sizeof shown, EA(shown)) > 0 && sched_getaffinity(0, sizeof processors, &processors) == 0);
    for (int i = 0; i < 64; i++)
        CHECK((Q(shown[0]) >> i & 1) == !!CPU_ISSET(i, &processors));
    int before = nice(0);
    CHECK(SYSTEM_CALL(NICE, 1) == 0 && nice(0) == (before < 19 ? before + 1 : 19));
    CHECK(SYSTEM_CALL(SSETMASK, 1 << (SIGUSR1 - 1)) >= 0 && SYSTEM_CALL(SGETMASK) == 1 << (SIGUSR1 - 1));

    CHECK(SYSTEM_CALL(SETITIMER, ITIMER_VIRTUAL, EA(timer), 0) == 0 && SYSTEM_CALL(GETITIMER, ITIMER_VIRTUAL, EA(shown)) == 0);
    CHECK(Q(shown[2]) - 4800 <= 200);
    uint32_t event[16] = {[3] = I(SIGEV_NONE)}, id;
    CHECK(SYSTEM_CALL(TIMER_CREATE, CLOCK_MONOTONIC, EA(event), EA(&id)) == 0 && SYSTEM_CALL(TIMER_SETTIME, I(id), 0, EA(timer), 0) == 0);
    CHECK(SYSTEM_CALL(TIMER_GETTIME, I(id), EA(shown)) == 0 && Q(shown[2]) - 4800 <= 200);
    CHECK(SYSTEM_CALL(TIME, EA(shown)) == (int64_t)Q(shown[0]) && Q(shown[0]) > 1000000000);

    struct { uint64_t type; char text[8]; } sent = {Q(5), "queued"}, received;
    int64_t queue = SYSTEM_CALL(MSGGET, 0, 0600), length = SYSTEM_CALL(MSGSND, queue, EA(&sent), 8, 0);
    length += SYSTEM_CALL(MSGRCV, queue, EA(&received), 8, 5, 04000 /* IPC_NOWAIT */);
    CHECK(SYSTEM_CALL(MSGCTL, queue, 0 /* IPC_RMID */, 0) == 0 && length == 8 && !memcmp(&sent, &received, sizeof sent));
}

/* It runs no handlers of `fork`, like a child that is signalled before it has got to them. */
static pid_t idle_child(void)
{
    pid_t child = syscall(SYS_fork);
    while (child == 0)
        alarm(120), pause();
    CHECK(child > 0);
    return child;
}

void the_spu_signals_and_awaits_processes_and_runs_a_command(void)
{
    uint32_t status, *in_store = (void *)(callers_store() + DATA);
    uint64_t child = idle_child();
    CHECK(SYSTEM_CALL(KILL, child, SIGKILL) == 0 && SYSTEM_CALL(WAITPID, child, EA(&status), 0) == (int64_t)child && status == I(SIGKILL));
    child = idle_child();
    CHECK(LIBRARY_CALL(POSIX, 26 /* waitpid */, WORD(child), WORD(DATA), WORD(WNOHANG)) == 0);
    CHECK(LIBRARY_CALL(POSIX, 8 /* kill */, WORD(child), WORD(SIGTERM)) == 0);
    CHECK(LIBRARY_CALL(POSIX, 25 /* wait */, WORD(DATA)) == WORD(child) && *in_store == I(SIGTERM));
    CHECK(LIBRARY_CALL(POSIX, 25, 0) == WORD(-1) && errno == ECHILD);
    strcpy((char *)in_store, "exit 3");
    CHECK(LIBRARY_CALL(C99, 31 /* system */, 0) != 0 && LIBRARY_CALL(C99, 31, WORD(DATA)) == WORD(3 << 8));
    struct timex clock = {0};
    memset(in_store, 0, 128);
    CHECK(LIBRARY_CALL(POSIX, 1 /* adjtimex */, WORD(DATA)) == WORD(adjtimex(&clock)) && in_store[11] == I(clock.tick));
}

void the_calls_that_linux_keeps_from_an_spu_fail(void)
{
    /* exit, fork, execve, ptrace, clone, rt_sigaction, exit_group, spu_run, statx and clone3, and two that do not exist. */
    static const int64_t numbers[] = {1, 2, 11, 26, 120, 173, 234, 278, 383, 435, 9999, -1};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        CHECK(SYSTEM_CALL(numbers[i]) == -ENOSYS);
}

#ifndef __powerpc__
/* QEMU does not implement Linux's asynchronous I/O, so this runs only on x86-64. */
void the_spu_submits_an_asynchronous_read(void)
{
    char text[4] = "";
    uint64_t context = 0, event[4], piece[] = {Q(EA(text)), Q(3)};
    uint64_t request[8] = {Q(99), 0, Q(7ull << 48 | open("jobs.elf", O_RDONLY)), Q(EA(piece)), Q(1), Q(1)}, list = Q(EA(request));
    CHECK(SYSTEM_CALL(IO_SETUP, 1, EA(&context)) == 0 && SYSTEM_CALL(IO_SUBMIT, Q(context), 1, EA(&list)) == 1);
    CHECK(SYSTEM_CALL(IO_GETEVENTS, Q(context), 1, 1, EA(event), 0) == 1 && !strcmp(text, "ELF"));
    CHECK(event[0] == Q(99) && event[1] == list && event[2] == Q(3) && request[0] == Q(99));
}

void make_a_call_that_cannot_be_converted(void)
{
    CHECK(SYSTEM_CALL(BPF) == -ENOSYS && SYSTEM_CALL(BPF) == -ENOSYS);
}
#endif

/* It is run with --sandbox. */
void try_to_leave_the_sandbox(void)
{
    uint64_t status[18], limit[2] = {0};
    uint32_t ends[2];
    struct { uint16_t family; char path[14]; } address = {H(AF_UNIX), "socket"};
    uint64_t message[7] = {Q(EA(&address)), Q(WORD(sizeof address))}, made[] = {Q(AF_UNIX), Q(SOCK_STREAM), 0};
    CHECK(SYSTEM_CALL(SOCKETPAIR, AF_UNIX, SOCK_DGRAM, 0, EA(ends)) == 0 && SYSTEM_CALL(SEND, I(ends[0]), EA("x"), 1, 0) == 1);
    CHECK(SYSTEM_CALL(IOCTL, I(ends[1]), PPC_FIONREAD, EA(ends)) == 0 && ends[0] == I(1) && SYSTEM_CALL(FSTAT, 1, EA(status)) == 0);
    const uint64_t refused[][7] = {
        {OPEN, EA("jobs.elf")}, {OPENAT, AT_FDCWD, EA("jobs.elf")}, {STAT, EA("jobs.elf"), EA(status)}, {UNLINK, EA("jobs.elf")},
        {RENAME, EA("jobs.elf"), EA("other")}, {MKDIR, EA("folder")}, {STATFS64, EA("."), 120, EA(status)},
        {SOCKET, AF_UNIX, SOCK_STREAM}, {SOCKETCALL, 1, EA(made)}, {CONNECT, I(ends[1]), EA(&address), sizeof address},
        {SENDTO, I(ends[1]), EA("x"), 1, 0, EA(&address), sizeof address}, {SENDMSG, I(ends[1]), EA(message)},
        {SENDMMSG, I(ends[1]), EA(message), 1}, {KILL, getpid(), 0}, {NICE, 0}, {PRLIMIT, 0, RLIMIT_CORE, EA(limit)},
        {IOCTL, I(ends[1]), 0x7777}, {437 /* openat2 */},
    };
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        if (system_call(refused[i]) != -EACCES)
            fprintf(stderr, "call %d was not refused\n", (int)refused[i][0]), exit(1);
    }
    strcpy((char *)callers_store() + DATA, "exit 0");
    CHECK(LIBRARY_CALL(C99, 31 /* system */, 0) == 0 && LIBRARY_CALL(C99, 31, WORD(DATA)) == WORD(-1) && errno == EACCES);
    CHECK(LIBRARY_CALL(POSIX, 8 /* kill */, WORD(getpid()), 0) == WORD(-1) && errno == EACCES);
}
