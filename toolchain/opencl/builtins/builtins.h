/* OpenCL C's built-in functions. For each name that a program uses, spe-build expands `DEFINE_name`, which defines
   all its overloads. So no definition may call another name; what several share is a helper or a macro.

   Most are written for scalars. The compiler then makes work-items their lanes. */
#include <opencl-c-base.h>

#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static inline BUILTIN

#define AS(T, x) __builtin_astype((x), T)
#define BITS(T) (8 * (int)sizeof(T))
#define IS_SIGNED(T) ((T)-1 < 0)
#define IS_FLOAT(T) ((T)0.5f != 0)

/* Each calls M with a number of elements, which is empty for a scalar, and the rest. */
#define SCALAR(M, ...) M(, __VA_ARGS__)
#define VECTORS(M, ...) M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define SIZES(...) SCALAR(__VA_ARGS__) VECTORS(__VA_ARGS__)

/* Each calls FOR, one of those above, with M, a type, the signed and the unsigned integer of its size, and the rest. */
#define BOTH_SIGNS(FOR, M, T, ...) FOR(M, T, T, u##T, __VA_ARGS__) FOR(M, u##T, T, u##T, __VA_ARGS__)
#define NARROW(FOR, M, ...) BOTH_SIGNS(FOR, M, char, __VA_ARGS__) BOTH_SIGNS(FOR, M, short, __VA_ARGS__)
#define WORDS(FOR, M, ...) BOTH_SIGNS(FOR, M, int, __VA_ARGS__)
#define LONGS(FOR, M, ...) BOTH_SIGNS(FOR, M, long, __VA_ARGS__)
#define SINGLES(FOR, M, ...) FOR(M, float, int, uint, __VA_ARGS__)
#define DOUBLES(FOR, M, ...) FOR(M, double, long, ulong, __VA_ARGS__)
#define INTEGERS(...) NARROW(__VA_ARGS__) WORDS(__VA_ARGS__) LONGS(__VA_ARGS__)
#define FLOATS(...) SINGLES(__VA_ARGS__) DOUBLES(__VA_ARGS__)
#define NUMBERS(...) INTEGERS(__VA_ARGS__) FLOATS(__VA_ARGS__)

/* F(i, ...) for each element's index, with SEPARATOR() between them. */
#define COMMA() ,
#define EACH(SEPARATOR, F, ...) F(0, __VA_ARGS__)
#define EACH2(S, F, ...) F(0, __VA_ARGS__) S() F(1, __VA_ARGS__)
#define EACH3(S, F, ...) EACH2(S, F, __VA_ARGS__) S() F(2, __VA_ARGS__)
#define EACH4(S, F, ...) EACH3(S, F, __VA_ARGS__) S() F(3, __VA_ARGS__)
#define FOUR_MORE(S, F, n, ...) S() F(n, __VA_ARGS__) S() F(n + 1, __VA_ARGS__) S() F(n + 2, __VA_ARGS__) S() F(n + 3, __VA_ARGS__)
#define EACH8(S, F, ...) EACH4(S, F, __VA_ARGS__) FOUR_MORE(S, F, 4, __VA_ARGS__)
#define EACH16(S, F, ...) EACH8(S, F, __VA_ARGS__) FOUR_MORE(S, F, 8, __VA_ARGS__) FOUR_MORE(S, F, 12, __VA_ARGS__)

#define ON_X(i, f) f(x[i])
#define ON_XY(i, f) f(x[i], y[i])
#define ON_XYZ(i, f) f(x[i], y[i], z[i])

/* A function of one, two or three arguments of the result's type, as an expression in x, y and z. */
#define WHOLE_1(N, T, I, U, name, ...) BUILTIN T##N name(T##N x) { TYPES(N, T, I, U) return __VA_ARGS__; }
#define WHOLE_2(N, T, I, U, name, ...) BUILTIN T##N name(T##N x, T##N y) { TYPES(N, T, I, U) return __VA_ARGS__; }
#define WHOLE_3(N, T, I, U, name, ...) BUILTIN T##N name(T##N x, T##N y, T##N z) { TYPES(N, T, I, U) return __VA_ARGS__; }
/* The names that such an expression has for its types. */
#define TYPES(N, T, I, U) typedef T##N Own; typedef T Element; typedef I##N Signed; typedef U##N Unsigned;

/* The same for vectors, from the scalar function. */
#define APART_1(N, T, I, U, name) WHOLE_1(N, T, I, U, name, (Own)(EACH##N(COMMA, ON_X, name)))
#define APART_2(N, T, I, U, name) WHOLE_2(N, T, I, U, name, (Own)(EACH##N(COMMA, ON_XY, name)))
#define APART_3(N, T, I, U, name) WHOLE_3(N, T, I, U, name, (Own)(EACH##N(COMMA, ON_XYZ, name)))
#define ELEMENTWISE(arity, SET, name, ...) SET(SCALAR, WHOLE_##arity, name, __VA_ARGS__) SET(VECTORS, APART_##arity, name)

/* Calls M with each address space that can be written, and the rest. */
#define WRITABLE(M, ...) M(__global, __VA_ARGS__) M(__local, __VA_ARGS__) M(__private, __VA_ARGS__)
#define READABLE(M, ...) M(__constant, __VA_ARGS__) WRITABLE(M, __VA_ARGS__)

#include "maths.h"

#include "atomics.h"
#include "common.h"
#include "conversions.h"
#include "integers.h"
#include "memory.h"
#include "work.h"
