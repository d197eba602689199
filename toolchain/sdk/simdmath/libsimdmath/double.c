/* The library's functions of 64-bit lanes. */
#ifdef __SPU__
#include "define.h"

SM_DOUBLE_FUNCTIONS(DEFINE)
#endif
