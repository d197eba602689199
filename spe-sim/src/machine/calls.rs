//! Hands a program's library calls to the host that serves them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rustix::io::Errno;

use super::port::Port;
use crate::assist::{self, Caller, EaMemory, HostServices, Outcome, SimulatedClock};
use crate::memory::map::{Memory, Mmu};
use crate::spu::PC_MASK;
use crate::{Activity, Ea, Event, Spe, SpeHandle, Stop, lock};

impl EaMemory for Arc<Memory> {
    fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        lock(&self.heap).allocate(size, align).ok().map(|ea| ea.0)
    }

    fn allocated_size(&self, ea: u64) -> Option<u64> {
        lock(&self.heap).block_size(Ea(ea))
    }

    fn reallocate(&self, ea: u64, size: u64) -> Result<u64, Errno> {
        lock(&self.heap).reallocate(Ea(ea), size).map(|ea| ea.0)
    }

    fn free(&self, ea: u64) -> bool {
        lock(&self.heap).free(Ea(ea))
    }

    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool {
        Mmu::new(self).read(Ea(ea), bytes).is_ok()
    }

    fn write(&self, ea: u64, bytes: &[u8]) -> bool {
        Mmu::new(self).write(Ea(ea), bytes).is_ok()
    }
}

fn caller<'a>(port: &'a Port, stop_requested: &'a dyn Fn() -> bool) -> Caller<'a> {
    let memory = &port.system.memory;
    Caller { memory, heap: &memory.heap, clock: None, stop_requested }
}

fn serve(
    port: &Port,
    code: u16,
    operand_address: u32,
    services: &dyn HostServices,
    clock: Option<&SimulatedClock>,
) -> Outcome {
    let stop_requested = &|| port.stop_requested.load(Ordering::SeqCst);
    let caller = caller(port, stop_requested);
    let caller = Caller { memory: services.memory().unwrap_or(caller.memory), clock, ..caller };
    assist::serve(code, operand_address, &port.ls, services, caller)
}

/// Answers the library call `stop code` that ended a run of `spe`.
pub fn serve_stopped_call(spe: &SpeHandle, code: u16, operand_address: u32, services: &dyn HostServices) {
    let _ = serve(&spe.0, code, operand_address, services, None);
}

/// [`Spe::set_library_host`], for any host.
pub fn set_services(spe: &mut Spe, services: Option<Arc<dyn HostServices>>) {
    spe.services = services;
}

impl Spe {
    /// Answers the `stop code` that has just run.
    pub(super) fn serve_call(&mut self, code: u16) -> Option<Stop> {
        self.channels.hook.emit(&self.spu, || Event::CallStarted { code });
        let fault = self.drain_queue();
        self.show_stop(Stop::Call(code as u8).status_word());
        let port = self.port();
        port.ls.list_writes(self.channels.hook.is_observed());
        let clock = self.channels.hook.simulated_clock(&self.spu);
        let outcome = match (&fault, &self.services) {
            (None, Some(services)) => {
                port.set_activity(Activity::InHostCall);
                let serve = || serve(port, code, self.spu.pc, &**services, clock.as_ref());
                let timed = self.channels.hook.has_clock();
                self.channels.hook.wait_for_earlier();
                let outcome = if timed { port.system.scheduler.during_call(port.id, serve) } else { serve() };
                port.set_activity(Activity::Running);
                outcome
            }
            _ => Outcome::Interrupted,
        };
        for (ls, size) in port.ls.list_writes(false) {
            self.channels.hook.emit(&self.spu, || Event::WrittenByCall { ls, size });
        }
        // A call that did not happen is made again on resuming. One that did has an operand to step over.
        let step = if outcome == Outcome::Interrupted { -4 } else { 4 };
        self.spu.pc = self.spu.pc.wrapping_add_signed(step) & PC_MASK;
        self.host_calls += u64::from(outcome != Outcome::Interrupted);
        self.channels.polls = 0;
        self.runner.restarted();
        if self.channels.hook.has_clock() {
            self.channels.hook.join_present(&self.spu);
        }
        if let Some(clock) = clock {
            self.follow(&clock);
        }
        self.channels.hook.emit(&self.spu, || Event::CallFinished);
        let broken = || Stop::OutputLost(io::Error::from(io::ErrorKind::BrokenPipe).into());
        fault.or_else(|| (outcome == Outcome::BrokenPipe).then(broken))
    }

    /// Moves the SPE on to the time at which a call has left `clock`. While it sleeps, the others run.
    fn follow(&mut self, clock: &SimulatedClock) {
        let (hook, started) = (&mut self.channels.hook, Instant::now());
        hook.idle_until(&self.spu, clock.cycle());
        if clock.slept().is_zero() {
            return;
        }
        hook.port.set_activity(Activity::InHostCall);
        hook.sleep_until(clock.cycle());
        // It may be waiting for the host or another process, so the sleep takes real time too.
        assist::pause(started, clock.slept(), &|| hook.port.stop_requested.load(Ordering::SeqCst));
        hook.port.set_activity(Activity::Running);
    }

    /// Serves the `spu_printf` of a GameOS thread.
    pub(super) fn print_slots(&self, slots: u32) -> io::Result<u32> {
        let Some(services) = &self.services else { return Ok(u32::MAX) };
        let port = self.port();
        let stop_requested = &|| port.stop_requested.load(Ordering::SeqCst);
        assist::gameos::spu_printf(slots, &port.ls, &**services, caller(port, stop_requested))
    }

    /// With `hurried`, it does not wait for a slow reader.
    pub(super) fn flush_output(&self, hurried: bool) -> io::Result<()> {
        let port = self.port();
        let stop_requested = &|| hurried || port.stop_requested.load(Ordering::SeqCst);
        let caller = caller(port, stop_requested);
        self.services.as_ref().map_or(Ok(()), |services| services.flush(caller))
    }
}
