/* The C library's functions through which a dynamically linked program reaches spufs. */
#undef _FORTIFY_SOURCE
#include "shim.h"
#include "system_call.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

/* `NOT_SPUFS` of src/spufs/mod.rs, and the offset that stands for a file's own position. */
enum { NOT_SPUFS = ENOTTY };
#define CURRENT UINT64_MAX
#define ON_SPUFS(name, ...) (long)FORWARD(name, SYSTEM_CALL(gettid, 0), __VA_ARGS__)

int (*const default_handlers[3])(void *, unsigned);

EXPORT long syscall(long number, ...) {
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int index = 0; index < 6; index++)
        arguments[index] = va_arg(list, long);
    va_end(list);
    const unsigned long *words = (const unsigned long *)arguments;
    if (number == SYS_spu_create)
        return ON_SPUFS(spu_create, words[0], words[1]);
    if (number == SYS_spu_run)
        return ON_SPUFS(spu_run, words[0], words[1], words[2]);
    long result = system_call(number, arguments);
    if (!has_failed(result))
        return result;
    errno = -result;
    return -1;
}

/* The files of spufs do not exist for the real call, so only its failure is looked into. */
static int retry_on_spufs(int fd, int directory, const char *path, int flags) {
    int error = errno;
    if (fd >= 0 || !table || (error != ENOENT && error != ENOTDIR))
        return fd;
    fd = ON_SPUFS(openat, directory, (uintptr_t)path, flags);
    if (fd < 0 && errno == NOT_SPUFS)
        errno = error;
    return fd;
}

#define MODE(flags) ({                                                       \
    va_list list;                                                            \
    va_start(list, flags);                                                   \
    mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(list, mode_t) : 0;       \
    va_end(list);                                                            \
    mode;                                                                    \
})

/* The names that end in _2 are those of programs built with _FORTIFY_SOURCE. */
#define DEFINE_OPEN(size)                                                                                   \
    EXPORT int openat##size(int directory, const char *path, int flags, ...) {                              \
        return retry_on_spufs(NEXT(openat##size)(directory, path, flags, MODE(flags)), directory, path, flags); \
    }                                                                                                       \
    EXPORT int open##size(const char *path, int flags, ...) {                                               \
        return openat##size(AT_FDCWD, path, flags, MODE(flags));                                            \
    }                                                                                                       \
    EXPORT int __openat##size##_2(int directory, const char *path, int flags) {                             \
        return openat##size(directory, path, flags, 0);                                                     \
    }                                                                                                       \
    EXPORT int __open##size##_2(const char *path, int flags) {                                              \
        return open##size(path, flags, 0);                                                                  \
    }
DEFINE_OPEN()
DEFINE_OPEN(64)

/* See src/spufs/descriptor.rs. */
static int is_spufs(int fd) {
    struct stat64 status;
    int error = errno, is_marked = !fstat64(fd, &status) && S_ISFIFO(status.st_mode) && status.st_mode & S_ISVTX;
    errno = error;
    return is_marked;
}

EXPORT ssize_t read(int fd, void *buffer, size_t size) {
    return is_spufs(fd) ? ON_SPUFS(read, fd, (uintptr_t)buffer, size, CURRENT) : NEXT(read)(fd, buffer, size);
}

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t capacity);

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t size, size_t capacity) {
    return size <= capacity ? read(fd, buffer, size) : NEXT(__read_chk)(fd, buffer, size, capacity);
}

EXPORT ssize_t write(int fd, const void *buffer, size_t size) {
    return is_spufs(fd) ? ON_SPUFS(write, fd, (uintptr_t)buffer, size, CURRENT) : NEXT(write)(fd, buffer, size);
}

#define DEFINE_POSITIONED(name, operation, buffer_type, offset_type)                                  \
    EXPORT ssize_t name(int fd, buffer_type buffer, size_t size, offset_type offset) {                \
        return offset >= 0 && is_spufs(fd) ? ON_SPUFS(operation, fd, (uintptr_t)buffer, size, offset) \
                                           : NEXT(name)(fd, buffer, size, offset);                    \
    }
DEFINE_POSITIONED(pread, read, void *, off_t)
DEFINE_POSITIONED(pread64, read, void *, off64_t)
DEFINE_POSITIONED(pwrite, write, const void *, off_t)
DEFINE_POSITIONED(pwrite64, write, const void *, off64_t)

EXPORT int fsync(int fd) {
    return is_spufs(fd) ? ON_SPUFS(fsync, fd) : NEXT(fsync)(fd);
}

/* Signal handlers call these two, and must not be the first to, since dlsym is not safe there. */
__attribute__((constructor)) static void resolve_symbols(void) {
    int error = errno;
    char byte = 0;
    (void)!read(-1, &byte, 0), (void)!write(-1, &byte, 0);
    errno = error;
}
