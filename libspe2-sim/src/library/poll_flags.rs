//! Lets a PowerPC thread poll an idle mailbox without making a remote call.

use std::sync::Mutex;

use spe_sim::SpeHandle;

use crate::host::{Abi, Process};
use crate::lock;

/// The offset of the flags in a context's handle: just past the largest `struct spe_context`.
pub(super) const POLL_FLAGS_OFFSET: u64 = 40;

/// A byte in the program's memory with one bit for each mailbox whose count is known to be 0.
/// `guest/functions.c` reads it, and makes a remote call only if the bit is clear. This holds its address, if
/// the program is a PowerPC one.
#[derive(Default)]
pub(super) struct PollFlags(Mutex<Option<u64>>);

impl PollFlags {
    pub(super) fn attach(&self, process: &Process, context: u64) {
        *lock(&self.0) = (process.abi != Abi::X86_64).then_some(context + POLL_FLAGS_OFFSET);
    }

    pub(super) fn detach(&self, process: &Process) {
        if let Some(address) = lock(&self.0).take() {
            let _ = process.memory.write(address, &[0]);
        }
    }

    /// Must be called after every change to a mailbox. All bits are clear until the SPU has reacted to the
    /// change, since it may be about to alter a count.
    pub(super) fn update(&self, process: &Process, spe: &SpeHandle) {
        if let Some(address) = *lock(&self.0) {
            let has_reacted = spe.has_reacted();
            let is_zero = [!spe.has_outbound(), !spe.has_interrupt(), spe.inbound_free() == 0];
            let is_zero = is_zero.map(|zero| u8::from(zero && has_reacted));
            let _ = process.memory.write(address, &[is_zero[0] | is_zero[1] << 1 | is_zero[2] << 2]);
        }
    }
}
