//! Motions going backward: each finds the count that it leads to, unless a breakpoint comes first.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spe_isa::{Class, LS_SIZE};

use super::super::line_step::{has_source, is_in_overlay_manager};
use super::super::plan::{Arrival, Return, frame_at};
use super::super::state::Focus;
use super::super::{Error, Motion, Reason, SpeState};
use super::player::Footprint;
use super::timeline::Timeline;
use crate::dwarf::{Frame, Line, Target, word_is_call};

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

/// A point in history.
#[derive(Clone, Copy)]
struct Spot {
    count: u64,
    at: Footprint,
}

/// What a walk needs to know of one instruction.
struct Facts {
    frames: Vec<Frame>,
    /// Whether a return may end with it.
    may_return: bool,
    /// Whether `reverse-step` goes back through it. Beyond the overlay manager, a function may have source.
    is_open: bool,
    begins_function: bool,
    is_statement: bool,
}

impl Facts {
    fn of(state: &SpeState) -> Facts {
        let (frames, place) = (state.frames_here(), state.place(state.pc()));
        let uses_link = state.instruction_at(state.pc()).is_some_and(|branch| {
            branch.op().spec().class == Class::Branch && branch.reads().any(|register| register == 0)
        });
        Facts {
            may_return: uses_link || is_in_overlay_manager(state),
            is_open: has_source(state, place) || is_in_overlay_manager(state),
            begins_function: frames
                .last()
                .is_some_and(|it| it.scope.is_some() && it.call.start == state.pc()),
            is_statement: state.program.line_at(place).is_some_and(|span| span.is_statement),
            frames,
        }
    }

    /// The index of `own` if the instruction lies in that, and otherwise of the innermost frame to show.
    fn frame(&self, own: Option<&Frame>) -> usize {
        let own = self.frames.iter().position(|frame| own.is_some_and(|own| own.scope == frame.scope));
        own.unwrap_or_else(|| Focus::Previous.hidden(&self.frames))
    }

    /// That frame's line and depth.
    fn line(&self, own: Option<&Frame>) -> (Option<&Line>, usize) {
        self.frames.get(self.frame(own)).map_or((None, 0), |frame| (frame.line.as_ref(), frame.inline_depth))
    }

    fn begins_statement(&self, own: Option<&Frame>) -> bool {
        self.frame(own).checked_sub(1).map_or(self.is_statement, |inner| self.frames[inner].at_inlined_entry)
    }
}

/// Which calls a walk goes back into.
#[derive(Clone, Copy, PartialEq)]
enum Entering {
    All,
    ThoseWithSource,
    None,
}

struct Walk<'a, 'b> {
    timeline: &'a mut Timeline<'b>,
    /// By address and word, which tells overlays apart. Finding any takes a replay.
    facts: FxHashMap<(u32, u32), Rc<Facts>>,
}

fn before(address: u32) -> u32 {
    address.wrapping_sub(4) % LS_SIZE
}

impl Timeline<'_> {
    /// Where `course` leads. `None` if that is before the beginning of history.
    pub(super) fn goal(&mut self, course: &Course, from: &SpeState) -> Option<(u64, Focus)> {
        Walk { timeline: self, facts: FxHashMap::default() }.goal(course, from)
    }

    pub(super) fn rewind(&mut self, goal: Option<(u64, Focus)>, from: u64) -> (u64, Arrival) {
        let stop = self.last_stop(goal.as_ref().map_or(0, |&(count, _)| count)..from);
        stop.unwrap_or_else(|| match (goal, self.beginning()) {
            _ if self.is_interrupted() => (from, Reason::Interrupted.into()),
            (Some((count, focus)), _) => (count, Arrival::stepped(focus)),
            (None, (count, limit)) => (count, Reason::HistoryBegins(limit).into()),
        })
    }
}

impl Walk<'_, '_> {
    fn goal(&mut self, course: &Course, from: &SpeState) -> Option<(u64, Focus)> {
        let (pc, sp) = (from.pc(), from.sp());
        let at = Footprint { pc, sp, word: from.word(pc), word_before: from.word(before(pc)) };
        let mut start = Spot { count: from.instructions(), at };
        if let Course::Line { frame, .. } | Course::BeforeInlined(frame) = course
            && let Some(inner) = frame.call.depth.checked_sub(1)
        {
            start = self.call_of(Return::from_call(from, inner)?, from)?;
        }
        let spot = match course {
            Course::Continue => None,
            Course::Instruction { over_calls: true } => self.step_back(start, Entering::None),
            Course::Instruction { over_calls: false } => self.step_back(start, Entering::All),
            Course::Line { enters_calls: true, .. } => {
                return self.line_back(start, Entering::ThoseWithSource, None);
            }
            Course::Line { frame, .. } => return self.line_back(start, Entering::None, Some(frame)),
            Course::Call(exit) => self.call_of(*exit, from),
            Course::BeforeInlined(frame) => return self.inlined_entry(start, frame),
        };
        spot.map(|spot| (spot.count, Focus::Natural))
    }

    fn spot(&mut self, count: u64) -> Option<Spot> {
        self.timeline.footprint(count).map(|at| Spot { count, at })
    }

    fn facts(&mut self, Spot { count, at }: Spot) -> Option<Rc<Facts>> {
        if let Some(known) = self.facts.get(&(at.pc, at.word)) {
            return Some(known.clone());
        }
        let facts = Rc::new(Facts::of(&self.timeline.state_at(count)?));
        self.facts.insert((at.pc, at.word), facts.clone());
        Some(facts)
    }

    /// When the call that is to end with `exit` was made.
    fn call_of(&mut self, exit: Return, from: &SpeState) -> Option<Spot> {
        let is_call = |at: &Footprint| at.sp >= exit.sp && word_is_call(at.word, at.pc);
        let count = self.timeline.last_visit(before(exit.place.address), from.instructions(), is_call)?;
        self.spot(count)
    }

    /// One instruction back, or one whole call that has just returned.
    fn step_back(&mut self, from: Spot, entering: Entering) -> Option<Spot> {
        let previous = self.spot(from.count.checked_sub(1)?).filter(|_| !self.timeline.is_interrupted())?;
        let follows_call = word_is_call(from.at.word_before, before(from.at.pc));
        if entering == Entering::All || previous.at.pc == before(from.at.pc) || !follows_call {
            return Some(previous);
        }
        let facts = self.facts(previous)?;
        if !facts.may_return || entering == Entering::ThoseWithSource && facts.is_open {
            return Some(previous);
        }
        let is_call = |at: &Footprint| at.sp >= from.at.sp && at.word == from.at.word_before;
        let count = self.timeline.last_visit(before(from.at.pc), from.count, is_call)?;
        self.spot(count)
    }

    /// Finds the latest statement, and then the first of those that follow each other in its line.
    fn line_back(&mut self, mut spot: Spot, entering: Entering, own: Option<&Frame>) -> Option<(u64, Focus)> {
        let mut found: Option<(u64, Rc<Facts>)> = None;
        while let Some(previous) = self.step_back(spot, entering) {
            let facts = self.facts(previous)?;
            let is_entry = facts.begins_function;
            // Optimised code mixes in instructions of other lines, which do not count.
            if facts.begins_statement(own) {
                if found.as_ref().is_some_and(|(_, known)| known.line(own) != facts.line(own)) {
                    break;
                }
                found = Some((previous.count, facts));
            }
            if is_entry && found.is_some() {
                break;
            }
            spot = previous;
        }
        found.map(|(count, facts)| (count, Focus::Depth(facts.line(own).1)))
    }

    fn inlined_entry(&mut self, mut spot: Spot, frame: &Frame) -> Option<(u64, Focus)> {
        loop {
            let previous = self.step_back(spot, Entering::None)?;
            if self.facts(previous)?.frames.iter().all(|it| it.scope != frame.scope) {
                return Some((spot.count, Focus::Depth(frame.inline_depth - 1)));
            }
            spot = previous;
        }
    }
}
