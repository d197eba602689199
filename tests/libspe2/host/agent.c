/* The host's side of agent.s. */
#include "agent.h"

extern spe_program_handle_t agent_program;

struct agent *new_agent(void)
{
    struct agent *agent = calloc(1, sizeof *agent);
    CHECK(agent && (agent->spe = spe_context_create(0, NULL)) && spe_program_load(agent->spe, &agent_program) == 0);
    agent->store = spe_ls_area_get(agent->spe);
    return agent;
}

static void *run_agent(void *given)
{
    struct agent *agent = given;
    CHECK(spe_context_run(agent->spe, &agent->entry, 0, NULL, NULL, &stop) == 0 && stop.stop_reason == SPE_EXIT);
    return NULL;
}

void start_agent(struct agent *agent, unsigned entry)
{
    agent->entry = entry;
    CHECK(pthread_create(&agent->thread, NULL, run_agent, agent) == 0);
}

void send_mail(struct agent *agent, unsigned word)
{
    CHECK(spe_in_mbox_write(agent->spe, &word, 1, SPE_MBOX_ALL_BLOCKING) == 1);
}

unsigned mfc(struct agent *agent, unsigned command, unsigned ls, uint64_t ea, unsigned size)
{
    unsigned words[] = {ls, ea >> 32, ea, size, command}, status;
    CHECK(spe_in_mbox_write(agent->spe, words, 5, SPE_MBOX_ALL_BLOCKING) == 5);
    CHECK(spe_out_intr_mbox_read(agent->spe, &status, 1, SPE_MBOX_ALL_BLOCKING) == 1);
    return status;
}

static struct agent *caller;

unsigned char *callers_store(void)
{
    return (caller ? caller : (caller = new_agent()))->store;
}

/* The doublewords lie `stride` apart, and the first is replaced. */
static uint64_t call(enum call_class class, unsigned opcode, const uint64_t *given, int count, int stride)
{
    uint64_t *block = (void *)(callers_store() + ARGUMENTS);
    for (int i = 0; i < count; i++)
        block[i * stride] = htobe64(given[i]);
    caller->entry = LIBRARY_CALLS + 16 * class;
    *(uint32_t *)(caller->store + caller->entry + 4) = htobe32(opcode << 24 | ARGUMENTS);
    run_agent(caller);
    errno = class == SYSTEM ? 0 : be64toh(block[1]);
    return be64toh(block[0]);
}

uint64_t library_call(enum call_class class, unsigned opcode, const uint64_t arguments[6])
{
    return call(class, opcode, arguments, 6, 2);
}

int64_t system_call(const uint64_t block[7])
{
    return call(SYSTEM, 0, block, 7, 1);
}
