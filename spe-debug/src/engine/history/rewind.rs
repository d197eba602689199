//! Reverse stepping: finds the instruction count that a backward motion leads to.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::internal::branch_target;
use spe_isa::{Class, LS_SIZE};

use super::super::line_step::{has_source, is_in_overlay_manager};
use super::super::plan::{Return, StopInfo, frame_at};
use super::super::state::Focus;
use super::super::{Error, Motion, Reason, SpeState};
use super::replayer::InstructionRecord;
use super::timeline::Timeline;
use crate::dwarf::{Frame, Line, Target, word_is_call};

pub(super) enum ReverseGoal {
    Continue,
    Instruction {
        over_calls: bool,
    },
    /// To the start of the current line, or if it is there already, to the start of the previous line.
    Line {
        enters_calls: bool,
        frame: Frame,
    },
    /// To the call instruction of the call that ends with this return.
    Call(Return),
    /// To the last instruction outside this inlined frame.
    BeforeInlined(Frame),
}

impl ReverseGoal {
    pub(super) fn new(motion: &Motion, state: &SpeState) -> Result<ReverseGoal, Error> {
        Ok(match *motion {
            Motion::Continue => ReverseGoal::Continue,
            Motion::StepInstruction => ReverseGoal::Instruction { over_calls: false },
            Motion::NextInstruction => ReverseGoal::Instruction { over_calls: true },
            Motion::Step => ReverseGoal::Line { enters_calls: true, frame: frame_at(state, 0)? },
            Motion::Next { frame } => {
                ReverseGoal::Line { enters_calls: false, frame: frame_at(state, frame)? }
            }
            Motion::Finish { frame: level } => {
                frame_at(state, level + 1).map_err(|_| Error::OutermostFrame)?;
                match frame_at(state, level)? {
                    frame if frame.inline_depth != 0 => ReverseGoal::BeforeInlined(frame),
                    frame => ReverseGoal::Call(
                        Return::from_call(state, frame.call.depth).ok_or(Error::OutermostFrame)?,
                    ),
                }
            }
            _ => return Err(Error::NotReversible),
        })
    }
}

/// A point in history.
#[derive(Clone, Copy)]
struct HistoryPoint {
    count: u64,
    at: InstructionRecord,
}

/// What reverse stepping needs to know of the code at one address.
struct CodeInfo {
    frames: Vec<Frame>,
    /// Whether the instruction may be the last of a return.
    may_return: bool,
    /// Whether `reverse-step` may enter it. That includes the overlay manager, since the function behind it
    /// may have source.
    can_step_into: bool,
    begins_function: bool,
    is_statement: bool,
}

impl CodeInfo {
    fn of(state: &SpeState) -> CodeInfo {
        let (frames, place) = (state.frames_here(), state.place(state.pc()));
        let uses_link = state.instruction_at(state.pc()).is_some_and(|branch| {
            branch.op().spec().class == Class::Branch && branch.reads().any(|register| register == 0)
        });
        CodeInfo {
            may_return: uses_link || is_in_overlay_manager(state),
            can_step_into: has_source(state, place) || is_in_overlay_manager(state),
            begins_function: frames
                .last()
                .is_some_and(|it| it.scope.is_some() && it.call.start == state.pc()),
            is_statement: state.program.line_at(place).is_some_and(|span| span.is_statement),
            frames,
        }
    }

    /// The index in `frames` of the frame `own` if the instruction is in it, or else of the innermost frame
    /// to show.
    fn frame(&self, own: Option<&Frame>) -> usize {
        let own = self.frames.iter().position(|frame| own.is_some_and(|own| own.scope == frame.scope));
        own.unwrap_or_else(|| Focus::Previous.hidden(&self.frames))
    }

    /// The line and inline depth of [that frame](Self::frame).
    fn line(&self, own: Option<&Frame>) -> (Option<&Line>, usize) {
        self.frames.get(self.frame(own)).map_or((None, 0), |frame| (frame.line.as_ref(), frame.inline_depth))
    }

    fn begins_statement(&self, own: Option<&Frame>) -> bool {
        self.frame(own).checked_sub(1).map_or(self.is_statement, |inner| self.frames[inner].at_inlined_entry)
    }
}

/// Which calls a backward step enters.
#[derive(Clone, Copy, PartialEq)]
enum StepInto {
    All,
    WithSource,
    None,
}

/// After this many steps back that find no new instruction, a motion is assumed to be in a long loop.
const MAX_REPEATS: u32 = 200;

/// The instructions that a motion has gone back over.
#[derive(Default)]
struct Passed {
    addresses: FxHashSet<u32>,
    /// Those that begin a statement.
    statements: FxHashSet<u32>,
    /// The steps since the last that was new.
    repeats: u32,
}

struct ReverseStepper<'a, 'b> {
    timeline: &'a mut Timeline<'b>,
    /// A cache, since each entry takes a replay to compute. The key is the address and the instruction word,
    /// which tells overlays apart.
    code_info: FxHashMap<(u32, u32), Rc<CodeInfo>>,
}

fn before(address: u32) -> u32 {
    address.wrapping_sub(4) % LS_SIZE
}

impl Timeline<'_> {
    /// The instruction count and focus that `reverse_goal` leads to, or `None` if that is before the
    /// beginning of history.
    pub(super) fn goal(&mut self, reverse_goal: &ReverseGoal, from: &SpeState) -> Option<(u64, Focus)> {
        ReverseStepper { timeline: self, code_info: FxHashMap::default() }.goal(reverse_goal, from)
    }

    /// Goes back to `goal`, unless a point stops it first.
    pub(super) fn rewind(&mut self, goal: Option<(u64, Focus)>, from: u64) -> (u64, StopInfo) {
        let stop = self.last_stop(goal.as_ref().map_or(0, |&(count, _)| count)..from);
        stop.unwrap_or_else(|| match (goal, self.beginning()) {
            _ if self.is_interrupted() => (from, Reason::Interrupted.into()),
            (Some((count, focus)), _) => (count, StopInfo::stepped(focus)),
            (None, (count, limit)) => (count, Reason::HistoryBegins(limit).into()),
        })
    }
}

impl ReverseStepper<'_, '_> {
    fn goal(&mut self, reverse_goal: &ReverseGoal, from: &SpeState) -> Option<(u64, Focus)> {
        let (pc, sp) = (from.pc(), from.sp());
        let at = InstructionRecord { pc, sp, word: from.word(pc), word_before: from.word(before(pc)) };
        let mut start = HistoryPoint { count: from.instructions(), at };
        if let ReverseGoal::Line { frame, .. } | ReverseGoal::BeforeInlined(frame) = reverse_goal
            && let Some(inner) = frame.call.depth.checked_sub(1)
        {
            start = self.call_of(Return::from_call(from, inner)?, from)?;
        }
        let point = match reverse_goal {
            ReverseGoal::Continue => None,
            ReverseGoal::Instruction { over_calls: true } => self.step_back(start, StepInto::None),
            ReverseGoal::Instruction { over_calls: false } => self.step_back(start, StepInto::All),
            ReverseGoal::Line { enters_calls: true, .. } => {
                return self.line_back(start, StepInto::WithSource, None);
            }
            ReverseGoal::Line { frame, .. } => return self.line_back(start, StepInto::None, Some(frame)),
            ReverseGoal::Call(exit) => self.call_of(*exit, from),
            ReverseGoal::BeforeInlined(frame) => return self.inlined_entry(start, frame),
        };
        point.map(|point| (point.count, Focus::Innermost))
    }

    fn point(&mut self, count: u64) -> Option<HistoryPoint> {
        self.timeline.record(count).map(|at| HistoryPoint { count, at })
    }

    fn code_info(&mut self, HistoryPoint { count, at }: HistoryPoint) -> Option<Rc<CodeInfo>> {
        if let Some(known) = self.code_info.get(&(at.pc, at.word)) {
            return Some(known.clone());
        }
        let code_info = Rc::new(CodeInfo::of(&self.timeline.state_at(count)?));
        self.code_info.insert((at.pc, at.word), code_info.clone());
        Some(code_info)
    }

    /// The point at which the call that will end with `exit` was made.
    fn call_of(&mut self, exit: Return, from: &SpeState) -> Option<HistoryPoint> {
        let is_call = |at: &InstructionRecord| at.sp >= exit.sp && word_is_call(at.word, at.pc);
        let count = self.timeline.last_visit(&[before(exit.place.address)], from.instructions(), is_call)?;
        self.point(count)
    }

    /// Goes back one instruction, or over a whole call that has just returned.
    fn step_back(&mut self, from: HistoryPoint, step_into: StepInto) -> Option<HistoryPoint> {
        let previous =
            self.point(self.timeline.before(from.count)?).filter(|_| !self.timeline.is_interrupted())?;
        let follows_call = word_is_call(from.at.word_before, before(from.at.pc));
        if step_into == StepInto::All || previous.at.pc == before(from.at.pc) || !follows_call {
            return Some(previous);
        }
        let code_info = self.code_info(previous)?;
        if !code_info.may_return || step_into == StepInto::WithSource && code_info.can_step_into {
            return Some(previous);
        }
        let is_call = |at: &InstructionRecord| at.sp >= from.at.sp && at.word == from.at.word_before;
        let count = self.timeline.last_visit(&[before(from.at.pc)], from.count, is_call)?;
        self.point(count)
    }

    /// Goes back to the latest statement, and on to the first of the consecutive statements of its line.
    fn line_back(
        &mut self,
        mut point: HistoryPoint,
        step_into: StepInto,
        own: Option<&Frame>,
    ) -> Option<(u64, Focus)> {
        let (mut found, mut passed): (Option<(u64, Rc<CodeInfo>)>, _) = (None, Passed::default());
        while let Some(previous) = self.step_back(point, step_into) {
            let code_info = self.code_info(previous)?;
            let is_entry = code_info.begins_function;
            // Only the starts of statements count, since optimised code mixes in instructions of other lines.
            if code_info.begins_statement(own) {
                if found.as_ref().is_some_and(|(_, known)| known.line(own) != code_info.line(own)) {
                    break;
                }
                passed.statements.insert(previous.at.pc);
                found = Some((previous.count, code_info.clone()));
            }
            if is_entry && found.is_some() {
                break;
            }
            point = previous;
            if let Some(start) = self.skip_loop(&mut passed, point, &code_info) {
                let statements = Vec::from_iter(passed.statements.iter().copied());
                let first = self.timeline.first_visit(&statements, start.count..point.count, point.at.sp);
                found = found.map(|(count, code_info)| (first.unwrap_or(count), code_info));
                point = start;
            }
        }
        found.map(|(count, code_info)| (count, Focus::Depth(code_info.line(own).1)))
    }

    fn inlined_entry(&mut self, mut point: HistoryPoint, frame: &Frame) -> Option<(u64, Focus)> {
        let mut passed = Passed::default();
        loop {
            let previous = self.step_back(point, StepInto::None)?;
            let code_info = self.code_info(previous)?;
            if code_info.frames.iter().all(|it| it.scope != frame.scope) {
                return Some((point.count, Focus::Depth(frame.inline_depth - 1)));
            }
            point = self.skip_loop(&mut passed, previous, &code_info).unwrap_or(previous);
        }
    }

    /// Adds `point` to the instructions that a motion has passed. If it has long gone round among those, gives the point
    /// at which the thread came to them, which a replay at full speed finds.
    fn skip_loop(
        &mut self,
        passed: &mut Passed,
        point: HistoryPoint,
        code_info: &CodeInfo,
    ) -> Option<HistoryPoint> {
        passed.repeats = if passed.addresses.insert(point.at.pc) { 0 } else { passed.repeats + 1 };
        if passed.repeats < MAX_REPEATS {
            return None;
        }
        passed.repeats = 0;
        let (start, state) = (code_info.frames.last()?.call.start, self.timeline.state_at(point.count)?);
        let place = state.place(point.at.pc);
        let size = state.program.image().function_at(place.address, place.overlay).map_or(0, |it| it.size);
        let function = start..start + size.min(LS_SIZE);
        let leads_in = |&address: &u32| {
            let branch = state.instruction_at(address).filter(|it| it.op().spec().class == Class::Branch);
            let jumps_in = branch
                .is_some_and(|it| branch_target(it, address).is_none_or(|to| passed.addresses.contains(&to)));
            !passed.addresses.contains(&address) && (jumps_in || passed.addresses.contains(&(address + 4)))
        };
        passed.addresses.iter().all(|it| function.contains(it) && *it != start).then_some(())?;
        let entries: Vec<_> = function.step_by(4).filter(leads_in).collect();
        let Some(entry) = self.timeline.last_visit(&entries, point.count, |at| at.sp >= point.at.sp) else {
            return self.point(self.timeline.beginning().0);
        };
        // The entry may be a call, whose own instructions do not count.
        let addresses = Vec::from_iter(passed.addresses.iter().copied());
        let first = self.timeline.first_visit(&addresses, entry + 1..point.count, point.at.sp)?;
        self.point(first)
    }
}
