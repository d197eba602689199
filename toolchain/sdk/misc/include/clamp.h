/* libmisc's inline minimums, maximums and clamps.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_CLAMP_H
#define CELL_SPE_CLAMP_H

#include "misc/types.h"

/* IBM's SPU code clamps by converting to fixed point, which stops just short of 1. */
#ifdef __SPU__
#define _MISC_ONE 0.999999940395355224609375f
#else
#define _MISC_ONE 1.0f
#endif

static __inline__ float _clamp(float x, float min, float max) { return x < min ? min : x > max ? max : x; }
static __inline__ float _clamp_0_to_1(float x) { return _clamp(x, 0, _MISC_ONE); }
static __inline__ float _clamp_minus1_to_1(float x) { return _clamp(x, -1, _MISC_ONE); }

#ifdef _MISC_HAS_VECTORS

static __inline__ _misc_ints _misc_select(_misc_ints mask, _misc_ints a, _misc_ints b) { return (mask & a) | (~mask & b); }

static __inline__ _misc_floats _misc_splat(float x)
{
    _misc_floats all = {x, x, x, x};
    return all;
}

static __inline__ _misc_ints _max_int_v(_misc_ints a, _misc_ints b) { return _misc_select(a > b, a, b); }
static __inline__ _misc_ints _min_int_v(_misc_ints a, _misc_ints b) { return _misc_select(a > b, b, a); }

static __inline__ _misc_floats _max_float_v(_misc_floats a, _misc_floats b)
{
    return (_misc_floats)_misc_select(a > b, (_misc_ints)a, (_misc_ints)b);
}

static __inline__ _misc_floats _min_float_v(_misc_floats a, _misc_floats b)
{
    return (_misc_floats)_misc_select(a > b, (_misc_ints)b, (_misc_ints)a);
}

static __inline__ _misc_floats _clamp_v(_misc_floats x, _misc_floats min, _misc_floats max)
{
    return _min_float_v(_max_float_v(x, min), max);
}

static __inline__ _misc_floats _clamp_0_to_1_v(_misc_floats x) { return _clamp_v(x, _misc_splat(0), _misc_splat(_MISC_ONE)); }

static __inline__ _misc_floats _clamp_minus1_to_1_v(_misc_floats x)
{
    return _clamp_v(x, _misc_splat(-1), _misc_splat(_MISC_ONE));
}

#define _MISC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define _MISC_MIN(a, b) ((a) > (b) ? (b) : (a))

static __inline__ float _max_vec_float3(_misc_floats v) { return _MISC_MAX(_MISC_MAX(v[0], v[1]), v[2]); }
static __inline__ float _max_vec_float4(_misc_floats v) { return _MISC_MAX(_max_vec_float3(v), v[3]); }
static __inline__ int _max_vec_int3(_misc_ints v) { return _MISC_MAX(_MISC_MAX(v[0], v[1]), v[2]); }
static __inline__ int _max_vec_int4(_misc_ints v) { return _MISC_MAX(_max_vec_int3(v), v[3]); }
static __inline__ float _min_vec_float3(_misc_floats v) { return _MISC_MIN(_MISC_MIN(v[0], v[1]), v[2]); }
static __inline__ float _min_vec_float4(_misc_floats v) { return _MISC_MIN(_min_vec_float3(v), v[3]); }
static __inline__ int _min_vec_int3(_misc_ints v) { return _MISC_MIN(_MISC_MIN(v[0], v[1]), v[2]); }
static __inline__ int _min_vec_int4(_misc_ints v) { return _MISC_MIN(_min_vec_int3(v), v[3]); }

#endif

#endif
