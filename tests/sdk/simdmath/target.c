/* Answers judge.c's requests on the SPU or the PPU. */
#include <massv.h>
#include <simdmath.h>
#include <unistd.h>

#include "functions.h"

#if INLINE && !SPU
/* QEMU's estimates are exact. These are as far out as AltiVec allows, one part in 4096, with a sign that varies. */
static vector float spoiled(vector float estimate) {
    vector signed int sign = (vector signed int)estimate << 27 & ~0x7fffffff;
    vector float error = (vector float)((vector signed int)vec_splats(0x1.ffp-13f) | sign);
    return vec_madd(estimate, error + 1, (vector float)vec_splats(~0x7fffffff));
}
#undef vec_re
#undef vec_rsqrte
#define vec_re(x) spoiled(__builtin_altivec_vrefp(x))
#define vec_rsqrte(x) spoiled(__builtin_altivec_vrsqrtefp(x))
#endif

#if INLINE
#include <simdmath/sinf4.h>
#define CALL(name) _##name
#else
#define CALL(name) name
#endif

#if DOUBLE
typedef double Element;
#else
typedef float Element;
#endif

#if DOUBLE && SPU
typedef vector double Real;
typedef vector signed long long Signed;
typedef vector unsigned long long Unsigned;
#else
typedef vector float Real;
typedef vector signed int Signed;
typedef vector unsigned int Unsigned;
#endif

static struct {
    unsigned index;
    Real x[VECTORS], y[VECTORS], z[VECTORS];
} in;

static struct {
    unsigned ticks;
    Real first[VECTORS], second[VECTORS];
} out;

#define COUNT (&(int){VECTORS * 16 / sizeof(Element)})
#define EACH(...)                       \
    for (int i = 0; i < VECTORS; i++) { \
        __VA_ARGS__;                    \
    }
#define UNARY(f) EACH(out.first[i] = (Real)CALL(f)(in.x[i]))
#define BINARY(f) EACH(out.first[i] = (Real)CALL(f)(in.x[i], in.y[i]))
#define TERNARY(f) EACH(out.first[i] = CALL(f)(in.x[i], in.y[i], in.z[i]))
#define SINCOS(f) EACH(CALL(f)(in.x[i], out.first + i, out.second + i))
#define TO_REAL(f) EACH(out.first[i] = CALL(f)(in.x[i], out.second + i))
#define TO_INTEGER(f) EACH(Signed n; out.first[i] = CALL(f)(in.x[i], &n); out.second[i] = (Real)n)
#define REMQUO(f) EACH(Signed n; out.first[i] = CALL(f)(in.x[i], in.y[i], &n); out.second[i] = (Real)n)
#define WITH_INTEGER(f) EACH(out.first[i] = CALL(f)(in.x[i], (Signed)in.y[i]))
#define OF_SIGNED(f) EACH(out.first[i] = (Real)CALL(f)((Signed)in.x[i]))
#define DIVIDE(f, type) \
    EACH(__auto_type both = CALL(f)((type)in.x[i], (type)in.y[i]); out.first[i] = (Real)both.quot; out.second[i] = (Real)both.rem)
#define DIVIDE_SIGNED(f) DIVIDE(f, Signed)
#define DIVIDE_UNSIGNED(f) DIVIDE(f, Unsigned)
#define TO_DOUBLEWORDS(f)                                                                    \
    EACH(llroundf4_t all = CALL(f)(in.x[i]); Real a = (Real)all.vll[0], b = (Real)all.vll[1]; \
         out.first[i] = __builtin_shuffle(a, b, (Unsigned){0, 2, 4, 6});                     \
         out.second[i] = __builtin_shuffle(a, b, (Unsigned){1, 3, 5, 7}))
#define ARRAY_UNARY(f) f((Element *)out.first, (Element *)in.x, COUNT);
#define ARRAY_BINARY(f) f((Element *)out.first, (Element *)in.x, (Element *)in.y, COUNT);
#define ARRAY_SINCOS(f) f((Element *)out.first, (Element *)out.second, (Element *)in.x, COUNT);

#define ENTRY(name, shape, ...) \
    static void call_##name(void) { shape(name) }
VECTOR_FUNCTIONS ARRAY_FUNCTIONS
#undef ENTRY

#define ENTRY(name, ...) call_##name,
static void (*const calls[])(void) = {VECTOR_FUNCTIONS ARRAY_FUNCTIONS};

int main(void) {
    while (read(0, &in, sizeof in) == sizeof in) {
#if SPU
        spu_writech(SPU_WrDec, -1);
        calls[in.index]();
        out.ticks = ~spu_readch(SPU_RdDec);
#else
        calls[in.index]();
#endif
        if (write(1, &out, sizeof out) != sizeof out)
            return 1;
    }
    return 0;
}
