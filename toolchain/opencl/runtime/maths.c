/* The vector forms of the maths functions. The compiler calls `__cl_vector_NAME` for the lanes of `__cl_map_NAME`. */
#include <simdmath/inline.h>

#define SM_SUFFIX f4
#define SM_DOUBLE 0
#define SM_IEEE 0
#define VECTOR(name) __attribute__((always_inline)) __cl_vector_##name##_float
#include "maths.h"

/* OpenCL's goes to the nearest even integer, where the SPU's arithmetic truncates. */
sm_real VECTOR(rint)(sm_real x)
{
    sm_real whole = sm_trunc(x), rest = sm_abs(sm_sub(x, whole));
    return SM(_round_away_if)(sm_above(rest, sm_k(0.5)) | (sm_same(rest, sm_k(0.5)) & sm_is_odd(whole)), x);
}

/* One Newton step is enough for the embedded profile. */
sm_real VECTOR(rsqrt)(sm_real x) { return sm_rsqrt_near(x); }
sm_real VECTOR(exact_rsqrt)(sm_real x) { return SM(rsqrt)(x); }
sm_real VECTOR(fast_sqrt)(sm_real x) { return _sqrtf4_fast(x); }
sm_real VECTOR(fast_recip)(sm_real x) { return sm_recip_near(x); }

#undef SM_SUFFIX
#undef SM_DOUBLE
#undef SM_IEEE
#undef VECTOR
#define SM_SUFFIX d2
#define SM_DOUBLE 1
#define SM_IEEE 1
#define VECTOR(name) __attribute__((always_inline)) __cl_vector_##name##_double
#include "maths.h"

sm_real VECTOR(rint)(sm_real x) { return SM(rint)(x); }
sm_real VECTOR(rsqrt)(sm_real x) { return SM(rsqrt)(x); }
sm_real VECTOR(exact_rsqrt)(sm_real x) { return SM(rsqrt)(x); }
