/* MASSV's functions of doubles. */
#ifdef __SPU__
#include <simdmath/inline.h>
#define SM_SUFFIX d2
#define GROUP 2
#else
#include "ppu_double.h"

#include <simdmath/generic/all.h>
#define SM_SUFFIX d1
#define GROUP 1
#endif

typedef double Element;
#define PAIR MASSV_PAIR(double)
#define NAME(name) v##name

#include "arrays.h"

UNARY(dint, trunc)
UNARY(dnint, round)
