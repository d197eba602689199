//! `step`, `next` and `until`: decides whether a thread has reached another line.

use std::ops::Range;

use spe_abi::image::is_compilers_header;
use spe_isa::Class;
use spe_isa::internal::branch_target;

use super::plan::{Return, StopInfo};
use super::state::Focus;
use super::{Motion, Reason, SpeState};
use crate::dwarf::{Frame, FrameId, Line, Place, Target, word_is_call};

/// After this many single steps a line is assumed to hold a loop, and runs at full speed to breakpoints on
/// its exits. New breakpoints discard compiled code, which does not pay for shorter lines.
const MAX_SINGLE_STEPS: u32 = 200;

pub(super) enum StepAction {
    Continue,
    /// Run until this call returns, and then decide again.
    StepOver(Return),
    /// Stop at this place in the function that has just been called.
    Enter(Place, Return),
    Stop(StopInfo),
}

pub(super) struct LineStep {
    enters_calls: bool,
    frame: FrameId,
    line: Option<Line>,
    /// The step range: addresses at which the thread is still in the same line.
    range: Range<u32>,
    steps_in_range: u32,
    /// The addresses by which it can leave `range`. Empty until it runs at full speed.
    pub(super) exits: Vec<u32>,
}

/// Whether a step may stop in the code at `place`.
pub(super) fn has_source(state: &SpeState, place: Place) -> bool {
    let is_header = |line: &Line| is_compilers_header(&line.file.name);
    let site = state.program.image().site(place.address, place.overlay);
    state.program.line_at(place).is_some_and(|span| {
        !is_header(&span.line) || site.line().is_some_and(|line| !is_compilers_header(&line.file))
    })
}

/// Whether the thread is in the overlay manager, on its way between a caller and a callee.
pub(super) fn is_in_overlay_manager(state: &SpeState) -> bool {
    let Place { address, overlay } = state.place(state.pc());
    let function = state.program.image().function_at(address, overlay);
    function.is_some_and(|function| function.name.trim_start_matches('_').starts_with("ovly_"))
}

impl LineStep {
    pub(super) fn new(motion: &Motion, frame: &Frame, state: &SpeState) -> LineStep {
        let mut step = LineStep {
            enters_calls: *motion == Motion::Step,
            frame: frame.id(),
            line: frame.line.clone(),
            range: 0..0,
            steps_in_range: 0,
            exits: Vec::new(),
        };
        step.set_range(state, frame.call.place());
        if matches!(motion, Motion::Until { .. }) && frame.inline_depth == 0 {
            step.range.start = step.range.start.min(frame.call.start);
        }
        step
    }

    fn set_range(&mut self, state: &SpeState, place: Place) {
        self.range = state.program.line_at(place).map_or(0..0, |span| span.range);
        self.steps_in_range = 0;
        self.exits.clear();
    }

    pub(super) fn can_run_freely(&self, pc: u32) -> bool {
        !self.exits.is_empty() && !self.exits.contains(&pc)
    }

    fn find_exits(&mut self, state: &SpeState) {
        for address in self.range.clone().step_by(4) {
            let Some(instruction) = state.instruction_at(address) else { continue };
            let target = match instruction.op().spec().class {
                _ if word_is_call(instruction.word(), address) => None,
                Class::Branch => branch_target(instruction, address),
                _ => continue,
            };
            self.exits.extend(target.map_or(Some(address), |to| (!self.range.contains(&to)).then_some(to)));
        }
        self.exits.push(self.range.end);
    }

    /// Decides what to do when the thread has just made a call, or jumped to another function.
    pub(super) fn on_call(&self, state: &SpeState, exit: Return) -> StepAction {
        let here = state.place(state.pc());
        let callee = state.program.stub_target(here.address, here.overlay).unwrap_or(here);
        if self.enters_calls && has_source(state, callee) {
            StepAction::Enter(state.program.after_prologue(callee), exit)
        } else {
            StepAction::StepOver(exit)
        }
    }

    pub(super) fn decide(&mut self, state: &SpeState) -> StepAction {
        let frames = match self.range.contains(&state.pc()) {
            true => Vec::new(),
            false if is_in_overlay_manager(state) => return StepAction::Continue,
            false => state.frames_here(),
        };
        let Some(function) = frames.last() else {
            self.steps_in_range = self.steps_in_range.saturating_add(1);
            if self.steps_in_range == MAX_SINGLE_STEPS {
                self.find_exits(state);
            }
            return StepAction::Continue;
        };
        // The exits no longer apply: the thread has left the range, perhaps into an interrupt handler.
        self.exits.clear();
        let (call, place) = (&function.call, function.call.pc);
        let span = state.program.line_at(place);
        // The frames of assembly code are only inferred, so there nothing but a change of line ends the step.
        let is_assembly = span.is_some() && function.scope.is_none();
        let has_returned = call.cfa > self.frame.cfa && !is_assembly;
        if !has_returned
            && !is_assembly
            && call.start != self.frame.start
            && let Some(exit) = Return::from_call(state, 0)
            && (call.start == place.address || span.is_none())
        {
            return self.on_call(state, exit);
        }
        let Some(span) = span else { return StepAction::Stop(Reason::Stepped.into()) };

        let own = frames.iter().position(|frame| frame.id() == self.frame);
        let innermost = Focus::Innermost.hidden(&frames);
        // If the inlined frame that was being stepped has ended, the step goes on in the frame around it.
        let index = match own {
            Some(own) if !self.enters_calls || own < innermost => own,
            _ => innermost,
        };
        let (frame, inner) = (&frames[index], index.checked_sub(1).map(|inner| &frames[inner]));
        let begins_line = inner.map_or(span.is_statement, |inner| inner.at_inlined_entry);
        let is_elsewhere = frame.line != self.line || own.is_none() && !is_assembly;
        if begins_line && is_elsewhere {
            return StepAction::Stop(StopInfo::stepped(Focus::Depth(frame.inline_depth)));
        }
        if self.enters_calls && inner.is_some_and(|inner| inner.at_inlined_entry && !inner.is_intrinsic) {
            return StepAction::Stop(StopInfo::stepped(Focus::Depth(frame.inline_depth + 1)));
        }
        // After a jump into the middle of a line, the step goes on to the start of the next, as in GDB.
        if own.is_none() || inner.is_none() && index == own.unwrap_or(index) && !span.starts_row {
            (self.frame, self.line) = (frame.id(), frame.line.clone());
        }
        self.set_range(state, place);
        StepAction::Continue
    }
}
