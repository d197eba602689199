//! Proves that a loop does nothing but wait.
//!
//! A copy of the SPU runs one round. If that stores nothing, uses channels only to count or to read its reserved
//! line again, and ends in the state in which it began, it will repeat until a count or the line changes.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use spe_isa::channel::{
    MFC_CMD, MFC_LSA, MFC_RD_ATOMIC_STAT, MFC_TAG_ID, SPU_RD_EVENT_STAT, SPU_RD_MACH_STAT,
};
use spe_isa::mfc::CommandKind;
use spe_isa::{Ea, Instruction, LsAddr, Op};

use super::channels::{Channels, clear_high_address};
use crate::cpu::interp;
use crate::cpu::spu::{Bus, Spu};
use crate::mfc::GETLLAR_DONE;

const LONGEST_LOOP: u64 = 64;

/// What an idle loop polls.
#[derive(Clone, Copy, Default)]
pub(super) struct Polled {
    /// The channel that it counts last.
    pub(super) channel: Option<u8>,
    /// Whether it counts the event channel.
    pub(super) awaits_events: bool,
    /// Whether it runs `getllar`. Only such a loop may load from local store.
    pub(super) line: bool,
}

/// What the loop at `start` polls, if it is idle.
pub(super) fn find(channels: &mut Channels, start: &Spu) -> Option<Polled> {
    let shared = channels.context.shared.clone();
    let mut trial = Trial {
        atomic_status: channels.mfc.atomic_status,
        channels,
        start,
        polled: Polled::default(),
        has_loaded: false,
        repeats: false,
        no_exit_request: false.into(),
    };
    interp::run_observed(&mut start.clone(), &shared.ls, &mut trial, start.retired + LONGEST_LOOP);
    let Trial { polled, has_loaded, repeats, .. } = trial;
    (repeats && (polled.line || polled.channel.is_some() && !has_loaded)).then_some(polled)
}

/// All else that a round of a loop can change.
fn state(spu: &Spu) -> impl PartialEq + '_ {
    (&spu.regs, spu.mfc_parameters, spu.interrupts_enabled, spu.fpscr)
}

/// A [`Bus`] that changes nothing, and blocks whatever would.
struct Trial<'a> {
    channels: &'a mut Channels,
    start: &'a Spu,
    atomic_status: Option<u32>,
    polled: Polled,
    has_loaded: bool,
    repeats: bool,
    no_exit_request: AtomicBool,
}

impl Trial<'_> {
    /// Whether writing `word` issues a `getllar` that would only bring what local store holds already.
    fn rereads_line(&self, spu: &Spu, word: u32) -> bool {
        let (command, dmac) = (self.channels.command(spu, word), &self.channels.mfc.dmac);
        command.opcode.kind() == Some(CommandKind::GetLine)
            && self.channels.follows_host_clock()
            && dmac.reservation() == Some(Ea(command.ea.0 & !127))
            && dmac.is_unmodified(LsAddr(command.ls.0 & !127))
    }
}

impl Bus for Trial<'_> {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        match channel {
            MFC_RD_ATOMIC_STAT => self.atomic_status.take(),
            SPU_RD_MACH_STAT => Some(spu.interrupts_enabled.into()),
            _ => None,
        }
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        match channel {
            MFC_LSA..=MFC_TAG_ID => spu.mfc_parameters[usize::from(channel - MFC_LSA)] = value,
            MFC_CMD if self.rereads_line(spu, value) => {
                clear_high_address(spu);
                (self.atomic_status, self.polled.line) = (Some(GETLLAR_DONE), true);
            }
            _ => return false,
        }
        true
    }

    fn count(&mut self, _: &mut Spu, channel: u8) -> u32 {
        self.polled.channel = Some(channel);
        self.polled.awaits_events |= channel == SPU_RD_EVENT_STAT;
        match channel {
            MFC_RD_ATOMIC_STAT => self.atomic_status.is_some().into(),
            _ => self.channels.available(self.start, channel),
        }
    }

    fn exit_request(&self) -> &AtomicBool {
        &self.no_exit_request
    }

    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        use Op::*;
        self.repeats = spu.retired != self.start.retired
            && spu.pc == self.start.pc
            && self.atomic_status == self.channels.mfc.atomic_status
            && state(spu) == state(self.start);
        self.has_loaded |= matches!(instruction.op(), Lqd | Lqx | Lqa | Lqr);
        let stores = matches!(instruction.op(), Stqd | Stqx | Stqa | Stqr);
        if self.repeats || stores { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
