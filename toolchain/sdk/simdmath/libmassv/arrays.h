/* Defines MASSV's functions for one precision. The includer gives the types Element and PAIR, NAME(name) for the public names,
   SM_SUFFIX, and GROUP, the number of vectors that a loop takes at once so that their instructions overlap. */
#include <massv.h>
#include <stdint.h>
#include <string.h>

enum { GROUP_ELEMENTS = GROUP * sizeof(sm_real) / sizeof(Element), BUFFER_ELEMENTS = 256 / sizeof(Element) };

/* Works on whole groups of aligned vectors. It reads a group before it writes one, so a result may replace an argument. */
typedef void Kernel(sm_real *first, sm_real *second, const sm_real *x, const sm_real *y, int groups);

/* Runs a kernel on arrays of any length and alignment, copying through buffers what it cannot take in place.
   `second` and `y` may be null. */
static __attribute__((noinline, noclone)) void apply(Kernel *kernel, Element *first, Element *second, const Element *x,
                                                     const Element *y, int count) {
    int done = 0;
    if (count >= GROUP_ELEMENTS && ((uintptr_t)first | (uintptr_t)second | (uintptr_t)x | (uintptr_t)y) % sizeof(sm_real) == 0) {
        kernel((sm_real *)first, (sm_real *)second, (const sm_real *)x, (const sm_real *)y, count / GROUP_ELEMENTS);
        done = count - count % GROUP_ELEMENTS;
    }
    while (done < count) {
        sm_real a[BUFFER_ELEMENTS * sizeof(Element) / sizeof(sm_real)], b[sizeof a / sizeof *a];
        int length = count - done < BUFFER_ELEMENTS ? count - done : BUFFER_ELEMENTS;
        int groups = (length + GROUP_ELEMENTS - 1) / GROUP_ELEMENTS;
        for (int i = (groups - 1) * GROUP; i < groups * GROUP; i++)
            a[i] = b[i] = sm_k(1);
        memcpy(a, x + done, length * sizeof(Element));
        if (y)
            memcpy(b, y + done, length * sizeof(Element));
        kernel(a, b, a, b, groups);
        memcpy(first + done, a, length * sizeof(Element));
        if (second)
            memcpy(second + done, b, length * sizeof(Element));
        done += length;
    }
}

#define EACH_IN_GROUP _Pragma("GCC unroll 4") for (int i = 0; i < GROUP; i++)

/* STEP(function) replaces a group of first arguments, in `a`, with the results. */
#define KERNEL(name, STEP, function)                                                                             \
    static void name##_kernel(sm_real *first, sm_real *second, const sm_real *x, const sm_real *y, int groups) { \
        (void)second, (void)y;                                                                                   \
        for (int at = 0; at < groups * GROUP; at += GROUP) {                                                     \
            sm_real a[GROUP];                                                                                    \
            EACH_IN_GROUP a[i] = x[at + i];                                                                      \
            STEP(function);                                                                                      \
            EACH_IN_GROUP first[at + i] = a[i];                                                                  \
        }                                                                                                        \
    }

/* One test for large angles serves the whole group, since a branch for each vector would keep them from overlapping. */
SM_INLINE void reduce_group(SM(_angle) angles[GROUP], const sm_real x[GROUP]) {
    sm_int large = sm_ik(0);
    EACH_IN_GROUP {
        angles[i] = SM(_reduce_small)(x[i]);
        large |= SM(_is_large_angle)(x[i]);
    }
    if (__builtin_expect(sm_any(large), 0))
        EACH_IN_GROUP angles[i] = SM(_correct_large)(angles[i], x[i]);
}

#define UNARY_STEP(function) EACH_IN_GROUP a[i] = SM(function)(a[i])
#define BINARY_STEP(function) EACH_IN_GROUP a[i] = SM(function)(a[i], y[at + i])

#define ANGLE_STEP(function)  \
    SM(_angle) angles[GROUP]; \
    reduce_group(angles, a);  \
    EACH_IN_GROUP a[i] = SM(_##function##_reduced)(angles[i], a[i])

#define SINCOS_STEP(function)                               \
    SM(_angle) angles[GROUP];                               \
    reduce_group(angles, a);                                \
    EACH_IN_GROUP {                                         \
        second[at + i] = SM(_cos_reduced)(angles[i], a[i]); \
        a[i] = SM(_sin_reduced)(angles[i], a[i]);           \
    }

#define OF_ONE_ARRAY(name, STEP, function) \
    KERNEL(name, STEP, function)           \
    void NAME(name)(Element *result, Element *x, int *count) { apply(name##_kernel, result, NULL, x, NULL, *count); }

#define UNARY(name, function) OF_ONE_ARRAY(name, UNARY_STEP, function)
#define TRIGONOMETRIC(name, function) OF_ONE_ARRAY(name, ANGLE_STEP, function)

#define BINARY(name, function)                                             \
    KERNEL(name, BINARY_STEP, function)                                    \
    void NAME(name)(Element *result, Element *x, Element *y, int *count) { \
        apply(name##_kernel, result, NULL, x, y, *count);                  \
    }

MASSV_UNARY(UNARY)
MASSV_TRIGONOMETRIC(TRIGONOMETRIC)
MASSV_BINARY(BINARY)
KERNEL(sincos, SINCOS_STEP, sincos)

void NAME(sincos)(Element *sines, Element *cosines, Element *x, int *count) {
    apply(sincos_kernel, sines, cosines, x, NULL, *count);
}

void NAME(cosisin)(PAIR *pairs, Element *x, int *count) {
    Element *out = (Element *)pairs;
    for (int done = 0, total = *count; done < total; done += BUFFER_ELEMENTS) {
        _Alignas(16) Element sines[BUFFER_ELEMENTS], cosines[BUFFER_ELEMENTS];
        int length = total - done < BUFFER_ELEMENTS ? total - done : BUFFER_ELEMENTS;
        apply(sincos_kernel, sines, cosines, x + done, NULL, length);
        for (int i = 0; i < length; i++) {
            *out++ = cosines[i];
            *out++ = sines[i];
        }
    }
}
