/* libsim. Part of cell-spe: MIT OR Apache-2.0. */

#include <libsim.h>
#include <stdarg.h>
#include <stdio.h>

int sim_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vprintf(format, arguments);
    va_end(arguments);
    return length;
}

int sim_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return open(path, flags, mode);
}

int sim_close(int file) { return close(file); }
int sim_read(int file, void *buffer, size_t size) { return read(file, buffer, size); }
int sim_write(int file, const void *buffer, size_t size) { return write(file, buffer, size); }
int sim_lseek(int file, int offset, int whence) { return lseek(file, offset, whence); }
