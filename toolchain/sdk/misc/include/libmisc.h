/* libmisc, for the SPU and the host. Most functions have an inline version, with a leading underscore, in a header of
 * their own name.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_LIBMISC_H
#define CELL_SPE_LIBMISC_H

#include <stdint.h>

#include "malloc_align.h"
#include "misc/types.h"

#ifdef __cplusplus
extern "C" {
#endif

void *malloc_align(size_t size, unsigned int log2_align);
void free_align(void *block);
void *calloc_align(size_t count, size_t size, unsigned int log2_align);
void *realloc_align(void *old, size_t size, unsigned int log2_align);

float clamp(float x, float min, float max);
float clamp_0_to_1(float x);
float clamp_minus1_to_1(float x);
float rand_0_to_1(void);
float rand_minus1_to_1(void);

#ifdef _MISC_HAS_VECTORS
_misc_ints max_int_v(_misc_ints a, _misc_ints b);
_misc_ints min_int_v(_misc_ints a, _misc_ints b);
_misc_floats max_float_v(_misc_floats a, _misc_floats b);
_misc_floats min_float_v(_misc_floats a, _misc_floats b);
_misc_floats clamp_v(_misc_floats x, _misc_floats min, _misc_floats max);
_misc_floats clamp_0_to_1_v(_misc_floats x);
_misc_floats clamp_minus1_to_1_v(_misc_floats x);
float max_vec_float3(_misc_floats v);
float max_vec_float4(_misc_floats v);
int max_vec_int3(_misc_ints v);
int max_vec_int4(_misc_ints v);
float min_vec_float3(_misc_floats v);
float min_vec_float4(_misc_floats v);
int min_vec_int3(_misc_ints v);
int min_vec_int4(_misc_ints v);
_misc_bytes load_vec_unaligned(unsigned char *address);
void store_vec_unaligned(unsigned char *address, _misc_bytes bytes);
void srand_v(_misc_uints seed);
_misc_ints rand_v(void);
_misc_floats rand_0_to_1_v(void);
_misc_floats rand_minus1_to_1_v(void);
#endif

#ifdef __SPU__
/* These take any size and alignment, and return the size once the copy is complete. */
size_t copy_to_ls(uint32_t to, uint64_t from, size_t size);
size_t copy_from_ls(uint64_t to, uint32_t from, size_t size);
#endif

#ifdef __cplusplus
}
#endif

/* A program that only calls these needs no -lmisc. */
#define malloc_align(size, log2_align) _malloc_align(size, log2_align)
#define free_align(block) _free_align(block)
#define calloc_align(count, size, log2_align) _calloc_align(count, size, log2_align)
#define realloc_align(old, size, log2_align) _realloc_align(old, size, log2_align)

#endif
