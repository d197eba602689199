// y += factor * x, four elements at a time.
// spu-image: saxpy.elf

#include "../../spu/spe_offload.h"

static void saxpy(const float *factor, const spe_tile *tile)
{
    const vector float a = spu_splats(*factor), *x = tile->data[0];
    vector float *y = tile->data[1];
    for (uint32_t i = 0; i < (tile->count + 3) / 4; i++)
        y[i] = spu_madd(a, x[i], y[i]);
}
SPE_OFFLOAD_LOOP(saxpy, float, SPE_IN(float), SPE_INOUT(float));
