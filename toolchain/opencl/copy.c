/* async_work_group_copy: DMA for the quadwords that it can move, and the cache for the rest. */
#include "runtime.h"

typedef unsigned __attribute__((may_alias)) word;

unsigned __cl_copies;
static unsigned last_tag;

/* Copies `count` pieces of `size` bytes, which start `pitch` bytes apart in __global memory. */
static void copy_through_cache(char *local, unsigned global, int is_put, unsigned size, unsigned count,
                               unsigned pitch)
{
    int is_words = ((unsigned)local | global | size | pitch) % 4 == 0;
    for (; count; count--, global += pitch) {
        for (unsigned at = global; at != global + size; at += is_words ? 4 : 1, local += is_words ? 4 : 1) {
            if (is_words && is_put)
                *(__ea word *)at = *(word *)local;
            else if (is_words)
                *(word *)local = *(__ea word *)at;
            else if (is_put)
                *(__ea char *)at = *local;
            else
                *local = *(__ea char *)at;
        }
    }
}

unsigned __cl_copy(void *local, unsigned global, int is_put, unsigned size, unsigned count, unsigned stride,
                   unsigned event)
{
    unsigned tag = event ? event : (last_tag = last_tag < 31 ? last_tag + 1 : 1);
    if (!count)
        return tag;
    /* A span that does not fit in 32 bits is outside every buffer too. */
    unsigned long long elements = (unsigned long long)(count - 1) * stride + 1;
    unsigned span = elements >> 32 || elements * size >> 32 ? -1u : elements * size;
    __cl_check_range(global, span, CALLER);
    if (stride != 1 || ((unsigned)local - global) % 16) {
        copy_through_cache(local, global, is_put, size, count, stride * size);
        return tag;
    }
    /* A scalar store rewrites its whole quadword, so DMA into part of one would race with the kernel. */
    unsigned head = smaller(-global % 16, span), body = (span - head) & -16;
    if (body != span) {
        copy_through_cache(local, global, is_put, head, 1, 0);
        copy_through_cache((char *)local + head + body, global + head + body, is_put, span - head - body, 1,
                           0);
    }
    if (body) {
        __cl_bypass_cache(global + head, body, is_put);
        if (is_put)
            start_put((char *)local + head, global + head, body, tag);
        else
            start_get((char *)local + head, global + head, body, tag);
        __cl_copies |= 1 << tag;
    }
    return tag;
}

void __cl_wait_for_copies(unsigned count, const unsigned *events)
{
    unsigned mask = 0;
    while (count--)
        mask |= 1 << *events++ % 32;
    if (mask & __cl_copies)
        wait_for_tags(mask & __cl_copies);
    __cl_copies &= ~mask;
}
