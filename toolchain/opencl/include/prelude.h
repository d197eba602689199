/* What every file of OpenCL C sees first: clang's declarations of the built-in functions, and ours. */
#pragma clang system_header

#include <opencl-c.h>
#include <spu_intrinsics.h>

#ifndef __OPENCL_VERSION__
#define __OPENCL_VERSION__ 120
#endif
#define __EMBEDDED_PROFILE__ 1

/* clang's has the bits of the SPU's largest single, which is what an overflow gives. */
#undef NAN
#define NAN as_float(0x7fc00000)
/* The same as SIMD Math's. */
#undef FP_ILOGB0
#define FP_ILOGB0 (-INT_MAX)

/* These come from OpenCL C 2.0. */
#define __CL_DECLARE __attribute__((overloadable))
__CL_DECLARE size_t get_enqueued_local_size(uint axis);
__CL_DECLARE size_t get_global_linear_id(void);
__CL_DECLARE size_t get_local_linear_id(void);
__CL_DECLARE void work_group_barrier(cl_mem_fence_flags fences);
__CL_DECLARE int work_group_all(int holds);
__CL_DECLARE int work_group_any(int holds);

#define __CL_REDUCTIONS(T) __CL_DECLARE T work_group_reduce_add(T), work_group_reduce_min(T), work_group_reduce_max(T);
__CL_REDUCTIONS(int) __CL_REDUCTIONS(uint) __CL_REDUCTIONS(long) __CL_REDUCTIONS(ulong) __CL_REDUCTIONS(float) __CL_REDUCTIONS(double)
