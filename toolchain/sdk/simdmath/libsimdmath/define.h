/* Makes a function of the library from its inline form. */
#include <simdmath/inline.h>

#define DEFINE(result, name, parameters, arguments) \
    result name parameters { return _##name arguments; }
