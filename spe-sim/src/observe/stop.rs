//! Why a run ends.

use std::io;
use std::sync::Arc;

use spe_abi::stop::StopCode;
use spe_isa::LS_SIZE;
use spe_isa::problem_state::status;

use super::deadlock::Deadlock;
use super::fault::{Fault, FaultKind};
use super::report::Report;
use super::view::View;

/// Why [`Spe::run`](crate::Spe::run) returned. After any of them the SPE can run again.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub enum Stop {
    /// The program exited with this status.
    Exit(u8),
    /// It ran `stop` with a code that has no fixed meaning. Zeroed local store gives code 0.
    Signal(u16),
    /// It ran `stop 0x21nn`, with this `nn`, and nothing served the call. The next PC is that of the
    /// call's operand; whoever serves it adds 4.
    Call(u8),
    /// It ran `stop 0x220n`, with this `n`, which an isolated program's loader uses to report an error.
    Isolation(u8),
    /// It ran `stopd` or `stop 0x3fff`.
    Breakpoint,
    /// It broke a rule of the machine, or halted.
    Fault(Box<Fault>),
    /// It waits for something that nobody is left to do.
    Deadlock(Deadlock),
    /// What it wrote could not be delivered.
    OutputLost(Arc<io::Error>),
    /// [`SpeHandle::request_stop`](crate::SpeHandle::request_stop) was called.
    Requested,
    /// The instruction budget has run out.
    BudgetSpent,
    /// A tool, such as the checker, asked for it.
    Observer,
}

impl Stop {
    /// `None` for the one code after which libspe2 silently resumes.
    pub(crate) fn from_code(code: u16) -> Option<Stop> {
        Some(match StopCode::decode(code) {
            StopCode::Exit(status) => Stop::Exit(status),
            StopCode::Call(handler) => Stop::Call(handler),
            StopCode::Isolation(error) => Stop::Isolation(error),
            StopCode::IsolationLoaded => return None,
            StopCode::Breakpoint => Stop::Breakpoint,
            StopCode::StackOverflow | StopCode::Signal(_) => Stop::Signal(code),
        })
    }

    /// The code of the `stop` instruction, if one ended the run.
    pub fn code(&self) -> Option<u16> {
        self.stop_code().map(StopCode::encode)
    }

    /// The meaning of [`Self::code`].
    #[doc(hidden)]
    pub fn stop_code(&self) -> Option<StopCode> {
        Some(match *self {
            Stop::Exit(status) => StopCode::Exit(status),
            Stop::Signal(code) => StopCode::decode(code),
            Stop::Call(handler) => StopCode::Call(handler),
            Stop::Isolation(error) => StopCode::Isolation(error),
            Stop::Breakpoint => StopCode::Breakpoint,
            _ => return None,
        })
    }

    /// The hardware's `SPU_Status` after this stop.
    #[doc(hidden)]
    pub fn status_word(&self) -> u32 {
        match self {
            Stop::Fault(fault) => match fault.kind {
                FaultKind::Halt { .. } => status::HALTED,
                FaultKind::InvalidInstruction { .. } => status::INVALID_INSTRUCTION,
                _ => 0,
            },
            Stop::Deadlock(_) => status::WAITING,
            _ => self.code().map_or(0, |code| u32::from(code) << 16 | status::STOPPED),
        }
    }

    /// Explains the stop to someone who expected the program to exit. `spe` is the SPE that stopped.
    pub fn report(&self, spe: &View<'_>) -> Report {
        let id = spe.id();
        let at_stop = |title: String| {
            let address = instruction_before(spe.pc());
            Report::new(title).at(&spe.site(address), format!("stop {:#x}", self.code().unwrap_or(0)))
        };
        let under_way = |title: String| Report::new(title).at(&spe.site(spe.pc()), "was to run next");
        match self {
            Stop::Fault(fault) => fault.report(),
            Stop::Deadlock(deadlock) => deadlock.report(),
            Stop::Exit(status) => Report::new(format!("SPE {id} exited with status {status}")),
            Stop::Signal(0) => {
                let report = at_stop(format!("SPE {id} ran into a zero word"));
                let link = spe.site(instruction_before(spe.registers()[0].preferred()));
                let report = if spe.registers()[0].preferred() == 0 {
                    report
                } else {
                    report.note(format!("the link register is that of a call at {link}"))
                };
                report
                    .note("zeroed local store reads as `stop 0`")
                    .help("look for a bad function pointer or an overwritten stack; end assembly code with `stop 0x2000`")
            }
            Stop::Signal(_) if self.stop_code() == Some(StopCode::StackOverflow) => {
                at_stop(format!("SPE {id} reported a stack overflow"))
                    .help("use less stack, or make the program's code and data smaller")
            }
            Stop::Signal(code) => at_stop(format!("SPE {id} stopped with signal code {code:#x}"))
                .note("the code is a message to a host program, and none here knows it")
                .help("to exit with status N, use `stop 0x2000 + N`"),
            Stop::Call(class) => {
                at_stop(format!("SPE {id} called host handler {class:#x}, which nobody serves"))
                    .help("run it from the host program that registers the handler")
            }
            Stop::Isolation(error) => at_stop(format!("SPE {id} reported isolation error {error}")),
            Stop::Breakpoint => at_stop(format!("SPE {id} reached a breakpoint")),
            Stop::OutputLost(error) => Report::new(format!("the output of SPE {id} was lost: {error}")),
            Stop::Requested => under_way(format!("SPE {id} was stopped")),
            Stop::BudgetSpent => under_way(format!("SPE {id} used up its instruction budget")),
            Stop::Observer => under_way(format!("SPE {id} was stopped by a tool")),
        }
    }
}

fn instruction_before(address: u32) -> u32 {
    address.wrapping_sub(4) & (LS_SIZE - 4)
}
