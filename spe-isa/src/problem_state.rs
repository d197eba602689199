//! The registers through which a host, or another SPE, controls an SPE: their offsets in its problem-state area.

/// The size of the area in bytes.
pub const SIZE: u32 = 0x2_0000;

/// `MFC_MSSync`.
pub const MULTISOURCE_SYNC: u32 = 0;
/// `MFC_LSA` of the proxy queue.
pub const PROXY_LSA: u32 = 0x3004;
/// `MFC_EAH` of the proxy queue.
pub const PROXY_EAH: u32 = 0x3008;
/// `MFC_EAL` of the proxy queue.
pub const PROXY_EAL: u32 = 0x300C;
/// `MFC_Size` and `MFC_Tag` of the proxy queue.
pub const PROXY_SIZE_TAG: u32 = 0x3010;
/// `MFC_ClassID_CMD` when written, `MFC_CMDStatus` when read.
pub const PROXY_COMMAND: u32 = 0x3014;
/// `MFC_QStatus`.
pub const QUEUE_STATUS: u32 = 0x3104;
/// `Prxy_QueryType`.
pub const QUERY_TYPE: u32 = 0x3204;
/// `Prxy_QueryMask`.
pub const QUERY_MASK: u32 = 0x321C;
/// `Prxy_TagStatus`.
pub const TAG_STATUS: u32 = 0x322C;
/// `SPU_Out_Mbox`.
pub const OUT_MBOX: u32 = 0x4004;
/// `SPU_In_Mbox`.
pub const IN_MBOX: u32 = 0x400C;
/// `SPU_Mbox_Stat`.
pub const MBOX_STAT: u32 = 0x4014;
/// `SPU_RunCntl`.
pub const RUN_CONTROL: u32 = 0x401C;
/// `SPU_Status`; see [`status`].
pub const STATUS: u32 = 0x4024;
/// `SPU_NPC`.
pub const NEXT_PC: u32 = 0x4034;
/// `SPU_Sig_Notify_1`.
pub const SIGNAL_1: u32 = 0x1_400C;
/// `SPU_Sig_Notify_2`.
pub const SIGNAL_2: u32 = 0x1_C00C;

/// The bits of `SPU_Status`.
pub mod status {
    /// The SPU is running.
    pub const RUNNING: u32 = 0x1;
    /// It ran `stop`, whose code is in the upper half.
    pub const STOPPED: u32 = 0x2;
    /// The condition of a halt instruction held.
    pub const HALTED: u32 = 0x4;
    /// It is, or was stopped while, blocked in a channel.
    pub const WAITING: u32 = 0x8;
    /// It met a word that is no instruction.
    pub const INVALID_INSTRUCTION: u32 = 0x20;
}
