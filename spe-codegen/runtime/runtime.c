// What compiled code may call: the operations that the SPU has no instruction for, and a small C library.
//
// A program gets only the functions that it uses. It may define one itself, since each is weak.
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((weak))

typedef unsigned __int128 uint128_t;
typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef uint32_t Words __attribute__((vector_size(16)));
typedef float Singles __attribute__((vector_size(16)));

// The back end turns each of these into its instruction.
#define PURE __attribute__((const))
PURE Bytes __spu_fsmb(uint32_t bits);
PURE Bytes __spu_selb(Bytes if_clear, Bytes if_set, Bytes mask);
PURE Bytes __spu_shufb(Bytes first, Bytes second, Bytes control);
PURE Singles __spu_frest(Singles);
PURE Singles __spu_fi(Singles, Singles estimate);
PURE Singles __spu_fma(Singles, Singles, Singles);
PURE Singles __spu_fnms(Singles, Singles, Singles);
void __spu_sync(void);
int32_t __spu_reserve(uint32_t bytes);

#define REINTERPRET(from, to, value) ((union { from in; to out; }){value}.out)

#include "integers.h"
#include "strings.h"

#include "wide.h"

#include "floats.h"
#include "heap.h"
#include "process.h"
#include "stdio.h"
