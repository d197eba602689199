//! The state of one stopped SPE.

use std::sync::Arc;

use spe_isa::{Cpu, Instruction, LS_SIZE, Quad};
use spe_sim::internal::Processor;
use spe_sim::{Ea, Site, Spe, SpeHandle};

use crate::core_file::Pages;
use crate::dwarf::{
    AccessError, Address, Backtrace, BreakPlace, Frame, Line, Place, Program, Special, Target, word_is_call,
};

/// A read-only [`Target`] for a stopped thread. It is valid until the program is next resumed or changed.
#[derive(Clone)]
pub(crate) struct SpeState {
    pub(super) processor: Processor,
    pub(super) program: Program,
    /// The SPE whose local store is read. During a replay, it is the private SPE.
    pub(super) store: SpeHandle,
    /// The SPE's number in its system.
    pub(super) id: u32,
    /// The real SPE.
    pub(super) handle: SpeHandle,
    /// The decrementer's value and whether it is running. It is not recorded in the history.
    pub(super) decrementer: Option<(u32, bool)>,
    pub(super) focus: Focus,
    /// Whether it comes from the history.
    pub(super) is_past: bool,
    /// If it comes from a core file, what that has of main storage.
    pub(super) saved_storage: Option<Arc<Pages>>,
}

/// Which of the frames at the PC is shown as the innermost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Focus {
    /// The innermost that is not an intrinsic, or an inlined call that has yet to begin.
    #[default]
    Innermost,
    /// The one that is this many inlined calls deep.
    Depth(usize),
    /// The one at this inline depth, shown at this line. In optimised code several lines may begin at the PC.
    Line(usize, Line),
    /// The frame of the instruction before the PC, which caused an exception.
    Previous,
}

impl Focus {
    /// The focus for a stop at `place`.
    pub(super) fn on(place: &BreakPlace) -> Focus {
        let depth = place.inline_depth;
        place.line.clone().map_or(Focus::Depth(depth), |line| Focus::Line(depth, line))
    }

    /// How many of `frames`, which are innermost first, are left out.
    pub(super) fn hidden(&self, frames: &[Frame]) -> usize {
        let outermost = |is_hidden: &dyn Fn(&Frame) -> bool| {
            let inlined = frames.iter().take_while(|frame| frame.inline_depth != 0).count();
            frames[..inlined].iter().rposition(is_hidden).map_or(0, |index| index + 1)
        };
        match self {
            Focus::Innermost => outermost(&|frame| frame.at_inlined_entry || frame.is_intrinsic),
            Focus::Depth(depth) | Focus::Line(depth, _) => outermost(&|frame| frame.inline_depth > *depth),
            Focus::Previous => outermost(&|frame| frame.is_intrinsic),
        }
    }
}

/// Identifies a point in a thread's execution. An interrupt changes the PC without adding an instruction.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Moment {
    pub(super) instructions: u64,
    pub(super) pc: u32,
}

/// How far a thread's breakpoints have been checked at one instruction. Several lines may begin there, and
/// each is a stop of its own.
#[derive(Clone, Copy)]
pub(super) struct CheckedBreakpoints {
    pub(super) moment: Moment,
    /// The [`SpeState::rank`] of the last line that was checked.
    pub(super) rank: usize,
}

impl CheckedBreakpoints {
    pub(super) const ALL: usize = usize::MAX;
}

impl SpeState {
    pub(super) fn of(spe: &Spe, program: &Program) -> SpeState {
        SpeState {
            processor: Processor::of(spe),
            program: program.clone(),
            store: spe.handle(),
            id: spe.view().id(),
            handle: spe.handle(),
            decrementer: None,
            focus: Focus::Innermost,
            is_past: false,
            saved_storage: None,
        }
    }

    /// Every register. To change some, give a changed copy to [`Debugger::set_processor`](super::Debugger::set_processor).
    pub(crate) fn processor(&self) -> &Processor {
        &self.processor
    }

    /// The program that it runs.
    pub(crate) fn program(&self) -> &Program {
        &self.program
    }

    /// The stack pointer.
    pub(crate) fn sp(&self) -> u32 {
        self.processor.registers[1].preferred()
    }

    /// Instructions completed.
    pub(crate) fn instructions(&self) -> u64 {
        self.processor.instructions
    }

    /// `address`, in whichever overlay is mapped there.
    pub(crate) fn place(&self, address: u32) -> Place {
        self.program.place(self, address % LS_SIZE)
    }

    /// Whether the code of `place` is in local store.
    pub(crate) fn has_mapped(&self, place: Place) -> bool {
        place.overlay.is_none() || self.place(place.address) == place
    }

    pub(super) fn is_at(&self, place: Place) -> bool {
        place.address == self.pc() && self.has_mapped(place)
    }

    /// The frames to show, whose levels are those that motions and watchpoints take. It leaves out inlined
    /// intrinsics, and inlined calls that `step` has yet to enter. After a fault, the innermost frame is at
    /// the faulting instruction.
    pub(crate) fn backtrace(&self) -> Backtrace {
        let mut unwound = self.clone();
        if self.focus == Focus::Previous {
            unwound.processor.pc = self.pc().wrapping_sub(4) % LS_SIZE;
        }
        let mut backtrace = self.program.backtrace(&unwound);
        self.apply_focus(&mut backtrace.frames);
        backtrace
    }

    /// The first frame of [`Self::backtrace`] at a breakpoint. It is quicker, since it does not unwind.
    pub(super) fn innermost_frame(&self) -> Option<Frame> {
        let mut frames = self.frames_here();
        self.apply_focus(&mut frames);
        frames.into_iter().next()
    }

    fn apply_focus(&self, frames: &mut Vec<Frame>) {
        let hidden = self.focus.hidden(frames);
        let is_under_way = frames.drain(..hidden).next_back().is_some_and(|it| !it.at_inlined_entry);
        let Some(innermost) = frames.first_mut() else { return };
        match &self.focus {
            Focus::Line(_, line) if innermost.line.as_ref() != Some(line) => {
                (innermost.line, innermost.shows_address) = (Some(line.clone()), false);
            }
            Focus::Previous => {}
            _ => innermost.shows_address |= is_under_way,
        }
    }

    /// Orders the stops at this instruction as their lines are ordered in the source. The last is
    /// [`CheckedBreakpoints::ALL`].
    pub(super) fn rank(&self, focus: &Focus) -> usize {
        let Focus::Line(_, line) = focus else { return CheckedBreakpoints::ALL };
        self.program.statement_row(self.place(self.pc()), Some(line)).unwrap_or(CheckedBreakpoints::ALL)
    }

    /// The frames of the running function, innermost first, hidden or not.
    pub(super) fn frames_here(&self) -> Vec<Frame> {
        self.program.calls(self).next().map(|call| self.program.frames_of(call)).unwrap_or_default()
    }

    pub(crate) fn site(&self, address: u32) -> Site {
        let Place { address, overlay } = self.place(address);
        self.program.image().site(address, overlay)
    }

    /// Whether the next instruction is a call.
    pub(super) fn is_at_call(&self) -> bool {
        word_is_call(self.word(self.pc()), self.pc())
    }

    pub(super) fn instruction_at(&self, address: u32) -> Option<Instruction> {
        Instruction::decode(self.word(address), Cpu::Edp)
    }

    pub(super) fn moment(&self) -> Moment {
        Moment { instructions: self.instructions(), pc: self.pc() }
    }
}

impl Target for SpeState {
    fn pc(&self) -> u32 {
        self.processor.pc
    }

    fn register(&self, number: usize) -> Quad {
        self.processor.registers[number]
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.store.read_ls(address, bytes);
    }

    fn special(&self, register: Special) -> Option<Quad> {
        Some(Quad::from_preferred(match register {
            Special::Id => self.id,
            Special::Fpscr => return (!self.processor.lacks_flags).then_some(self.processor.fpscr),
            Special::Srr0 => self.processor.srr0,
            Special::Lslr => LS_SIZE - 1,
            Special::Decr => self.decrementer?.0,
            Special::DecrStatus => self.decrementer?.1.into(),
        }))
    }

    fn read_main(&self, ea: u64, bytes: &mut [u8]) -> Result<(), AccessError> {
        if self.is_past {
            return Err(AccessError::NoHistory);
        }
        let read = match &self.saved_storage {
            Some(pages) => pages.read(ea, bytes),
            None => self.handle.read_ea(Ea(ea), bytes).ok(),
        };
        read.ok_or(AccessError::Memory(Address::Main(ea)))
    }
}
