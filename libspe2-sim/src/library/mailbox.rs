//! Mailboxes and signal notification.

use libspe2_sys::*;
use rustix::io::Errno;
use spe_sim::Signal;

use super::context::Context;
use super::{Attempt, Call, Library, Refusal};
use crate::Result;

/// The SPE that a program is polling may be waiting for this core.
pub(super) fn give_way() {
    std::thread::yield_now();
}

/// A count that programs poll until it is not 0.
pub(super) fn polled(count: u32) -> u64 {
    if count == 0 {
        give_way();
    }
    count.into()
}

pub(super) fn signal(context: &Context, register: u32, word: u32) -> Result<u64> {
    let signal = match register {
        SPE_SIG_NOTIFY_REG_1 => Signal::One,
        SPE_SIG_NOTIFY_REG_2 => Signal::Two,
        _ => return Err(Errno::INVAL),
    };
    context.handle.signal(signal, word);
    Ok(0)
}

/// Moves the words of `call` one by one. `step` is given a word's address, and says whether it moved.
fn transfer(
    context: &Context,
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
    let change = context.bell().next_ring();
    while call.words_moved < count as u32
        && step(words.wrapping_add(4 * u64::from(call.words_moved))).map_err(|_| Errno::IO)?
    {
        call.words_moved += 1;
    }
    match call.words_moved {
        moved if moved >= needed => Ok(polled(moved)),
        _ if call.interrupted => Err(Errno::IO.into()),
        _ => Err(Refusal::NotYet(change)),
    }
}

impl Library {
    pub(super) fn write_inbound(&self, context: &Context, call: &mut Call<'_>) -> Attempt {
        transfer(context, call, call.arguments[3] as u32, |address| {
            Ok(context.handle.write_inbound(self.process.load(address, 4)? as u32))
        })
    }

    pub(super) fn read_outbound(&self, context: &Context, call: &mut Call<'_>) -> Attempt {
        transfer(context, call, SPE_MBOX_ANY_NONBLOCKING, |to| {
            self.deliver(context.handle.read_outbound(), to)
        })
    }

    pub(super) fn read_interrupt(&self, context: &Context, call: &mut Call<'_>) -> Attempt {
        transfer(context, call, call.arguments[3] as u32, |to| {
            self.deliver(context.handle.read_interrupt(), to)
        })
    }

    fn deliver(&self, word: Option<u32>, address: u64) -> Result<bool> {
        word.map_or(Ok(false), |word| self.process.store(address, 4, word.into()).map(|()| true))
    }
}
