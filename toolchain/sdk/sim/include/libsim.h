/* The calls with which a program reached the machine around IBM's full-system simulator. Here they are the C library's.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_LIBSIM_H
#define CELL_SPE_LIBSIM_H

#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

int sim_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
int sim_open(const char *path, int flags, ...);
int sim_close(int file);
int sim_read(int file, void *buffer, size_t size);
int sim_write(int file, const void *buffer, size_t size);
int sim_lseek(int file, int offset, int whence);

#ifdef __cplusplus
}
#endif

#endif
