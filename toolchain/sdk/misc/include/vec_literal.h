/* The macros with which older SDKs wrote vector literals.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_VEC_LITERAL_H
#define CELL_SPE_VEC_LITERAL_H

#ifdef __SPU__
#include <spu_intrinsics.h>
#endif

#define VEC_LITERAL(type, ...) ((type){__VA_ARGS__})

#define _VEC_2(x) x, x
#define _VEC_4(x) _VEC_2(x), _VEC_2(x)
#define _VEC_8(x) _VEC_4(x), _VEC_4(x)
#define _VEC_16(x) _VEC_8(x), _VEC_8(x)
#define _VEC_SPLAT(element, lanes, x) VEC_LITERAL(__vector element, _VEC_##lanes(x))

#define VEC_SPLAT_S8(x) _VEC_SPLAT(signed char, 16, x)
#define VEC_SPLAT_U8(x) _VEC_SPLAT(unsigned char, 16, x)
#define VEC_SPLAT_S16(x) _VEC_SPLAT(signed short, 8, x)
#define VEC_SPLAT_U16(x) _VEC_SPLAT(unsigned short, 8, x)
#define VEC_SPLAT_S32(x) _VEC_SPLAT(signed int, 4, x)
#define VEC_SPLAT_U32(x) _VEC_SPLAT(unsigned int, 4, x)
#define VEC_SPLAT_F32(x) _VEC_SPLAT(float, 4, x)
#define VEC_SPLAT_S64(x) _VEC_SPLAT(signed long long, 2, x)
#define VEC_SPLAT_U64(x) _VEC_SPLAT(unsigned long long, 2, x)
#define VEC_SPLAT_F64(x) _VEC_SPLAT(double, 2, x)

#endif
