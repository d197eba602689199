/* The library's functions of 32-bit lanes. */
#include "define.h"

SM_SINGLE_FUNCTIONS(DEFINE)
