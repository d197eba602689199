//! Hands a program's library calls to the host that serves them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::port::Port;
use super::system::Shared;
use crate::assist::{self, Caller, EaMemory, HostServices, Outcome};
use crate::memory::map::Mmu;
use crate::spu::PC_MASK;
use crate::{Activity, Ea, Event, Spe, SpeHandle, Stop, lock};

impl EaMemory for Shared {
    fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        lock(&self.heap).allocate(&self.memory.space, size, align).map(|ea| ea.0)
    }

    fn allocated_size(&self, ea: u64) -> Option<u64> {
        lock(&self.heap).get(Ea(ea)).map(|buffer| buffer.len() as u64)
    }

    fn free(&self, ea: u64) -> bool {
        lock(&self.heap).free(Ea(ea))
    }

    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool {
        Mmu::new(&self.memory).read(Ea(ea), bytes).is_ok()
    }

    fn write(&self, ea: u64, bytes: &[u8]) -> bool {
        Mmu::new(&self.memory).write(Ea(ea), bytes).is_ok()
    }
}

fn serve(port: &Port, code: u16, operand_address: u32, services: &dyn HostServices) -> Outcome {
    let stop_requested = &|| port.stop_requested.load(Ordering::SeqCst);
    let caller = Caller { memory: services.memory().unwrap_or(&*port.system), stop_requested };
    assist::serve(code, operand_address, &port.ls, services, caller)
}

/// Answers the library call `stop code` that ended a run of `spe`.
pub fn serve_stopped_call(spe: &SpeHandle, code: u16, operand_address: u32, services: &dyn HostServices) {
    let _ = serve(&spe.0, code, operand_address, services);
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
        let port = self.port();
        port.ls.list_writes(self.channels.hook.is_observed());
        let outcome = match (&fault, &self.services) {
            (None, Some(services)) => {
                port.set_activity(Activity::InHostCall);
                let serve = || serve(port, code, self.spu.pc, &**services);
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
        self.channels.hook.join_present(&self.spu);
        self.channels.hook.emit(&self.spu, || Event::CallFinished);
        let broken = || Stop::OutputLost(io::Error::from(io::ErrorKind::BrokenPipe).into());
        fault.or_else(|| (outcome == Outcome::BrokenPipe).then(broken))
    }

    /// Serves the `spu_printf` of a GameOS thread.
    pub(super) fn print_slots(&self, slots: u32) -> io::Result<u32> {
        let Some(services) = &self.services else { return Ok(u32::MAX) };
        let port = self.port();
        let stop_requested = &|| port.stop_requested.load(Ordering::SeqCst);
        assist::gameos::spu_printf(
            slots,
            &port.ls,
            &**services,
            Caller { memory: &*port.system, stop_requested },
        )
    }

    /// With `hurried`, it does not wait for a slow reader.
    pub(super) fn flush_output(&self, hurried: bool) -> io::Result<()> {
        let port = self.port();
        let stop_requested = &|| hurried || port.stop_requested.load(Ordering::SeqCst);
        let caller = Caller { memory: &*port.system, stop_requested };
        self.services.as_ref().map_or(Ok(()), |services| services.flush(caller))
    }
}
