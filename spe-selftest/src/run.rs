//! Runs the cases, and outlasts any that hang.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use ppu_host::Error;

use crate::case::{Case, Observation, Standard, TIMED_OUT, Target};
use crate::compare::{self, Comparison};
use crate::recording::Recording;

/// After this many cases in a row have timed out, the machine is taken to be stuck, and the rest are not run.
pub(crate) const MAX_TIMEOUTS: usize = 3;

pub(crate) enum Outcome {
    Compared(Vec<Comparison>),
    /// The host could not finish the case, for this reason.
    Failed(String),
    NotRun,
}

pub(crate) struct CaseResult<'a> {
    pub(crate) case: &'a Case,
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Same,
    /// An informative case differs.
    Noted,
    Different,
    NotRun,
}

impl CaseResult<'_> {
    pub(crate) fn comparisons(&self) -> &[Comparison] {
        if let Outcome::Compared(comparisons) = &self.outcome { comparisons } else { &[] }
    }

    /// A line for each difference.
    pub(crate) fn differences(&self) -> Vec<String> {
        if let Outcome::Failed(reason) = &self.outcome {
            return reason.lines().map(String::from).collect();
        }
        self.comparisons()
            .iter()
            .filter(|pair| pair.differs(self.case.standard))
            .map(Comparison::to_string)
            .collect()
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let standard = self.case.standard;
        match &self.outcome {
            Outcome::NotRun => Verdict::NotRun,
            Outcome::Compared(pairs) if !pairs.iter().any(|pair| pair.differs(standard)) => Verdict::Same,
            Outcome::Compared(_) if standard == Standard::Informative => Verdict::Noted,
            _ => Verdict::Different,
        }
    }
}

/// Runs the `cases` in order, and writes each one's verdict and differences to `out`.
pub(crate) fn all<'a>(
    target: &Target,
    cases: &'a [Case],
    recording: &Recording,
    out: &mut dyn Write,
) -> io::Result<Vec<CaseResult<'a>>> {
    let mut results = Vec::new();
    let mut timeouts = 0;
    for case in cases {
        if timeouts == MAX_TIMEOUTS {
            results.push(CaseResult { case, outcome: Outcome::NotRun });
            continue;
        }
        // The name comes first, so that it is on the screen if the whole machine stops.
        write!(out, "{} ... ", case.name)?;
        out.flush()?;
        let observed = observe_with_watchdog(target, case);
        let has_timed_out = match &observed {
            Ok(observations) => observations.iter().any(|seen| seen.value == TIMED_OUT),
            Err(error) => matches!(error, Error::TimedOut(_)),
        };
        timeouts = if has_timed_out { timeouts + 1 } else { 0 };
        let outcome = match observed {
            Ok(observations) => Outcome::Compared(compare::pair(recording.expected(case), observations)),
            Err(error) => Outcome::Failed(error.to_string()),
        };
        let result = CaseResult { case, outcome };
        let verdict = match result.verdict() {
            Verdict::Same => "same",
            Verdict::Noted => "differs, as it may",
            _ => "DIFFERS",
        };
        writeln!(out, "{verdict}")?;
        result.differences().iter().try_for_each(|line| writeln!(out, "    {line}"))?;
        results.push(result);
    }
    Ok(results)
}

/// A case's own time-outs do not cover a call that hangs in the kernel, as closing a context may. So it runs on a
/// thread that can be left behind. That thread keeps its contexts and buffers, which an SPE may still be using.
fn observe_with_watchdog(target: &Target, case: &Case) -> ppu_host::Result<Vec<Observation>> {
    let (sender, receiver) = mpsc::channel();
    let (own_target, observe) = (target.clone(), case.observe.clone());
    thread::Builder::new()
        .spawn(move || sender.send(observe(&own_target)))
        .map_err(|cause| Error::Unavailable(format!("cannot start a thread: {cause}")))?;
    receiver.recv_timeout(target.timeout * 2).unwrap_or_else(|failure| {
        Err(match failure {
            RecvTimeoutError::Timeout => {
                Error::TimedOut("the host's own thread, which was left behind".into())
            }
            RecvTimeoutError::Disconnected => Error::Unavailable("the host's thread panicked".into()),
        })
    })
}
