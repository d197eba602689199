/* Pads large aligned allocations to whole 64 KiB pages. Cell blades ran Linux with such pages, so a block large enough
   to get its own mapping had unused space after it. DMA that overruns a buffer went unnoticed there, even in IBM's
   tutorials. */
#include "shim.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

enum { CELL_PAGE = 64 << 10, MMAP_THRESHOLD = 128 << 10 };

static size_t padded(size_t size) {
    return size < MMAP_THRESHOLD ? size : size | (CELL_PAGE - 1);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    return NEXT(posix_memalign)(block, alignment, padded(size));
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return NEXT(memalign)(alignment, padded(size));
}
