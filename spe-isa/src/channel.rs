//! The names that IBM's assembly language gives to channels.

const NAMES: &[(u8, &str)] = &[
    (0, "SPU_RdEventStat"),
    (1, "SPU_WrEventMask"),
    (2, "SPU_WrEventAck"),
    (3, "SPU_RdSigNotify1"),
    (4, "SPU_RdSigNotify2"),
    (7, "SPU_WrDec"),
    (8, "SPU_RdDec"),
    (9, "MFC_WrMSSyncReq"),
    (11, "SPU_RdEventMask"),
    (12, "MFC_RdTagMask"),
    (13, "SPU_RdMachStat"),
    (14, "SPU_WrSRR0"),
    (15, "SPU_RdSRR0"),
    (16, "MFC_LSA"),
    (17, "MFC_EAH"),
    (18, "MFC_EAL"),
    (19, "MFC_Size"),
    (20, "MFC_TagID"),
    (21, "MFC_Cmd"),
    (22, "MFC_WrTagMask"),
    (23, "MFC_WrTagUpdate"),
    (24, "MFC_RdTagStat"),
    (25, "MFC_RdListStallStat"),
    (26, "MFC_WrListStallAck"),
    (27, "MFC_RdAtomicStat"),
    (28, "SPU_WrOutMbox"),
    (29, "SPU_RdInMbox"),
    (30, "SPU_WrOutIntrMbox"),
];

/// The manual's name for a channel, such as `SPU_RdInMbox` for 29. Reserved channels have none.
pub fn channel_name(number: u8) -> Option<&'static str> {
    NAMES.iter().find(|row| row.0 == number).map(|row| row.1)
}

/// The channel with this name, in any letter case.
pub(crate) fn channel_number(name: &str) -> Option<u8> {
    NAMES.iter().find(|row| row.1.eq_ignore_ascii_case(name)).map(|row| row.0)
}
