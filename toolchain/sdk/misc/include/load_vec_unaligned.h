/* libmisc's inline loads and stores of a vector at any address.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_LOAD_VEC_UNALIGNED_H
#define CELL_SPE_LOAD_VEC_UNALIGNED_H

#include "misc/types.h"

static __inline__ _misc_bytes _load_vec_unaligned(unsigned char *address)
{
    _misc_bytes bytes;
    __builtin_memcpy(&bytes, address, sizeof bytes);
    return bytes;
}

static __inline__ void _store_vec_unaligned(unsigned char *address, _misc_bytes bytes)
{
    __builtin_memcpy(address, &bytes, sizeof bytes);
}

#endif
