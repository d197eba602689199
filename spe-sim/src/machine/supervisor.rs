//! The hook through which a debugger holds and changes an SPE in the middle of a run.
//!
//! It works inside the run, so the SPE keeps its turn and its waits: a seed gives the same schedule with a
//! debugger as without.

use std::ops::ControlFlow;

use spe_isa::Quad;
use spe_isa::internal::Fpscr;

use super::spe::set_breakpoints;
use super::system::System;
use crate::spu::PC_MASK;
use crate::{ChannelState, Spe, SpeHandle, Stop, lock};

/// Is called on the SPE's thread, between instructions and with every register exact. Any method may sleep.
pub trait Supervisor: Send {
    /// A run begins. The thread may have to wait for its turn next.
    fn enter(&mut self, spe: &mut Spe);

    /// Instructions are about to run, the first of them whatever breakpoint it has. Gives the count of
    /// instructions by which this is to be called again.
    fn attend(&mut self, spe: &mut Spe) -> ControlFlow<Stop, u64>;

    /// The thread is about to wait for a channel, a library call or its turn. No instruction runs until
    /// [`Self::attend`] has returned.
    fn leave(&mut self, spe: &mut Spe);

    /// The run is to end with `stop`, which a breakpoint never causes. `None` makes it go on instead.
    fn review(&mut self, spe: &mut Spe, stop: Stop) -> Option<Stop>;

    /// The run has ended, and observers have heard of it.
    fn finish(&mut self, spe: &mut Spe, stop: &Stop);
}

/// Puts `spe` under `supervisor` for the rest of its life.
pub fn supervise(spe: &mut Spe, supervisor: Box<dyn Supervisor>) {
    set_breakpoints(spe, &[]);
    spe.channels.hook.supervised = true;
    spe.supervisor = Some(supervisor);
}

/// All that instructions can change, apart from local store and the channels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Processor {
    /// The general registers.
    pub registers: [Quad; 128],
    /// The next instruction.
    pub pc: u32,
    /// Where `iret` goes.
    pub srr0: u32,
    /// Whether events interrupt.
    pub interrupts_enabled: bool,
    /// The floating-point status and control register.
    pub fpscr: Quad,
    /// Whether the JIT may have left out some of its flags, as it does until the program reads them.
    pub lacks_flags: bool,
    /// Instructions completed.
    pub instructions: u64,
}

impl Processor {
    /// A copy of that of `spe`.
    pub fn of(spe: &Spe) -> Processor {
        let spu = &spe.spu;
        Processor {
            registers: spu.regs,
            pc: spu.pc,
            srr0: spu.srr0,
            interrupts_enabled: spu.interrupts_enabled,
            fpscr: spu.fpscr.value(),
            lacks_flags: spu.lacks_flags,
            instructions: spu.retired,
        }
    }

    /// Makes it that of `spe`.
    pub fn install(&self, spe: &mut Spe) {
        let spu = &mut spe.spu;
        (spu.regs, spu.pc, spu.srr0) = (self.registers, self.pc & PC_MASK, self.srr0 & PC_MASK);
        (spu.interrupts_enabled, spu.fpscr) = (self.interrupts_enabled, Fpscr::new(self.fpscr));
        (spu.retired, spu.lacks_flags) = (self.instructions, self.lacks_flags);
    }
}

/// Has [`Supervisor::attend`] called soon, unless the thread is waiting.
pub fn call_attention(spe: &SpeHandle) {
    spe.0.call_attention();
}

/// The system that `spe` belongs to.
pub fn system_of(spe: &SpeHandle) -> System {
    System(spe.0.system.clone())
}

/// Whether two SPEs belong to one system.
pub fn share_a_system(one: &SpeHandle, other: &SpeHandle) -> bool {
    std::sync::Arc::ptr_eq(&one.0.system, &other.0.system)
}

/// Has observers hear now of the writes from outside so far.
pub fn report_outside_writes(spe: &mut Spe) {
    spe.channels.hook.report_outside_writes(&spe.spu);
}

/// Brings the mailboxes, signals and events of `state` up to date, since other threads change them.
pub fn refresh_mail(spe: &SpeHandle, state: &mut ChannelState) {
    let mail = lock(&spe.0.mail).clone();
    state.pending_events |= spe.0.raised.load(std::sync::atomic::Ordering::SeqCst);
    state.signals = mail.signals.map(|register| (register.peek(), register.mode));
    (state.inbound, state.outbound, state.interrupt) = (mail.inbound.into(), mail.outbound, mail.interrupt);
}

/// Delivers what the program has printed, as far as that needs no waiting.
pub fn flush_output(spe: &Spe) {
    let _ = spe.flush_output(true);
}

impl Spe {
    /// Calls the supervisor, if there is one.
    #[inline]
    pub(super) fn consult<T>(&mut self, call: impl FnOnce(&mut dyn Supervisor, &mut Spe) -> T) -> Option<T> {
        let mut supervisor = self.supervisor.take()?;
        let answer = call(&mut *supervisor, self);
        self.supervisor = Some(supervisor);
        Some(answer)
    }

    pub(super) fn announce_wait(&mut self) {
        self.consult(|supervisor, spe| supervisor.leave(spe));
    }

    pub(super) fn review(&mut self, stop: Stop) -> Option<Stop> {
        if self.supervisor.is_none() {
            return Some(stop);
        }
        self.consult(|supervisor, spe| supervisor.review(spe, stop)).flatten()
    }
}
