//! The channel instructions that compiled code runs by itself, and the state by which the [`Bus`](super::spu::Bus)
//! allows that. Wherever the state does not, compiled code calls the bus. The interpreter always does.

use std::sync::atomic::AtomicU32;

use spe_isa::channel::{
    MFC_CMD, MFC_RD_TAG_STAT, MFC_WR_TAG_MASK, MFC_WR_TAG_UPDATE, SPU_RD_DEC, SPU_RD_EVENT_STAT,
    SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX,
};
use spe_isa::{Instruction, Op};

use crate::memory::map::WindowLease;

/// The channels whose counts can be leased.
pub(crate) const LEASED_COUNTS: [u8; 6] = [
    SPU_RD_IN_MBOX,
    SPU_WR_OUT_MBOX,
    SPU_WR_OUT_INTR_MBOX,
    SPU_RD_SIG_NOTIFY_1,
    SPU_RD_SIG_NOTIFY_2,
    SPU_RD_EVENT_STAT,
];

/// A leased decrementer ticks once in 2 to this power instructions. An SPU runs at most 80 in a tick.
pub(crate) const TICK_SHIFT: u8 = 6;

/// The most bytes that compiled code moves by itself. The C library copies more than that faster.
pub(crate) const LARGEST_INLINE_TRANSFER: u32 = 256;

/// An instruction that compiled code may be able to run by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InlineAccess {
    /// A command, if it is a small plain get or put.
    Transfer,
    SetTagMask,
    RequestTagStatus,
    ReadTagStatus,
    ReadDecrementer,
    /// `rchcnt` of the channel at this place in [`LEASED_COUNTS`].
    Count(usize),
}

impl InlineAccess {
    pub(crate) fn of(instruction: Instruction) -> Option<InlineAccess> {
        InlineAccess::new(instruction.op(), instruction.ra() as u8)
    }

    pub(crate) fn new(op: Op, channel: u8) -> Option<InlineAccess> {
        match (op, channel) {
            (Op::Wrch, MFC_CMD) => Some(InlineAccess::Transfer),
            (Op::Wrch, MFC_WR_TAG_MASK) => Some(InlineAccess::SetTagMask),
            (Op::Wrch, MFC_WR_TAG_UPDATE) => Some(InlineAccess::RequestTagStatus),
            (Op::Rdch, MFC_RD_TAG_STAT) => Some(InlineAccess::ReadTagStatus),
            (Op::Rdch, SPU_RD_DEC) => Some(InlineAccess::ReadDecrementer),
            (Op::Rchcnt, _) => {
                LEASED_COUNTS.iter().position(|&leased| leased == channel).map(InlineAccess::Count)
            }
            _ => None,
        }
    }
}

/// Where a wait for tags stands, while every command finishes as it is issued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum TagWait {
    /// The bus handles the tag channels.
    #[default]
    Closed,
    /// The mask can be set. A valid request is answered at once, unless the mask is 0.
    Idle,
    /// The status, which equals the mask, can be read.
    Answered,
}

/// Lets `rchcnt` give the same count as it last did, for as long as a word of memory stays the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct CountLease {
    /// The address of an `AtomicU32`. Unless `uses` is 0, the bus keeps it alive until the engine returns.
    pub(crate) watched: usize,
    pub(crate) seen: u32,
    pub(crate) count: u32,
    pub(crate) uses: u32,
}

impl CountLease {
    pub(crate) fn new(watched: &AtomicU32, seen: u32, count: u32, uses: u32) -> CountLease {
        CountLease { watched: watched.as_ptr().expose_provenance(), seen, count, uses }
    }

    /// Whether it was granted, and has been used up.
    pub(crate) fn is_spent(&self) -> bool {
        self.uses == 0 && self.watched != 0
    }
}

/// Lets the decrementer follow the count of instructions for a while, from a read that gave `value`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct DecrementerLease {
    /// The instruction count of that read.
    pub(crate) since: u64,
    /// How many instructions it lasts.
    pub(crate) span: u64,
    pub(crate) value: u32,
}

impl DecrementerLease {
    /// What a read gives at this instruction count, if the lease lasts until then.
    pub(crate) fn value_at(&self, retired: u64) -> u32 {
        self.value.wrapping_sub((retired.wrapping_sub(self.since) >> TICK_SHIFT) as u32)
    }
}

/// Lets compiled code finish small transfers. A get must land above all compiled code, and a put go to a granule
/// whose lock is kept already.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct TransferLeases {
    /// The bus keeps the memory of these alive until it revokes them.
    pub(crate) get: WindowLease,
    pub(crate) put: WindowLease,
    /// The name under which the MFC keeps locks.
    pub(crate) keeper: usize,
    /// The transfers and their bytes that the bus has yet to count.
    pub(crate) commands: u64,
    pub(crate) bytes: u64,
    /// `MFC_EAL` of the latest command. A get from there again may be a poll, and so is left to the bus.
    pub(crate) last_address: u32,
}

impl TransferLeases {
    #[inline(always)]
    pub(crate) fn revoke(&mut self) {
        self.get.revoke();
        self.put.revoke();
    }
}

/// The bus must close the tag wait and revoke the leases when the engine returns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct InlineChannels {
    /// The last word written to `MFC_WrTagMask`, if the tag wait is ever to be open.
    pub(crate) tag_mask: u32,
    pub(crate) tag_wait: TagWait,
    /// Set when compiled code answers a request, which raises an event.
    pub(crate) has_answered: bool,
    pub(crate) transfers: TransferLeases,
    pub(crate) decrementer: DecrementerLease,
    /// For each of [`LEASED_COUNTS`].
    pub(crate) counts: [CountLease; LEASED_COUNTS.len()],
}

impl InlineChannels {
    #[inline]
    pub(crate) fn revoke_leases(&mut self) {
        self.decrementer.span = 0;
        self.transfers.revoke();
        self.counts = Default::default();
    }
}
