/* A blocked SPU reacts to mail at once on a Cell, so here too it must have reacted by the host's next call. */
#include "support.h"

enum { ROUNDS = 50 };

/* Starts ECHO, and waits until it has answered once. */
static void start_echo(struct background *task)
{
    unsigned word = 1;
    start(task);
    CHECK(spe_in_mbox_write(task->spe, &word, 1, SPE_MBOX_ALL_BLOCKING) == 1);
    while (spe_out_mbox_read(task->spe, &word, 1) != 1)
        continue;
}

static void end_echo(struct background *task)
{
    unsigned word = 0;
    CHECK(spe_in_mbox_write(task->spe, &word, 1, SPE_MBOX_ALL_BLOCKING) == 1 && join(task) == 0);
}

void a_waiting_spu_has_answered_by_the_next_call(void)
{
    struct background task = {.spe = loaded(0), .job = ECHO};
    start_echo(&task);
    for (int round = 0; round < ROUNDS; round++) {
        /* The SPU takes two words before it stalls, and the mailbox holds four more. */
        unsigned words[8] = {1, 2, 3, 4, 5, 6, 7, 8};
        CHECK(spe_out_mbox_status(task.spe) == 0);
        CHECK(spe_in_mbox_write(task.spe, words, 8, SPE_MBOX_ANY_NONBLOCKING) == 6);
        CHECK(spe_in_mbox_status(task.spe) == 0 && spe_out_mbox_read(task.spe, words, 1) == 1);
        CHECK(spe_in_mbox_status(task.spe) == 1 && spe_out_mbox_status(task.spe) == 1);
        CHECK(spe_out_mbox_read(task.spe, words, 8) == 5 && words[0] == 3 && words[4] == 7);
    }
    end_echo(&task);
}

void a_waiting_spu_has_answered_by_the_next_load_of_a_register(void)
{
    struct background task = {.spe = loaded(SPE_MAP_PS), .job = ECHO};
    volatile spe_spu_control_area_t *control = spe_ps_area_get(task.spe, SPE_CONTROL_AREA);
    start_echo(&task);
    for (unsigned word = 1; word <= ROUNDS; word++) {
        CHECK(spe_out_mbox_status(task.spe) == 0);
        control->SPU_In_Mbox = word;
        CHECK(word % 2 ? spe_out_mbox_status(task.spe) == 1 : control->SPU_Mbox_Stat == 0x401);
        CHECK(control->SPU_Out_Mbox == word + 1);
    }
    end_echo(&task);
}

void a_proxy_command_is_completed_after_a_sequence_error(void)
{
    spe_context_ptr_t spe = loaded(SPE_MAP_PS);
    volatile spe_mfc_command_area_t *mfc = spe_ps_area_get(spe, SPE_MFC_COMMAND_AREA);
    char *source = strcpy(page(PROT_READ | PROT_WRITE), "arrived");
    mfc->MFC_ClassID_CMD = 0x40;
    CHECK(mfc->MFC_CMDStatus == 1);
    mfc->MFC_LSA = 0x30000;
    mfc->MFC_EAH = (uint64_t)(uintptr_t)source >> 32;
    mfc->MFC_EAL = (uintptr_t)source;
    mfc->MFC_Size_Tag = 16 << 16;
    CHECK(mfc->MFC_CMDStatus == 0 && !strcmp((char *)spe_ls_area_get(spe) + 0x30000, "arrived"));
}
