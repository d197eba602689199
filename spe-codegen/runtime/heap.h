// A first-fit heap, which grows up from the end of the program towards the stack.

// Comes before each block. The free ones form a list, in the order of their addresses.
typedef struct __attribute__((aligned(16))) Header {
    size_t size;
    struct Header *next;
} Header;

#define LOCAL_STORE_SIZE 0x40000

extern char _end[];

static char *heap_end = _end;
static Header *free_blocks;

// So much stack is left for the calls that the program has yet to make.
#define STACK_RESERVE 4096

API void *malloc(size_t size) {
    if (size > LOCAL_STORE_SIZE) return NULL;
    size = sizeof(Header) + (size + 15) / 16 * 16;
    for (Header **link = &free_blocks, *block; (block = *link); link = &block->next) {
        if (block->size == size) {
            *link = block->next;
            return block + 1;
        } else if (block->size > size) {
            block = (Header *)((char *)block + (block->size -= size));
            block->size = size;
            return block + 1;
        }
    }
    if (__spu_reserve(0) < (int32_t)size + STACK_RESERVE) return NULL;
    __spu_reserve(size);
    Header *block = (Header *)heap_end;
    heap_end += block->size = size;
    return block + 1;
}

static inline char *end_of(Header *block) { return (char *)block + block->size; }

API void free(void *memory) {
    if (!memory) return;
    Header *block = (Header *)memory - 1, **link = &free_blocks;
    while (*link && end_of(*link) < (char *)block) link = &(*link)->next;
    block->next = *link;
    if (*link && end_of(*link) == (char *)block) {
        (*link)->size += block->size;
        block = *link;
    }
    if (end_of(block) == (char *)block->next) {
        block->size += block->next->size;
        block->next = block->next->next;
    }
    *link = block;
    if (end_of(block) == heap_end) {
        *link = NULL;
        heap_end = (char *)block;
        __spu_reserve(-block->size);
    }
}

API void *calloc(size_t count, size_t size) {
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : malloc(total);
    return memory ? memset(memory, 0, total) : NULL;
}

API void *realloc(void *memory, size_t size) {
    size_t room = memory ? ((Header *)memory - 1)->size - sizeof(Header) : 0;
    if (memory && size <= room) return memory;
    void *larger = malloc(size);
    if (larger) {
        memcpy(larger, memory, room);
        free(memory);
    }
    return larger;
}
