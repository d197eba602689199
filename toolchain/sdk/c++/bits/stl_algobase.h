// The standard header, and those that GCC 4.1's brought with it. Part of cell-spe: MIT OR Apache-2.0.

#include_next <bits/stl_algobase.h>

#if __cplusplus <= 201103L
#include <cctype>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <stdint.h>
#ifndef __SPU__
#include <pthread.h>
#include <unistd.h>
#endif
#endif
