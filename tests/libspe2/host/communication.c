/* Mailboxes, events, DMA and mapped registers. */
#include "support.h"

#include <endian.h>

void blocking_mailbox_calls_move_every_word(void)
{
    struct background task = {.spe = loaded(0), .job = ECHO, .argument = (void *)1};
    unsigned words[6] = {1, 2, 3, 4, 5, 0}, replies[5];
    CHECK(spe_in_mbox_status(task.spe) == 4 && spe_in_mbox_write(task.spe, words, 6, SPE_MBOX_ANY_NONBLOCKING) == 4);
    CHECK(spe_out_intr_mbox_read(task.spe, replies, 1, SPE_MBOX_ANY_NONBLOCKING) == 0);
    start(&task);
    CHECK(spe_in_mbox_write(task.spe, words + 4, 2, SPE_MBOX_ALL_BLOCKING) == 2);
    CHECK(spe_out_intr_mbox_read(task.spe, replies, 5, SPE_MBOX_ALL_BLOCKING) == 5 && replies[0] == 2 && replies[4] == 6);
    CHECK(join(&task) == 0);
}

void polling_sees_every_word(void)
{
    struct background task = {.spe = loaded(0), .job = ECHO};
    start(&task);
    for (unsigned word = 100, reply; word--;) {
        CHECK(spe_out_mbox_status(task.spe) == 0 && spe_in_mbox_write(task.spe, &word, 1, SPE_MBOX_ANY_NONBLOCKING) == 1);
        while (word && !spe_out_mbox_status(task.spe))
            continue;
        CHECK(!word || (spe_out_mbox_read(task.spe, &reply, 1) == 1 && reply == word + 1));
    }
    CHECK(join(&task) == 0);
}

void events_last_as_long_as_their_causes(void)
{
    struct background task = {.spe = loaded(SPE_EVENTS_ENABLE), .job = SPIN};
    spe_event_handler_ptr_t handler = spe_event_handler_create();
    spe_event_unit_t unit = {SPE_EVENT_OUT_INTR_MBOX | SPE_EVENT_SPE_STOPPED, task.spe, {.u64 = 0x123456789}}, got[2];
    unsigned word;
    CHECK(spe_event_handler_register(handler, &unit) == 0 && spe_event_wait(handler, got, 2, 5) == 0);
    FAILS(spe_event_handler_register(handler, &unit), EEXIST);
    start(&task);
    for (int again = 0; again < 2; again++) {
        CHECK(spe_event_wait(handler, got, 2, -1) == 1 && got->events == SPE_EVENT_OUT_INTR_MBOX);
        CHECK(got->spe == task.spe && got->data.u64 == 0x123456789);
    }
    CHECK(spe_out_intr_mbox_read(task.spe, &word, 1, SPE_MBOX_ANY_BLOCKING) == 1);
    CHECK(spe_in_mbox_write(task.spe, &word, 1, SPE_MBOX_ANY_BLOCKING) == 1);
    CHECK(spe_event_wait(handler, got, 2, -1) == 1 && got->events == SPE_EVENT_SPE_STOPPED);
    CHECK(spe_stop_info_read(task.spe, &stop) == 0 && stop.result.spe_exit_code == 7 && join(&task) == 7);
    FAILS(spe_stop_info_read(task.spe, &stop), EAGAIN);
    CHECK(spe_event_wait(handler, got, 2, 0) == 0 && spe_event_handler_deregister(handler, &unit) == 0);
    CHECK(spe_event_handler_destroy(handler) == 0);
}

void a_handler_that_is_registered_late_still_sees_the_last_stop(void)
{
    struct background task = {.spe = loaded(SPE_EVENTS_ENABLE), .job = SPIN};
    spe_event_handler_ptr_t handler = spe_event_handler_create();
    spe_event_unit_t unit = {SPE_EVENT_SPE_STOPPED, task.spe, {0}}, got;
    unsigned word;
    CHECK(run(task.spe, EXIT_WITH, (void *)1) == 0 && run(task.spe, EXIT_WITH, (void *)2) == 0);
    CHECK(spe_event_handler_register(handler, &unit) == 0 && spe_event_wait(handler, &got, 1, 0) == 1);
    CHECK(spe_stop_info_read(task.spe, &stop) == 0 && stop.result.spe_exit_code == 2);
    CHECK(spe_event_wait(handler, &got, 1, 0) == 0 && spe_event_handler_deregister(handler, &unit) == 0);

    /* The next run drops it. */
    CHECK(run(task.spe, EXIT_WITH, (void *)3) == 0 && spe_event_handler_register(handler, &unit) == 0);
    start(&task);
    CHECK(spe_out_intr_mbox_read(task.spe, &word, 1, SPE_MBOX_ANY_BLOCKING) == 1);
    CHECK(spe_event_wait(handler, &got, 1, 0) == 0);
    CHECK(spe_in_mbox_write(task.spe, &word, 1, SPE_MBOX_ANY_BLOCKING) == 1 && join(&task) == 7);

    /* A stop that one registration could have reported does not reach the next. */
    CHECK(spe_event_handler_deregister(handler, &unit) == 0 && spe_event_handler_register(handler, &unit) == 0);
    CHECK(spe_event_wait(handler, &got, 1, 0) == 0);
}

void proxy_dma_moves_every_size_and_reports_its_tag(void)
{
    static unsigned char source[16384 + 16] __attribute__((aligned(16)));
    const unsigned sizes[] = {1, 2, 4, 8, 16, 48, 64, 112, 2032, 2048, 16384};
    spe_context_ptr_t spe = spe_context_create(0, NULL);
    unsigned char *store = spe_ls_area_get(spe);
    for (unsigned i = 0; i < sizeof source; i++)
        source[i] = i % 251 + 1;
    for (unsigned tag = 0, status; tag < sizeof sizes / sizeof *sizes; tag++) {
        CHECK(spe_mfcio_get(spe, 0, source, sizes[tag], tag, 0, 0) == 0);
        CHECK(spe_mfcio_tag_status_read(spe, 0, SPE_TAG_ALL, &status) == 0 && status == 1u << tag);
        CHECK(!memcmp(store, source, sizes[tag]) && store[sizes[tag]] == 0);
    }
    CHECK(spe_mfcio_put(spe, 0, store + 16, 128, 0, 0, 0) == 0 && !memcmp(store + 16, source, 128));
    FAILS(spe_mfcio_put(spe, 0, source + 1, 16, 0, 0, 0), EIO);
    FAILS(spe_mfcio_put(spe, 0, page(PROT_READ), 16, 0, 0, 0), EIO);
}

void proxy_dma_to_a_bad_address_fails_even_with_signals_blocked(void)
{
    spe_context_ptr_t spe = spe_context_create(SPE_MAP_PS, NULL);
    volatile spe_mfc_command_area_t *mfc = spe_ps_area_get(spe, SPE_MFC_COMMAND_AREA);
    void *hole = page(PROT_NONE);
    sigset_t all;
    mfc->MFC_EAH = (uint64_t)(uintptr_t)hole >> 32;
    mfc->MFC_EAL = (uintptr_t)hole;
    mfc->MFC_Size_Tag = 16 << 16;
    mfc->MFC_ClassID_CMD = 0x40;
    (void)mfc->MFC_CMDStatus;
    CHECK(sigfillset(&all) == 0 && sigdelset(&all, SIGALRM) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    FAILS(spe_mfcio_get(loaded(0), 0, hole, 16, 0, 0, 0), EIO);
}

void an_spe_reaches_the_local_store_and_registers_of_another(void)
{
    struct background peer = {.spe = loaded(SPE_MAP_PS), .job = AWAIT_SIGNAL};
    spe_sig_notify_1_area_t *area = spe_ps_area_get(peer.spe, SPE_SIG_NOTIFY_1_AREA);
    char *place = (char *)spe_ls_area_get(peer.spe) + 0x30000;
    start(&peer);
    CHECK(run(loaded(0), PUT, place) == 0 && was_put(place));
    CHECK(run(loaded(0), SIGNAL_PEER, &area->SPU_Sig_Notify_1) == 0 && join(&peer) == 42);
}

static void abort_on_signal(int number __attribute__((unused)))
{
    abort();
}

void loads_and_stores_reach_mapped_registers(void)
{
    static char source[16] __attribute__((aligned(16))) = "fifteen letters";
    struct background task = {.spe = loaded(SPE_MAP_PS), .job = ECHO};
    volatile spe_spu_control_area_t *control = spe_ps_area_get(task.spe, SPE_CONTROL_AREA);
    volatile spe_mfc_command_area_t *mfc = spe_ps_area_get(task.spe, SPE_MFC_COMMAND_AREA);
    /* A handler of the program's does not get in the way. */
    signal(SIGSEGV, exit);
    mfc->MFC_LSA = 0x30000;
#if UINTPTR_MAX > UINT32_MAX
    *(volatile uint64_t *)((uintptr_t)mfc + 8) = (uintptr_t)source;
#else
    mfc->MFC_EAL = (uintptr_t)source;
#endif
    mfc->MFC_Size_Tag = 16 << 16 | 3;
    mfc->MFC_ClassID_CMD = 0x40;
    CHECK(mfc->MFC_CMDStatus == 0 && !strcmp((char *)spe_ls_area_get(task.spe) + 0x30000, source));
    /* This is `signal` under -std=c99. */
    CHECK(__sysv_signal(SIGSEGV, abort_on_signal) == exit);
    control->SPU_In_Mbox = 0x12345678;
    CHECK(control->SPU_Mbox_Stat == 0x300);
    start(&task);
    while (!(control->SPU_Mbox_Stat & 0xFF))
        continue;
    CHECK(control->SPU_Out_Mbox == 0x12345679);
    control->SPU_RunCntl = 0;
    while (control->SPU_Status & 1)
        continue;
    control->SPU_In_Mbox = 0;
    CHECK(control->SPU_Mbox_Stat == 0x300);
    control->SPU_RunCntl = 1;
    CHECK(join(&task) == 0);
}

void atomic_updates_by_spes_and_the_host_are_all_kept(void)
{
    static unsigned line[32] __attribute__((aligned(128)));
    struct background tasks[2];
    unsigned added = 0;
    for (int i = 0; i < 2; i++) {
        tasks[i] = (struct background){.spe = loaded(0), .job = INCREMENT, .argument = line};
        start(&tasks[i]);
    }
    /* The host goes on for as long as the SPEs do, in their word and in one of its own. */
    for (unsigned seen; (seen = __atomic_load_n(line, __ATOMIC_SEQ_CST), be32toh(seen) - added < 2 * INCREMENTS);) {
        if (__sync_bool_compare_and_swap(line, seen, htobe32(be32toh(seen) + 1))) {
            added++;
            __sync_fetch_and_add(line + 20, 1);
        }
        for (volatile int pause = 0; pause < 200; pause++)
            continue;
    }
    CHECK(join(&tasks[0]) == 0 && join(&tasks[1]) == 0);
    CHECK(be32toh(line[0]) == added + 2 * INCREMENTS && line[20] == added);
}
