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
