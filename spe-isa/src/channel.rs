//! The SPU's channels: their numbers, and the names that IBM's assembly language gives them.

macro_rules! channels {
    ($($constant:ident = $number:literal, $name:literal;)*) => {
        $(#[doc = concat!("`", $name, "`.")] pub const $constant: u8 = $number;)*
        const NAMES: &[(u8, &str)] = &[$(($number, $name)),*];
    };
}

channels! {
    SPU_RD_EVENT_STAT = 0, "SPU_RdEventStat";
    SPU_WR_EVENT_MASK = 1, "SPU_WrEventMask";
    SPU_WR_EVENT_ACK = 2, "SPU_WrEventAck";
    SPU_RD_SIG_NOTIFY_1 = 3, "SPU_RdSigNotify1";
    SPU_RD_SIG_NOTIFY_2 = 4, "SPU_RdSigNotify2";
    SPU_WR_DEC = 7, "SPU_WrDec";
    SPU_RD_DEC = 8, "SPU_RdDec";
    MFC_WR_MS_SYNC_REQ = 9, "MFC_WrMSSyncReq";
    SPU_RD_EVENT_MASK = 11, "SPU_RdEventMask";
    MFC_RD_TAG_MASK = 12, "MFC_RdTagMask";
    SPU_RD_MACH_STAT = 13, "SPU_RdMachStat";
    SPU_WR_SRR0 = 14, "SPU_WrSRR0";
    SPU_RD_SRR0 = 15, "SPU_RdSRR0";
    MFC_LSA = 16, "MFC_LSA";
    MFC_EAH = 17, "MFC_EAH";
    MFC_EAL = 18, "MFC_EAL";
    MFC_SIZE = 19, "MFC_Size";
    MFC_TAG_ID = 20, "MFC_TagID";
    MFC_CMD = 21, "MFC_Cmd";
    MFC_WR_TAG_MASK = 22, "MFC_WrTagMask";
    MFC_WR_TAG_UPDATE = 23, "MFC_WrTagUpdate";
    MFC_RD_TAG_STAT = 24, "MFC_RdTagStat";
    MFC_RD_LIST_STALL_STAT = 25, "MFC_RdListStallStat";
    MFC_WR_LIST_STALL_ACK = 26, "MFC_WrListStallAck";
    MFC_RD_ATOMIC_STAT = 27, "MFC_RdAtomicStat";
    SPU_WR_OUT_MBOX = 28, "SPU_WrOutMbox";
    SPU_RD_IN_MBOX = 29, "SPU_RdInMbox";
    SPU_WR_OUT_INTR_MBOX = 30, "SPU_WrOutIntrMbox";
}

/// The manual's name for a channel, such as `SPU_RdInMbox` for 29. Reserved channels have none.
pub fn channel_name(number: u8) -> Option<&'static str> {
    NAMES.iter().find(|row| row.0 == number).map(|row| row.1)
}

/// The channel with this name, in any letter case.
pub(crate) fn channel_number(name: &str) -> Option<u8> {
    NAMES.iter().find(|row| row.1.eq_ignore_ascii_case(name)).map(|row| row.0)
}
