/* Compiles each case of cases.h twice, for local store and for __ea memory, and runs both on the same random bytes.
   Their results and the bytes that they leave must be equal. Prints each case that differs, and then a count. */
#include <ea.h>
#include <spu_cache.h>
#include <spu_mfcio.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "types.h"

enum { SIZE = 4096, CACHE_LINE = 128, TAG = 1 };

static unsigned char expected[SIZE] __attribute__((aligned(CACHE_LINE))), found[SIZE] __attribute__((aligned(CACHE_LINE)));
static unsigned passed;

/* DMA, so that the comparison does not depend on the code under test. */
static void transfer(void *local, size_ea_t remote, unsigned command)
{
    cache_flush();
    spu_mfcdma64(local, mfc_ea2h(remote), mfc_ea2l(remote), SIZE, TAG, command);
    mfc_write_tag_mask(1 << TAG);
    mfc_read_tag_status_all();
}

/* Four xorshift generators side by side. A byte at a time, this would take most of the run. */
static __attribute__((noipa)) void fill_with_random_bytes(void)
{
    static vec_uint4 state = {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344};
    register vec_uint4 random = state, *quad = (vec_uint4 *)expected;
    while (quad < (vec_uint4 *)(expected + SIZE)) {
        random ^= random << 13;
        random ^= random >> 17;
        *quad++ = random ^= random << 5;
    }
    state = random;
}

static void compare(const char *name, u64 (*local)(void *, int), u64 (*remote)(__ea void *, int))
{
    static size_ea_t memory;
    if (!memory)
        memory = ((size_ea_t)malloc_ea(SIZE + CACHE_LINE) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    /* Every quadword of a line is the start once, so each member crosses a line if it can. */
    for (int round = 0; round < CACHE_LINE / 16; round++) {
        fill_with_random_bytes();
        transfer(expected, memory, MFC_PUT_CMD);
        int start = 1024 + 16 * round, n = 5 + 7 * round;
        u64 right = local(expected + start, n), result = remote((__ea void *)(memory + start), n);
        transfer(found, memory, MFC_GET_CMD);
        if (result != right || memcmp(found, expected, SIZE)) {
            printf("%s, round %d: %llx for %llx, memory %s\n", name, round, result, right,
                   memcmp(found, expected, SIZE) ? "differs" : "agrees");
            return;
        }
    }
    passed++;
}

/* A case gets `p`, a pointer to the given type in SPACE, and `n`, a number from 5 to 54. */
#define DEFINE(name, type)                                                              \
    static u64 name##_body(SPACE type *p, int n);                                       \
    static __attribute__((noipa)) u64 name(SPACE void *p, int n) { return name##_body(p, n); }
#define BODY(name, type) static u64 name##_body(SPACE type *p, int n __attribute__((unused)))

#define SPACE
#define NUMBER size_t
#define NAME(name) local_##name
#define LIBRARY(function) function
#define CASE(name, type) DEFINE(local_##name, type) BODY(local_##name, type)
#include "cases.h"

#undef SPACE
#undef NUMBER
#undef NAME
#undef LIBRARY
#undef CASE

#define SPACE __ea
#define NUMBER size_ea_t
#define NAME(name) remote_##name
#define LIBRARY(function) function##_ea
#define CASE(name, type)                                                                               \
    DEFINE(remote_##name, type)                                                                        \
    static __attribute__((constructor)) void run_##name(void) { compare(#name, local_##name, remote_##name); } \
    BODY(remote_##name, type)
#include "cases.h"

int main(void)
{
    printf("%u cases agree\n", passed);
    return 0;
}
