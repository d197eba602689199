/* OpenCL C for spu-gcc. The source pass puts this before a kernel's preprocessed text. */
#pragma GCC system_header
/* The built-in functions serve signed and unsigned types with one text. */
#pragma GCC diagnostic ignored "-Wtype-limits"
/* `const __constant` is good OpenCL. */
#pragma GCC diagnostic ignored "-Wduplicate-decl-specifier"

#include <spu_intrinsics.h>

#include "state.h"

#define __CL_INLINE static inline __attribute__((always_inline, artificial))

#include "types.h"

#include "vectors.h"

#include "math.h"
#include "work.h"

#define bool _Bool
#define true 1
#define false 0

/* Each kernel is compiled into the loop of its entry. */
#define __kernel static inline __attribute__((always_inline))
/* GCC does not know `__ea` as the first word after a loop or an `if`. */
#define __global __attribute__(()) __ea
#define __constant const
#define __local
#define __private
#define kernel __kernel
#define global __global
#define constant __constant
#define local __local
#define private __private

int printf(const char *format, ...);

static inline void __cl_flush_output(void)
{
    extern int __cl_fflush(void *stream) __asm__("fflush");
    __cl_fflush(0);
}

#define printf(...) (__cl_after_launch = __cl_flush_output, printf(__VA_ARGS__))

/* What follows is for the code that the source pass writes. */

/* A section that is not loaded. The `#` hides the flags that GCC adds from the assembler. */
#define __CL_UNLOADED(name, type) __attribute__((used, section(name ",\"\",@" type " #")))

/* The linker script lays all kernels' variables over each other. */
#define __CL_LOCAL_VARIABLE(kernel) static __CL_UNLOADED(".local." kernel, "nobits")

/* GCC goes wrong if it moves a struct straight between __global memory and a call's registers. */
#define __CL_PRIVATE_ARGUMENT(x)             \
    ({                                       \
        __CL_VALUE_TYPE(x) __cl_given = (x); \
        __cl_given;                          \
    })
#define __CL_PRIVATE_RESULT(call)         \
    ({                                    \
        __auto_type __cl_returned = call; \
        __cl_returned;                    \
    })

/* GCC gives a struct's address space to the elements of a member, but not to its arrays and rows. This builds
   their types afresh. Whatever is no array of __global memory is left as it is. */
#define __CL_ARRAY_MEMBER(x)                                                                         \
    __builtin_choose_expr(                                                                           \
        __CL_IS_ARRAY(x), *({                                                                        \
            __auto_type __cl_array = &__CL_IF_ARRAY(x);                                              \
            typedef __typeof__(*__cl_array) __cl_0;                                                  \
            typedef __CL_ELEMENT(__cl_0) __cl_1;                                                     \
            typedef __CL_ELEMENT(__cl_1) __cl_2;                                                     \
            typedef __CL_ELEMENT(__cl_2) __cl_3;                                                     \
            typedef __CL_ELEMENT(__cl_3) __cl_4;                                                     \
            _Static_assert(!__CL_IS_ARRAY(*(__cl_4 *)0),                                             \
                           "a member of five dimensions needs all its subscripts");                  \
            typedef __CL_REBUILD(__cl_3, __cl_4) __cl_new_3;                                         \
            typedef __CL_REBUILD(__cl_2, __cl_new_3) __cl_new_2;                                     \
            typedef __CL_REBUILD(__cl_1, __cl_new_2) __cl_new_1;                                     \
            __builtin_choose_expr(__CL_IS_GLOBAL((__cl_4 *)0),                                       \
                                  (__CL_REBUILD(__cl_0, __cl_new_1) *)(uint)__cl_array, __cl_array); \
        }),                                                                                          \
        (x))
#define __CL_IS_ARRAY(x) (!__builtin_types_compatible_p(__typeof__(x), __typeof__((void)0, (x))))
extern char __cl_some_array[1];
#define __CL_IF_ARRAY(x) __builtin_choose_expr(__CL_IS_ARRAY(x), (x), __cl_some_array)
/* These two give `type` itself if it is no array. */
#define __CL_ELEMENT(type) \
    __typeof__(__builtin_choose_expr(__CL_IS_ARRAY(*(type *)0), __CL_IF_ARRAY(*(type *)0)[0], *(type *)0))
#define __CL_REBUILD(type, element)                             \
    __typeof__(__builtin_choose_expr(__CL_IS_ARRAY(*(type *)0), \
                                     *(element(*)[sizeof(type) / sizeof(element)])0, *(type *)0))

/* The label keeps the first barrier's branch in reach, however much code comes before this kernel. */
#define __CL_ENTRY_WITH_BARRIERS(arguments, call)         \
    __asm__ volatile("77:");                              \
    for (;;) {                                            \
        arguments;                                        \
        call;                                             \
        __CL_SWITCH(__CL_PLACE_CODE(__CL_END_OF_KERNEL)); \
    }

#define __CL_ENTRY(arguments, call)                                                                        \
    for (;;) {                                                                                             \
        unsigned long __cl_length = __cl_next_row(), __cl_linear = __cl_item->linear_id.value, __cl_x = 0; \
        arguments;                                                                                         \
        do {                                                                                               \
            __cl_running = __cl_item->id[0].value = __cl_x;                                                \
            __cl_item->linear_id.value = __cl_linear + __cl_x;                                             \
            call;                                                                                          \
        } while (__builtin_expect(++__cl_x != __cl_length, 1));                                            \
    }
