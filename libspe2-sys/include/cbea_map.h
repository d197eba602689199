/* The problem-state registers of an SPE, as spe_ps_area_get maps them. Part of cell-spe: MIT OR Apache-2.0.
 * Each comment gives an area's offset in the SPE's 128 KiB problem-state map. */

#ifndef CELL_SPE_CBEA_MAP_H
#define CELL_SPE_CBEA_MAP_H

/** Multisource synchronisation, at 0. */
typedef struct spe_mssync_area {
    unsigned int MFC_MSSync;
} spe_mssync_area_t;

/** The proxy DMA queue, at 0x3000. */
typedef struct spe_mfc_command_area {
    unsigned char reserved_0_3[0x4];
    unsigned int MFC_LSA;
    unsigned int MFC_EAH;
    unsigned int MFC_EAL;
    /** The size in the high half, the tag in the low. */
    unsigned int MFC_Size_Tag;
    __extension__ union {
        /** Written: the class identifiers in the high half, the opcode in the low. */
        unsigned int MFC_ClassID_CMD;
        /** Read: queues the command, and gives 0 if that worked. */
        unsigned int MFC_CMDStatus;
    };
    unsigned char reserved_18_103[0x104 - 0x18];
    /** Free slots in the low half; the top bit is set when the queue is empty. */
    unsigned int MFC_QStatus;
    unsigned char reserved_108_203[0x204 - 0x108];
    unsigned int Prxy_QueryType;
    unsigned char reserved_208_21B[0x21c - 0x208];
    unsigned int Prxy_QueryMask;
    unsigned char reserved_220_22B[0x22c - 0x220];
    unsigned int Prxy_TagStatus;
} spe_mfc_command_area_t;

/** Mailboxes and run control, at 0x4000. */
typedef struct spe_spu_control_area {
    unsigned char reserved_0_3[0x4];
    unsigned int SPU_Out_Mbox;
    unsigned char reserved_8_B[0xc - 0x8];
    unsigned int SPU_In_Mbox;
    unsigned char reserved_10_13[0x14 - 0x10];
    unsigned int SPU_Mbox_Stat;
    unsigned char reserved_18_1B[0x1c - 0x18];
    unsigned int SPU_RunCntl;
    unsigned char reserved_20_23[0x24 - 0x20];
    unsigned int SPU_Status;
    unsigned char reserved_28_33[0x34 - 0x28];
    unsigned int SPU_NPC;
} spe_spu_control_area_t;

/** The first signal-notification register, at 0x14000. */
typedef struct spe_sig_notify_1_area {
    unsigned char reserved_0_B[0xc];
    unsigned int SPU_Sig_Notify_1;
} spe_sig_notify_1_area_t;

/** The second signal-notification register, at 0x1c000. */
typedef struct spe_sig_notify_2_area {
    unsigned char reserved_0_B[0xc];
    unsigned int SPU_Sig_Notify_2;
} spe_sig_notify_2_area_t;

#endif
