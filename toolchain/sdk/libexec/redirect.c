/* Preloaded into a build by with-cell-sdk. It leads the Cell SDK's usual paths to this layout, and starts PowerPC and
 * SPU programs through spe, as mounts and binfmt_misc would for root. Part of cell-spe: MIT OR Apache-2.0. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first prefix that matches is replaced. A replacement without a leading slash is inside the layout. */
static const struct {
    const char *prefix, *replacement;
} places[] = {
    {"/opt/cell/sysroot/opt/cell/sdk/", ""},
    {"/opt/cell/sysroot/", ""},
    {"/opt/cell/toolchain/", ""},
    {"/opt/cell/sdk/prototype/", ""},
    {"/opt/cell/sdk/", ""},
    {"/opt/cell/", ""},
    {"/opt/ibm/cell-sdk/prototype/", ""},
    {"/usr/bin/spu-", "bin/spu-"},
    {"/usr/bin/ppu-", "bin/ppu-"},
    {"/usr/bin/ppu32-", "bin/ppu32-"},
    {"/usr/bin/embedspu", "powerpc/bin/embedspu"},
    {"/usr/spu/", "usr/spu/"},
    {"/usr/lib/crt", "/usr/powerpc-linux-gnu/lib/crt"},
    {"/usr/lib64/crt", "/usr/powerpc64-linux-gnu/lib/crt"},
};

/* With a trailing slash. */
static char layout[PATH_MAX];
static char spe[PATH_MAX];

/* Takes this library out of LD_PRELOAD. */
static void stop_preloading(const char *self)
{
    char *list = getenv("LD_PRELOAD"), *entry = list ? strstr(list, self) : NULL, *rest;

    if (!entry)
        return;
    rest = entry + strlen(self);
    rest += *rest == ':';
    memmove(entry, rest, strlen(rest) + 1);
    if (!*list)
        unsetenv("LD_PRELOAD");
}

/* AddressSanitizer otherwise refuses to start after a preloaded library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* Returns the path to use, which may lie in `buffer`. A file that really exists is left alone. */
static const char *redirect(const char *path, char buffer[PATH_MAX])
{
    for (size_t index = 0; path && *layout && index < sizeof places / sizeof *places; index++) {
        const char *prefix = places[index].prefix, *replacement = places[index].replacement;
        const char *base = *replacement == '/' ? "" : layout;
        size_t length = strlen(prefix);
        int saved = errno, exists;

        /* A folder may be named without its slash. */
        if (prefix[length - 1] == '/' && strnlen(path, length) == length - 1)
            length--;
        if (strncmp(path, prefix, length))
            continue;
        exists = !syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
        errno = saved;
        if (exists || strlen(base) + strlen(replacement) + strlen(path + length) >= PATH_MAX)
            break;
        return strcat(strcat(strcpy(buffer, base), replacement), path + length);
    }
    return path;
}

/* These change files with calls that are not wrapped below, or go down a path one folder at a time. */
static const char *const file_tools[] = {"chmod", "cp", "install", "ln", "mkdir", "mv", "rm", "rmdir", "touch"};

static void redirect_arguments(int count, char **arguments)
{
    for (int index = 1; index < count; index++) {
        char buffer[PATH_MAX], *copy;
        if (redirect(arguments[index], buffer) == buffer && (copy = strdup(buffer)))
            arguments[index] = copy;
    }
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void start(int count, char **arguments)
{
    const char *name = program_invocation_short_name;
    Dl_info self;

    if (!dladdr(layout, &self) || strlen(self.dli_fname) >= sizeof layout)
        return;
    memcpy(layout, self.dli_fname, strlen(self.dli_fname) - strlen("libexec/redirect.so"));
    strcat(strcpy(spe, layout), "libexec/spe");
    /* These pass their environment to a PowerPC program, which cannot load this library. */
    if (!strcmp(name, "spe") || !strncmp(name, "spe-", 4) || !strncmp(name, "qemu-", 5))
        stop_preloading(self.dli_fname);
    for (size_t index = 0; index < sizeof file_tools / sizeof *file_tools; index++)
        if (!strcmp(name, file_tools[index]))
            redirect_arguments(count, arguments);
}

/* Defines the C library's function `name`, with `next` for the one that it hides. The label keeps it clear of the
 * headers' own declarations and macros. */
#define WRAP(type, name, parameters, ...)             \
    type wrap_##name parameters __asm__(#name);       \
    type wrap_##name parameters                       \
    {                                                 \
        static type(*next) parameters;                \
        char buffer[PATH_MAX];                        \
        if (!next)                                    \
            next = dlsym(RTLD_NEXT, #name);           \
        path = redirect(path, buffer);                \
        __VA_ARGS__;                                  \
    }

#define WRAP_BOTH_SIZES(type, name, parameters, ...) \
    WRAP(type, name, parameters, __VA_ARGS__) WRAP(type, name##64, parameters, __VA_ARGS__)

WRAP_BOTH_SIZES(int, open, (const char *path, int flags, mode_t mode), return next(path, flags, mode))
WRAP_BOTH_SIZES(int, openat, (int at, const char *path, int flags, mode_t mode), return next(at, path, flags, mode))
WRAP_BOTH_SIZES(void *, fopen, (const char *path, const char *mode), return next(path, mode))
WRAP_BOTH_SIZES(int, stat, (const char *path, void *status), return next(path, status))
WRAP_BOTH_SIZES(int, lstat, (const char *path, void *status), return next(path, status))
WRAP_BOTH_SIZES(int, fstatat, (int at, const char *path, void *status, int flags), return next(at, path, status, flags))
/* Programs built for a glibc before 2.33 call these instead. */
WRAP_BOTH_SIZES(int, __xstat, (int version, const char *path, void *status), return next(version, path, status))
WRAP_BOTH_SIZES(int, __lxstat, (int version, const char *path, void *status), return next(version, path, status))
WRAP(int, statx, (int at, const char *path, int flags, unsigned mask, void *status), return next(at, path, flags, mask, status))
WRAP(int, __open_2, (const char *path, int flags), return next(path, flags))
WRAP(int, access, (const char *path, int mode), return next(path, mode))
WRAP(int, eaccess, (const char *path, int mode), return next(path, mode))
WRAP(int, euidaccess, (const char *path, int mode), return next(path, mode))
WRAP(int, faccessat, (int at, const char *path, int mode, int flags), return next(at, path, mode, flags))
WRAP(void *, opendir, (const char *path), return next(path))
WRAP(int, chdir, (const char *path), return next(path))
WRAP(int, mkdir, (const char *path, mode_t mode), return next(path, mode))
WRAP(char *, __realpath_chk, (const char *path, char *real, size_t size), return next(path, real, size))
/* `next` may be the oldest version of realpath, which allocates nothing. */
WRAP(char *, realpath, (const char *path, char *real), return real ? next(path, real) : canonicalize_file_name(path))

/* The ELF machine of the big-endian executable at `path`, or 0. */
static int big_endian_machine(const char *path)
{
    unsigned char header[20];
    int saved = errno, file = -1, machine = 0;

    if (strchr(path, '/') && !syscall(SYS_faccessat, AT_FDCWD, path, X_OK))
        file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        if (pread(file, header, sizeof header, 0) == sizeof header && !memcmp(header, ELFMAG, SELFMAG) &&
            header[EI_DATA] == ELFDATA2MSB)
            machine = header[18] << 8 | header[19];
        close(file);
    }
    errno = saved;
    return machine;
}

static size_t count(char *const *arguments)
{
    size_t length = 0;
    while (arguments && arguments[length])
        length++;
    return length;
}

/* If `*path` is a Cell's program, changes it and `*arguments` to a command of spe, which it builds in `command`. */
static void run_through_spe(const char **path, char *const **arguments, char **command)
{
    int machine = big_endian_machine(*path);
    size_t length = count(*arguments), rest = length ? length - 1 : 0;

    if (machine != EM_PPC && machine != EM_PPC64 && machine != EM_SPU)
        return;
    command[0] = "spe";
    command[1] = machine == EM_SPU ? "run" : "exec";
    command[2] = machine == EM_SPU ? (char *)*path : "--";
    command[3] = machine == EM_SPU ? "--" : (char *)*path;
    for (size_t index = 0; index < rest; index++)
        command[4 + index] = (*arguments)[1 + index];
    command[4 + rest] = NULL;
    *path = spe;
    *arguments = command;
}

/* These may run after vfork, so the new command is on the stack. */
#define WRAP_START(name, parameters, call)                        \
    WRAP(int, name, parameters, char *command[count(argv) + 5];   \
         run_through_spe(&path, &argv, command);                  \
         return call)

WRAP_START(execve, (const char *path, char *const *argv, char *const *envp), next(path, argv, envp))
WRAP_START(execv, (const char *path, char *const *argv), next(path, argv))
WRAP_START(execvp, (const char *path, char *const *argv), next(path, argv))
WRAP_START(posix_spawn, (pid_t *child, const char *path, void *actions, void *options, char *const *argv, char *const *envp),
           next(child, path, actions, options, argv, envp))
WRAP_START(posix_spawnp, (pid_t *child, const char *path, void *actions, void *options, char *const *argv, char *const *envp),
           next(child, path, actions, options, argv, envp))
