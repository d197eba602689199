// What the programs that use the MFC share.
#ifndef MFC_H
#define MFC_H

#include <spu_mfcio.h>

#include "../kernels/kernel.h"

static inline void wait_for(int tag) {
    mfc_write_tag_mask(1 << tag);
    mfc_read_tag_status_all();
}

// Reserves the line at `address`, and gives its copy in local store.
static inline volatile uint32_t *reserve(uint64_t address) {
    static volatile uint32_t line[32] __attribute__((aligned(128)));
    mfc_getllar(line, address, 0, 0);
    mfc_read_atomic_status();
    return line;
}

// Adds to the first word of a line, and gives its old value.
static inline uint32_t fetch_and_add(uint64_t address, uint32_t addend) {
    for (;;) {
        volatile uint32_t *line = reserve(address), old = line[0];
        line[0] = old + addend;
        mfc_putllc(line, address, 0, 0);
        if (!(mfc_read_atomic_status() & MFC_PUTLLC_STATUS)) return old;
    }
}

#endif
