/* What a static program runs in place of spu_create and spu_run. src/bridge/static_copy.rs adds it to the program,
   after a page of zeroes. It has no C library and no relocations, and its only upcall is a system call. */
#include "slot.h"

#include <sys/mman.h>

/* `HANDSHAKE_FD` of src/bridge/seccomp.rs. */
enum { HANDSHAKE_FD = -278 };

/* On 64-bit PowerPC, a call would need a relocation. */
#define FLATTEN __attribute__((flatten))

/* The page of zeroes. */
struct connection {
    _Atomic enum { NONE, CONNECTING, CONNECTED } state;
    struct table *table;
    long process;
};

#ifdef __powerpc64__
#define SAVE "std"
#define PUSH "stdu"
#define LOAD "ld"
#define COMPARE "cmpdi"
#define WORD "8"
#define CODE_OF ".L."
#else
#define SAVE "stw"
#define PUSH "stwu"
#define LOAD "lwz"
#define COMPARE "cmpwi"
#define WORD "4"
#define CODE_OF ""
#endif

/* The entry, which comes first. It behaves as `sc` does, and also keeps r12. The frame leaves the caller's red zone
   alone. */
__asm__(PUSH " 1, -512(1);"
        SAVE " 0, 128(1);" SAVE " 3, 128 + " WORD "(1);" SAVE " 4, 128 + 2 * " WORD "(1);" SAVE " 5, 128 + 3 * " WORD "(1);"
        "mflr 0;" SAVE " 0, 168(1); mfcr 0;" SAVE " 0, 176(1);" SAVE " 12, 184(1);"
        "bcl 20, 31, 1f; 1: mflr 4; li 0, 4095; andc 4, 4, 0; addi 4, 4, -4096;"
        "addi 3, 1, 128; bl " CODE_OF "forward_call;"
        LOAD " 0, 168(1); mtlr 0;" LOAD " 12, 184(1);"
        COMPARE " 3, 0;" LOAD " 0, 176(1); addi 1, 1, 512; blt 2f;"
        "mtcr 0; crclr 3; blr;"
        "2: neg 3, 3; mtcr 0; crset 3; blr");

/* Returns the table, or null in a process that has no SPEs. */
static inline struct table *connect(struct connection *connection) {
    __typeof__(+connection->state) none = NONE;
    if (atomic_compare_exchange_strong(&connection->state, &none, CONNECTING)) {
        /* QEMU makes stwcx. atomic only once the program has a shared mapping or a second thread. */
        long mapped = SYSTEM_CALL(mmap, 0, sizeof(struct table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        long result = mapped;
        while (!has_failed(mapped) && (result = SYSTEM_CALL(write, HANDSHAKE_FD, mapped)) == -EINTR)
            continue;
        connection->table = has_failed(result) ? NULL : (struct table *)mapped;
        connection->process = SYSTEM_CALL(getpid, 0);
        connection->state = CONNECTED;
    }
    while (connection->state != CONNECTED)
        SYSTEM_CALL(sched_yield, 0);
    return connection->process == SYSTEM_CALL(getpid, 0) ? connection->table : NULL;
}

static inline void run_upcall(struct slot *slot) {
    long arguments[6];
    for (int index = 0; index < 6; index++)
        arguments[index] = slot->arguments[index + 1];
    long result = system_call(slot->arguments[0], arguments);
    slot->value = has_failed(result) ? FAILED : (unsigned long)result;
    slot->error = has_failed(result) ? -result : 0;
}

/* `call` holds the call's number and three arguments. Returns the result, or the error's number negated. */
FLATTEN __attribute__((used)) static long forward_call(const unsigned long call[4], struct connection *connection) {
    struct table *shared = connect(connection);
    struct slot *slot = shared ? claim(shared) : NULL;
    if (!slot)
        return shared ? -EAGAIN : -ENOSYS;
    slot->value = call[0] == SYS_spu_run ? CALL_spu_run : CALL_spu_create;
    slot->arguments[0] = SYSTEM_CALL(gettid, 0);
    for (int index = 1; index < 4; index++)
        slot->arguments[index] = call[index];
    hand_over(slot);
    for (uint32_t state; (state = slot->state) != DONE;) {
        if (state == UPCALL) {
            run_upcall(slot);
            hand_over(slot);
        } else {
            sleep_on(shared, slot);
        }
    }
    long result = slot->value == FAILED ? -(long)slot->error : (long)slot->value;
    slot->state = FREE;
    return result;
}
