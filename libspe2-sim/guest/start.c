/* Prepares the process. The library is linked with -z initfirst, so this runs before all other constructors, even
   libc's. */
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

/* Makes `/`, `/proc` and the like name the host's folders. QEMU looks for each absolute path in the root folder of
   src/bridge/root.rs first, and caches the answer. So this renames that folder, opens each of these paths once, and
   renames it back. */
static void cache_host_folders(void) {
    static const char *const folders[] = {
        "/", "//", "/.", "/./", "/..", "/../", "/proc", "/proc/", "/proc/.", "//proc",
        "/dev", "/sys", "/sys/devices", "/sys/devices/system",
    };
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

/* Sets AT_DCACHEBSIZE to the line size of the dcbz that we emulate. glibc has already read QEMU's value, and keeps
   that. */
static void set_auxv_line_size(char **variables) {
    while (*variables)
        variables++;
    for (ElfW(auxv_t) *entry = (void *)(variables + 1); entry->a_type != AT_NULL; entry++) {
        if (entry->a_type == AT_DCACHEBSIZE)
            entry->a_un.a_val = LINE;
    }
}

/* Removes our library, which comes first, from a colon-separated list in the environment. */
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
    int handshake, library, auditor, error = errno;
    if (files && sscanf(files, "%d:%d:%d", &handshake, &library, &auditor) == 3) {
        set_auxv_line_size(variables);
        remove_first("LD_PRELOAD");
        remove_first("LD_AUDIT");
        unsetenv("SPE_EXEC_FILES");
        cache_host_folders();
        connect_to_spe(handshake);
        close(handshake);
        close(library);
        close(auditor);
        start_flusher();
    }
    install_signal_handler();
    errno = error;
}
