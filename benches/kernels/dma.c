// Small transfers: gathers scattered 128-byte records with a DMA list, updates them, and puts each back
// with a command of its own, while the next batch arrives in a second buffer. The host copies instead.
// spu-image: dma.elf -g0 main.c
#include "simd.h"

enum { BATCH = 16, QUADS = 8, RECORD = 16 * QUADS, STRIPE = MEMORY_BYTES / (2 * BATCH) };

#ifdef __SPU__
#include <spu_mfcio.h>

typedef mfc_list_element_t Element;

// The fence keeps the list behind the puts that are still leaving the same buffer.
static void gather(void *to, uint64_t memory, Element *list, int tag) {
    mfc_getlf(to, memory, list, BATCH * sizeof *list, tag, 0, 0);
}

static void put(void *from, uint64_t memory, Element element, int tag) {
    mfc_put(from, memory >> 32 << 32 | element.eal, RECORD, tag, 0, 0);
}

static void wait_for(int tag) {
    mfc_write_tag_mask(1 << tag);
    mfc_read_tag_status_all();
}

#else
typedef struct {
    uint32_t size, eal;
} Element;

static void *address(uint64_t memory, Element element) {
    return (void *)(uintptr_t)(memory + (uint32_t)(element.eal - memory));
}

static void gather(void *to, uint64_t memory, Element *list, int tag) {
    (void)tag;
    for (int i = 0; i < BATCH; i++) memcpy((char *)to + i * RECORD, address(memory, list[i]), RECORD);
}

static void put(void *from, uint64_t memory, Element element, int tag) {
    (void)tag;
    memcpy(address(memory, element), from, RECORD);
}

static void wait_for(int tag) { (void)tag; }
#endif

static vec_uint4 records[2][BATCH][QUADS] __attribute__((aligned(128)));
static Element lists[2][BATCH] __attribute__((aligned(16)));

// Each place in each buffer draws on its own stripe of memory, so no record is in flight twice.
static void fetch(uint64_t memory, int buffer) {
    for (int i = 0; i < BATCH; i++) {
        uint32_t offset = (buffer * BATCH + i) * STRIPE + random_word() % (STRIPE / RECORD) * RECORD;
        lists[buffer][i] = (Element){.size = RECORD, .eal = (uint32_t)memory + offset};
    }
    gather(records[buffer], memory, lists[buffer], buffer);
}

static void fill(uint64_t memory) {
    vec_uint4 *record = records[0][0];
    random_words(record, QUADS);
    for (uint32_t offset = 0; offset < MEMORY_BYTES; offset += RECORD) {
        UNROLL(8) for (int i = 0; i < QUADS; i++) record[i] += rotate_left(record[(i + 1) % QUADS], 11);
        put(record, memory, (Element){.eal = (uint32_t)memory + offset}, 0);
        wait_for(0);
    }
}

uint32_t kernel(uint32_t rounds, uint64_t memory) {
    vec_uint4 sum = splat_word(0);
    int buffer = 0;
    fill(memory);
    fetch(memory, buffer);
    for (; rounds--; buffer ^= 1) {
        fetch(memory, buffer ^ 1);
        wait_for(buffer);
        for (int i = 0; i < BATCH; i++) {
            vec_uint4 *record = records[buffer][i];
            UNROLL(8) for (int j = 0; j < QUADS; j++) {
                vec_uint4 old = record[j];
                record[j] = old ^ sum;
                sum += old;
            }
            sum = rotate_left(sum, 7) + splat_word(i);
            put(record, memory, lists[buffer][i], buffer);
        }
    }
    wait_for(0);
    wait_for(1);
    return mix_words(0, &sum, sizeof sum);
}
