// Ending the program, and calling the host.

enum { STOP_EXIT = 0x2000, STOP_C99 = 0x2100, RETURN_INSTRUCTION = 0x35000000, SIGNAL_ABORT = 6 };

// Calls the program's destructors. The back end writes it.
void __spu_destroy(void);

// A `stop` has its code in the instruction, and a call's operand in the word after it. So they are made here.
static inline void run(Words instructions) {
    static volatile Words code;
    code = instructions;
    __spu_sync();
    ((void (*)(void))&code)();
}

// Like the C library's of GCC, it has no frame, and tools that report an abort rely on that.
API void _exit(int status) { run((Words){0} + (STOP_EXIT | (status & 0xff))); }

API void exit(int status) {
    __spu_destroy();
    _exit(status);
    __builtin_unreachable();
}

API void abort(void) {
    _exit(SIGNAL_ABORT);
    __builtin_unreachable();
}

// Has the host run a function of <stdio.h>. Each argument has a quadword, and the result replaces the first.
API int __spu_call_c99(uint32_t function, Words *arguments) {
    run((Words){STOP_C99, function << 24 | (uintptr_t)arguments, RETURN_INSTRUCTION, 0});
    return arguments[0][0];
}
