// Computes some rows of the Mandelbrot set, four pixels at a time. While DMA takes one row to main
// storage, the next is computed in a second buffer.
// It is the measure for the example's Rust, which does the same.

#include <spu_mfcio.h>
#include <stdint.h>

enum { MAX_WIDTH = 4096 };

static volatile struct {
    uint64_t counts;    // Room for `width` words in each of `height` rows.
    uint32_t width;     // A multiple of 4.
    uint32_t height;
    uint32_t first_row; // This SPE does that row, and every `row_step`th after it.
    uint32_t row_step;
    uint32_t limit;     // The most iterations.
    float left, top, pixel;
    uint32_t padding[2];
} job __attribute__((aligned(16)));

static vector unsigned int rows[2][MAX_WIDTH / 4] __attribute__((aligned(128)));

// How many steps of z = z * z + c each of four points stays within radius 2.
static vector unsigned int escape_times(vector float c_re, vector float c_im, uint32_t limit)
{
    vector float re = c_re, im = c_im;
    vector unsigned int count = spu_splats(0u), inside = spu_splats(~0u);
    while (limit-- > 0) {
        vector float re2 = spu_mul(re, re), im2 = spu_mul(im, im);
        inside = spu_andc(inside, spu_cmpgt(spu_add(re2, im2), spu_splats(4.0f)));
        if (spu_extract(spu_gather(inside), 0) == 0)
            break;
        count = spu_sub(count, inside);
        im = spu_madd(spu_add(re, re), im, c_im);
        re = spu_add(spu_sub(re2, im2), c_re);
    }
    return count;
}

static void wait_for(unsigned int tag_mask)
{
    mfc_write_tag_mask(tag_mask);
    mfc_read_tag_status_all();
}

int main(unsigned long long speid, unsigned long long argp)
{
    (void)speid;
    mfc_get(&job, argp, sizeof job, 0, 0, 0);
    wait_for(1 << 0);
    if (job.width > MAX_WIDTH || job.width % 4 != 0)
        return 1;

    const uint32_t row_bytes = job.width * sizeof(uint32_t);
    unsigned int side = 0;
    for (uint32_t y = job.first_row; y < job.height; y += job.row_step, side ^= 1) {
        // Each buffer has its own tag, so this waits only for the row before last.
        wait_for(1 << side);
        vector float c_im = spu_splats(job.top - y * job.pixel), x = {0, 1, 2, 3};
        for (uint32_t quad = 0; quad < job.width / 4; quad++, x = spu_add(x, spu_splats(4.0f))) {
            vector float c_re = spu_madd(x, spu_splats(job.pixel), spu_splats(job.left));
            rows[side][quad] = escape_times(c_re, c_im, job.limit);
        }
        // Keeps the compiler from moving a store past the command.
        __asm__ volatile("" ::: "memory");
        mfc_put(rows[side], job.counts + y * row_bytes, row_bytes, side, 0, 0);
    }
    wait_for(1 << 0 | 1 << 1);
    return 0;
}
