/* The product of two `long`s, which GCC leaves to a function. libgcc's is scalar, and several times slower.
 */
#include <spu_intrinsics.h>

/* Bytes of a shuffle's pattern: a halfword of its input, a word, and zeros. */
#define HALF(index) 2 * index, 2 * index + 1
#define WORD(index) HALF(2 * index), HALF((2 * index + 1))
#define ZERO 0x80, 0x80
#define PICK(from, ...) si_shufb(from, from, (qword)((vec_uchar16){__VA_ARGS__}))

unsigned long long __muldi3(unsigned long long left, unsigned long long right)
{
    qword a = si_from_ullong(left), b = si_from_ullong(right);

    /* The four products of the lower words' halves. The first two, side by side, are already in place. */
    qword parts = si_mpyu(PICK(a, ZERO, HALF(2), ZERO, HALF(3), ZERO, HALF(2), ZERO, HALF(3)),
                          PICK(b, ZERO, HALF(2), ZERO, HALF(3), ZERO, HALF(3), ZERO, HALF(2)));
    unsigned long long lower = si_to_ullong(parts) + si_to_ullong(PICK(parts, ZERO, WORD(2), ZERO)) +
                               si_to_ullong(PICK(parts, ZERO, WORD(3), ZERO));

    /* Each upper word times the other's lower one, which matter only to the upper word of the result. */
    qword crossed = (qword)((vec_uint4)a * (vec_uint4)PICK(b, WORD(1), WORD(0)));
    crossed = si_a(crossed, si_rotqbyi(crossed, 4));
    return si_to_ullong(si_a(si_from_ullong(lower), PICK(crossed, WORD(0), ZERO, ZERO)));
}
