/* 256 kernels, each named after its number in base 4. Their variables add up to ten local stores. */

#define KERNEL(name, number)                               \
    __kernel void name(__global uint *out)                 \
    {                                                      \
        __local uint room[2560];                           \
        room[get_local_id(0)] = number + get_local_id(0);  \
        barrier(CLK_LOCAL_MEM_FENCE);                      \
        out[get_local_id(0)] = room[1 - get_local_id(0)];  \
    }

#define ONE_DIGIT(name, n) KERNEL(name##0, n) KERNEL(name##1, n + 1) KERNEL(name##2, n + 2) KERNEL(name##3, n + 3)
#define TWO_DIGITS(name, n) \
    ONE_DIGIT(name##0, n) ONE_DIGIT(name##1, n + 4) ONE_DIGIT(name##2, n + 8) ONE_DIGIT(name##3, n + 12)
#define THREE_DIGITS(name, n) \
    TWO_DIGITS(name##0, n) TWO_DIGITS(name##1, n + 16) TWO_DIGITS(name##2, n + 32) TWO_DIGITS(name##3, n + 48)

THREE_DIGITS(k0, 0) THREE_DIGITS(k1, 64) THREE_DIGITS(k2, 128) THREE_DIGITS(k3, 192)
