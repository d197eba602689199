//! `spe_context_run`: starting a program, serving its calls, and reporting how it stopped.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use libspe2_sys::{
    SPE_CALLBACK_ERROR, SPE_DEFAULT_ENTRY, SPE_DMA_ALIGNMENT, SPE_DMA_STORAGE, SPE_EVENTS_ENABLE, SPE_EXIT,
    SPE_INVALID_DMA, SPE_ISOLATION_ERROR, SPE_NO_CALLBACKS, SPE_RUN_USER_REGS, SPE_RUNTIME_ERROR,
    SPE_RUNTIME_EXCEPTION, SPE_SPU_HALT, SPE_SPU_INVALID_INSTR, SPE_STOP_AND_SIGNAL,
};
use ppu_host::session::internal::{abort_report, stop_report};
use rustix::io::Errno;
use spe_abi::calls::CallClass;
use spe_abi::stop::StopCode;
use spe_isa::mfc::DmaErrorClass;
use spe_isa::{LS_SIZE, LsAddr, Quad, problem_state};
use spe_sim::{DmaError, Fault, FaultKind, FileAccess, Report, Spe, Start, Stop};

use super::Library;
use super::call::{Attempt, Call, Incomplete};
use super::context::{Context, EVENTS_CHANGED};
use super::stop_info::{NO_STATUS, StopInfo};
use crate::host::Arg::{Buffer, Int, Word};
use crate::host::services::Services;
use crate::host::{Exit, Libc, Process, Thread};
use crate::{Result, lock, print_error};

/// The size of a system call's argument block. If the block does not fit in local store, Linux treats the
/// stop like any other.
const SYSTEM_CALL_BLOCK: u32 = 56;
/// Values of `si_code`.
const ILL_ILLOPC: i32 = 1;
const SEGV_ACCERR: i32 = 2;

/// What a run does when the SPU executes `stop 0x21nn`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CallbackMode {
    /// It calls the handler that is registered for the code, and continues.
    Serve,
    /// It returns the code to the program. This is `SPE_NO_CALLBACKS`.
    Return,
}

/// A signal that Linux forces on the thread that runs an SPE.
struct ForcedSignal {
    number: i32,
    code: i32,
    address: u64,
}

/// One call of `spe_context_run`.
struct Run<'a> {
    library: &'static Library,
    context: &'a Context,
    libc: Libc<'a>,
    services: Arc<Services>,
    callback_mode: CallbackMode,
    next_pc: u32,
}

impl Library {
    pub(super) fn run(&'static self, context: &Context, call: &Call, thread: &Arc<dyn Thread>) -> Attempt {
        let [id, entry_variable, flags, argp, envp, stop_info, _] = call.arguments;
        let flags = flags as u32;
        let change = context.wakeups.run.prepare_wait();
        if lock(&context.stops).is_full() && !call.interrupted {
            return Err(Incomplete::WouldBlock(change));
        }
        let entry = *lock(&context.entry);
        let next_pc = match self.process.load(entry_variable, 4)? as u32 {
            SPE_DEFAULT_ENTRY => entry,
            address => address,
        };
        if next_pc == entry {
            let user_registers = flags & SPE_RUN_USER_REGS != 0;
            let start =
                if user_registers { self.load_registers(argp)? } else { Start::Argp { id, argp, envp } };
            lock(&context.spe).start(start).map_err(|_| Errno::NOMEM)?;
        }
        if let Some(gang) = &context.gang {
            gang.mark_placed();
        }
        let callback_mode =
            if flags & SPE_NO_CALLBACKS == 0 { CallbackMode::Serve } else { CallbackMode::Return };
        let libc = Libc { process: &self.process, thread: &**thread };
        let services = Arc::new(self.services(thread, callback_mode));
        let mut run = Run { library: self, context, libc, services, callback_mode, next_pc };
        let info = loop {
            if let Some(info) = run.run_once() {
                break info;
            }
        };
        self.process.store(entry_variable, 4, run.next_pc.into())?;
        if stop_info != 0 {
            info.store(&self.process, stop_info)?;
        }
        if context.flags & SPE_EVENTS_ENABLE != 0 {
            lock(&context.stops).record(info);
            EVENTS_CHANGED.notify_all();
        }
        Ok(info.returned()?)
    }

    /// Runs `spe`. Once the program is running as many SPEs as it is told it has, it is unlikely to start
    /// more, so the start barrier opens.
    fn run_counted(&self, spe: &mut Spe) -> Stop {
        let running = self.running.fetch_add(1, SeqCst) + 1;
        if running >= self.spes && spe.takes_turns() {
            spe.enlist();
            self.session.start_barrier().open();
        }
        let stop = spe.run();
        self.running.fetch_sub(1, SeqCst);
        stop
    }

    fn load_registers(&self, address: u64) -> Result<Start<'static>> {
        let mut registers = [[0; 16]; 3];
        self.process.memory.read(address, registers.as_flattened_mut())?;
        Ok(Start::Registers(registers.map(Quad::from_bytes)))
    }

    fn services(&'static self, thread: &Arc<dyn Thread>, callback_mode: CallbackMode) -> Services {
        Services {
            process: &self.process,
            resources: &self.resources,
            thread: thread.clone(),
            sandboxed: matches!(self.session.file_access(), FileAccess::None),
            serves: Box::new(move |code, operand| match StopCode::decode(code) {
                // Linux serves system calls itself, whatever the flags and the callbacks.
                StopCode::Call(class) if class == CallClass::SystemCall as u8 => {
                    operand <= LS_SIZE - SYSTEM_CALL_BLOCK
                }
                StopCode::Call(class) => {
                    callback_mode == CallbackMode::Serve && self.callbacks.has_default(class)
                }
                _ => false,
            }),
        }
    }

    /// Runs a default callback handler, for a program that has replaced it and delegates some calls to it.
    pub(super) fn run_default_handler(
        &'static self,
        thread: &Arc<dyn Thread>,
        code: u16,
        local_store: u64,
        operand: u32,
    ) -> Result<u64> {
        let context = self.contexts.all().into_iter().find(|context| context.handle.ls_ea().0 == local_store);
        context.ok_or(Errno::SRCH)?.handle.serve_stopped_call(
            code,
            LsAddr(operand),
            &self.services(thread, CallbackMode::Serve),
        );
        Ok(0)
    }
}

impl Run<'_> {
    /// Runs the SPE until it stops. Returns `None` if the stop has been handled and the run is to continue.
    fn run_once(&mut self) -> Option<StopInfo> {
        let (stop, report) = self.execute();
        let status = stop.status_word();
        let info = |reason, result| Some(StopInfo { reason, result, status });
        match stop {
            Stop::Exit(code) => {
                report.inspect(|abort| print_error(abort));
                info(SPE_EXIT, code.into())
            }
            Stop::Call(class) if self.callback_mode == CallbackMode::Serve => {
                info(SPE_CALLBACK_ERROR, self.run_callback(class, report)?)
            }
            Stop::Signal(_) | Stop::Call(_) => info(SPE_STOP_AND_SIGNAL, stop.code()?.into()),
            Stop::Isolation(error) => info(SPE_ISOLATION_ERROR, error.into()),
            Stop::Breakpoint => {
                self.force_signal(ForcedSignal { number: libc::SIGTRAP, code: 0, address: 0 }, report)
            }
            Stop::Fault(fault) => self.report_fault(&fault, report, status),
            // The program has already received `SIGPIPE`, and the SPU `EPIPE`.
            Stop::OutputLost(_) => None,
            Stop::Requested => self.await_restart(),
            _ => self.end_program(report, Exit::FAULT),
        }
    }

    /// Runs the SPE. Returns its stop, with a report if the stop may have to be shown to the user.
    fn execute(&mut self) -> (Stop, Option<Report>) {
        let (thread, handle) = (self.libc.thread, self.context.handle.clone());
        let mut spe = lock(&self.context.spe);
        spe.set_next_pc(self.next_pc);
        spe.set_services(Some(self.services.clone()));
        self.context.start_requested.store(false, SeqCst);
        thread.on_interruption(Some(Box::new(move || handle.request_stop())));
        let stop = self.library.run_counted(&mut spe);
        thread.on_interruption(None);
        if thread.is_interrupted() {
            self.context.handle.cancel_stop_request();
        }
        spe.set_services(None);
        self.next_pc = spe.next_pc();
        let needs_report = match stop {
            Stop::Call(class) => {
                self.callback_mode == CallbackMode::Serve
                    && self.library.callbacks.query(class.into()).is_err()
            }
            // The checker has already printed its finding.
            Stop::Observer => false,
            Stop::Exit(_) => {
                let report = abort_report(&spe.view(), &stop);
                return (stop, report);
            }
            Stop::Signal(_) | Stop::Isolation(_) | Stop::Requested => false,
            _ => true,
        };
        let report = needs_report.then(|| stop_report(&spe.view(), &stop));
        (stop, report)
    }

    /// Calls the program's handler for `class`. Returns its error code if it fails or there is none.
    fn run_callback(&mut self, class: u8, unserved: Option<Report>) -> Option<u32> {
        let Ok(handler) = self.library.callbacks.query(class.into()) else {
            unserved.inspect(|report| print_error(report));
            return Some(u32::MAX);
        };
        let arguments = [self.context.share_local_store(), self.next_pc.into()];
        let error = self.libc.thread.invoke(handler, &arguments).value as u32;
        if error == 0 {
            self.next_pc += 4;
        }
        (error != 0).then_some(error)
    }

    /// Waits for the run-control register to restart an SPU that it has stopped. As on Linux, only a signal
    /// ends the call meanwhile.
    fn await_restart(&mut self) -> Option<StopInfo> {
        let (thread, wakeup) = (self.libc.thread, &self.context.wakeups.run);
        thread.on_interruption(Some(Box::new(|| wakeup.notify_all())));
        let info = loop {
            let change = wakeup.prepare_wait();
            if thread.is_interrupted() {
                break Some(StopInfo::INTERRUPTED);
            }
            if self.context.start_requested.swap(false, SeqCst) {
                break None;
            }
            let _ = change.sleep();
        };
        thread.on_interruption(None);
        self.next_pc = self.context.handle.read_register(problem_state::NEXT_PC);
        info
    }

    fn report_fault(&mut self, fault: &Fault, report: Option<Report>, status: u32) -> Option<StopInfo> {
        let runtime_error = |result| StopInfo { reason: SPE_RUNTIME_ERROR, result, status };
        let (info, signal) = match fault.kind {
            FaultKind::InvalidInstruction { .. } => {
                let address = (self.next_pc & !3).into();
                self.next_pc += 4;
                let signal = ForcedSignal { number: libc::SIGILL, code: ILL_ILLOPC, address };
                (runtime_error(SPE_SPU_INVALID_INSTR), Some(signal))
            }
            FaultKind::Dma { error, .. } | FaultKind::ProxyDma { error, .. } => {
                let (result, number, code) = match error.class() {
                    DmaErrorClass::Alignment => (SPE_DMA_ALIGNMENT, libc::SIGBUS, libc::BUS_ADRALN),
                    DmaErrorClass::Storage => (SPE_DMA_STORAGE, libc::SIGSEGV, SEGV_ACCERR),
                    _ => (SPE_INVALID_DMA, libc::SIGBUS, libc::BUS_OBJERR),
                };
                let address = match error {
                    DmaError::Unmapped { ea, .. }
                    | DmaError::Protected { ea }
                    | DmaError::BeyondFile { ea } => ea.0,
                    _ => 0,
                };
                let info = StopInfo { reason: SPE_RUNTIME_EXCEPTION, result, status: NO_STATUS };
                (info, Some(ForcedSignal { number, code, address }))
            }
            _ => (runtime_error(SPE_SPU_HALT), None),
        };
        if let Some(signal) = signal.filter(|_| self.context.flags & SPE_EVENTS_ENABLE == 0) {
            return self.force_signal(signal, report);
        }
        report.inspect(|report| print_error(report));
        Some(info)
    }

    /// Delivers a fault's signal. As with Linux's `force_sig`, a blocked or ignored signal ends the program,
    /// like one with no handler.
    fn force_signal(&self, signal: ForcedSignal, report: Option<Report>) -> Option<StopInfo> {
        let Some(restarts) = self.handler_restarts(signal.number) else {
            self.end_program(report, Exit::Signal(signal.number))
        };
        // A handler with `SA_RESTART` is assumed to repair the fault, for example by mapping a page, so
        // nothing is printed.
        if let Some(report) = report.filter(|_| !restarts) {
            print_error(report);
        }
        let arguments = [signal.number as u64, signal.code as u64, signal.address];
        self.libc.thread.invoke(self.libc.process.helpers.raise, &arguments);
        (!restarts || self.libc.thread.is_interrupted()).then_some(StopInfo::INTERRUPTED)
    }

    /// Whether the thread's handler for `signal` has `SA_RESTART`, or `None` if no handler would run.
    fn handler_restarts(&self, signal: i32) -> Option<bool> {
        const SET_SIZE: usize = 128;
        let Process { abi, helpers, .. } = self.libc.process;
        let (mut action, mut blocked) = ([0; SET_SIZE + 24], [0; SET_SIZE]);
        self.libc.call_at(helpers.sigaction, &mut [Int(signal), Word(0), Buffer(&mut action)]).ok()?;
        self.libc.call("pthread_sigmask", &mut [Int(libc::SIG_BLOCK), Word(0), Buffer(&mut blocked)]).ok()?;
        let word = abi.word_size();
        let (handler, flags) = (abi.decode(&action[..word]), abi.decode(&action[word + SET_SIZE..][..4]));
        let caught = handler > libc::SIG_IGN as u64 && abi.decode(&blocked[..word]) >> (signal - 1) & 1 == 0;
        caught.then_some(flags as i32 & libc::SA_RESTART != 0)
    }

    fn end_program(&self, report: Option<Report>, exit: Exit) -> ! {
        // Flushes the program's output first, since it helps to find the cause.
        self.libc.thread.invoke(self.libc.process.helpers.flush, &[]);
        report.inspect(|report| print_error(report));
        self.library.end(exit)
    }
}
