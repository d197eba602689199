//! The loop around the engine: interrupts, waits, turns and stops.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use spe_isa::problem_state::status;
use spe_isa::{CYCLES_PER_TICK, LsAddr};

use super::Spe;
use super::environment::ThreadRole;
use super::personality::Personality;
use super::shared::{Activity, Change, Shared};
use crate::cpu::spu::{Exit, PC_MASK, Recovery};
use crate::mfc::deadline::instructions_until;
use crate::observe::event::Event;
use crate::observe::fault::FaultKind;
use crate::observe::stop::Stop;
use crate::sync::lock;

/// The instructions between two polls of something that can raise an interrupt without requesting an exit.
const POLL_INTERVAL: u64 = 2000;

/// Tells the scheduler that a run has ended, even if an observer panics.
struct RunGuard<'a>(&'a Shared, ThreadRole);

impl Drop for RunGuard<'_> {
    fn drop(&mut self) {
        self.0.environment.scheduler.leave(self.0.id, self.1);
    }
}

impl Spe {
    /// Runs on the calling thread until the SPE stops. Calling it again resumes.
    pub fn run(&mut self) -> Stop {
        self.run_as(ThreadRole::Other)
    }

    pub(crate) fn run_as(&mut self, role: ThreadRole) -> Stop {
        let shared = self.shared().clone();
        shared.set_activity(Activity::Running);
        self.channels.context.refresh_observers();
        let written = {
            let mut registers = lock(&shared.registers);
            registers.run_control = 1;
            registers.next_pc_written.then_some(registers.next_pc)
        };
        if let Some(next_pc) = written {
            self.set_next_pc(next_pc);
        }
        self.with_supervisor(|supervisor, spe| supervisor.run_starting(spe));
        shared.environment.scheduler.enter(shared.id, role, self.channels.context.clock());
        let _guard = RunGuard(&shared, role);
        self.channels.context.catch_up_with_system(&self.spu);
        self.channels.context.emit(&self.spu, || Event::Started);
        self.executor.restarted();
        self.spu.pass_breakpoint();

        let stop = self.execute();
        let stop = self.finish_run(stop);
        self.with_supervisor(|supervisor, spe| supervisor.run_finished(spe, &stop));

        self.channels.context.publish_time(&self.spu);
        self.channels.mfc.dmac.mmu.flush();
        let is_requested = matches!(stop, Stop::Requested);
        let was_waiting = is_requested && self.channels.blocked_at == Some(self.spu.retired);
        self.publish_stop(stop.status_word() | if was_waiting { status::WAITING } else { 0 });
        if is_requested {
            lock(&shared.registers).run_control = 0;
        }
        shared.set_activity(Activity::Stopped);
        shared.notify_listener(Change::Stopped);
        stop
    }

    /// Sets the problem-state registers that tell where and why the SPU has stopped.
    pub(super) fn publish_stop(&mut self, status: u32) {
        self.set_next_pc(self.next_pc());
        lock(&self.shared().registers).status = status;
    }

    fn execute(&mut self) -> Stop {
        let shared = self.shared().clone();
        let personality = self.personality.clone();
        self.channels.begin_turn(&self.spu);
        self.channels.mfc.check_at = 0;
        self.channels.fast.knows_tag_mask = false;
        loop {
            // Cleared first, so that whatever sets it from now on is seen here or ends the next slice.
            shared.exit_request.swap(false, Ordering::SeqCst);
            let stop = self.between_instructions().or_else(|| self.run_slice(&shared, &*personality));
            let stop = stop.map(|stop| if self.is_page_fault(&stop) { Stop::Requested } else { stop });
            if let Some(stop) = stop.and_then(|stop| self.filter_stop(stop)) {
                return stop;
            }
        }
    }

    /// Runs the engine up to the next deadline and handles its exit, or else ends a turn that is over.
    #[inline(always)]
    fn run_slice(&mut self, shared: &Shared, personality: &dyn Personality) -> Option<Stop> {
        let mut limit = u64::MAX;
        if let Some(decision) = self.with_supervisor(|supervisor, spe| supervisor.before_instructions(spe)) {
            match decision {
                ControlFlow::Break(stop) => return Some(stop),
                ControlFlow::Continue(deadline) => limit = deadline,
            }
            self.spu.pass_breakpoint();
        }
        let Some(turn_limit) = self.channels.turn_limit(&self.spu) else {
            self.before_wait();
            self.channels.end_turn(&self.spu);
            return None;
        };
        let limit = limit.min(turn_limit).min(self.next_deadline());
        let Spe { spu, channels, executor, .. } = self;
        let exit = executor.run(spu, &shared.ls, channels, limit);
        channels.leave_fast_case(spu);
        self.handle_exit(personality, exit)
    }

    /// Runs the DMA that is due, takes an interrupt, and gives any reason to stop.
    fn between_instructions(&mut self) -> Option<Stop> {
        let Spe { spu, channels, .. } = self;
        if channels.context.shared.has_outside_writes.load(Ordering::Acquire) {
            channels.context.shared.has_outside_writes.swap(false, Ordering::AcqRel);
            channels.context.report_outside_writes(spu);
        }
        channels.mfc.check_queue(spu, &mut channels.context);
        channels.reaction.note_progress(&channels.context.shared, spu);
        if let Some(stop) = channels.context.take_stop() {
            return Some(stop);
        }
        if channels.context.shared.stop_requested.swap(false, Ordering::SeqCst) {
            let failed = lock(&channels.context.shared.registers).failed.take();
            return Some(failed.map_or(Stop::Requested, |(command, error)| {
                Stop::Fault(Box::new(
                    channels.context.fault_at(spu.pc, FaultKind::ProxyDma { command, error }),
                ))
            }));
        }
        if self.budget_end.is_some_and(|end| spu.retired >= end) {
            return Some(Stop::BudgetSpent);
        }
        if channels.interrupt_due(spu) {
            let from = std::mem::take(&mut spu.pc);
            (spu.srr0, spu.interrupts_enabled) = (from, false);
            channels.context.emit(spu, || Event::Interrupted { from: LsAddr(from) });
        }
        None
    }

    /// The instruction count by which the engine must return.
    fn next_deadline(&self) -> u64 {
        let Spe { spu, channels, .. } = self;
        let mut slice = self.personality.mailbox_interval();
        if spu.interrupts_enabled {
            if let Some(tick) = channels.decrementer_deadline() {
                slice = slice.min(if channels.follows_host_clock() {
                    POLL_INTERVAL.max(tick.saturating_sub(channels.ticks(spu)))
                } else {
                    instructions_until(spu, &channels.context, tick * CYCLES_PER_TICK)
                });
            }
            if channels.must_poll_reservation() {
                slice = slice.min(POLL_INTERVAL);
            }
        }
        let deadline = spu.retired.saturating_add(slice).min(channels.mfc.check_at);
        deadline.max(spu.retired + 1).min(self.budget_end.unwrap_or(u64::MAX))
    }

    fn handle_exit(&mut self, personality: &dyn Personality, exit: Exit) -> Option<Stop> {
        match personality.serve_mailboxes(self) {
            Err(error) => return Some(Stop::OutputLost(error.into())),
            Ok(true) if matches!(exit, Exit::Blocked { .. } | Exit::Limit | Exit::Requested) => return None,
            Ok(_) => {}
        }
        if matches!(exit, Exit::Blocked { .. } | Exit::Stop { .. }) || self.channels.is_idle_test_due() {
            self.before_wait();
        }
        let Spe { spu, channels, executor, .. } = self;
        let previous = spu.pc.wrapping_sub(4) & PC_MASK;
        let fault = |address, kind| Some(Stop::Fault(Box::new(channels.context.fault_at(address, kind))));
        match exit {
            Exit::Limit | Exit::Requested if channels.is_idle_test_due() => {
                if self.budget_end.is_some() {
                    // A budget is the caller's way to end a loop, so under one the loop has to run.
                    channels.postpone_idle_test();
                    return None;
                }
                channels.sleep_if_idle(spu).err().map(Stop::Deadlock)
            }
            Exit::Limit | Exit::Requested => None,
            Exit::Blocked { channel } => channels.block(spu, channel).err().map(Stop::Deadlock),
            Exit::Observer if self.supervisor.is_some() && spu.is_at_breakpoint() => None,
            Exit::Observer => Some(Stop::Observer),
            Exit::Halt => {
                fault(previous, FaultKind::Halt { word: channels.context.shared.ls.fetch(previous) })
            }
            Exit::FlagsNeeded => {
                let shared = &channels.context.shared;
                let is_lost =
                    executor.recover_flags(spu, &shared.ls, &shared.exit_request) == Recovery::Impossible;
                if is_lost { fault(spu.pc, FaultKind::FlagsLost) } else { None }
            }
            Exit::Invalid { word } => fault(spu.pc, FaultKind::InvalidInstruction { word }),
            Exit::Stop { code } => personality.serve_stop(self, code),
        }
    }

    /// Lets the MFC finish what it can, as it does while the SPU is stopped.
    pub(super) fn drain_queue(&mut self) -> Option<Stop> {
        let Spe { spu, channels, .. } = self;
        while channels.mfc.run_next_while_idle(spu, &mut channels.context, 0) {}
        channels.context.take_fault()
    }

    fn finish_run(&mut self, mut stop: Stop) -> Stop {
        let flushed =
            if matches!(stop, Stop::Requested) { self.flush_without_waiting() } else { self.flush_output() };
        if let Err(error) = flushed
            && matches!(stop, Stop::Exit(_))
        {
            stop = Stop::OutputLost(error.into());
        }
        self.channels.context.emit(&self.spu, || Event::Stopped(&stop));
        if stop.code().is_some() {
            stop = self.drain_queue().filter(|fault| !self.is_page_fault(fault)).unwrap_or(stop);
        }
        // The run is ending anyway, which is all that an observer can have asked for.
        self.channels.context.take_stop();
        stop
    }
}
