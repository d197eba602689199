/* MASSV, which applies a function to arrays: link with -lmassv. Each call takes the result, the arguments, and a pointer
   to the number of elements. Names that start with vs are for floats, and the others for doubles. */
#ifndef _MASSV_H_
#define _MASSV_H_

#if !defined __SPU__ && !defined __cplusplus
#include <complex.h>
#endif

/* Each entry is X(MASSV's name, SIMD Math's name). */
#define MASSV_UNARY(X)                                                                                      \
    X(acos, acos) X(acosh, acosh) X(asin, asin) X(asinh, asinh) X(atan, atan) X(atanh, atanh) X(cbrt, cbrt) \
    X(cosh, cosh) X(erf, erf) X(erfc, erfc) X(exp, exp) X(exp2, exp2) X(expm1, expm1) X(lgamma, lgamma)     \
    X(log, log) X(log10, log10) X(log1p, log1p) X(log2, log2) X(qdrt, qdrt) X(rcbrt, rcbrt) X(rec, recip)   \
    X(rqdrt, rqdrt) X(rsqrt, rsqrt) X(sinh, sinh) X(sqrt, sqrt) X(tanh, tanh)
#define MASSV_TRIGONOMETRIC(X) X(cos, cos) X(sin, sin) X(tan, tan)
#define MASSV_BINARY(X) X(atan2, atan2) X(div, div) X(hypot, hypot) X(pow, pow)

/* The type of cosisin's pairs of cosine and sine. */
#ifdef __SPU__
#define MASSV_PAIR(type) type
#else
#define MASSV_PAIR(type) type _Complex
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define MASSV_DECLARE_UNARY(name, function) void vs##name(float *, float *, int *), v##name(double *, double *, int *);
#define MASSV_DECLARE_BINARY(name, function) \
    void vs##name(float *, float *, float *, int *), v##name(double *, double *, double *, int *);
MASSV_UNARY(MASSV_DECLARE_UNARY)
MASSV_TRIGONOMETRIC(MASSV_DECLARE_UNARY)
MASSV_BINARY(MASSV_DECLARE_BINARY)

void vssincos(float *__sines, float *__cosines, float *__x, int *__count);
void vsincos(double *__sines, double *__cosines, double *__x, int *__count);
__extension__ void vscosisin(MASSV_PAIR(float) *__pairs, float *__x, int *__count);
__extension__ void vcosisin(MASSV_PAIR(double) *__pairs, double *__x, int *__count);

/* Round towards zero, and to nearest with halves away from zero. */
void vdint(double *__result, double *__x, int *__count);
void vdnint(double *__result, double *__x, int *__count);

/* The number of bits that are set in an array of 32- or 64-bit integers. */
unsigned int vpopcnt4(void *__x, int *__count);
unsigned int vpopcnt8(void *__x, int *__count);

#ifdef __cplusplus
}
#endif

#endif
