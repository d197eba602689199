/* The functions of <ea.h> that allocate aligned memory, or that move, save or unmap memory.
   Part of cell-spe: MIT OR Apache-2.0.

   newlib's posix_memalign_ea works only if the host's pointers are as wide as the SPU's. Its other four
   functions here overlook the stores that are still in the software cache. */
#include <errno.h>
#include <sys/mman.h>

#include "libea.h"

/* The stop code and the operations with which libspe2 serves this library. */
enum { LIBEA = 0x2105, FREE = 2, REALLOC = 4, POSIX_MEMALIGN = 5 };

/* Each argument of a call to the host has a quadword, and the result replaces the first. */
union argument {
    uint32_t word;
    uint64_t doubleword;
} __attribute__((aligned(16)));

/* It is absent from a program that never dereferences an __ea pointer. */
extern void __cache_flush(void) __attribute__((weak));

static void flush_cache(void)
{
    if (__cache_flush)
        __cache_flush();
}

static int fits_pointer(uint64_t address) { return address == (size_ea_t)address; }

int posix_memalign_ea(__ea void **result, size_ea_t alignment, size_ea_t size)
{
    /* The host stores one word or two. No aligned address ends in a word of ones. */
    volatile uint32_t stored[2] = {UINT32_MAX, UINT32_MAX};
    union argument arguments[] = {{.word = (uint32_t)stored}, {.doubleword = alignment}, {.doubleword = size}};
    int error = __send_to_ppe(LIBEA, POSIX_MEMALIGN, arguments);
    if (error)
        return error;
    uint64_t address = stored[1] == UINT32_MAX ? stored[0] : (uint64_t)stored[0] << 32 | stored[1];
    if (!fits_pointer(address)) {
        __send_to_ppe(LIBEA, FREE, &(union argument){.doubleword = address});
        return ENOMEM;
    }
    *result = (__ea void *)(size_ea_t)address;
    return 0;
}
SDK_NAME(posix_memalign_ea);

__ea void *realloc_ea(__ea void *block, size_ea_t size)
{
    union argument arguments[] = {{.doubleword = (size_ea_t)block}, {.doubleword = size}};
    flush_cache();
    __send_to_ppe(LIBEA, REALLOC, arguments);
    return (__ea void *)(size_ea_t)arguments[0].doubleword;
}
SDK_NAME(realloc_ea);

__ea void *mremap_ea(__ea void *start, size_ea_t old_size, size_ea_t new_size, unsigned long flags)
{
    if (new_size != (size_t)new_size) {
        errno = ENOMEM;
        return MAP_FAILED_EA;
    }
    flush_cache();
    uint64_t address = mremap_eaddr((size_ea_t)start, old_size, new_size, flags);
    if (address != MAP_FAILED_EADDR && !fits_pointer(address)) {
        munmap_eaddr(address, new_size);
        errno = ENOMEM;
        return MAP_FAILED_EA;
    }
    return (__ea void *)(size_ea_t)address;
}
SDK_NAME(mremap_ea);

int msync_ea(__ea void *start, size_ea_t size, int flags)
{
    flush_cache();
    return msync_eaddr((size_ea_t)start, size, flags);
}
SDK_NAME(msync_ea);

int munmap_ea(__ea void *start, size_ea_t size)
{
    flush_cache();
    return munmap_eaddr((size_ea_t)start, size);
}
SDK_NAME(munmap_ea);
