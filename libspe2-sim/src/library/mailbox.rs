//! Mailboxes and signal notification.

use std::sync::Mutex;

use libspe2_sys::*;
use rustix::io::Errno;
use spe_sim::{Signal, SpeHandle};

use super::context::Context;
use super::{Attempt, Call, Library, Refusal};
use crate::futex::Bell;
use crate::host::{Abi, Process};
use crate::{Result, lock};

/// The offset of a byte after the members of the largest `struct spe_context`.
pub(super) const NOTICE_OFFSET: u64 = 40;

/// A byte of the program's that tells which mailbox counts are 0, so that a PowerPC thread can poll them
/// without a trip to us. `guest/functions.c` reads it. A count that is not 0 is always asked for.
#[derive(Default)]
pub(super) struct Notice(Mutex<Option<u64>>);

impl Notice {
    pub(super) fn put_up(&self, process: &Process, context: u64) {
        *lock(&self.0) = (process.abi != Abi::X86_64).then_some(context + NOTICE_OFFSET);
    }

    pub(super) fn take_down(&self, process: &Process) {
        if let Some(address) = lock(&self.0).take() {
            let _ = process.memory.write(address, &[0]);
        }
    }

    /// Must follow every change to the mail. Until the SPU has reacted to one, no count is known to stay 0.
    pub(super) fn update(&self, process: &Process, spe: &SpeHandle) {
        if let Some(address) = *lock(&self.0) {
            let has_reacted = spe.has_reacted();
            let zeroes = [!spe.has_outbound(), !spe.has_interrupt(), spe.inbound_free() == 0];
            let zeroes = zeroes.map(|is_zero| u8::from(is_zero && has_reacted));
            let _ = process.memory.write(address, &[zeroes[0] | zeroes[1] << 1 | zeroes[2] << 2]);
        }
    }
}

/// The count of an outbound mailbox, once the SPU has had time to fill it.
pub(super) fn outbound_count(spe: &SpeHandle, has_word: fn(&SpeHandle) -> bool) -> u32 {
    spe.look(|| has_word(spe).then_some(1)).unwrap_or(0)
}

/// The SPE that a program is polling may be waiting for this core.
pub(super) fn give_way() {
    std::thread::yield_now();
}

impl Library {
    pub(super) fn signal(&self, context: &Context, register: u32, word: u32) -> Result<u64> {
        let signal = match register {
            SPE_SIG_NOTIFY_REG_1 => Signal::One,
            SPE_SIG_NOTIFY_REG_2 => Signal::Two,
            _ => return Err(Errno::INVAL),
        };
        context.handle.signal_after_reaction(signal, word);
        context.notice.update(&self.process, &context.handle);
        Ok(0)
    }

    /// A count that programs poll until it is not 0.
    pub(super) fn polled(&self, context: &Context, count: u32) -> u64 {
        context.notice.update(&self.process, &context.handle);
        if count == 0 && self.process.abi == Abi::X86_64 {
            give_way();
        }
        count.into()
    }

    /// Moves the words of `call` one by one. `step` is given a word's address, and says whether it moved.
    fn transfer(
        &self,
        context: &Context,
        bell: &'static Bell,
        call: &mut Call<'_>,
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
        let change = bell.next_ring();
        while call.words_moved < count as u32 {
            let address = words.wrapping_add(4 * u64::from(call.words_moved));
            let attempt = || step(address).map(|moved| moved.then_some(())).transpose();
            // A call that would otherwise return gives the SPU time to make room, or to send the next word.
            let moved = if call.words_moved < needed { attempt() } else { context.handle.look(attempt) };
            let Some(moved) = moved else { break };
            moved.map_err(|_| Errno::IO)?;
            call.words_moved += 1;
        }
        context.notice.update(&self.process, &context.handle);
        match call.words_moved {
            moved if moved >= needed => Ok(self.polled(context, moved)),
            _ if call.interrupted => Err(Errno::IO.into()),
            _ => Err(Refusal::NotYet(change)),
        }
    }

    pub(super) fn write_inbound(&self, context: &Context, call: &mut Call<'_>) -> Attempt {
        self.transfer(context, &context.bells.inbound_room, call, call.arguments[3] as u32, |address| {
            Ok(context.handle.write_inbound(self.process.load(address, 4)? as u32))
        })
    }

    /// It never waits, so the bell is of no consequence.
    pub(super) fn read_outbound(&self, context: &Context, call: &mut Call<'_>) -> Attempt {
        self.transfer(context, &context.bells.interrupt_word, call, SPE_MBOX_ANY_NONBLOCKING, |to| {
            self.deliver(context.handle.read_outbound(), to)
        })
    }

    pub(super) fn read_interrupt(&self, context: &Context, call: &mut Call<'_>) -> Attempt {
        self.transfer(context, &context.bells.interrupt_word, call, call.arguments[3] as u32, |to| {
            self.deliver(context.handle.read_interrupt(), to)
        })
    }

    fn deliver(&self, word: Option<u32>, address: u64) -> Result<bool> {
        word.map_or(Ok(false), |word| self.process.store(address, 4, word.into()).map(|()| true))
    }
}
