// The functions of <string.h> that compilers call unasked, and a few more.

static inline Bytes *quadword_of(const void *address) { return (Bytes *)((uintptr_t)address & -16); }

static inline size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

// Changes `count` bytes, which lie in one quadword, to those in the same places of `bytes`.
static inline void store_part(void *to, size_t count, Bytes bytes) {
    Bytes mask = __spu_fsmb((0xffff0000 >> count & 0xffff) >> (uintptr_t)to % 16);
    *quadword_of(to) = __spu_selb(*quadword_of(to), bytes, mask);
}

// The control for `shufb` that moves the byte at `from` to the place of `to`.
static inline Bytes realignment(const void *to, const void *from) {
    uint8_t distance = (uintptr_t)from % 16 - (uintptr_t)to % 16;
    return ((Bytes){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + distance) & 31;
}

// It reads no quadword that holds none of the bytes, since a DMA may be using that.
static inline void copy_part(char *to, const char *from, size_t count) {
    store_part(to, count, __spu_shufb(*quadword_of(from), *quadword_of(from + count - 1), realignment(to, from)));
}

// It works upwards, so `memmove` can use it when `to` is the lower.
static __attribute__((noinline)) void *copy_upwards(void *destination, const void *source, size_t size) {
    char *to = destination;
    const char *from = source;
    while (size) {
        size_t count = lesser(size, 16 - (uintptr_t)to % 16);
        copy_part(to, from, count);
        to += count, from += count, size -= count;
        for (Bytes control = realignment(NULL, from); size >= 16; to += 16, from += 16, size -= 16) {
            *(Bytes *)to = __spu_shufb(*quadword_of(from), *quadword_of(from + 15), control);
        }
    }
    return destination;
}

API void *memcpy(void *to, const void *from, size_t size) { return copy_upwards(to, from, size); }

API void *memmove(void *to, const void *from, size_t size) {
    if ((uintptr_t)to - (uintptr_t)from >= size) return copy_upwards(to, from, size);
    while (size) {
        size_t count = lesser(size, ((uintptr_t)to + size - 1) % 16 + 1);
        size -= count;
        copy_part((char *)to + size, (const char *)from + size, count);
    }
    return to;
}

API void *memset(void *destination, int byte, size_t size) {
    Bytes bytes = (Bytes){0} + (uint8_t)byte;
    for (char *to = destination; size;) {
        size_t count = lesser(size, 16 - (uintptr_t)to % 16);
        store_part(to, count, bytes);
        for (to += count, size -= count; size >= 16; to += 16, size -= 16) *(Bytes *)to = bytes;
    }
    return destination;
}

API int memcmp(const void *first, const void *second, size_t size) {
    for (const uint8_t *a = first, *b = second; size--; a++, b++) {
        if (*a != *b) return *a - *b;
    }
    return 0;
}

API int bcmp(const void *first, const void *second, size_t size) { return memcmp(first, second, size); }

API void *memchr(const void *bytes, int wanted, size_t size) {
    for (const uint8_t *next = bytes; size--; next++) {
        if (*next == (uint8_t)wanted) return (void *)next;
    }
    return NULL;
}

API size_t strnlen(const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit && text[length]) length++;
    return length;
}

API size_t strlen(const char *text) { return strnlen(text, SIZE_MAX); }

API int strncmp(const char *a, const char *b, size_t limit) {
    for (; limit--; a++, b++) {
        if (*a != *b || !*a) return (uint8_t)*a - (uint8_t)*b;
    }
    return 0;
}

API int strcmp(const char *a, const char *b) { return strncmp(a, b, SIZE_MAX); }

API char *strchr(const char *text, int wanted) { return memchr(text, wanted, strlen(text) + 1); }

API char *strrchr(const char *text, int wanted) {
    for (size_t i = strlen(text) + 1; i--;) {
        if (text[i] == (char)wanted) return (char *)text + i;
    }
    return NULL;
}

API char *stpcpy(char *to, const char *from) {
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

API char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

API char *strncpy(char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size);
    memset(to + length, 0, size - length);
    return memcpy(to, from, length);
}

API char *strcat(char *to, const char *from) {
    strcpy(to + strlen(to), from);
    return to;
}
