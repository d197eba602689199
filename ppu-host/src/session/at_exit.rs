//! Finishes reports when the process ends by `exit`, which runs no destructors.

use std::sync::{Arc, Mutex, Once};

use super::{Error, SimulatorArgs, finish_reports};
use crate::simulator::findings::take_unfinished;
use crate::{lock, receipt};
use spe_tools::internal::{Reports, say};

/// The reports to write at exit, each with its process id, since a child of `fork` must not write its
/// parent's.
static PENDING: Mutex<Vec<(u32, Arc<Reports>)>> = Mutex::new(Vec::new());

pub(super) fn register(reports: &Arc<Reports>, args: &SimulatorArgs) {
    let mut pending = lock(&PENDING);
    if !(reports.need_timing() || args.checks())
        || pending.iter().any(|(_, known)| Arc::ptr_eq(known, reports))
    {
        return;
    }
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // SAFETY: the handler may run on any thread, and the C library runs it before unloading this code.
        if unsafe { libc::atexit(on_exit) } != 0 {
            say("warning: no reports can be written when this process exits");
        }
    });
    pending.push((std::process::id(), reports.clone()));
}

/// Prints the findings that no host was given, and writes the reports. Returns the exit status of the first failure.
pub(super) fn finish_all() -> Option<u8> {
    let pending = std::mem::take(&mut *lock(&PENDING));
    let mut status = None;
    let unfinished = take_unfinished().into_iter().map(|finding| finding.to_string());
    for findings in receipt::take_outstanding().into_iter().chain(unfinished) {
        say(format_args!("error: {findings}"));
        status = Some(Error::FINDINGS_STATUS);
    }
    for (process, reports) in pending {
        if process != std::process::id() {
            // Dropping it would flush buffers that the parent also holds.
            std::mem::forget(reports);
        } else if let Err(error) = finish_reports(&reports) {
            say(format_args!("error: {error}"));
            status = status.or(Some(error.exit_status()));
        }
    }
    status
}

extern "C" fn on_exit() {
    if let Some(status) = finish_all() {
        // SAFETY: glibc lets a handler call `exit`, and goes on to the other handlers. Elsewhere they are skipped.
        unsafe {
            if cfg!(target_env = "gnu") {
                libc::exit(status.into());
            }
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status.into());
        }
    }
}
