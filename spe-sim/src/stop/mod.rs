//! Why a run ends, and libspe2's rules for stop codes.

pub(crate) mod deadlock;
pub(crate) mod fault;
pub(crate) mod report;

use std::io;
use std::sync::Arc;

use crate::spu::PC_MASK;
use crate::{Deadlock, Fault, FaultKind, Report, View};

const EXIT: u16 = 0x2000;
const STACK_OVERFLOW: u16 = 0x3FFE;
const BREAKPOINT: u16 = 0x3FFF;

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
        Some(match code {
            EXIT..=0x20FF => Stop::Exit(code as u8),
            0x2100..=0x21FF => Stop::Call(code as u8),
            0x2206 => return None,
            0x2200..=0x220F => Stop::Isolation(code as u8),
            BREAKPOINT => Stop::Breakpoint,
            _ => Stop::Signal(code),
        })
    }

    /// The code of the `stop` instruction, if one ended the run.
    pub fn code(&self) -> Option<u16> {
        match *self {
            Stop::Exit(status) => Some(EXIT | u16::from(status)),
            Stop::Signal(code) => Some(code),
            Stop::Call(class) => Some(0x2100 | u16::from(class)),
            Stop::Isolation(error) => Some(0x2200 | u16::from(error)),
            Stop::Breakpoint => Some(BREAKPOINT),
            _ => None,
        }
    }

    /// The hardware's `SPU_Status` after this stop.
    #[doc(hidden)]
    pub fn status_word(&self) -> u32 {
        match self {
            Stop::Fault(fault) if matches!(fault.kind, FaultKind::Halt { .. }) => 0x4,
            Stop::Fault(fault) if matches!(fault.kind, FaultKind::InvalidInstruction { .. }) => 0x20,
            Stop::Deadlock(_) => 0x8,
            _ => self.code().map_or(0, |code| u32::from(code) << 16 | 0x2),
        }
    }

    /// Explains the stop to someone who expected the program to exit. `spe` is the SPE that stopped.
    pub fn report(&self, spe: &View<'_>) -> Report {
        let id = spe.id();
        let at_stop = |title: String| {
            let address = spe.pc().wrapping_sub(4) & PC_MASK;
            Report::new(title).at(&spe.site(address), format!("stop {:#x}", self.code().unwrap_or(0)))
        };
        let under_way = |title: String| Report::new(title).at(&spe.site(spe.pc()), "was to run next");
        match self {
            Stop::Fault(fault) => fault.report(),
            Stop::Deadlock(deadlock) => deadlock.report(),
            Stop::Exit(status) => Report::new(format!("SPE {id} exited with status {status}")),
            Stop::Signal(0) => {
                let report = at_stop(format!("SPE {id} ran into a zero word"));
                let link = spe.site(spe.registers()[0].preferred().wrapping_sub(4) & PC_MASK);
                let report = if spe.registers()[0].preferred() == 0 {
                    report
                } else {
                    report.note(format!("the link register is that of a call at {link}"))
                };
                report
                    .note("zeroed local store reads as `stop 0`")
                    .help("look for a bad function pointer or an overwritten stack; end assembly code with `stop 0x2000`")
            }
            Stop::Signal(STACK_OVERFLOW) => at_stop(format!("SPE {id} reported a stack overflow"))
                .help("use less stack, or make the program's code and data smaller"),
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
