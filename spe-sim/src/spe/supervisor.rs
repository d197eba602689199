//! The interface through which a debugger holds and changes an SPE in the middle of a run.
//!
//! It works inside the run, so the SPE keeps its turn and its waits: a seed gives the same schedule with a
//! debugger as without.

use std::ops::ControlFlow;

use spe_isa::Quad;
use spe_isa::internal::Fpscr;

use super::Spe;
use super::handle::SpeHandle;
use crate::cpu::spu::PC_MASK;
use crate::observe::stop::Stop;

/// Is called on the SPE's thread, between instructions and with every register exact. Any method may sleep.
pub trait Supervisor: Send {
    /// A run begins. The thread may have to wait for its turn next.
    fn run_starting(&mut self, spe: &mut Spe);

    /// Instructions are about to run, the first of them whatever breakpoint it has. Gives the count of
    /// instructions by which this is to be called again.
    fn before_instructions(&mut self, spe: &mut Spe) -> ControlFlow<Stop, u64>;

    /// The thread is about to wait for a channel, a library call or its turn. No instruction runs until
    /// [`Self::before_instructions`] has returned.
    fn before_wait(&mut self, spe: &mut Spe);

    /// The run is to end with `stop`, which a breakpoint never causes. `None` makes it go on instead.
    fn filter_stop(&mut self, spe: &mut Spe, stop: Stop) -> Option<Stop>;

    /// The run has ended, and observers have been told.
    fn run_finished(&mut self, spe: &mut Spe, stop: &Stop);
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

/// For the sibling crates alone.
#[doc(hidden)]
impl SpeHandle {
    /// Has [`Supervisor::before_instructions`] called soon, unless the thread is waiting.
    pub fn request_supervisor(&self) {
        self.0.request_exit();
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Spe {
    /// Puts it under `supervisor` for the rest of its life.
    pub fn supervise(&mut self, supervisor: Box<dyn Supervisor>) {
        self.set_breakpoints(&[]);
        self.channels.context.is_supervised = true;
        self.supervisor = Some(supervisor);
    }

    /// Makes runs end with [`Stop::Observer`] before any instruction at one of these addresses, except the
    /// first of a run. From the first call on, all registers are exact at every stop.
    pub fn set_breakpoints(&mut self, addresses: &[u32]) {
        self.spu.breakpoints.set(addresses);
        self.executor.restarted();
    }

    /// Chooses whether observers get an [`Event::DmaOverwriting`](crate::Event::DmaOverwriting) before each put.
    pub fn report_overwritten(&mut self, is_wanted: bool) {
        let room = &mut self.channels.mfc.overwritten;
        *room = is_wanted.then(|| room.take().unwrap_or_default());
    }

    /// Tells observers now what other threads have written to local store so far.
    pub fn report_outside_writes(&mut self) {
        self.channels.context.report_outside_writes(&self.spu);
    }
}

impl Spe {
    /// Calls the supervisor, if there is one.
    #[inline]
    pub(super) fn with_supervisor<T>(
        &mut self,
        call: impl FnOnce(&mut dyn Supervisor, &mut Spe) -> T,
    ) -> Option<T> {
        let mut supervisor = self.supervisor.take()?;
        let answer = call(&mut *supervisor, self);
        self.supervisor = Some(supervisor);
        Some(answer)
    }

    pub(super) fn before_wait(&mut self) {
        self.with_supervisor(|supervisor, spe| supervisor.before_wait(spe));
    }

    pub(super) fn filter_stop(&mut self, stop: Stop) -> Option<Stop> {
        if self.supervisor.is_none() {
            return Some(stop);
        }
        self.with_supervisor(|supervisor, spe| supervisor.filter_stop(spe, stop)).flatten()
    }
}
