/* The cases of differential.c, which includes this once for each SPACE. NAME tells the two copies
   of a helper apart, and NUMBER is an integer as wide as a pointer. */
#include "scalars.h"
#ifndef SCALARS_ONLY
#include "aggregates.h"
#endif
