/* The atomic functions. spe-build expands ATOMIC_operation with a name, which begins `atomic_` or `atom_`. */

/* As in runtime/atomics.h. */
enum { ADD, EXCHANGE, COMPARE_EXCHANGE, MINIMUM, MAXIMUM, UNSIGNED_MINIMUM, UNSIGNED_MAXIMUM, BITWISE_AND, BITWISE_OR, BITWISE_XOR };

/* The compiler replaces `buffer` by the argument that the pointer comes from. */
uint __cl_atomic(volatile __global void *pointer, uint operation, uint operand, uint expected, int buffer);

/* A group runs on one SPE, so an ordinary update of __local memory is atomic, if the lanes make it in turn. Each must
   wait for the one before, so it updates the whole quadword and spares the moves of the word. */
#define UPDATE(T, name, operation, new)                                                                             \
    static __attribute__((overloadable)) T __cl_lanewise_##name(__local T *pointer, T operand, T compared)          \
    {                                                                                                               \
        __local T##4 *quadword = (__local T##4 *)((__local char *)pointer - (uint)pointer % 16);                    \
        uint4 is_own = as_uint4((uint4)((uint)pointer % 16) == (uint4)(0, 4, 8, 12));                               \
        T##4 old = *quadword, x = operand, expected = compared;                                                     \
        uint4 bits = as_uint4(old), changed = operation == ADD ? bits + (as_uint4(x) & is_own) : bits & ~is_own | as_uint4(new) & is_own; \
        *quadword = AS(T##4, changed);                                                                              \
        return old[(uint)pointer / 4 % 4];                                                                          \
    }                                                                                                               \
    HELPER T name##_in(volatile __local T *pointer, T x, T expected) { return __cl_lanewise_##name((__local T *)pointer, x, expected); } \
    HELPER T name##_in(volatile __global T *pointer, T x, T expected) { return AS(T, __cl_atomic(pointer, operation, as_uint(x), as_uint(expected), -1)); }

#define NO_OPERAND(space, T, name, x) BUILTIN T name(volatile space T *pointer) { return name##_in(pointer, x, 0); }
#define ONE_OPERAND(space, T, name, operand) BUILTIN T name(volatile space T *pointer, T x) { return name##_in(pointer, operand, 0); }
#define TWO_OPERANDS(space, T, name, _) BUILTIN T name(volatile space T *pointer, T expected, T x) { return name##_in(pointer, x, expected); }
#define ATOMIC_OF(T, name, operation, new, FORM, operand) \
    UPDATE(T, name, operation, new) FORM(__global, T, name, operand) FORM(__local, T, name, operand)
#define ATOMIC(...) ATOMIC_OF(int, __VA_ARGS__) ATOMIC_OF(uint, __VA_ARGS__)

#define ATOMIC_add(name) ATOMIC(name, ADD, x, ONE_OPERAND, x)
#define ATOMIC_sub(name) ATOMIC(name, ADD, x, ONE_OPERAND, -(uint)x)
#define ATOMIC_inc(name) ATOMIC(name, ADD, x, NO_OPERAND, 1)
#define ATOMIC_dec(name) ATOMIC(name, ADD, x, NO_OPERAND, -1)
#define ATOMIC_and(name) ATOMIC(name, BITWISE_AND, old & x, ONE_OPERAND, x)
#define ATOMIC_or(name) ATOMIC(name, BITWISE_OR, old | x, ONE_OPERAND, x)
#define ATOMIC_xor(name) ATOMIC(name, BITWISE_XOR, old ^ x, ONE_OPERAND, x)
#define ATOMIC_xchg(name) ATOMIC(name, EXCHANGE, x, ONE_OPERAND, x) ATOMIC_OF(float, name, EXCHANGE, x, ONE_OPERAND, x)
#define ATOMIC_cmpxchg(name) ATOMIC(name, COMPARE_EXCHANGE, old == expected ? x : old, TWO_OPERANDS, )
#define ATOMIC_min(name) \
    ATOMIC_OF(int, name, MINIMUM, x < old ? x : old, ONE_OPERAND, x) ATOMIC_OF(uint, name, UNSIGNED_MINIMUM, x < old ? x : old, ONE_OPERAND, x)
#define ATOMIC_max(name) \
    ATOMIC_OF(int, name, MAXIMUM, x > old ? x : old, ONE_OPERAND, x) ATOMIC_OF(uint, name, UNSIGNED_MAXIMUM, x > old ? x : old, ONE_OPERAND, x)
