/* libmisc's inline aligned allocation, for the SPU and the host.
 * An alignment is given as its base-2 logarithm. Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_MALLOC_ALIGN_H
#define CELL_SPE_MALLOC_ALIGN_H

#include <stdlib.h>
#include <string.h>

/* What lies just before every aligned block. The order is IBM's, whose inline code may free our blocks. */
struct _align_record {
    size_t size;
    void *allocation;
};

static __inline__ struct _align_record _align_record_of(void *block)
{
    struct _align_record record;
    memcpy(&record, (char *)block - sizeof record, sizeof record);
    return record;
}

static __inline__ void *_malloc_align(size_t size, unsigned int log2_align)
{
    struct _align_record record;
    size_t mask;
    char *block;

    if (log2_align >= 8 * sizeof mask)
        return NULL;
    mask = ((size_t)1 << log2_align) - 1;
    if (size > (size_t)-1 - mask - sizeof record)
        return NULL;
    record.size = size;
    record.allocation = malloc(sizeof record + mask + size);
    if (!record.allocation)
        return NULL;
    block = (char *)record.allocation + sizeof record;
    block += -(size_t)block & mask;
    memcpy(block - sizeof record, &record, sizeof record);
    return block;
}

static __inline__ void _free_align(void *block)
{
    if (block)
        free(_align_record_of(block).allocation);
}

static __inline__ void *_calloc_align(size_t count, size_t size, unsigned int log2_align)
{
    void *block = size && count > (size_t)-1 / size ? NULL : _malloc_align(count * size, log2_align);
    return block ? memset(block, 0, count * size) : NULL;
}

static __inline__ void *_realloc_align(void *old, size_t size, unsigned int log2_align)
{
    void *block = old && !size ? NULL : _malloc_align(size, log2_align);

    if (old && block) {
        size_t old_size = _align_record_of(old).size;
        memcpy(block, old, old_size < size ? old_size : size);
    }
    if (block || !size)
        _free_align(old);
    return block;
}

#endif
