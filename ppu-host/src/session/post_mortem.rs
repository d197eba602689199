//! The reports of stopped SPEs. Their backtraces need the debugger's unwinder.

#[cfg(feature = "debugger")]
pub use spe_debug::internal::{abort_report, stop_report};
#[cfg(not(feature = "debugger"))]
use spe_sim::{Report, Stop, View};

/// The report of `stop`, with no backtrace.
#[cfg(not(feature = "debugger"))]
pub fn stop_report(spe: &View<'_>, stop: &Stop) -> Report {
    stop.report(spe)
}

/// `None`, since only a backtrace tells an `abort` from another exit.
#[cfg(not(feature = "debugger"))]
pub fn abort_report(_spe: &View<'_>, _stop: &Stop) -> Option<Report> {
    None
}
