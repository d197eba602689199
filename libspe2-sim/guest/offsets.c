/* Corrects the file and directory offsets that QEMU gets wrong for a 32-bit program. */
#include "shim.h"

#ifndef __powerpc64__
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* QEMU keeps only the low 32 bits of the offset, so `spe` replaces the pages. */
EXPORT void *mmap64(void *hint, size_t length, int protection, int flags, int fd, off64_t offset) {
    void *mapped = NEXT(mmap64)(hint, length, protection, flags, fd, offset);
    if (mapped == MAP_FAILED || flags & MAP_ANONYMOUS || offset >> 32 == 0)
        return mapped;
    if (table && FORWARD(correct_mapping, (uintptr_t)mapped, length, protection, flags, fd, offset) != FAILED)
        return mapped;
    munmap(mapped, length);
    errno = EOVERFLOW;
    return MAP_FAILED;
}

/* ext4 sees QEMU as a 64-bit program and returns 63-bit directory positions, on which a 32-bit `readdir` fails with
   EOVERFLOW. So the program is given only these bits of them. */
enum { POSITION = 0x7FFFFFFF };

void emulate_system_call(ucontext_t *context) {
    unsigned long *r = REGISTERS(context);
    char *entries = (char *)r[4];
    long result = syscall(r[0], r[3], r[4], r[5], r[6], r[7], r[8]);
    for (long done = 0; r[0] == SYS_getdents64 && done < result;) {
        struct dirent64 *entry = (void *)(entries + done);
        entry->d_off &= POSITION;
        done += entry->d_reclen;
    }
    r[3] = result == -1 ? errno : result;
    CONDITIONS(context) = (CONDITIONS(context) & ~CALL_FAILED) | (result == -1 ? CALL_FAILED : 0);
}

/* The kernel would not recognise a truncated position, so this searches the directory for the full one. */
EXPORT void seekdir(DIR *directory, long position) {
    struct dirent64 *entry = NULL;
    rewinddir(directory);
    while (position && (entry = readdir64(directory)) && (entry->d_off ^ position) & POSITION)
        continue;
    off64_t whole = entry ? entry->d_off : position;
    NEXT(seekdir)(directory, position);
    lseek64(dirfd(directory), whole, SEEK_SET);
}
#endif
