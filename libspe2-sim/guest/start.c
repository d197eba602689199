/* Prepares the process. The library is marked so that this runs before all other constructors, even libc's. */
#include "shim.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void find_real_path(const char *path, char real[PATH_MAX]) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char link[32];
    sprintf(link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, real, PATH_MAX - 1);
    real[length < 0 ? 0 : length] = 0;
    close(fd);
}

/* QEMU looks for each absolute path in the folder of src/bridge/root.rs first, so that would stand for `/`. It
   remembers what it has found, so it is asked for these folders once, while that one is out of its place. */
static void uncover_host_folders(void) {
    static const char *const folders[] = {"/", "//", "/.", "/./", "/..", "/../", "/proc", "/proc/", "/proc/.", "//proc"};
    char root[PATH_MAX], moved[PATH_MAX];
    find_real_path("/proc/cpuinfo", root);
    size_t length = strlen(root), tail = strlen("/proc/cpuinfo");
    if (length <= tail)
        return;
    root[length - tail] = 0;
    strcat(strcpy(moved, root), "-moved");
    if (rename(root, moved))
        return;
    for (size_t index = 0; index < sizeof folders / sizeof *folders; index++)
        close(open(folders[index], O_RDONLY));
    rename(moved, root);
}

/* A program that asks how much dcbz clears must be told of the one that we emulate. glibc has its own copy. */
static void state_line_size(char **variables) {
    while (*variables)
        variables++;
    for (ElfW(auxv_t) *entry = (void *)(variables + 1); entry->a_type != AT_NULL; entry++) {
        if (entry->a_type == AT_DCACHEBSIZE)
            entry->a_un.a_val = LINE;
    }
}

/* Takes our library, which comes first, from a list in the environment. */
static void remove_first(const char *variable) {
    const char *list = getenv(variable), *others = list ? strchr(list, ':') : NULL;
    if (others)
        setenv(variable, others + 1, 1);
    else
        unsetenv(variable);
}

__attribute__((constructor)) static void start(int count, char **arguments, char **variables) {
    (void)count, (void)arguments;
    if (!environ)
        environ = variables;
    const char *files = getenv("SPE_EXEC_FILES");
    int greeting, library, auditor, error = errno;
    if (files && sscanf(files, "%d:%d:%d", &greeting, &library, &auditor) == 3) {
        state_line_size(variables);
        remove_first("LD_PRELOAD");
        remove_first("LD_AUDIT");
        unsetenv("SPE_EXEC_FILES");
        uncover_host_folders();
        connect_to_spe(greeting);
        close(greeting);
        close(library);
        close(auditor);
        start_flusher();
    }
    take_over_signals();
    errno = error;
}
