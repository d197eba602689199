//! The loop around the engine: interrupts, waits, turns and stops.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use super::channels::SUSPICIOUS_POLLS;
use super::events::CYCLES_PER_TICK;
use super::port::Port;
use super::problem_state;
use super::waiting::CYCLES_PER_TURN;
use crate::spu::{Exit, PC_MASK, Recovery};
use crate::{Activity, Change, Event, FaultKind, Spe, Stop, assist, interp, lock};

/// The instructions between looks at something that can raise an interrupt without calling for attention.
const WATCH_INTERVAL: u64 = 2000;
/// The most that a GameOS thread runs before an event that it does not wait for is noticed.
const GAMEOS_INTERVAL: u64 = 1 << 20;
/// The most that run before another SPE may have a turn is 2 to this power.
const TURN_BITS: u64 = 16;
/// The instructions between looks at an observer's clock.
const TIMED_SLICE: u64 = 256;
/// The fewest while a command is about to be due.
const TIMED_DMA_SLICE: u64 = 32;

/// An SPE's place among the running ones. It is given up even if an observer panics.
struct Attendance<'a>(&'a Port, usize);

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        self.0.system.scheduler.leave(self.0.id, self.1);
    }
}

impl Spe {
    /// Runs on the calling thread until the SPE stops. Calling it again resumes.
    pub fn run(&mut self) -> Stop {
        self.run_for_hosts(0)
    }

    /// `hosts` is 1 if the calling thread is one of the system's declared hosts.
    pub(super) fn run_for_hosts(&mut self, hosts: usize) -> Stop {
        let port = self.port().clone();
        port.set_activity(Activity::Running);
        self.channels.hook.survey();
        let written = {
            let mut registers = lock(&port.registers);
            registers.run_control = 1;
            registers.next_pc_written.then_some(registers.next_pc)
        };
        if let Some(next_pc) = written {
            self.set_next_pc(next_pc);
        }
        self.consult(|supervisor, spe| supervisor.enter(spe));
        port.system.scheduler.enter(port.id, hosts, self.channels.hook.clock());
        let _attendance = Attendance(&port, hosts);
        self.channels.hook.join_present(&self.spu);
        self.channels.hook.emit(&self.spu, || Event::Started);
        self.runner.restarted();
        self.spu.pass_breakpoint();

        let stop = self.execute();
        let stop = self.conclude(stop);
        self.consult(|supervisor, spe| supervisor.finish(spe, &stop));

        self.channels.hook.publish_clock();
        self.channels.mfc.mover.mmu.forget();
        let is_requested = matches!(stop, Stop::Requested);
        let was_waiting = is_requested && self.channels.blocked_at == Some(self.spu.retired);
        self.show_stop(stop.status_word() | if was_waiting { problem_state::WAITING } else { 0 });
        if is_requested {
            lock(&port.registers).run_control = 0;
        }
        port.set_activity(Activity::Stopped);
        port.tell_listener(Change::Stopped);
        stop
    }

    /// Sets the problem-state registers that tell where and why the SPU has stopped.
    pub(super) fn show_stop(&mut self, status: u32) {
        self.set_next_pc(self.next_pc());
        lock(&self.port().registers).status = status;
    }

    fn execute(&mut self) -> Stop {
        let port = self.port().clone();
        let mut turn_end = self.next_turn_end();
        loop {
            // Cleared first, so that whatever sets it from now on is seen here or ends the next slice.
            port.attention.swap(false, Ordering::SeqCst);
            let stop = self.attend().or_else(|| self.run_slice(&port, &mut turn_end));
            if let Some(stop) = stop.and_then(|stop| self.review(stop)) {
                return stop;
            }
        }
    }

    /// Runs instructions until something needs attending to, or else waits for another turn.
    #[inline(always)]
    fn run_slice(&mut self, port: &Port, turn_end: &mut u64) -> Option<Stop> {
        let mut limit = u64::MAX;
        if let Some(verdict) = self.consult(|supervisor, spe| supervisor.attend(spe)) {
            match verdict {
                ControlFlow::Break(stop) => return Some(stop),
                ControlFlow::Continue(appointment) => limit = appointment,
            }
            self.spu.pass_breakpoint();
        }
        if self.turn_progress() >= *turn_end {
            self.announce_wait();
            self.channels.hook.pass_turn();
            *turn_end = self.next_turn_end();
            return None;
        }
        let limit = limit.min(self.next_appointment()).min(match self.channels.hook.has_clock() {
            true => self.spu.retired + TIMED_SLICE,
            false => *turn_end,
        });
        let Spe { spu, channels, runner, .. } = self;
        let exit = if channels.hook.tracing.is_empty() {
            runner.run(spu, &port.ls, channels, limit)
        } else {
            interp::run_observed(spu, &port.ls, channels, limit)
        };
        channels.hook.publish_progress(spu);
        self.handle_exit(exit)
    }

    /// Turns are measured in cycles under an observer's clock, and otherwise in instructions.
    fn turn_progress(&self) -> u64 {
        self.channels.hook.clock().unwrap_or(self.spu.retired)
    }

    fn next_turn_end(&mut self) -> u64 {
        if let Some(clock) = self.channels.hook.clock() {
            return clock + CYCLES_PER_TURN;
        }
        let turn = self.turns.as_mut().map(|random| 1 + random.of_any_magnitude(TURN_BITS));
        turn.map_or(u64::MAX, |turn| self.spu.retired + turn)
    }

    /// Does all that happens between instructions.
    fn attend(&mut self) -> Option<Stop> {
        let Spe { spu, channels, .. } = self;
        channels.hook.report_outside_writes(spu);
        channels.catch_up(spu);
        channels.reaction.note_progress(&channels.hook.port, spu);
        if let Some(stop) = channels.hook.take_stop() {
            return Some(stop);
        }
        if channels.hook.port.stop_requested.swap(false, Ordering::SeqCst) {
            let failed = lock(&channels.hook.port.registers).failed.take();
            return Some(failed.map_or(Stop::Requested, |(command, error)| {
                Stop::Fault(Box::new(channels.hook.fault_at(spu.pc, FaultKind::ProxyDma { command, error })))
            }));
        }
        if self.budget_end.is_some_and(|end| spu.retired >= end) {
            return Some(Stop::BudgetSpent);
        }
        if channels.interrupt_due(spu) {
            let from = std::mem::take(&mut spu.pc);
            (spu.srr0, spu.interrupts_enabled) = (from, false);
            channels.hook.emit(spu, || Event::Interrupted { from });
        }
        None
    }

    /// The instruction count by which the engine must return.
    fn next_appointment(&self) -> u64 {
        let Spe { spu, channels, .. } = self;
        // Under an observer's clock, an instruction may take many cycles.
        let pace = if channels.hook.has_clock() { 16 } else { 1 };
        let until = |cycle: u64| cycle.saturating_sub(channels.hook.now(spu)) / pace;
        // Every channel instruction also runs the commands that are due, so being a little late is harmless.
        let least = if channels.hook.has_clock() { TIMED_DMA_SLICE } else { 0 };
        let mut slice = channels.mfc.next_due().map_or(u64::MAX, |due| until(due).max(least));
        if self.gameos.is_some() {
            slice = slice.min(GAMEOS_INTERVAL);
        }
        if spu.interrupts_enabled {
            if let Some(alarm) = channels.alarm() {
                slice = slice.min(if channels.follows_host_clock() {
                    WATCH_INTERVAL.max(alarm.saturating_sub(channels.ticks(spu)))
                } else {
                    until(alarm * CYCLES_PER_TICK)
                });
            }
            if channels.must_poll_reservation() {
                slice = slice.min(WATCH_INTERVAL);
            }
        }
        spu.retired.saturating_add(slice.max(1)).min(self.budget_end.unwrap_or(u64::MAX))
    }

    fn handle_exit(&mut self, exit: Exit) -> Option<Stop> {
        match self.serve_gameos_event() {
            Err(error) => return Some(Stop::OutputLost(error.into())),
            Ok(true) if matches!(exit, Exit::Blocked { .. } | Exit::Limit | Exit::Attention) => return None,
            Ok(_) => {}
        }
        if matches!(exit, Exit::Blocked { .. } | Exit::Stop { .. }) || self.channels.polls >= SUSPICIOUS_POLLS
        {
            self.announce_wait();
        }
        let Spe { spu, channels, runner, .. } = self;
        let previous = spu.pc.wrapping_sub(4) & PC_MASK;
        let operand = || channels.hook.port.ls.fetch(spu.pc);
        let fault = |address, kind| Some(Stop::Fault(Box::new(channels.hook.fault_at(address, kind))));
        match exit {
            Exit::Limit | Exit::Attention if channels.polls >= SUSPICIOUS_POLLS => {
                channels.polls = 0;
                // A budget is the caller's way to end a loop, so under one the loop has to run.
                let rested = if self.budget_end.is_some() { Ok(()) } else { channels.rest_if_idle(spu) };
                rested.err().map(Stop::Deadlock)
            }
            Exit::Limit | Exit::Attention => None,
            Exit::Blocked { channel } => channels.block(spu, channel).err().map(Stop::Deadlock),
            Exit::Observer if self.supervisor.is_some() && spu.is_at_breakpoint() => None,
            Exit::Observer => Some(Stop::Observer),
            Exit::Halt => fault(previous, FaultKind::Halt { word: channels.hook.port.ls.fetch(previous) }),
            Exit::FlagsNeeded => {
                let port = &channels.hook.port;
                let is_lost = runner.recover_flags(spu, &port.ls, &port.attention) == Recovery::Impossible;
                if is_lost { fault(spu.pc, FaultKind::FlagsLost) } else { None }
            }
            Exit::Invalid { word } => fault(spu.pc, FaultKind::InvalidInstruction { word }),
            Exit::Stop { code }
                if assist::is_library_call(code)
                    && self.services.as_ref().is_some_and(|services| services.serves(code, operand())) =>
            {
                self.serve_call(code)
            }
            Exit::Stop { code } if self.gameos.is_some() => self.serve_gameos_stop(code),
            Exit::Stop { code } => Stop::from_code(code),
        }
    }

    /// Lets the MFC finish what it can, as it does while the SPU is stopped.
    pub(super) fn drain_queue(&mut self) -> Option<Stop> {
        let Spe { spu, channels, .. } = self;
        while channels.mfc.hurry(spu, &mut channels.hook, 0) {}
        channels.hook.take_fault()
    }

    fn conclude(&mut self, mut stop: Stop) -> Stop {
        if let Err(error) = self.flush_output(matches!(stop, Stop::Requested))
            && matches!(stop, Stop::Exit(_))
        {
            stop = Stop::OutputLost(error.into());
        }
        self.channels.hook.emit(&self.spu, || Event::Stopped(&stop));
        if stop.code().is_some() {
            stop = self.drain_queue().unwrap_or(stop);
        }
        // The run is ending anyway, which is all that an observer can have asked for.
        self.channels.hook.take_stop();
        stop
    }
}
