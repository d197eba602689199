/* Reservations on lines that the host writes. */
#include "agent.h"

enum { GET = 0x40, GETL = 0x44, PUTLLC = 0xB4, GETLLAR = 0xD0 };
enum { FAILED = 1, LIST = DATA + 0x100, SEEN = DATA + 0x200 };
enum observer { OWN_GET, OTHER_GET, SMALL_GET, LONG_GET, LIST_GET, PROXY_GET, OTHER_GETLLAR, OTHER_PUTLLC, OBSERVERS };

static void observe(enum observer how, struct agent *holder, struct agent *other, uint32_t *line)
{
    uint32_t element[2] = {htobe32(128), htobe32(EA(line))};
    unsigned tags;
    switch (how) {
    case OWN_GET: mfc(holder, GET, SEEN, EA(line), 128); break;
    case OTHER_GET: mfc(other, GET, SEEN, EA(line), 128); break;
    case SMALL_GET: mfc(other, GET, SEEN + 4, EA(line + 1), 4); break;
    case LONG_GET: mfc(other, GET, SEEN, EA(line) - 8192, 16384); break;
    case LIST_GET:
        memcpy(other->store + LIST, element, sizeof element);
        mfc(other, GETL, SEEN, EA(line) >> 32 << 32 | LIST, sizeof element);
        break;
    case PROXY_GET:
        CHECK(spe_mfcio_get(other->spe, SEEN, line, 128, 0, 0, 0) == 0);
        CHECK(spe_mfcio_tag_status_read(other->spe, 0, SPE_TAG_ALL, &tags) == 0);
        break;
    case OTHER_GETLLAR: mfc(other, GETLLAR, SEEN, EA(line), 128); break;
    case OTHER_PUTLLC: CHECK(mfc(other, PUTLLC, SEEN, EA(line), 128) == FAILED); break;
    case OBSERVERS: break;
    }
}

static void check_observers(uint32_t *line)
{
    struct agent *holder = new_agent(), *other = new_agent();
    start_agent(holder, COMMANDS), start_agent(other, COMMANDS);
    for (enum observer how = OWN_GET; how < OBSERVERS; how++) {
        for (int is_changed = how == OTHER_PUTLLC; is_changed <= 1; is_changed++) {
            if (how == OTHER_PUTLLC)
                mfc(other, GETLLAR, SEEN, EA(line), 128);
            mfc(holder, GETLLAR, DATA, EA(line), 128);
            if (is_changed)
                line[1] = 1;
            observe(how, holder, other, line);
            if (is_changed)
                line[1] = 0;
            if (mfc(holder, PUTLLC, DATA, EA(line), 128) != (is_changed ? FAILED : 0))
                fprintf(stderr, "observer %d, change %d\n", how, is_changed), exit(1);
        }
    }
    /* Neither a store to the next line nor a get of it matters. */
    mfc(holder, GETLLAR, DATA, EA(line), 128);
    line[32]++;
    mfc(holder, GET, SEEN, EA(line), 256);
    CHECK(mfc(holder, PUTLLC, DATA, EA(line), 128) == 0);
}

void a_reservation_is_lost_if_any_dma_has_seen_a_store_that_the_host_undoes(void)
{
    static uint32_t memory[8192] __attribute__((aligned(16384)));
    check_observers(memory + 4096);
    check_observers((uint32_t *)(new_agent()->store + 0x20000));
}

#ifdef __powerpc__
static void add_to_both_ends(uint32_t *line)
{
    __sync_fetch_and_add(line + 28, 1);
    __sync_fetch_and_add(line, 1);
}

void a_putllc_of_several_quadwords_loses_no_update_of_the_host(void)
{
    enum { TIMES = 300 };
    static uint32_t line[32] __attribute__((aligned(128)));
    struct agent *agent = new_agent();
    unsigned added = 0;
    /* The first conflict is provoked on purpose, since QEMU is paused only for a line that has had one. */
    start_agent(agent, COMMANDS);
    mfc(agent, GETLLAR, DATA, EA(line), 128);
    memset(agent->store + DATA, 1, 128);
    add_to_both_ends(line), added++;
    CHECK(mfc(agent, PUTLLC, DATA, EA(line), 128) == FAILED);

    start_agent(agent = new_agent(), ADD_TO_BOTH_ENDS);
    send_mail(agent, EA(line) >> 32), send_mail(agent, EA(line)), send_mail(agent, TIMES);
    /* Only the SPU adds to words 1 and 29, so the one that is read later is never behind. */
    for (uint32_t first; (first = __atomic_load_n(line + 1, __ATOMIC_SEQ_CST)) < TIMES;) {
        CHECK(__atomic_load_n(line + 29, __ATOMIC_SEQ_CST) >= first);
        if (added < 1000 * (first + 1))
            add_to_both_ends(line), added++;
    }
    CHECK(pthread_join(agent->thread, NULL) == 0 && line[0] == added + TIMES && line[28] == added + TIMES);
}
#endif
