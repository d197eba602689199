/* Cell blades ran Linux with 64 KiB pages, so a block that is large enough to get a mapping of its own was
   followed by slack. DMA that overruns a buffer went unnoticed there, in IBM's own tutorials too. */
#include "shim.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

enum { CELL_PAGE = 64 << 10, MAPPED_FROM = 128 << 10 };

static size_t with_slack(size_t size) {
    return size < MAPPED_FROM ? size : size | (CELL_PAGE - 1);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    return NEXT(posix_memalign)(block, alignment, with_slack(size));
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return NEXT(memalign)(alignment, with_slack(size));
}
