//! Mailboxes and signal notification.

use libspe2_sys::{
    SPE_MBOX_ALL_BLOCKING, SPE_MBOX_ANY_BLOCKING, SPE_MBOX_ANY_NONBLOCKING, SPE_SIG_NOTIFY_REG_1,
    SPE_SIG_NOTIFY_REG_2,
};
use rustix::io::Errno;
use spe_sim::{Signal, SpeHandle};

use super::Library;
use super::context::Context;
use crate::Result;
use crate::call::{Attempt, Call, Cause, Incomplete};
use crate::event_count::EventCount;
use crate::host::Abi;

/// The count of an outbound mailbox, once the SPU has had time to fill it.
pub(super) fn outbound_count(spe: &SpeHandle, has_word: fn(&SpeHandle) -> bool) -> u32 {
    spe.try_after_reaction(|| has_word(spe).then_some(1)).unwrap_or(0)
}

impl Library {
    pub(super) fn signal(&self, context: &Context, register: u32, word: u32) -> Result<u64> {
        let signal = match register {
            SPE_SIG_NOTIFY_REG_1 => Signal::One,
            SPE_SIG_NOTIFY_REG_2 => Signal::Two,
            _ => return Err(Errno::INVAL),
        };
        context.handle.signal_after_reaction(signal, word);
        context.poll_flags.update(self.process, &context.handle);
        Ok(0)
    }

    /// Returns a mailbox count to a program that may be polling it. A PowerPC thread yields by itself.
    pub(super) fn finish_poll(&self, context: &Context, count: u32) -> u64 {
        context.poll_flags.update(self.process, &context.handle);
        if count == 0 && self.process.abi == Abi::X86_64 {
            // The SPE that the program is polling may be waiting for the CPU.
            std::thread::yield_now();
        }
        count.into()
    }

    /// Transfers the words of `call` one by one. `step` is given the address of a word, and returns whether
    /// the mailbox was ready for it.
    fn transfer(
        &self,
        context: &Context,
        changed: &'static EventCount,
        call: &mut Call,
        behavior: u32,
        step: impl Fn(u64) -> Result<bool>,
    ) -> Attempt {
        let (words, count) = (call.arguments[1], call.arguments[2] as i32);
        let needed = match behavior {
            _ if words == 0 || count < 1 => return Err(Errno::INVAL.into()),
            SPE_MBOX_ALL_BLOCKING => count as u32,
            SPE_MBOX_ANY_BLOCKING => 1,
            SPE_MBOX_ANY_NONBLOCKING => 0,
            _ => return Err(Errno::INVAL.into()),
        };
        call.blocked.spe = Some(context.handle.id());
        let change = changed.prepare_wait();
        while call.words_moved < count as u32 {
            let address = words.wrapping_add(4 * u64::from(call.words_moved));
            let attempt = || step(address).map(|moved| moved.then_some(())).transpose();
            // Before a call returns short, it gives the SPU time to make room or to send the next word.
            let moved = if call.words_moved < needed {
                attempt()
            } else {
                context.handle.try_after_reaction(attempt)
            };
            let Some(moved) = moved else { break };
            moved.map_err(|_| Errno::IO)?;
            call.words_moved += 1;
        }
        context.poll_flags.update(self.process, &context.handle);
        match call.words_moved {
            moved if moved >= needed => Ok(self.finish_poll(context, moved)),
            _ if call.interrupted => Err(Errno::IO.into()),
            _ => Err(Incomplete::WouldBlock(change)),
        }
    }

    pub(super) fn write_inbound(&self, context: &Context, call: &mut Call) -> Attempt {
        self.transfer(context, &context.wakeups.inbound_room, call, call.arguments[3] as u32, |address| {
            Ok(context.handle.write_inbound(self.process.load(address, 4)? as u32))
        })
    }

    /// `spe_out_mbox_read` never blocks, so the event count that it passes is unused.
    pub(super) fn read_outbound(&self, context: &Context, call: &mut Call) -> Attempt {
        self.transfer(context, &context.wakeups.interrupt_word, call, SPE_MBOX_ANY_NONBLOCKING, |to| {
            self.store_word(context.handle.read_outbound(), to)
        })
    }

    pub(super) fn read_interrupt(&self, context: &Context, call: &mut Call) -> Attempt {
        call.blocked.cause = Cause::EmptyInterruptMailbox;
        self.transfer(context, &context.wakeups.interrupt_word, call, call.arguments[3] as u32, |to| {
            self.store_word(context.handle.read_interrupt(), to)
        })
    }

    fn store_word(&self, word: Option<u32>, address: u64) -> Result<bool> {
        word.map_or(Ok(false), |word| self.process.store(address, 4, word.into()).map(|()| true))
    }
}
