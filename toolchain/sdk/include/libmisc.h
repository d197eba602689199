/* A stand-in for the aligned allocation of the Cell SDK's libmisc. Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_LIBMISC_H
#define CELL_SPE_LIBMISC_H

#include "malloc_align.h"

#define malloc_align _malloc_align
#define calloc_align _calloc_align
#define realloc_align _realloc_align
#define free_align _free_align

#endif
