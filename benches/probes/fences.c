// Publishes records through eight tags in turn: a put, a fenced put of its 4-byte flag, and now and then a
// barrier and a get of an earlier record.
// spu-image: fences.elf -g0 ../kernels/main.c
#include "mfc.h"

enum { TAGS = 8, SLOTS = 1024, SLOT = 256, WORDS = 16 };

typedef struct {
    uint32_t record[WORDS], echo[WORDS], flag;
} __attribute__((aligned(128))) Buffer;

uint32_t kernel(uint32_t rounds, uint64_t memory) {
    static volatile Buffer buffers[TAGS];
    uint32_t sum = 0;
    while (rounds--) {
        int tag = rounds % TAGS;
        volatile Buffer *buffer = &buffers[tag];
        uint64_t slot = memory + rounds % SLOTS * SLOT;
        wait_for(tag);
        buffer->record[0] = buffer->flag = sum = mix(sum, buffer->echo[0]);
        mfc_put(buffer->record, slot, sizeof buffer->record, tag, 0, 0);
        mfc_putf(&buffer->flag, slot + 128, 4, tag, 0, 0);
        if (rounds % 64 == 0) {
            mfc_barrier(tag);
            mfc_get(buffer->echo, memory + sum % (SLOTS / TAGS) * TAGS * SLOT, sizeof buffer->echo, tag, 0, 0);
        }
    }
    for (int tag = 0; tag < TAGS; tag++) wait_for(tag);
    return sum;
}
