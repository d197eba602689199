/* Has the SPU program of agent.s make one DMA command or one library call at a time. */
#include "support.h"

#include <endian.h>

/* Addresses in local store. The entry point of a library call is LIBRARY_CALLS plus 16 times its class. */
enum { COMMANDS = 0, LIBRARY_CALLS = 0x100, ADD_TO_BOTH_ENDS = 0x180, SEND_42 = 0x200, ARGUMENTS = 0x800, DATA = 0x1000 };
enum call_class { C99, POSIX, SYSTEM = 4, LIBEA };

struct agent {
    spe_context_ptr_t spe;
    unsigned char *store;
    unsigned entry;
    pthread_t thread;
};

#define EA(pointer) ((uint64_t)(uintptr_t)(pointer))
/* A 32-bit argument of a library call. */
#define WORD(value) ((uint64_t)(value) << 32)

struct agent *new_agent(void);
/* Runs it from `entry` on a thread of its own. */
void start_agent(struct agent *agent, unsigned entry);
void send_mail(struct agent *agent, unsigned word);
/* For an agent that runs from COMMANDS. Gives the tag status or the atomic status. */
unsigned mfc(struct agent *agent, unsigned command, unsigned ls, uint64_t ea, unsigned size);

/* These use one agent, whose local store this is. */
unsigned char *callers_store(void);
/* Gives the first 8 bytes of the reply, and sets errno to the reply's. */
uint64_t library_call(enum call_class class, unsigned opcode, const uint64_t arguments[6]);
#define LIBRARY_CALL(class, opcode, ...) library_call(class, opcode, (const uint64_t[6]){__VA_ARGS__})
/* The number and the arguments. Gives the result, or an error number negated. */
int64_t system_call(const uint64_t block[7]);
#define SYSTEM_CALL(...) system_call((const uint64_t[7]){__VA_ARGS__})
