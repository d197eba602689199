/* System calls that need no C library. */
#ifndef SYSTEM_CALL_H
#define SYSTEM_CALL_H

#include <sys/syscall.h>

/* Returns the error's number, negated, on failure. */
static inline long system_call(long number, const long arguments[6]) {
    register long r0 __asm__("r0") = number, r3 __asm__("r3") = arguments[0], r4 __asm__("r4") = arguments[1];
    register long r5 __asm__("r5") = arguments[2], r6 __asm__("r6") = arguments[3];
    register long r7 __asm__("r7") = arguments[4], r8 __asm__("r8") = arguments[5];
    __asm__ volatile("sc; bns+ 1f; neg %1, %1; 1:"
                     : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7), "+r"(r8)
                     :
                     : "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
    return r3;
}
#define SYSTEM_CALL(name, ...) system_call(SYS_##name, (const long[6]){__VA_ARGS__})

static inline int has_failed(long result) {
    return (unsigned long)result >= -4095ul;
}

#endif
