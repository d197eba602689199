//! A case: something to run on any machine, and how strictly its observations are judged.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ppu_host::{Machine, Result};

/// The machine under test.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) machine: Machine,
    /// The limit of each wait for an SPE.
    pub(crate) timeout: Duration,
}

/// One thing that a case saw. Its name is unique within the case.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Observation {
    pub(crate) name: String,
    pub(crate) value: String,
}

impl Observation {
    pub(crate) fn new(name: impl Into<String>, value: impl ToString) -> Observation {
        Observation { name: name.into(), value: value.to_string() }
    }
}

/// The name of the observation that says how a run ended.
pub(crate) const END: &str = "end";
/// The value of [`END`] if the run had to be cancelled.
pub(crate) const TIMED_OUT: &str = "timed out";
/// The name of the observation of a timing loop.
pub(crate) const CYCLES: &str = "cycles a pass";

/// How closely a case must agree with the simulator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standard {
    Exact,
    /// [`CYCLES`] may differ by this much, and everything else is exact.
    Timed(Tolerance),
    /// The simulator is known to differ from the chip here, or the manuals leave it undefined. A difference is
    /// reported, and is no failure.
    Informative,
}

/// A count of cycles may differ from the simulator's by the larger of these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tolerance {
    pub(crate) cycles: f64,
    pub(crate) percent: f64,
}

impl Tolerance {
    pub(crate) fn allows(self, simulated: f64, measured: f64) -> bool {
        (measured - simulated).abs() <= self.cycles.max(simulated * self.percent / 100.0)
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}% or {} cycles", self.percent, self.cycles)
    }
}

type Observe = dyn Fn(&Target) -> Result<Vec<Observation>> + Send + Sync;
type Expect = dyn Fn() -> Vec<Observation> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Case {
    /// Its group, a slash, and what it shows.
    pub(crate) name: String,
    pub(crate) standard: Standard,
    /// Runs it, in contexts of its own.
    pub(crate) observe: Arc<Observe>,
    /// Gives the simulator's observations, if they are not in the recording.
    pub(crate) expect: Option<Arc<Expect>>,
}

impl Case {
    pub(crate) fn new(
        name: impl Into<String>,
        observe: impl Fn(&Target) -> Result<Vec<Observation>> + Send + Sync + 'static,
    ) -> Case {
        Case { name: name.into(), standard: Standard::Exact, observe: Arc::new(observe), expect: None }
    }

    pub(crate) fn informative(self) -> Case {
        Case { standard: Standard::Informative, ..self }
    }

    pub(crate) fn group(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(group, _)| group)
    }
}
