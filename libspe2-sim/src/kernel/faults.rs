//! How an SPE's fault reaches the program: as an event, or as a signal to the thread that runs it.

use libspe2_sys::{SPE_DMA_ALIGNMENT, SPE_DMA_STORAGE, SPE_INVALID_DMA};
use spe_isa::mfc::DmaErrorClass;
use spe_isa::problem_state::status::HALTED;
use spe_sim::{DmaError, Fault, FaultKind, Report};

use super::{FaultDelivery, Run, RunEnd};
use crate::host::Arg::{Buffer, Int, Word};
use crate::host::{Exit, Process};
use crate::print_error;

/// The event of an invalid instruction. libspe2 has names for the others.
const SPU_ERROR: u32 = 0x10;
/// Values of `si_code`.
const ILL_ILLOPC: i32 = 1;
const SEGV_ACCERR: i32 = 2;

/// A signal that Linux forces on the thread that runs an SPE.
pub(super) struct ForcedSignal {
    number: i32,
    code: i32,
    address: u64,
}

pub(super) const BREAKPOINT: ForcedSignal = ForcedSignal { number: libc::SIGTRAP, code: 0, address: 0 };

impl Run<'_> {
    /// Returns `None` if a signal handler has run and the SPU is to continue.
    pub(super) fn deliver_fault(
        &mut self,
        fault: &Fault,
        report: Option<Report>,
        status: u32,
    ) -> Option<RunEnd> {
        let (events, signal) = match fault.kind {
            FaultKind::InvalidInstruction { .. } => {
                let address = (self.next_pc & !3).into();
                self.next_pc += 4;
                (SPU_ERROR, Some(ForcedSignal { number: libc::SIGILL, code: ILL_ILLOPC, address }))
            }
            FaultKind::Dma { error, .. } | FaultKind::ProxyDma { error, .. } => {
                let (event, number, code) = match error.class() {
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
                (event, Some(ForcedSignal { number, code, address }))
            }
            _ => (0, None),
        };
        if let Some(signal) = signal.filter(|_| self.context.settings.fault_delivery == FaultDelivery::Signal)
        {
            return self.force_signal(signal, report);
        }
        report.inspect(|report| print_error(report));
        Some(RunEnd::Stopped { status: if events == 0 { HALTED } else { status }, events })
    }

    /// Delivers a fault's signal. As with Linux's `force_sig`, a blocked or ignored signal ends the program,
    /// like one with no handler.
    pub(super) fn force_signal(&self, signal: ForcedSignal, report: Option<Report>) -> Option<RunEnd> {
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
        (!restarts || self.libc.thread.is_interrupted()).then_some(RunEnd::Interrupted)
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

    pub(super) fn end_program(&self, report: Option<Report>, exit: Exit) -> ! {
        // Flushes the program's output first, since it helps to find the cause.
        self.libc.thread.invoke(self.libc.process.helpers.flush, &[]);
        report.inspect(|report| print_error(report));
        self.kernel.end(exit)
    }
}
