// What the parallel loop is measured against: saxpy, double-buffered by hand for whole tiles only.
// spu-image: by_hand.elf

#include <spu_mfcio.h>
#include <stdint.h>

enum { TILE = 16384, VECTORS = TILE / 16 };

static vector float x[2][VECTORS] __attribute__((aligned(128))), y[2][VECTORS] __attribute__((aligned(128)));

static void wait_for(uint32_t tag_mask)
{
    mfc_write_tag_mask(tag_mask);
    mfc_read_tag_status_all();
    __asm__ volatile("" ::: "memory");
}

// Each run is a number of tiles in the inbound mailbox.
int main(unsigned long long speid, unsigned long long xs, unsigned long long ys)
{
    const vector float a = spu_splats(2.0f);
    (void)speid;
    for (uint32_t tiles; (tiles = spu_read_in_mbox());) {
        spu_mfcdma32(x[0], xs, TILE, 0, MFC_GET_CMD);
        spu_mfcdma32(y[0], ys, TILE, 0, MFC_GET_CMD);
        for (uint32_t tile = 0; tile < tiles; tile++) {
            const uint32_t side = tile & 1, at = tile * TILE;
            if (tile + 1 < tiles) {
                spu_mfcdma32(x[!side], xs + at + TILE, TILE, !side, MFC_GET_CMD);
                spu_mfcdma32(y[!side], ys + at + TILE, TILE, !side, MFC_GETF_CMD);
            }
            wait_for(1 << side);
            for (uint32_t i = 0; i < VECTORS; i++)
                y[side][i] = spu_madd(a, x[side][i], y[side][i]);
            __asm__ volatile("" ::: "memory");
            spu_mfcdma32(y[side], ys + at, TILE, side, MFC_PUT_CMD);
        }
        wait_for(3);
        spu_write_out_mbox(tiles);
    }
    return 0;
}
