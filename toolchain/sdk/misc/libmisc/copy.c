/* libmisc's copies between local store and main memory. Part of cell-spe: MIT OR Apache-2.0. */

#include <libmisc.h>

#ifdef __SPU__

#include <spu_mfcio.h>

enum { BOUNCE_BYTES = 512 };

/* Moves exactly these bytes, and waits for them. The two addresses have the same offset in their quadwords. */
static void transfer(char *ls, uint64_t ea, size_t size, unsigned int command)
{
    unsigned int reserved = mfc_tag_reserve(), tag = reserved == MFC_TAG_INVALID ? 31 : reserved;
    unsigned int mask = mfc_read_tag_mask();

    spu_dsync();
    while (size) {
        size_t piece = 16;
        while (piece > size || ea & (piece - 1))
            piece /= 2;
        if (piece == 16)
            piece = size < MFC_MAX_DMA_SIZE ? size & ~15 : MFC_MAX_DMA_SIZE;
        spu_mfcdma64(ls, mfc_ea2h(ea), mfc_ea2l(ea), piece, tag, command);
        ls += piece, ea += piece, size -= piece;
    }
    mfc_write_tag_mask(1u << tag);
    mfc_read_tag_status_all();
    __asm__ __volatile__("" ::: "memory");
    mfc_write_tag_mask(mask);
    if (reserved != MFC_TAG_INVALID)
        mfc_tag_release(tag);
}

static size_t copy(char *ls, uint64_t ea, size_t size, unsigned int command)
{
    char space[BOUNCE_BYTES + 16] __attribute__((aligned(16))), *bounce = space + (ea & 15);

    if (((uint32_t)ls & 15) == (ea & 15)) {
        transfer(ls, ea, size, command);
        return size;
    }
    for (size_t done = 0; done < size; done += BOUNCE_BYTES) {
        size_t piece = size - done < BOUNCE_BYTES ? size - done : BOUNCE_BYTES;
        if (command == MFC_PUT_CMD)
            memcpy(bounce, ls + done, piece);
        transfer(bounce, ea + done, piece, command);
        if (command == MFC_GET_CMD)
            memcpy(ls + done, bounce, piece);
    }
    return size;
}

size_t copy_to_ls(uint32_t to, uint64_t from, size_t size) { return copy((char *)to, from, size, MFC_GET_CMD); }
size_t copy_from_ls(uint64_t to, uint32_t from, size_t size) { return copy((char *)from, to, size, MFC_PUT_CMD); }

#endif
