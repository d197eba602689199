//! `spu_run`: running a context on an SPE until it stops.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use ppu_host::session::internal::{abort_report, stop_report};
use spe_abi::calls::CallClass;
use spe_abi::calls::services::HostServices;
use spe_abi::stop::StopCode;
use spe_isa::{LS_SIZE, problem_state};
use spe_sim::{Report, Spe, Stop};

use super::faults::BREAKPOINT;
use super::scheduler::{Departure, TICK};
use super::{Context, Kernel};
use crate::host::{Exit, Libc, Thread};
use crate::{lock, print_error};

/// How a run has ended.
#[derive(Clone, Copy)]
pub(crate) enum RunEnd {
    /// The SPU's status word, and the events of a fault.
    Stopped { status: u32, events: u32 },
    /// The thread has caught a signal.
    Interrupted,
}

impl RunEnd {
    /// The code of the `stop` instruction, if one ended the run.
    pub(crate) fn stop_code(self) -> Option<StopCode> {
        let RunEnd::Stopped { status, .. } = self else { return None };
        (status & problem_state::status::STOPPED != 0).then(|| StopCode::decode((status >> 16) as u16))
    }
}

/// One thread's run of a context.
pub(crate) struct Run<'a> {
    pub(super) kernel: &'static Kernel,
    pub(super) context: &'a Context,
    pub(super) libc: Libc<'a>,
    /// Serves some of the SPU's calls without ending the run.
    pub(crate) services: Option<Arc<dyn HostServices>>,
    pub(crate) next_pc: u32,
    /// Whether the run-control register has stopped the SPU. As on Linux, the run goes on meanwhile.
    is_suspended: bool,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        kernel: &'static Kernel,
        context: &'a Context,
        thread: &'a dyn Thread,
        next_pc: u32,
    ) -> Run<'a> {
        let libc = Libc { process: &kernel.process, thread };
        Run { kernel, context, libc, services: None, next_pc, is_suspended: false }
    }

    /// Whether `stop code` is a system call, which the kernel serves. `operand` is the word after it. If the
    /// argument block does not fit in local store, Linux treats the stop like any other.
    pub(crate) fn is_system_call(code: u16, operand: u32) -> bool {
        const BLOCK_SIZE: u32 = 56;
        code == CallClass::SystemCall.stop_code() && operand <= LS_SIZE - BLOCK_SIZE
    }

    /// Gets an SPE, and runs the SPU until it stops or loses that. Returns `None` if the run is to continue.
    ///
    /// `on_load` is called just before the SPU runs, and its result is dropped just after.
    pub(crate) fn run_once<T>(&mut self, on_load: impl FnOnce() -> T) -> Option<RunEnd> {
        self.on_spe(on_load, |run| if run.is_suspended { run.await_restart() } else { Some(run.execute()) })
    }

    /// Like [`Self::run_once`], but only lets the MFC try a transfer again after a page fault.
    pub(crate) fn retry_dma<T>(&mut self, on_load: impl FnOnce() -> T) -> Option<RunEnd> {
        let was_suspended = self.is_suspended;
        let end = self.on_spe(on_load, |run| {
            run.context.handle.request_stop();
            Some(run.execute())
        });
        self.context.handle.cancel_stop_request();
        self.is_suspended = was_suspended;
        end
    }

    fn on_spe<T>(
        &mut self,
        on_load: impl FnOnce() -> T,
        work: impl FnOnce(&mut Self) -> Option<(Stop, Option<Report>)>,
    ) -> Option<RunEnd> {
        let (scheduler, context) = (&self.kernel.scheduler, self.context);
        if scheduler.enter(context, self.libc.thread).is_err() {
            return Some(RunEnd::Interrupted);
        }
        let loaded = on_load();
        let stopped = work(self);
        drop(loaded);
        let is_preempted = scheduler.leave(context.handle.id()) == Departure::Preempted;
        if is_preempted {
            context.handle.cancel_stop_request();
        } else if matches!(stopped, Some((Stop::Requested, _))) {
            self.is_suspended = lock(&context.page_fault).is_none();
        }
        let Some((stop, report)) = stopped.filter(|(stop, _)| !matches!(stop, Stop::Requested)) else {
            return self.libc.thread.is_interrupted().then_some(RunEnd::Interrupted);
        };
        let status = stop.status_word();
        match stop {
            Stop::Exit(_) | Stop::Signal(_) | Stop::Call(_) | Stop::Isolation(_) => {
                report.inspect(|abort| print_error(abort));
                Some(RunEnd::Stopped { status, events: 0 })
            }
            Stop::Breakpoint => self.force_signal(BREAKPOINT, report),
            Stop::Fault(fault) => self.deliver_fault(&fault, report, status),
            // The program has already received `SIGPIPE`, and the SPU `EPIPE`.
            Stop::OutputLost(_) => None,
            _ => self.end_program(report, Exit::FAULT),
        }
    }

    /// Runs the SPU. Returns its stop, with a report if the stop may have to be shown to the user.
    fn execute(&mut self) -> (Stop, Option<Report>) {
        let (thread, handle) = (self.libc.thread, self.context.handle.clone());
        let mut spe = lock(&self.context.spe);
        spe.set_next_pc(self.next_pc);
        spe.set_services(self.services.clone());
        self.context.start_requested.store(false, SeqCst);
        thread.on_interruption(Some(Box::new(move || handle.request_stop())));
        let stop = self.run_counted(&mut spe);
        thread.on_interruption(None);
        if thread.is_interrupted() {
            self.context.handle.cancel_stop_request();
        }
        spe.set_services(None);
        self.next_pc = spe.next_pc();
        let report = match stop {
            Stop::Exit(_) => abort_report(&spe.view(), &stop),
            Stop::Call(_) | Stop::Signal(_) | Stop::Isolation(_) | Stop::Requested => None,
            // The checker has already printed its finding.
            Stop::Observer => None,
            _ => Some(stop_report(&spe.view(), &stop)),
        };
        (stop, report)
    }

    /// Runs `spe`. Once the program is running as many SPEs as the machine has, it is unlikely to start more, so
    /// the start barrier opens.
    fn run_counted(&self, spe: &mut Spe) -> Stop {
        let kernel = self.kernel;
        let running = kernel.running.fetch_add(1, SeqCst) + 1;
        if running >= kernel.spes && spe.takes_turns() {
            spe.enlist();
            kernel.session.start_barrier().open();
        }
        let stop = spe.run();
        kernel.running.fetch_sub(1, SeqCst);
        stop
    }

    /// Waits for the run-control register to restart the SPU, for a signal, or to be preempted. The SPU does not
    /// run, so there is no stop to return.
    fn await_restart(&mut self) -> Option<(Stop, Option<Report>)> {
        let (thread, Context { handle, wakeups, start_requested, .. }) = (self.libc.thread, self.context);
        loop {
            let change = wakeups.run.prepare_wait();
            self.is_suspended = !start_requested.swap(false, SeqCst);
            if !self.is_suspended
                || thread.is_interrupted()
                || self.kernel.scheduler.is_preempted(handle.id())
            {
                self.next_pc = handle.read_register(problem_state::NEXT_PC);
                return None;
            }
            let _ = change.until(Some(Instant::now() + TICK)).sleep();
        }
    }
}
