// Gathers and scatters a column of a matrix, by DMA lists of 16-byte elements.
// spu-image: lists.elf -g0 ../kernels/main.c
#include "mfc.h"

enum { ROWS = 256, ROW = MEMORY_BYTES / ROWS, COLUMNS = 16 };

uint32_t kernel(uint32_t rounds, uint64_t memory) {
    static mfc_list_element_t lists[COLUMNS][ROWS] __attribute__((aligned(16)));
    static volatile vec_uint4 column[ROWS];
    for (int i = 0; i < COLUMNS; i++)
        for (int row = 0; row < ROWS; row++)
            lists[i][row] = (mfc_list_element_t){.size = 16, .eal = memory + row * ROW + (i + row) % (ROW / 16) * 16};
    uint32_t sum = 0;
    while (rounds--) {
        mfc_getl(column, memory, lists[rounds % COLUMNS], sizeof *lists, 0, 0, 0);
        wait_for(0);
        sum = mix(sum, spu_extract(column[sum % ROWS], 0));
        column[random_word() % ROWS] = spu_splats(sum);
        mfc_putl(column, memory, lists[rounds % COLUMNS], sizeof *lists, 0, 0, 0);
        wait_for(0);
    }
    return sum;
}
