/* MASSV's functions of floats. */
#include <simdmath/inline.h>

typedef float Element;
#define PAIR MASSV_PAIR(float)
#define NAME(name) vs##name
#define SM_SUFFIX f4
#ifdef __SPU__
#define GROUP 4
#else
/* AltiVec has a quarter of the SPU's registers. */
#define GROUP 2
#endif

#include "arrays.h"
