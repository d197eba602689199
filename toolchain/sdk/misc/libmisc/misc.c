/* libmisc: each function calls its inline version. Part of cell-spe: MIT OR Apache-2.0. */

#include <clamp.h>
#include <libmisc.h>
#include <load_vec_unaligned.h>
#include <rand_v.h>

#undef malloc_align
#undef free_align
#undef calloc_align
#undef realloc_align

void *malloc_align(size_t size, unsigned int log2_align) { return _malloc_align(size, log2_align); }
void free_align(void *block) { _free_align(block); }
void *calloc_align(size_t count, size_t size, unsigned int log2_align)
{
    return _calloc_align(count, size, log2_align);
}
void *realloc_align(void *old, size_t size, unsigned int log2_align) { return _realloc_align(old, size, log2_align); }

float clamp(float x, float min, float max) { return _clamp(x, min, max); }
float clamp_0_to_1(float x) { return _clamp_0_to_1(x); }
float clamp_minus1_to_1(float x) { return _clamp_minus1_to_1(x); }
float rand_0_to_1(void) { return _rand_0_to_1(); }
float rand_minus1_to_1(void) { return _rand_minus1_to_1(); }

_misc_ints max_int_v(_misc_ints a, _misc_ints b) { return _max_int_v(a, b); }
_misc_ints min_int_v(_misc_ints a, _misc_ints b) { return _min_int_v(a, b); }
_misc_floats max_float_v(_misc_floats a, _misc_floats b) { return _max_float_v(a, b); }
_misc_floats min_float_v(_misc_floats a, _misc_floats b) { return _min_float_v(a, b); }
_misc_floats clamp_v(_misc_floats x, _misc_floats min, _misc_floats max) { return _clamp_v(x, min, max); }
_misc_floats clamp_0_to_1_v(_misc_floats x) { return _clamp_0_to_1_v(x); }
_misc_floats clamp_minus1_to_1_v(_misc_floats x) { return _clamp_minus1_to_1_v(x); }
float max_vec_float3(_misc_floats v) { return _max_vec_float3(v); }
float max_vec_float4(_misc_floats v) { return _max_vec_float4(v); }
int max_vec_int3(_misc_ints v) { return _max_vec_int3(v); }
int max_vec_int4(_misc_ints v) { return _max_vec_int4(v); }
float min_vec_float3(_misc_floats v) { return _min_vec_float3(v); }
float min_vec_float4(_misc_floats v) { return _min_vec_float4(v); }
int min_vec_int3(_misc_ints v) { return _min_vec_int3(v); }
int min_vec_int4(_misc_ints v) { return _min_vec_int4(v); }
_misc_bytes load_vec_unaligned(unsigned char *address) { return _load_vec_unaligned(address); }
void store_vec_unaligned(unsigned char *address, _misc_bytes bytes) { _store_vec_unaligned(address, bytes); }
void srand_v(_misc_uints seed) { _srand_v(seed); }
_misc_ints rand_v(void) { return _rand_v(); }
_misc_floats rand_0_to_1_v(void) { return _rand_0_to_1_v(); }
_misc_floats rand_minus1_to_1_v(void) { return _rand_minus1_to_1_v(); }
