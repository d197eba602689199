/* The string functions of <ea.h> for which newlib's give other results than the standard's.
   Part of cell-spe: MIT OR Apache-2.0. */
#include <spu_cache.h>
#include <string.h>

#include "libea.h"

enum { CACHE_LINE = 128 };

/* How many of the `size` bytes before `end` lie in the line of the last one. */
static size_ea_t in_last_line(size_ea_t end, size_ea_t size)
{
    size_ea_t in_line = (end - 1) % CACHE_LINE + 1;
    return size < in_line ? size : in_line;
}

/* How many of the `size` bytes from `start` lie in the line of the first one. */
static size_ea_t in_first_line(size_ea_t start, size_ea_t size)
{
    size_ea_t in_line = CACHE_LINE - start % CACHE_LINE;
    return size < in_line ? size : in_line;
}

/* Neither range may cross a line. Fetching the second never evicts the first, which was used last. */
static void move_within_lines(size_ea_t to, size_ea_t from, size_t size)
{
    const void *source = __cache_fetch((__ea void *)from);
    memmove(__cache_fetch_dirty((__ea void *)to, size), source, size);
}

__ea void *memmove_ea(__ea void *destination, __ea const void *source, size_ea_t size)
{
    size_ea_t to = (size_ea_t)destination, from = (size_ea_t)source, part;
    if (to - from < size) {
        /* The destination starts inside the source, so the end must go first. */
        for (; size; size -= part) {
            part = in_last_line(to + size, in_last_line(from + size, size));
            move_within_lines(to + size - part, from + size - part, part);
        }
    } else {
        for (; size; size -= part, to += part, from += part) {
            part = in_first_line(to, in_first_line(from, size));
            move_within_lines(to, from, part);
        }
    }
    return destination;
}
SDK_NAME(memmove_ea);

__ea char *strchr_ea(__ea const char *string, int character)
{
    return memchr_ea(string, character, strlen_ea(string) + 1);
}
SDK_NAME(strchr_ea);

__ea char *strrchr_ea(__ea const char *string, int character)
{
    __ea const char *last = 0;
    do {
        if (*string == (char)character)
            last = string;
    } while (*string++);
    return (__ea char *)last;
}
SDK_NAME(strrchr_ea);

__ea char *strpbrk_ea(__ea const char *string, const char *wanted)
{
    string += strcspn_ea(string, wanted);
    return *string ? (__ea char *)string : 0;
}
SDK_NAME(strpbrk_ea);

__ea char *strstr_ea(__ea const char *string, __ea const char *wanted)
{
    do {
        size_ea_t matched = 0;
        while (wanted[matched] && string[matched] == wanted[matched])
            matched++;
        if (!wanted[matched])
            return (__ea char *)string;
    } while (*string++);
    return 0;
}
SDK_NAME(strstr_ea);

int strncmp_ea(__ea void *left, __ea const void *right, size_ea_t size)
{
    for (__ea const unsigned char *a = left, *b = right; size; size--, a++, b++) {
        if (*a != *b || !*a)
            return *a - *b;
    }
    return 0;
}
SDK_NAME(strncmp_ea);

int strcmp_ea(__ea char *left, __ea const char *right) { return strncmp_ea(left, right, -1); }
SDK_NAME(strcmp_ea);
