//! The numbers of the SPU's channels.

#![allow(missing_docs, reason = "the names are the manual's")]

pub const SPU_RD_EVENT_STAT: u8 = 0;
pub const SPU_WR_EVENT_MASK: u8 = 1;
pub const SPU_WR_EVENT_ACK: u8 = 2;
pub const SPU_RD_SIG_NOTIFY_1: u8 = 3;
pub const SPU_RD_SIG_NOTIFY_2: u8 = 4;
pub const SPU_WR_DEC: u8 = 7;
pub const SPU_RD_DEC: u8 = 8;
pub const MFC_WR_MS_SYNC_REQ: u8 = 9;
pub const SPU_RD_EVENT_MASK: u8 = 11;
pub const MFC_RD_TAG_MASK: u8 = 12;
pub const SPU_RD_MACH_STAT: u8 = 13;
pub const SPU_WR_SRR0: u8 = 14;
pub const SPU_RD_SRR0: u8 = 15;
pub const MFC_LSA: u8 = 16;
pub const MFC_EAH: u8 = 17;
pub const MFC_EAL: u8 = 18;
pub const MFC_SIZE: u8 = 19;
pub const MFC_TAG_ID: u8 = 20;
pub const MFC_CMD: u8 = 21;
pub const MFC_WR_TAG_MASK: u8 = 22;
pub const MFC_WR_TAG_UPDATE: u8 = 23;
pub const MFC_RD_TAG_STAT: u8 = 24;
pub const MFC_RD_LIST_STALL_STAT: u8 = 25;
pub const MFC_WR_LIST_STALL_ACK: u8 = 26;
pub const MFC_RD_ATOMIC_STAT: u8 = 27;
pub const SPU_WR_OUT_MBOX: u8 = 28;
pub const SPU_RD_IN_MBOX: u8 = 29;
pub const SPU_WR_OUT_INTR_MBOX: u8 = 30;
