//! Explains the stop of an SPE with a backtrace, when no debugger is attached.

use std::ffi::CStr;

use spe_abi::image::is_compilers_header;
use spe_isa::internal::branch_target;
use spe_isa::{LS_SIZE, Quad};
use spe_sim::{FaultKind, Image, Report, Site, Stop, View};

use crate::dwarf::{Call, Frame, LINK_OFFSET, Program, SP, Target};

/// The most callers that a report shows. The calls of a direct recursion count as one.
const MAX_CALLERS: usize = 12;

/// The report of `stop`, with the callers if the program halted or ran an invalid instruction or a breakpoint.
pub fn stop_report(spe: &View<'_>, stop: &Stop) -> Report {
    let report = stop.report(spe);
    let pc = match stop {
        Stop::Fault(fault)
            if matches!(fault.kind, FaultKind::Halt { .. } | FaultKind::InvalidInstruction { .. }) =>
        {
            fault.site.address
        }
        Stop::Breakpoint => spe.pc().wrapping_sub(4) % LS_SIZE,
        _ => return report,
    };
    let Some(image) = spe.image() else { return report };
    let program = Program::new(image.clone());
    let target = Rewound { spe, pc, stack_pointer: spe.registers()[SP] };
    report.called_from(callers(image, program.frames(&target)))
}

/// The library's functions that end a program abnormally, each with the title and the label of its report. The
/// first may call the second.
const ABORTS: [(&str, &str, &str); 2] = [
    ("__assert_func", "failed an assertion", "the condition of `assert` was false"),
    ("abort", "aborted", "called `abort`"),
];

/// What `spu-std` keeps of a panic: its line and message.
fn panic_text(spe: &View<'_>, image: &Image) -> Option<String> {
    let symbol = image.symbol("__spu_panic")?;
    let mut bytes = vec![0; symbol.size.min(LS_SIZE) as usize];
    spe.read_ls(symbol.address, &mut bytes);
    let text = CStr::from_bytes_until_nul(&bytes).ok()?;
    (!text.is_empty()).then(|| text.to_string_lossy().into())
}

/// The report of an exit through a panic, a failed `assert` or `abort`, which `__builtin_trap` calls too. `None` for any
/// other stop, and for a program without symbols.
pub fn abort_report(spe: &View<'_>, stop: &Stop) -> Option<Report> {
    let (Stop::Exit(status @ 1..), Some(image)) = (stop, spe.image()) else { return None };
    let program = Program::new(image.clone());
    let (pc, stack_pointer) = before_exit(spe);
    let target = Rewound { spe, pc, stack_pointer };

    ABORTS.into_iter().find_map(|(name, title, label)| {
        let function = image.symbol(name)?.address;
        let mut calls: Vec<_> = program.calls(&target).collect();
        let callee = |call: &Call| branch_target(program.instruction(call.place())?, call.place().address);
        let caller = calls.iter().position(|call| call.start == function).map(|index| index + 1);
        calls.drain(..caller.or((callee(calls.first()?) == Some(function)).then_some(0))?);
        let mut report =
            Report::new(format!("SPE {} {title}", spe.id())).at(&site(image, calls.first()?), label);
        let mut frames: Vec<_> = calls.into_iter().flat_map(|call| program.frames_of(call)).collect();
        if let Some(text) = panic_text(spe, image) {
            // The text gives the place, and the frames inside it are the libraries' machinery.
            let is_own =
                |frame: &Frame| frame.line.as_ref().is_some_and(|line| !is_compilers_header(&line.file.name));
            frames.drain(..frames.iter().position(is_own).unwrap_or(0));
            report = Report::new(format!("SPE {} {}", spe.id(), text.trim_end().replacen(":\n", ": ", 1)));
            if let Some(Frame { line: Some(line), function: Some(function), .. }) = frames.first() {
                report = report.at_line(format_args!("{line} in {function}"));
            }
        }
        let report = report.called_from(callers(image, frames.into_iter()));
        Some(report.note(format!("the program exited with status {status}")))
    })
}

/// The PC and the stack pointer to unwind from after an exit. `_exit` has no frame and overwrites its link, so they are
/// those of the call of its caller.
pub(crate) fn before_exit(spe: &View<'_>) -> (u32, Quad) {
    let stack_pointer = spe.load(spe.registers()[SP].preferred());
    (
        spe.word(stack_pointer.preferred().wrapping_add_signed(LINK_OFFSET)).wrapping_sub(4) % LS_SIZE,
        stack_pointer,
    )
}

fn site(image: &Image, call: &Call) -> Site {
    image.site(call.place().address, call.place().overlay)
}

/// A line for each of `frames` but the first, down to `main`.
fn callers(image: &Image, frames: impl Iterator<Item = Frame>) -> Vec<String> {
    let mut lines = Vec::new();
    for frame in frames.filter(|frame| !frame.is_intrinsic) {
        lines.push(match (&frame.line, &frame.function) {
            (Some(line), Some(function)) => format!("{line} in {function}"),
            _ => site(image, &frame.call).to_string(),
        });
        if frame.function.as_deref() == Some("main") {
            break;
        }
    }
    let runs = lines.get(1..).unwrap_or_default().chunk_by(|a, b| a == b).take(MAX_CALLERS);
    runs.map(|run| if run.len() == 1 { run[0].clone() } else { format!("{} ({} times)", run[0], run.len()) })
        .collect()
}

/// An SPE as it was at an earlier instruction, as far as the unwinder can tell.
struct Rewound<'a> {
    spe: &'a View<'a>,
    pc: u32,
    stack_pointer: Quad,
}

impl Target for Rewound<'_> {
    fn pc(&self) -> u32 {
        self.pc
    }

    fn register(&self, number: usize) -> Quad {
        if number == SP { self.stack_pointer } else { self.spe.registers()[number] }
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.spe.read_ls(address, bytes);
    }
}
