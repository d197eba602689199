// The vector operations of the kernels: SPU intrinsics there, and the best 128-bit equivalent on the host.
// With PORTABLE, the SPU gets the host's plain C too, which is how two compilers for it are compared.
//
// Lanes are numbered in memory order on both. No kernel views one vector with two lane widths, so byte
// order never shows. The two compilers round decimal constants differently, so constants must be exact.
#ifndef SIMD_H
#define SIMD_H

#include "kernel.h"

#if defined __SPU__ && !defined PORTABLE
#include <spu_intrinsics.h>

#define WORD_BYTES(lane) 4 * (lane), 4 * (lane) + 1, 4 * (lane) + 2, 4 * (lane) + 3
#define shuffle_words(a, b, i, j, k, l) \
    spu_shuffle(a, b, ((vec_uchar16){WORD_BYTES(i), WORD_BYTES(j), WORD_BYTES(k), WORD_BYTES(l)}))
#define shuffle_bytes(a, b, control) spu_shuffle(a, b, control)
#define permute_bytes(a, control) spu_shuffle(a, a, control)
#define select_bytes(a, b, selector, bit) spu_sel(a, b, spu_cmpeq(spu_and(selector, bit), bit))
#define multiply_add(a, b, c) spu_madd(a, b, c)
#define multiply_add_double(a, b, c) spu_madd(a, b, c)
#define multiply_subtract(a, b, c) spu_msub(a, b, c)
#define subtract_product(a, b, c) spu_nmsub(a, b, c)
#define estimate_reciprocal_root(a) spu_rsqrte(a)
#define greater(a, b) spu_cmpgt(a, b)
#define any(mask) spu_extract(spu_gather(mask), 0)
#define rotate_left(a, count) spu_rl(a, count)
#define rotate_lanes_left(a, counts) spu_rl(a, (vec_int4)(counts))
#define shift_lanes_left(a, counts) spu_sl(a, counts)
#define shift_lanes_right(a, counts) spu_rlmask(a, -(vec_int4)(counts))

#else
#include <math.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

typedef uint8_t vec_uchar16 __attribute__((vector_size(16)));
typedef uint32_t vec_uint4 __attribute__((vector_size(16)));
typedef float vec_float4 __attribute__((vector_size(16)));
typedef double vec_double2 __attribute__((vector_size(16)));

#ifdef __clang__
#define shuffle_words(a, b, i, j, k, l) __builtin_shufflevector(a, b, i, j, k, l)
#else
#define shuffle_words(a, b, i, j, k, l) __builtin_shuffle(a, b, (vec_uint4){i, j, k, l})
#endif

#if defined __AVX2__ && defined __FMA__
#define permute_bytes(a, control) ((vec_uchar16)_mm_shuffle_epi8((__m128i)(a), (__m128i)(control)))
#define select_bytes(a, b, selector, bit)                     \
    ((vec_uchar16)_mm_blendv_epi8((__m128i)(a), (__m128i)(b), \
                                  _mm_slli_epi16((__m128i)(selector), 7 - __builtin_ctz(bit))))
#define multiply_add(a, b, c) _mm_fmadd_ps(a, b, c)
#define multiply_add_double(a, b, c) _mm_fmadd_pd(a, b, c)
#define estimate_reciprocal_root(a) _mm_rsqrt_ps(a)
#define any(mask) _mm_movemask_ps((__m128)(mask))
#define shift_lanes_right_or_out(a, counts) ((vec_uint4)_mm_srlv_epi32((__m128i)(a), (__m128i)(counts)))

static inline vec_uint4 rotate_left(vec_uint4 a, int count) {
    vec_uchar16 by_8 = {3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14};
    vec_uchar16 by_16 = {2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13};
    if (count == 8 || count == 16) return (vec_uint4)permute_bytes(a, count == 8 ? by_8 : by_16);
    return a << count | a >> (32 - count);
}

#else
#define EACH_LANE(vector, value)                                  \
    ({                                                            \
        __typeof__((vector) + 0) result;                          \
        for (size_t lane = 0; lane < LENGTH_OF(result); lane++) { \
            result[lane] = value;                                 \
        }                                                         \
        result;                                                   \
    })
#define LENGTH_OF(vector) (sizeof(vector) / sizeof(vector)[0])

static inline vec_uchar16 permute_bytes(vec_uchar16 a, vec_uchar16 control) {
    return EACH_LANE(a, a[control[lane] & 15]);
}
static inline vec_uchar16 select_bytes(vec_uchar16 a, vec_uchar16 b, vec_uchar16 selector, uint8_t bit) {
    return a ^ ((a ^ b) & (vec_uchar16)((selector & bit) == bit));
}
static inline vec_float4 multiply_add(vec_float4 a, vec_float4 b, vec_float4 c) {
    return EACH_LANE(a, fmaf(a[lane], b[lane], c[lane]));
}
static inline vec_double2 multiply_add_double(vec_double2 a, vec_double2 b, vec_double2 c) {
    return EACH_LANE(a, fma(a[lane], b[lane], c[lane]));
}
static inline vec_float4 estimate_reciprocal_root(vec_float4 a) { return EACH_LANE(a, 1 / sqrtf(a[lane])); }
static inline int any(vec_uint4 mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }
static inline vec_uint4 rotate_left(vec_uint4 a, int count) { return a << count | a >> (32 - count); }
#define shift_lanes_right_or_out(a, counts) ((a) >> ((counts) & 31))
#endif

#define multiply_subtract(a, b, c) multiply_add(a, b, -(c))
#define subtract_product(a, b, c) multiply_add(-(a), b, c)
#define greater(a, b) ((vec_uint4)((a) > (b)))
#define shift_lanes_left(a, counts) ((a) << (counts))
#define shift_lanes_right(a, counts) ((a) >> (counts))

// Each control byte is below 32.
static inline vec_uchar16 shuffle_bytes(vec_uchar16 a, vec_uchar16 b, vec_uchar16 control) {
    return select_bytes(permute_bytes(a, control), permute_bytes(b, control), control, 16);
}

// A shift by 32 may give either 0 or `a`: the rotation is the same.
static inline vec_uint4 rotate_lanes_left(vec_uint4 a, vec_uint4 counts) {
    counts &= 31;
    return a << counts | shift_lanes_right_or_out(a, 32 - counts);
}
#endif

#define splat_lane(a, lane) shuffle_words(a, a, lane, lane, lane, lane)
#define interleave_first(a, b) shuffle_words(a, b, 0, 4, 1, 5)
#define interleave_last(a, b) shuffle_words(a, b, 2, 6, 3, 7)

static inline vec_float4 splat_float(float x) { return (vec_float4){x, x, x, x}; }
static inline vec_uint4 splat_word(uint32_t x) { return (vec_uint4){x, x, x, x}; }

static inline void random_floats(vec_float4 *vectors, size_t count) {
    for (size_t i = 0; i < 4 * count; i++) vectors[i / 4][i % 4] = random_float();
}

static inline void random_words(vec_uint4 *vectors, size_t count) {
    for (size_t i = 0; i < 4 * count; i++) vectors[i / 4][i % 4] = random_word();
}

#endif
