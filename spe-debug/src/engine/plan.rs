//! Motions going forward: where a thread must come back to the engine, and when it has arrived.

use super::line_step::{LineStep, Verdict};
use super::state::Focus;
use super::{Error, Location, Reason, SpeState};
use crate::dwarf::{BreakPlace, Call, Frame, FrameId, Place, Program, Target};

/// How far a thread is to go. A `frame` is a level of [`SpeState::backtrace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    /// Until something stops it.
    Continue,
    /// `stepi`: one instruction. A library call is part of its `stop`.
    StepInstruction,
    /// `nexti`: one instruction, or one whole call.
    NextInstruction,
    /// To another line, entering functions that have lines.
    Step,
    /// To another line of this frame or a caller.
    Next { frame: usize },
    /// `until` with no argument: like `Next`, but never to an earlier address, so that a loop finishes.
    Until { frame: usize },
    /// Until the frame returns.
    Finish { frame: usize },
    /// `until LOCATION`: until the frame returns, or it or a caller reaches the location.
    UntilLocation { frame: usize, location: Location },
    /// `advance`: until the frame returns, or any frame reaches the location.
    Advance { frame: usize, location: Location },
}

/// Which way through time a thread is resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// The end of a motion.
pub(super) struct Arrival {
    pub(super) reason: Reason,
    pub(super) focus: Focus,
}

impl From<Reason> for Arrival {
    fn from(reason: Reason) -> Arrival {
        Arrival { reason, focus: Focus::Natural }
    }
}

impl Arrival {
    pub(super) fn stepped(focus: Focus) -> Arrival {
        Arrival { reason: Reason::Stepped, focus }
    }
}

/// The end of one call. The stack pointer tells it from the end of a recursive one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Return {
    pub(super) place: Place,
    pub(super) sp: u32,
    /// Whether `longjmp` or an exception has ended the call, so that it has no result.
    is_abandoned: bool,
}

impl Return {
    /// That of the call which is `depth` calls out from the running one.
    pub(super) fn from_call(state: &SpeState, depth: usize) -> Option<Return> {
        let mut calls = state.program.calls(state).skip(depth);
        let (callee, caller) = (calls.next()?, calls.next()?);
        Some(Return::to(&caller, caller.pc, callee.cfa))
    }

    /// That of the next instruction, if it is a call.
    fn from_next_instruction(state: &SpeState) -> Option<Return> {
        let caller = state.is_at_call().then(|| state.program.calls(state).next())??;
        Some(Return::to(&caller, state.place(state.pc() + 4), state.sp()))
    }

    /// A caller that has no frame cannot recurse, and its callee may be about to build it one.
    fn to(caller: &Call, place: Place, sp: u32) -> Return {
        Return { place, sp: if caller.cfa == sp { 0 } else { sp }, is_abandoned: false }
    }

    /// Where the thread must come back to the engine, for the end of the call to be noticed.
    pub(super) fn breakpoints(&self, program: &Program) -> Vec<u32> {
        [&[self.place.address], program.non_local_jumps()].concat()
    }

    /// If the next instruction jumps out of the call, makes its target the end, and says so.
    pub(super) fn follow_jump(&mut self, state: &SpeState) -> bool {
        let is_leaving =
            self.sp != 0 && state.sp() >= self.sp && state.program.non_local_jumps().contains(&state.pc());
        let Some(jump) = is_leaving.then(|| state.instruction_at(state.pc())).flatten() else { return false };
        let place = state.place(state.register(jump.ra()).preferred() & !3);
        *self = Return { place, sp: state.sp(), is_abandoned: true };
        true
    }

    pub(super) fn is_reached(&self, state: &SpeState) -> bool {
        state.sp() >= self.sp && state.is_at(self.place)
    }
}

enum Goal {
    Instruction {
        over_calls: bool,
    },
    Line(LineStep),
    /// The end of the detour.
    Return,
    /// The first instruction outside this inlined frame.
    Leave(FrameId),
    /// Any of these places in a frame at least this far out, or else the end of the detour.
    Reach {
        places: Vec<BreakPlace>,
        cfa: u32,
    },
    /// The body of a function that `step` has entered, or else the end of the detour.
    Enter(Place),
    /// Another line or frame at the same instruction.
    Refocus(Focus),
}

/// An instruction that is being run on its own.
#[derive(Clone, Copy)]
struct Single {
    moment: (u64, u32),
    interrupts_enabled: bool,
    /// If it is a call, where that returns.
    call: Option<Return>,
}

pub(super) struct Plan {
    goal: Goal,
    /// The thread runs freely until it comes here.
    detour: Option<Return>,
    single: Option<Single>,
    program: Program,
}

/// How a motion begins.
pub(super) enum Start {
    /// The thread runs, with this plan if the motion needs one.
    Run(Option<Plan>),
    /// It only enters an inlined call, or leaves a line that has no instruction of its own.
    Refocus(Focus),
}

pub(super) fn frame_at(state: &SpeState, level: usize) -> Result<Frame, Error> {
    state.backtrace().frames.into_iter().nth(level).ok_or(Error::NoFrame(level))
}

impl Plan {
    pub(super) fn begin(motion: &Motion, state: &SpeState) -> Result<Start, Error> {
        // Where the thread is once `frame` is the running one.
        let back_in = |frame: &Frame| Return::from_call(state, frame.call.depth.checked_sub(1)?);
        let out_of = |frame: &Frame| Return::from_call(state, frame.call.depth);
        let (goal, detour) = match *motion {
            Motion::Continue => return Ok(Start::Run(None)),
            Motion::StepInstruction => (Goal::Instruction { over_calls: false }, None),
            Motion::NextInstruction => (Goal::Instruction { over_calls: true }, None),
            Motion::Step | Motion::Next { .. } | Motion::Until { .. } => {
                let level =
                    if let Motion::Next { frame } | Motion::Until { frame } = *motion { frame } else { 0 };
                let frame = frame_at(state, level)?;
                let is_next_in = |inner: &Frame| {
                    inner.inline_depth == frame.inline_depth + 1
                        && inner.at_inlined_entry
                        && !inner.is_intrinsic
                };
                let here = state.frames_here();
                let is_at_later_line = |own: &Frame| own.id() == frame.id() && own.line != frame.line;
                if level == 0 && matches!(state.focus, Focus::Line(..)) && here.iter().any(is_at_later_line) {
                    return Ok(Start::Refocus(Focus::Depth(frame.inline_depth)));
                }
                if *motion == Motion::Step && here.iter().any(is_next_in) {
                    return Ok(Start::Refocus(Focus::Depth(frame.inline_depth + 1)));
                }
                let detour = match (&frame.line, out_of(&frame)) {
                    (Some(_), _) => back_in(&frame),
                    (None, Some(exit)) => Some(exit),
                    // The start code never returns.
                    (None, None) if frame.function.is_some() => return Ok(Start::Run(None)),
                    (None, None) => return Err(Error::NoFunctionHere),
                };
                (Goal::Line(LineStep::new(motion, &frame, state)), detour)
            }
            Motion::Finish { frame: level } => {
                frame_at(state, level + 1).map_err(|_| Error::OutermostFrame)?;
                match frame_at(state, level)? {
                    frame if frame.inline_depth != 0 => (Goal::Leave(frame.id()), back_in(&frame)),
                    frame => {
                        let exit = out_of(&frame).ok_or(Error::OutermostFrame)?;
                        (Goal::Return, Some(exit))
                    }
                }
            }
            Motion::UntilLocation { frame, ref location } | Motion::Advance { frame, ref location } => {
                let frame = frame_at(state, frame)?;
                let cfa = if matches!(motion, Motion::Advance { .. }) { 0 } else { frame.call.cfa };
                (Goal::Reach { places: location.places_in(&state.program)?, cfa }, out_of(&frame))
            }
        };
        let mut plan = Plan { goal, detour, single: None, program: state.program.clone() };
        plan.prepare(state);
        Ok(Start::Run(Some(plan)))
    }

    /// Runs no instruction, but lets the breakpoints on the way to `focus` be hit.
    pub(super) fn refocusing(focus: Focus, state: &SpeState) -> Plan {
        Plan { goal: Goal::Refocus(focus), detour: None, single: None, program: state.program.clone() }
    }

    pub(super) fn steps_singly(&self) -> bool {
        self.single.is_some() && self.detour.is_none()
    }

    pub(super) fn breakpoints(&self) -> Vec<u32> {
        let mut addresses = match &self.goal {
            Goal::Line(step) if self.detour.is_none() => step.exits.clone(),
            Goal::Reach { places, .. } => places.iter().map(|at| at.place.address).collect(),
            Goal::Enter(body) => vec![body.address],
            _ => Vec::new(),
        };
        addresses.extend(self.detour.iter().flat_map(|detour| detour.breakpoints(&self.program)));
        addresses
    }

    /// Notes the next instruction, if that is to run on its own.
    fn prepare(&mut self, state: &SpeState) {
        let runs_freely = match &self.goal {
            Goal::Line(step) => step.can_run_freely(state.pc()),
            Goal::Reach { .. } => true,
            _ => false,
        };
        self.single = (!runs_freely && self.detour.is_none()).then(|| Single {
            moment: state.moment(),
            interrupts_enabled: state.processor.interrupts_enabled,
            call: Return::from_next_instruction(state),
        });
        if let Goal::Reach { .. } = self.goal {
            // It must leave first, or it would arrive at once.
            self.single = Some(Single { moment: state.moment(), interrupts_enabled: false, call: None });
        }
    }

    /// Is called whenever the thread comes back to the engine.
    pub(super) fn advance(&mut self, state: &SpeState) -> Option<Arrival> {
        if self.single.is_some_and(|single| single.moment == state.moment()) {
            return None;
        }
        if let Some(detour) = &mut self.detour
            && detour.follow_jump(state)
        {
            self.single = None;
        }
        match &self.goal {
            Goal::Refocus(focus) => return Some(Arrival::stepped(focus.clone())),
            Goal::Return if self.detour.is_some_and(|it| it.is_abandoned && it.is_reached(state)) => {
                return Some(Reason::Stepped.into());
            }
            Goal::Enter(body) if state.is_at(*body) => return Some(Reason::Stepped.into()),
            Goal::Reach { places, cfa } => {
                self.single = None;
                let is_outer = || state.program.calls(state).next().is_some_and(|call| call.cfa >= *cfa);
                if let Some(at) = places.iter().find(|at| state.is_at(at.place) && is_outer()) {
                    return Some(Arrival::stepped(Focus::on(at)));
                }
                return self.detour.filter(|exit| exit.is_reached(state)).map(|_| Reason::Stepped.into());
            }
            _ => {}
        }
        if self.detour.is_some() && self.detour.take_if(|detour| detour.is_reached(state)).is_none() {
            return None;
        }
        let over_calls = !matches!(self.goal, Goal::Instruction { over_calls: false });
        let was_interrupted = |single: &Single| {
            single.interrupts_enabled && !state.processor.interrupts_enabled && state.pc() == 0
        };
        if over_calls && self.single.as_ref().is_some_and(was_interrupted) {
            self.detour = Some(Return {
                place: state.place(state.processor.srr0),
                sp: state.sp(),
                is_abandoned: false,
            });
            return None;
        }
        let single = self.single.take().filter(|single| over_calls && single.moment.1 != state.pc());
        let verdict = match single.and_then(|single| single.call) {
            Some(exit) if exit.place.address != state.pc() => match &self.goal {
                Goal::Line(step) => step.called(state, exit),
                _ => Verdict::Skip(exit),
            },
            _ => self.judge(state),
        };
        match verdict {
            Verdict::Arrived(arrival) => return Some(arrival),
            Verdict::Skip(exit) => self.detour = Some(exit),
            Verdict::Enter(body, _) if state.is_at(body) => return Some(Reason::Stepped.into()),
            Verdict::Enter(body, exit) => (self.goal, self.detour) = (Goal::Enter(body), Some(exit)),
            Verdict::Onward => self.prepare(state),
        }
        None
    }

    fn judge(&mut self, state: &SpeState) -> Verdict {
        Verdict::Arrived(match &mut self.goal {
            Goal::Line(step) => return step.judge(state),
            Goal::Leave(id) if state.frames_here().iter().any(|frame| frame.id() == *id) => {
                return Verdict::Onward;
            }
            Goal::Return => Reason::Finished.into(),
            _ => Reason::Stepped.into(),
        })
    }
}
