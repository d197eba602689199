//! Stops an SPE when its time is up.

use std::time::Instant;

use crossbeam_channel::RecvTimeoutError;
use spe_sim::SpeHandle;

use crate::Result;
use crate::worker::Worker;

/// Asks the SPE to stop at `deadline`, unless the result is dropped first.
pub(super) fn stop_at(handle: &SpeHandle, deadline: Instant) -> Result<Worker> {
    let handle = handle.clone();
    Worker::spawn(format!("SPE {} alarm", handle.id()), move |closed| {
        if closed.recv_deadline(deadline) == Err(RecvTimeoutError::Timeout) {
            handle.request_stop();
        }
    })
}
