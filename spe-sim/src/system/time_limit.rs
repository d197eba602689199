//! The `--timeout` of a run: its deadline, how SPEs are stopped when it passes, and the report.
//!
//! Each front end waits in its own way, on a channel, a futex or a signal, and asks here for how long.

use std::fmt::Display;
use std::time::{Duration, Instant};

use crate::observe::report::Report;
use crate::observe::view::View;
use crate::spe::handle::SpeHandle;
use crate::spe::shared::Activity;

/// How long [`stop_spes`] waits for the next SPE to stop.
const STOP_LIMIT: Duration = Duration::from_secs(2);
/// How long it waits for an SPE that is in a library call, which may never return.
const CALL_LIMIT: Duration = Duration::from_millis(500);

/// An optional limit on wall-clock time, which has started to run.
#[derive(Clone, Copy, Debug)]
pub struct TimeLimit {
    limit: Option<Duration>,
    started: Instant,
}

impl TimeLimit {
    /// The exit status after a time-out, which is that of the `timeout` command.
    pub const EXIT_STATUS: u8 = 124;

    /// Starts the clock. With no `limit`, it never expires.
    pub fn start(limit: Option<Duration>) -> TimeLimit {
        TimeLimit { limit, started: Instant::now() }
    }

    /// When it expires, if it ever does.
    pub fn deadline(self) -> Option<Instant> {
        self.started.checked_add(self.limit?)
    }

    /// How long to wait before checking again, which is at most `longest`. It is `None` once it has expired.
    pub fn next_wait(self, longest: Duration) -> Option<Duration> {
        let Some(deadline) = self.deadline() else { return Some(longest) };
        let left = deadline.saturating_duration_since(Instant::now());
        (!left.is_zero()).then(|| left.min(longest))
    }

    /// Whether the deadline has passed.
    pub fn has_expired(self) -> bool {
        self.next_wait(Duration::ZERO).is_none()
    }

    /// The start of the report on a time-out.
    pub fn report(self) -> Report {
        Report::new(format!("timed out after {} s", self.limit.unwrap_or_default().as_secs_f64()))
    }
}

/// Asks the `spes` to stop, and waits until `has_stopped` is true of each. One that does not stop in time, as
/// when it is blocked in a library call, is left running.
pub fn stop_spes(spes: &[SpeHandle], mut has_stopped: impl FnMut(&SpeHandle) -> bool) {
    spes.iter().for_each(SpeHandle::request_stop);
    let mut last_progress = Instant::now();
    for spe in spes {
        loop {
            if has_stopped(spe) {
                last_progress = Instant::now();
                break;
            }
            let limit = if spe.activity() == Activity::InHostCall { CALL_LIMIT } else { STOP_LIMIT };
            if last_progress.elapsed() >= limit {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Report {
    /// Adds where an SPE was when it was stopped. `detail` continues the sentence, and may be empty.
    #[doc(hidden)]
    pub fn stopped_spe(self, spe: &View<'_>, detail: impl Display) -> Report {
        self.at(&spe.site(spe.pc()), format_args!("SPE {} was here{detail}", spe.id()))
    }

    /// Adds an SPE that [`stop_spes`] left running.
    #[doc(hidden)]
    pub fn unstopped_spe(self, spe: &SpeHandle) -> Report {
        self.note(format_args!("SPE {} is waiting in a library call", spe.id()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::TimeLimit;

    const STEP: Duration = Duration::from_secs(1);

    #[test]
    fn a_limit_of_zero_has_expired_at_once() {
        let limit = TimeLimit::start(Some(Duration::ZERO));
        assert!(limit.has_expired());
        assert_eq!(limit.next_wait(STEP), None);
    }

    #[test]
    fn no_limit_and_one_beyond_the_clock_never_expire() {
        for limit in [None, Some(Duration::MAX)].map(TimeLimit::start) {
            assert_eq!(
                (limit.deadline(), limit.next_wait(STEP), limit.has_expired()),
                (None, Some(STEP), false)
            );
        }
    }
}
