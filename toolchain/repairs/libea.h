/* What our replacements for functions of newlib's <ea.h> share. Part of cell-spe: MIT OR Apache-2.0. */
#include <ea.h>

#ifdef __EA64__
#define WIDTH "64"
#else
#define WIDTH "32"
#endif

/* Objects built with the Cell SDK call each function by a name that includes the width of a pointer. */
#define SDK_NAME(function) extern __typeof__(function) function##_sdk __asm__("__" #function WIDTH) __attribute__((alias(#function)))
