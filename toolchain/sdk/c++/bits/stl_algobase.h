// The standard header, and those that GCC 4.1's brought with it. Part of cell-spe: MIT OR Apache-2.0.

#include_next <bits/stl_algobase.h>

#if __cplusplus < 201103L
#include <climits>
#include <cstdlib>
#include <cstring>
#include <stdint.h>
#endif
