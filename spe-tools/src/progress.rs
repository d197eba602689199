//! A progress line on the terminal during a long run.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar};
use spe_sim::{Event, View};

use crate::lock;
use crate::timing::{Batch, CYCLES_PER_SECOND, EventTiming, Listener};

/// How long the program must have been silent before the line appears.
const DELAY: Duration = Duration::from_secs(1);
const INSTRUCTIONS_PER_UPDATE: u64 = 1 << 20;

pub(crate) struct Progress(Mutex<State>);

struct State {
    instructions: u64,
    quiet_since: Instant,
    line: Option<ProgressBar>,
}

impl Progress {
    /// `None` unless standard error is a terminal.
    pub(crate) fn new() -> Option<Progress> {
        let state = State { instructions: 0, quiet_since: Instant::now(), line: None };
        io::stderr().is_terminal().then(|| Progress(Mutex::new(state)))
    }

    fn advance(&self, instructions: u64, cycle: u64) {
        let mut state = lock(&self.0);
        let before = state.instructions;
        state.instructions += instructions;
        let due = before / INSTRUCTIONS_PER_UPDATE != state.instructions / INSTRUCTIONS_PER_UPDATE;
        if due && state.quiet_since.elapsed() >= DELAY {
            let (count, seconds) = (HumanCount(state.instructions), cycle as f64 / CYCLES_PER_SECOND);
            let line = state.line.get_or_insert_with(ProgressBar::new_spinner);
            line.set_message(format!("{count} instructions, {seconds:.3} s of simulated time"));
            line.tick();
        }
    }

    /// Removes the line, because something else may be about to be printed.
    pub(crate) fn hide(&self) {
        let mut state = lock(&self.0);
        state.quiet_since = Instant::now();
        if let Some(line) = state.line.take() {
            line.finish_and_clear();
        }
    }
}

impl Listener for Arc<Progress> {
    fn batch(&mut self, _: &View<'_>, batch: &Batch<'_>) {
        self.advance(batch.instructions, batch.now);
    }

    fn event(&mut self, _: &View<'_>, _: &Event<'_>, timing: &EventTiming) {
        if timing.yields_to_host {
            self.hide();
        }
    }
}
