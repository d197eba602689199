// GCC 4.1 had only C's `abs` outside `std`, so an unsigned argument was not ambiguous. Part of cell-spe: MIT OR Apache-2.0.

#include_next <bits/std_abs.h>

#if __cplusplus <= 201103L && !defined CELL_SPE_UNSIGNED_ABS
#define CELL_SPE_UNSIGNED_ABS
extern "C++" {
inline int abs(unsigned value) { return __builtin_abs(value); }
inline int abs(unsigned long value) { return __builtin_abs(value); }
inline int abs(unsigned long long value) { return __builtin_abs(value); }
}
#endif
