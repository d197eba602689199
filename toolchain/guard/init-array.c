/* Runs a program's constructors and destructors, for a toolchain without our repairs.
   Part of cell-spe: MIT OR Apache-2.0.

   A recent linker moves them from .ctors and .dtors to .init_array and .fini_array, which the SPU's start-up code
   does not read. It leaves in place those of an object with a name like crtbegin1.o, so that is this file's. */

typedef void function(void);

extern function *__init_array_start[] __attribute__((weak)), *__init_array_end[] __attribute__((weak));
extern function *__fini_array_start[] __attribute__((weak)), *__fini_array_end[] __attribute__((weak));

static __attribute__((constructor)) void construct(void)
{
    for (function **next = __init_array_start; next != __init_array_end; next++)
        (*next)();
}

static __attribute__((destructor)) void destroy(void)
{
    for (function **next = __fini_array_end; next != __fini_array_start;)
        (*--next)();
}
