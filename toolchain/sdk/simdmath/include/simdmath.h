/* The SIMD Math library: link with -lsimdmath. <simdmath/NAME.h> has the inline form of each function, _NAME. */
#ifndef _SIMDMATH_H_
#define _SIMDMATH_H_

#if defined __SPU__
#include <spu_intrinsics.h>
#elif defined __ALTIVEC__
#include <altivec.h>
#else
#error "SIMD Math is for the SPU, or for the PPU with -maltivec"
#endif

/* Each is the nearest double to the constant that <math.h> calls M_ and the rest of its name. */
#define SM_E 2.718281828459045
#define SM_LOG2E 1.4426950408889634
#define SM_LOG10E 0.4342944819032518
#define SM_LN2 0.6931471805599453
#define SM_LN10 2.302585092994046
#define SM_PI 3.141592653589793
#define SM_PI_2 1.5707963267948966
#define SM_PI_4 0.7853981633974483
#define SM_1_PI 0.3183098861837907
#define SM_2_PI 0.6366197723675814
#define SM_2_SQRTPI 1.1283791670955126
#define SM_SQRT2 1.4142135623730951
#define SM_SQRT1_2 0.7071067811865476

typedef struct divi4_s {
    __vector signed int quot, rem;
} divi4_t;

typedef struct divu4_s {
    __vector unsigned int quot, rem;
} divu4_t;

#ifdef __SPU__
typedef struct lldivi2_s {
    __vector signed long long quot, rem;
} lldivi2_t;

typedef struct lldivu2_s {
    __vector unsigned long long quot, rem;
} lldivu2_t;

typedef struct llroundf4_s {
    __vector signed long long vll[2];
} llroundf4_t;
#endif

#include <simdmath/functions.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SM_DECLARE(result, name, parameters, arguments) result name parameters;
SM_SINGLE_FUNCTIONS(SM_DECLARE)
#ifdef __SPU__
SM_DOUBLE_FUNCTIONS(SM_DECLARE)
#endif

#ifdef __cplusplus
}
#endif

#endif
