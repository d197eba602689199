/* What the SPU program can be asked to do. The job is its envp, and its argp an address or a number. */
enum job {
    EXIT_WITH, PRINT, READ_LINE, ECHO, SPIN, PUT, MISALIGNED_PUT, INVALID, HALT, BREAKPOINT, STOP_TWICE, CALL_BACK,
    SIGNAL_PEER, AWAIT_SIGNAL, INCREMENT, USE_FILES, USE_HEAP, TIME_BASE, ABORT,
};

enum { INCREMENTS = 20000, CALLBACK_CLASS = 0x10, PUT_BYTES = 240 };
