/* The inline form of every SIMD Math function. The compiler emits only those that are used. */
#ifndef _SIMDMATH_INLINE_H_
#define _SIMDMATH_INLINE_H_

#include <simdmath.h>

#ifdef __SPU__
#include <simdmath/lanes/spu_double.h>
#include <simdmath/generic/all.h>
#include <simdmath/lanes/spu_single.h>
#else
#include <simdmath/lanes/altivec.h>
#endif
#include <simdmath/generic/all.h>

#include <simdmath/words.h>
#ifdef __SPU__
#include <simdmath/doublewords.h>
#endif

#endif
