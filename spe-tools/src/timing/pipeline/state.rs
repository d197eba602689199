//! The pipeline's state with its times counted from the present, so that it recurs in a loop.

use spe_isa::LsAddr;

use super::fetch::Fetch;
use super::{HINT_DISTANCE, Hint, Pipeline};
use crate::timing::Stall;

/// Everything that decides when the next instructions issue. The fields stand for those of [`Pipeline`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct State {
    ready: [Delay; 128],
    double_until: Delay,
    last_pc: LsAddr,
    last_result: usize,
    odd_pipe_free: bool,
    predicted: Option<LsAddr>,
    misprediction: Stall,
    hint: Option<HintState>,
    fetch: [Delay; 2],
    is_at_start: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct HintState {
    branch: LsAddr,
    target: LsAddr,
    /// The instructions since the hint, up to [`HINT_DISTANCE`].
    age: u8,
    ready: Delay,
}

/// A cycle, counted from that of the last issue. The second instruction of a pair can still issue in that
/// cycle and nothing can issue earlier, so all earlier cycles are the same as it. No latency comes near 255.
pub(super) type Delay = u8;

impl Pipeline {
    fn last_issue(&self) -> u64 {
        self.now.saturating_sub(1)
    }

    pub(crate) fn state(&self) -> State {
        let last_issue = self.last_issue();
        let delay = |cycle: u64| cycle.saturating_sub(last_issue) as Delay;
        State {
            ready: std::array::from_fn(|register| delay(self.ready[register])),
            double_until: delay(self.double_until),
            last_pc: self.last_pc,
            last_result: self.last_result,
            odd_pipe_free: self.odd_pipe_free,
            predicted: self.predicted,
            misprediction: self.misprediction,
            hint: self.hint.as_ref().map(|hint| HintState {
                branch: hint.branch,
                target: hint.target,
                age: (self.instructions - hint.instruction).min(HINT_DISTANCE) as u8,
                ready: delay(hint.ready),
            }),
            fetch: self.fetch.delays(last_issue),
            is_at_start: self.is_at_start,
        }
    }

    /// Moves the clock and the count of instructions on, after which the rest must be [restored](Self::restore).
    pub(crate) fn skip(&mut self, cycles: u64, instructions: u64) {
        self.now += cycles;
        self.instructions += instructions;
    }

    pub(crate) fn restore(&mut self, state: &State) {
        let last_issue = self.last_issue();
        let cycle = |delay: Delay| last_issue + u64::from(delay);
        for (ready, delay) in self.ready.iter_mut().zip(state.ready) {
            *ready = cycle(delay);
        }
        self.double_until = cycle(state.double_until);
        self.last_pc = state.last_pc;
        self.last_result = state.last_result;
        self.odd_pipe_free = state.odd_pipe_free;
        self.predicted = state.predicted;
        self.misprediction = state.misprediction;
        self.hint = state.hint.map(|hint| Hint {
            branch: hint.branch,
            target: hint.target,
            instruction: self.instructions - u64::from(hint.age),
            ready: cycle(hint.ready),
        });
        self.fetch = Fetch::from_delays(state.fetch, last_issue);
        self.is_at_start = state.is_at_start;
    }
}
