//! Scheduler locking: holds the other threads back while one steps.
//!
//! A thread may need the others, so a lock loosens in stages when its owner is stuck. The others first run, but wait
//! short of their breakpoints. Only if the owner stays stuck do they get to stop the program.

use std::time::{Duration, Instant};

use spe_isa::Quad;
use spe_sim::internal::Activity;

use super::inferior::{Inferior, InferiorState, RunState};
use super::{SpeState, ThreadId};

/// The time between two looks at whether the owner is stuck.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
/// How long each stage lasts at most. A loop that counts while it waits cannot be told from one that works.
const HELD_LIMIT: Duration = Duration::from_secs(2);
const QUIET_LIMIT: Duration = Duration::from_secs(10);

/// GDB's setting of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SchedulerLocking {
    /// All threads run during every motion.
    Off,
    /// During a step, the others run only once the stepping thread needs them.
    Step,
    /// Only the resumed thread runs, even if it then waits for ever.
    On,
}

/// How far the other threads may go.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Stage {
    /// They run no instruction.
    Held,
    /// They run up to where a breakpoint or watchpoint might stop them.
    Quiet,
    Free,
}

/// What the lock is held for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Step,
    /// Any motion under [`SchedulerLocking::On`].
    Exclusive,
    /// A call of one of the program's functions, during which no point stops any thread.
    Call,
}

/// The owner's instruction count and registers.
type Sample = (u64, Box<[Quad; 128]>);

pub(super) struct SchedulerLock {
    pub(super) owner: ThreadId,
    pub(super) purpose: Purpose,
    stage: Stage,
    stage_began: Instant,
    sampled_at: Instant,
    previous: Option<Sample>,
    /// What the owner's agent has left since the last look.
    latest: Option<Sample>,
}

fn sample(state: &SpeState) -> Sample {
    (state.instructions(), Box::new(state.processor.registers))
}

impl SchedulerLock {
    pub(super) fn new(owner: ThreadId, purpose: Purpose) -> SchedulerLock {
        let now = Instant::now();
        SchedulerLock {
            owner,
            purpose,
            stage: Stage::Held,
            stage_began: now,
            sampled_at: now,
            previous: None,
            latest: None,
        }
    }

    /// Whether `thread` must wait before it does something that takes the stage `needed`.
    pub(super) fn holds_back(&self, thread: ThreadId, needed: Stage) -> bool {
        thread != self.owner && self.stage < needed
    }

    pub(super) fn note_progress(&mut self, thread: ThreadId, state: &SpeState) {
        if thread == self.owner && self.latest.is_none() {
            self.latest = Some(sample(state));
        }
    }
}

impl Inferior {
    /// Moves the lock on to its next stage if its owner is stuck: it waits, or runs a loop that changes nothing.
    pub(super) fn review_scheduler_lock(&self, shared: &mut InferiorState) {
        let InferiorState { scheduler_lock: Some(lock), threads, .. } = shared else { return };
        if lock.sampled_at.elapsed() < SAMPLE_INTERVAL {
            return;
        }
        lock.sampled_at = Instant::now();
        let owner = threads.get(&lock.owner).filter(|it| it.run_state != RunState::NotStarted);
        let is_stuck = owner.is_none_or(|owner| {
            owner.handle.request_supervisor();
            let activity = owner.handle.activity();
            let is_waiting = owner.run_state != RunState::Executing
                && !owner.is_parked
                && activity != Activity::InHostCall;
            let waiting = owner.snapshot.as_ref().filter(|_| is_waiting).map(|it| sample(&it.state));
            let Some(now) = waiting.or(lock.latest.take()) else { return false };
            let repeats = lock
                .previous
                .as_ref()
                .is_some_and(|before| before.1 == now.1 && (is_waiting || before.0 != now.0));
            lock.previous = Some(now);
            // Under a seed or the timing model, an SPE that is not blocked may be waiting for another's turn to end.
            repeats && (lock.purpose != Purpose::Exclusive || is_waiting && activity == Activity::Running)
        });
        let is_overdue = |limit| lock.purpose != Purpose::Exclusive && lock.stage_began.elapsed() > limit;
        let someone_waits = threads.iter().any(|(&id, thread)| id != lock.owner && thread.is_parked);
        let next = match lock.stage {
            Stage::Held if is_stuck || is_overdue(HELD_LIMIT) => Stage::Quiet,
            Stage::Quiet
                if lock.purpose != Purpose::Call
                    && someone_waits
                    && (is_stuck || is_overdue(QUIET_LIMIT)) =>
            {
                Stage::Free
            }
            // The owner must be seen stuck twice after another has come to wait, since that one may just have woken it.
            Stage::Quiet if !someone_waits => return lock.previous = None,
            _ => return,
        };
        (lock.stage, lock.stage_began, lock.previous) = (next, Instant::now(), None);
        self.spe_wakeup.notify_all();
    }
}
