//! Thread plans: where a thread that is stepping forward needs breakpoints, and when its motion is complete.

use super::line_step::{LineStep, StepAction};
use super::state::{Focus, Moment};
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

/// Why a thread stops, and which frame and line to show.
pub(super) struct StopInfo {
    pub(super) reason: Reason,
    pub(super) focus: Focus,
}

impl From<Reason> for StopInfo {
    fn from(reason: Reason) -> StopInfo {
        StopInfo { reason, focus: Focus::Innermost }
    }
}

impl StopInfo {
    pub(super) fn stepped(focus: Focus) -> StopInfo {
        StopInfo { reason: Reason::Stepped, focus }
    }
}

/// Where one call returns to. The stack pointer tells it from the return of a recursive call to the same
/// place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Return {
    pub(super) place: Place,
    pub(super) sp: u32,
    /// Whether `longjmp` or an exception has ended the call, so that it has no result.
    is_abandoned: bool,
}

impl Return {
    /// The return of the call that is `depth` calls out from the running one.
    pub(super) fn from_call(state: &SpeState, depth: usize) -> Option<Return> {
        let mut calls = state.program.calls(state).skip(depth);
        let (callee, caller) = (calls.next()?, calls.next()?);
        Some(Return::to(&caller, caller.pc, callee.cfa))
    }

    /// The return of the next instruction, if it is a call.
    fn from_next_instruction(state: &SpeState) -> Option<Return> {
        let caller = state.is_at_call().then(|| state.program.calls(state).next())??;
        Some(Return::to(&caller, state.place(state.pc() + 4), state.sp()))
    }

    /// The stack pointer is not compared for a caller without a frame. It cannot be recursive, and its callee
    /// may build it a frame, as newlib's `printf` does.
    fn to(caller: &Call, place: Place, sp: u32) -> Return {
        Return { place, sp: if caller.cfa == sp { 0 } else { sp }, is_abandoned: false }
    }

    /// The breakpoints that are needed to notice the end of the call.
    pub(super) fn breakpoints(&self, program: &Program) -> Vec<u32> {
        [&[self.place.address], program.non_local_jumps()].concat()
    }

    /// If the next instruction is a non-local jump out of the call, makes its target the return. Returns
    /// whether it did.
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
    /// The plan's pending return.
    Return,
    /// The first instruction outside this inlined frame.
    Leave(FrameId),
    /// Any of these places in a frame at least this far out, or else the pending return.
    Reach {
        places: Vec<BreakPlace>,
        cfa: u32,
    },
    /// The body of a function that `step` has entered, or else the pending return.
    Enter(Place),
    /// Another line or frame at the same instruction.
    Refocus(Focus),
}

/// The state before an instruction that is being single-stepped.
#[derive(Clone, Copy)]
struct SingleStep {
    moment: Moment,
    interrupts_enabled: bool,
    /// If it is a call, where that returns.
    call: Option<Return>,
}

pub(super) struct Plan {
    goal: Goal,
    /// While this is set, the thread runs at full speed until it returns here, as with GDB's step-resume
    /// breakpoint.
    pending_return: Option<Return>,
    single_step: Option<SingleStep>,
    program: Program,
}

/// How a motion begins.
pub(super) enum Start {
    /// The thread runs, with this plan if the motion needs one.
    Run(Option<Plan>),
    /// No instruction runs. The motion only enters an inlined call, or leaves a line that has no instruction
    /// of its own.
    Refocus(Focus),
}

pub(super) fn frame_at(state: &SpeState, level: usize) -> Result<Frame, Error> {
    state.backtrace().frames.into_iter().nth(level).ok_or(Error::NoFrame(level))
}

impl Plan {
    pub(super) fn begin(motion: &Motion, state: &SpeState) -> Result<Start, Error> {
        // The return after which `frame` is the innermost one.
        let back_in = |frame: &Frame| Return::from_call(state, frame.call.depth.checked_sub(1)?);
        let out_of = |frame: &Frame| Return::from_call(state, frame.call.depth);
        let (goal, pending_return) = match *motion {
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
                let pending_return = match (&frame.line, out_of(&frame)) {
                    (Some(_), _) => back_in(&frame),
                    (None, Some(exit)) => Some(exit),
                    // This is the start code, which never returns, so just run.
                    (None, None) if frame.function.is_some() => return Ok(Start::Run(None)),
                    (None, None) => return Err(Error::NoFunctionHere),
                };
                (Goal::Line(LineStep::new(motion, &frame, state)), pending_return)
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
        let mut plan = Plan { goal, pending_return, single_step: None, program: state.program.clone() };
        plan.prepare(state);
        Ok(Start::Run(Some(plan)))
    }

    /// A plan that runs no instruction, but lets the breakpoints of the lines up to `focus` be hit.
    pub(super) fn refocusing(focus: Focus, state: &SpeState) -> Plan {
        Plan {
            goal: Goal::Refocus(focus),
            pending_return: None,
            single_step: None,
            program: state.program.clone(),
        }
    }

    /// A plan that runs until a function returns to `link`, with the stack pointer `sp`.
    pub(super) fn calling(state: &SpeState, link: u32, sp: u32) -> Plan {
        let exit = Return { place: state.place(link), sp, is_abandoned: false };
        Plan {
            goal: Goal::Return,
            pending_return: Some(exit),
            single_step: None,
            program: state.program.clone(),
        }
    }

    pub(super) fn is_single_stepping(&self) -> bool {
        self.single_step.is_some() && self.pending_return.is_none()
    }

    pub(super) fn breakpoints(&self) -> Vec<u32> {
        let mut addresses = match &self.goal {
            Goal::Line(step) if self.pending_return.is_none() => step.exits.clone(),
            Goal::Reach { places, .. } => places.iter().map(|at| at.place.address).collect(),
            Goal::Enter(body) => vec![body.address],
            _ => Vec::new(),
        };
        addresses.extend(
            self.pending_return.iter().flat_map(|pending_return| pending_return.breakpoints(&self.program)),
        );
        addresses
    }

    /// Sets up a single step of the next instruction, unless the thread can run at full speed.
    fn prepare(&mut self, state: &SpeState) {
        let runs_freely = match &self.goal {
            Goal::Line(step) => step.can_run_freely(state.pc()),
            Goal::Reach { .. } => true,
            _ => false,
        };
        self.single_step = (!runs_freely && self.pending_return.is_none()).then(|| SingleStep {
            moment: state.moment(),
            interrupts_enabled: state.processor.interrupts_enabled,
            call: Return::from_next_instruction(state),
        });
        if let Goal::Reach { .. } = self.goal {
            // Step off the current instruction first, in case that is the location itself.
            self.single_step =
                Some(SingleStep { moment: state.moment(), interrupts_enabled: false, call: None });
        }
    }

    /// Called whenever the thread returns to the agent. Returns the stop once the motion is complete.
    pub(super) fn advance(&mut self, state: &SpeState) -> Option<StopInfo> {
        if self.single_step.is_some_and(|single_step| single_step.moment == state.moment()) {
            return None;
        }
        if let Some(pending_return) = &mut self.pending_return
            && pending_return.follow_jump(state)
        {
            self.single_step = None;
        }
        match &self.goal {
            Goal::Refocus(focus) => return Some(StopInfo::stepped(focus.clone())),
            Goal::Return if self.pending_return.is_some_and(|it| it.is_abandoned && it.is_reached(state)) => {
                return Some(Reason::Stepped.into());
            }
            Goal::Enter(body) if state.is_at(*body) => return Some(Reason::Stepped.into()),
            Goal::Reach { places, cfa } => {
                self.single_step = None;
                let is_outer = || state.program.calls(state).next().is_some_and(|call| call.cfa >= *cfa);
                if let Some(at) = places.iter().find(|at| state.is_at(at.place) && is_outer()) {
                    return Some(StopInfo::stepped(Focus::on(at)));
                }
                return self
                    .pending_return
                    .filter(|exit| exit.is_reached(state))
                    .map(|_| Reason::Stepped.into());
            }
            _ => {}
        }
        if self.pending_return.is_some()
            && self.pending_return.take_if(|pending_return| pending_return.is_reached(state)).is_none()
        {
            return None;
        }
        let over_calls = !matches!(self.goal, Goal::Instruction { over_calls: false });
        let was_interrupted = |single_step: &SingleStep| {
            single_step.interrupts_enabled && !state.processor.interrupts_enabled && state.pc() == 0
        };
        if over_calls && self.single_step.as_ref().is_some_and(was_interrupted) {
            self.pending_return = Some(Return {
                place: state.place(state.processor.srr0),
                sp: state.sp(),
                is_abandoned: false,
            });
            return None;
        }
        let single_step =
            self.single_step.take().filter(|single_step| over_calls && single_step.moment.pc != state.pc());
        let action = match single_step.and_then(|single_step| single_step.call) {
            Some(exit) if exit.place.address != state.pc() => match &self.goal {
                Goal::Line(step) => step.on_call(state, exit),
                _ => StepAction::StepOver(exit),
            },
            _ => self.decide(state),
        };
        match action {
            StepAction::Stop(stop_info) => return Some(stop_info),
            StepAction::StepOver(exit) => self.pending_return = Some(exit),
            StepAction::Enter(body, _) if state.is_at(body) => return Some(Reason::Stepped.into()),
            StepAction::Enter(body, exit) => {
                (self.goal, self.pending_return) = (Goal::Enter(body), Some(exit))
            }
            StepAction::Continue => self.prepare(state),
        }
        None
    }

    fn decide(&mut self, state: &SpeState) -> StepAction {
        StepAction::Stop(match &mut self.goal {
            Goal::Line(step) => return step.decide(state),
            Goal::Leave(id) if state.frames_here().iter().any(|frame| frame.id() == *id) => {
                return StepAction::Continue;
            }
            Goal::Return => Reason::Finished.into(),
            _ => Reason::Stepped.into(),
        })
    }
}
