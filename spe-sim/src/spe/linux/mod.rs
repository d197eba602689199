//! The personality of Linux, under which a `stop` ends the run unless it is a library call that a host serves.

#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use spe_abi::calls::services::HostServices;
use spe_abi::calls::{self, CallClass, Caller, Outcome, SimulatedClock};
use spe_isa::LsAddr;

use super::Spe;
use super::handle::SpeHandle;
use super::personality::Personality;
use super::shared::{Activity, Shared};
use crate::cpu::spu::PC_MASK;
use crate::memory::calls::CallMemory;
use crate::observe::event::Event;
use crate::observe::stop::Stop;

pub(super) struct Linux;

impl Personality for Linux {
    fn serve_stop(&self, spe: &mut Spe, code: u16) -> Option<Stop> {
        let operand = spe.shared().ls.fetch(spe.spu.pc);
        let is_served = CallClass::of(code).is_some()
            && spe.services.as_ref().is_some_and(|services| services.serves(code, operand));
        if is_served { spe.serve_call(code) } else { Stop::from_code(code) }
    }
}

impl Shared {
    /// Gives `call` what a library call may ask of this SPE.
    pub(super) fn with_caller<T>(&self, call: impl FnOnce(Caller<'_>) -> T) -> T {
        let memory = &CallMemory(self.environment.memory.clone());
        let stop_requested = &|| self.stop_requested.load(Ordering::SeqCst);
        call(Caller { memory, mappings: memory, clock: None, stop_requested })
    }

    fn serve(
        &self,
        code: u16,
        operand_address: LsAddr,
        services: &dyn HostServices,
        clock: Option<&SimulatedClock>,
    ) -> Outcome {
        self.with_caller(|caller| {
            let caller = Caller { memory: services.memory().unwrap_or(caller.memory), clock, ..caller };
            calls::serve(code, operand_address, &*self.ls, services, caller)
        })
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl SpeHandle {
    /// Answers the library call `stop code` that ended a run.
    pub fn serve_stopped_call(
        &self,
        code: u16,
        operand_address: LsAddr,
        services: &dyn HostServices,
    ) -> Outcome {
        self.0.serve(code, operand_address, services, None)
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Spe {
    /// [`Self::set_library_host`], for any host.
    pub fn set_services(&mut self, services: Option<Arc<dyn HostServices>>) {
        self.services = services;
    }

    /// Delivers what the program has printed, as far as that needs no waiting.
    pub fn flush_without_waiting(&self) -> io::Result<()> {
        let Some(services) = &self.services else { return Ok(()) };
        self.shared().with_caller(|caller| services.flush(Caller { stop_requested: &|| true, ..caller }))
    }
}

impl Spe {
    /// Answers the `stop code` that has just run.
    fn serve_call(&mut self, code: u16) -> Option<Stop> {
        self.channels.context.emit(&self.spu, || Event::CallStarted { code });
        let fault = self.drain_queue();
        self.publish_stop(Stop::Call(code as u8).status_word());
        let shared = self.shared();
        if self.channels.context.is_observed() {
            shared.ls.start_listing_writes();
        }
        self.channels.context.publish_time(&self.spu);
        let clock = self.channels.context.simulated_clock(&self.spu);
        let outcome = match (&fault, &self.services) {
            (None, Some(services)) => {
                shared.set_activity(Activity::InHostCall);
                let scheduler = self.channels.context.has_clock().then_some(&shared.environment.scheduler);
                self.channels.context.yield_to_earlier_spes();
                scheduler.inspect(|scheduler| scheduler.begin_call(shared.id));
                let outcome = shared.serve(code, LsAddr(self.spu.pc), &**services, clock.as_ref());
                scheduler.inspect(|scheduler| scheduler.end_call(shared.id));
                shared.set_activity(Activity::Running);
                outcome
            }
            _ => Outcome::Interrupted,
        };
        for (address, size) in shared.ls.take_listed_writes() {
            self.channels.context.emit(&self.spu, || Event::WrittenByCall { ls: LsAddr(address), size });
        }
        // A call that did not happen is made again on resuming. One that did has an operand to step over.
        let step = if outcome == Outcome::Interrupted { -4 } else { 4 };
        self.spu.pc = self.spu.pc.wrapping_add_signed(step) & PC_MASK;
        self.host_calls += u64::from(outcome != Outcome::Interrupted);
        self.channels.count_test.restart();
        self.channels.note_interaction(&self.spu);
        self.executor.restarted();
        if self.channels.context.has_clock() {
            self.channels.context.catch_up_with_system(&self.spu);
        }
        if let Some(clock) = clock {
            self.follow_clock(&clock);
        }
        self.channels.context.emit(&self.spu, || Event::CallFinished);
        let broken = || Stop::OutputLost(io::Error::from(io::ErrorKind::BrokenPipe).into());
        fault.or_else(|| (outcome == Outcome::BrokenPipe).then(broken))
    }

    /// Moves the SPE on to the time at which a call has left `clock`. While it sleeps, the others run.
    fn follow_clock(&mut self, clock: &SimulatedClock) {
        let (context, started) = (&mut self.channels.context, Instant::now());
        context.idle_until(&self.spu, clock.cycle());
        if clock.slept().is_zero() {
            return;
        }
        context.shared.set_activity(Activity::InHostCall);
        context.sleep_until(&self.spu, clock.cycle());
        // It may be waiting for the host or another process, so the sleep takes real time too.
        calls::pause(started, clock.slept(), &|| context.shared.stop_requested.load(Ordering::SeqCst));
        context.shared.set_activity(Activity::Running);
    }

    /// Delivers what the program has printed. Only a stop request ends a wait for a slow reader.
    pub(super) fn flush_output(&self) -> io::Result<()> {
        let Some(services) = &self.services else { return Ok(()) };
        self.shared().with_caller(|caller| services.flush(caller))
    }
}
