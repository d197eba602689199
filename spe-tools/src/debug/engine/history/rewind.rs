//! Motions going backward: each finds the count that it leads to, unless a breakpoint comes first.

use spe_isa::{Class, LS_SIZE};

use super::super::line_step::{has_source, is_in_overlay_manager};
use super::super::plan::{Arrival, Return, frame_at, is_call};
use super::super::state::Focus;
use super::super::{Error, Motion, Reason, SpeState};
use super::timeline::Timeline;
use crate::dwarf::{Frame, Line, Place, Target};

pub(super) enum Course {
    Continue,
    Instruction {
        over_calls: bool,
    },
    /// To the start of this line, or from there to the start of the one before.
    Line {
        enters_calls: bool,
        frame: Frame,
    },
    /// To the call that this is the end of.
    Call(Return),
    /// To the last instruction outside this inlined frame.
    BeforeInlined(Frame),
}

impl Course {
    pub(super) fn new(motion: &Motion, state: &SpeState) -> Result<Course, Error> {
        Ok(match *motion {
            Motion::Continue => Course::Continue,
            Motion::StepInstruction => Course::Instruction { over_calls: false },
            Motion::NextInstruction => Course::Instruction { over_calls: true },
            Motion::Step => Course::Line { enters_calls: true, frame: frame_at(state, 0)? },
            Motion::Next { frame } => Course::Line { enters_calls: false, frame: frame_at(state, frame)? },
            Motion::Finish { frame: level } => {
                frame_at(state, level + 1).map_err(|_| Error::OutermostFrame)?;
                match frame_at(state, level)? {
                    frame if frame.inline_depth != 0 => Course::BeforeInlined(frame),
                    frame => {
                        Course::Call(Return::from_call(state, frame.call.depth).ok_or(Error::OutermostFrame)?)
                    }
                }
            }
            _ => return Err(Error::NotReversible),
        })
    }
}

/// A point in history, with its PC and stack pointer.
#[derive(Clone, Copy)]
struct Spot {
    count: u64,
    pc: u32,
    sp: u32,
}

fn before(address: u32) -> u32 {
    address.wrapping_sub(4) % LS_SIZE
}

impl Timeline<'_> {
    pub(super) fn rewind(&mut self, course: &Course, from: &SpeState) -> (u64, Arrival) {
        let start = Spot { count: from.instructions(), pc: from.pc(), sp: from.sp() };
        let goal = match course {
            Course::Continue => None,
            Course::Instruction { over_calls } => {
                self.step_back(start, |_| !over_calls).map(|spot| (spot.count, Focus::Natural))
            }
            Course::Line { enters_calls, frame } => {
                let start = self.back_in(frame, start, from);
                start.and_then(|start| self.line_back(start, *enters_calls, frame))
            }
            Course::Call(exit) => self.call_of(*exit, start.count).map(|spot| (spot.count, Focus::Natural)),
            Course::BeforeInlined(frame) => {
                let start = self.back_in(frame, start, from);
                start.and_then(|start| self.inlined_entry(start, frame))
            }
        };
        let stop = self.last_stop(goal.map_or(0, |(count, _)| count)..start.count);
        stop.unwrap_or_else(|| match (goal, self.beginning()) {
            _ if self.is_interrupted() => (start.count, Reason::Interrupted.into()),
            (Some((count, focus)), _) => (count, Arrival::stepped(focus)),
            (None, (count, limit)) => (count, Reason::HistoryBegins(limit).into()),
        })
    }

    fn spot(&mut self, count: u64) -> Option<Spot> {
        self.footprint(count).map(|(pc, sp)| Spot { count, pc, sp })
    }

    /// When the call that ends with `exit` was made.
    fn call_of(&mut self, exit: Return, end: u64) -> Option<Spot> {
        let call = Place { address: before(exit.place.address), ..exit.place };
        let count =
            self.last_visit(call.address, end, |state| state.sp() >= exit.sp && state.has_mapped(call))?;
        self.spot(count)
    }

    /// When `frame` was last the running one.
    fn back_in(&mut self, frame: &Frame, start: Spot, from: &SpeState) -> Option<Spot> {
        match frame.call.depth.checked_sub(1) {
            Some(inner) => self.call_of(Return::from_call(from, inner)?, start.count),
            None => Some(start),
        }
    }

    /// One instruction back. If that is into a function which has just returned, and `enters` refuses
    /// its last instruction, the whole call back.
    fn step_back(&mut self, from: Spot, enters: impl Fn(&SpeState) -> bool) -> Option<Spot> {
        let previous = self.spot(from.count.checked_sub(1)?).filter(|_| !self.is_interrupted())?;
        if previous.pc == before(from.pc) {
            return Some(previous);
        }
        let state = self.state_at(previous.count)?;
        let is_return = state.instruction_at(previous.pc).is_some_and(|branch| {
            branch.op().spec().class == Class::Branch && branch.reads().any(|register| register == 0)
        });
        let has_returned = (is_return || is_in_overlay_manager(&state)) && is_call(&state, before(from.pc));
        if !has_returned || enters(&state) {
            return Some(previous);
        }
        self.call_of(Return { place: state.place(from.pc), sp: from.sp }, from.count)
    }

    /// The line that a walk backward takes the instruction at `spot` to be in, and the depth of its frame.
    fn line_of(&mut self, spot: Spot, enters_calls: bool, own: &Frame) -> Option<(Option<Line>, usize)> {
        let frames = self.state_at(spot.count)?.frames_here();
        let own = frames.iter().find(|frame| frame.id() == own.id()).filter(|_| !enters_calls);
        let frame = own.or(frames.get(Focus::Previous.hidden(&frames)))?;
        Some((frame.line.clone(), frame.inline_depth))
    }

    fn line_back(&mut self, start: Spot, enters_calls: bool, own: &Frame) -> Option<(u64, Focus)> {
        let enters = |state: &SpeState| enters_calls && has_source(state, state.place(state.pc()));
        let mut spot = self.step_back(start, enters)?;
        let mut line = self.line_of(spot, enters_calls, own)?;
        while let Some(previous) = self.step_back(spot, enters) {
            let earlier = self.line_of(previous, enters_calls, own)?;
            let state = self.state_at(spot.count)?;
            let is_entry =
                state.frames_here().last().is_some_and(|it| it.scope.is_some() && it.call.start == spot.pc);
            let is_mid_line = previous.pc != before(spot.pc) && is_call(&state, before(spot.pc));
            let begins_row = state.program.line_at(state.place(spot.pc)).is_some_and(|span| span.starts_row);
            if line.0.is_some() && (is_entry || earlier != line && (begins_row || !is_mid_line)) {
                break;
            }
            (spot, line) = (previous, earlier);
        }
        Some((spot.count, Focus::Depth(line.1)))
    }

    fn inlined_entry(&mut self, mut spot: Spot, frame: &Frame) -> Option<(u64, Focus)> {
        loop {
            let previous = self.step_back(spot, |_| false)?;
            if !self.state_at(previous.count)?.frames_here().iter().any(|it| it.id() == frame.id()) {
                return Some((spot.count, Focus::Depth(frame.inline_depth - 1)));
            }
            spot = previous;
        }
    }
}
