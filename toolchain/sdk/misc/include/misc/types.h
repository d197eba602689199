/* libmisc's vectors. They are the SPU's and AltiVec's own types, spelt so that every processor has them.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_MISC_TYPES_H
#define CELL_SPE_MISC_TYPES_H

typedef float _misc_floats __attribute__((vector_size(16)));
typedef int _misc_ints __attribute__((vector_size(16)));
typedef unsigned int _misc_uints __attribute__((vector_size(16)));
typedef unsigned char _misc_bytes __attribute__((vector_size(16)));

/* Without AltiVec, a PowerPC program passes vectors in another way than the library expects. */
#if !defined __powerpc__ || defined __ALTIVEC__
#define _MISC_HAS_VECTORS
#endif

#endif
