//! The channels, by the manual's numbers.

pub(crate) const EVENT_STATUS: u32 = 0;
pub(crate) const EVENT_MASK: u32 = 1;
pub(crate) const EVENT_ACKNOWLEDGE: u32 = 2;
pub(crate) const SIGNAL_1: u32 = 3;
pub(crate) const SIGNAL_2: u32 = 4;
pub(crate) const WRITE_DECREMENTER: u32 = 7;
pub(crate) const READ_DECREMENTER: u32 = 8;
pub(crate) const READ_EVENT_MASK: u32 = 11;
pub(crate) const MFC_LSA: u32 = 16;
pub(crate) const MFC_EAH: u32 = 17;
pub(crate) const MFC_EAL: u32 = 18;
pub(crate) const MFC_SIZE: u32 = 19;
pub(crate) const MFC_TAG: u32 = 20;
pub(crate) const MFC_COMMAND: u32 = 21;
pub(crate) const TAG_MASK: u32 = 22;
pub(crate) const TAG_UPDATE: u32 = 23;
pub(crate) const TAG_STATUS: u32 = 24;
pub(crate) const ATOMIC_STATUS: u32 = 27;
pub(crate) const OUTBOUND_MAILBOX: u32 = 28;
pub(crate) const INBOUND_MAILBOX: u32 = 29;
pub(crate) const INTERRUPT_MAILBOX: u32 = 30;

// SAFETY: the back end makes each of these its instruction, with a word in the preferred slot.
unsafe extern "C" {
    #[link_name = "__spu_rdch.word"]
    safe fn rdch(channel: u32) -> u32;
    #[link_name = "__spu_rchcnt.word"]
    safe fn rchcnt(channel: u32) -> u32;
    #[link_name = "__spu_wrch.word"]
    fn wrch(channel: u32, word: u32);
}

/// Waits for a word.
#[inline(always)]
pub(crate) fn read<const CHANNEL: u32>() -> u32 {
    rdch(CHANNEL)
}

/// How many reads or writes would not wait.
#[inline(always)]
pub(crate) fn count<const CHANNEL: u32>() -> u32 {
    rchcnt(CHANNEL)
}

#[inline(always)]
pub(crate) fn try_read<const CHANNEL: u32>() -> Option<u32> {
    (count::<CHANNEL>() > 0).then(read::<CHANNEL>)
}

/// Waits for room, and writes a word to any channel but the one that starts a DMA.
#[inline(always)]
pub(crate) fn write<const CHANNEL: u32>(word: u32) {
    const { assert!(CHANNEL != MFC_COMMAND) };
    // SAFETY: no other channel leads to a change of local store.
    unsafe { wrch(CHANNEL, word) }
}

/// Starts the command that the MFC's other channels describe.
///
/// # Safety
///
/// Until it has ended, the program must leave alone the local store that it writes, and not change what it reads.
#[inline(always)]
pub(crate) unsafe fn start_command(opcode: u32) {
    // SAFETY: the caller promises that.
    unsafe { wrch(MFC_COMMAND, opcode) }
}
