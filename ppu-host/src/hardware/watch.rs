//! A thread that sleeps until a mailbox changes, and how often mailboxes are polled.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam_channel::TryRecvError;

use super::native::InterruptWaiter;
use crate::Result;
use crate::worker::Worker;

/// The outbound mailbox raises no interrupt, so mailboxes are polled: busily for this long, and then at
/// intervals that grow to [`LONGEST_POLL`].
pub(super) const BUSY_POLL: Duration = Duration::from_micros(100);
pub(super) const LONGEST_POLL: Duration = Duration::from_millis(1);

/// The time-out of each wait, after which the thread checks for shutdown and for room in the inbound mailbox.
/// Room is polled because the event for it is level-triggered, and would never let the thread sleep.
const WAIT: Duration = Duration::from_millis(20);

pub(super) fn spawn(
    id: u32,
    wait: InterruptWaiter,
    changed: Arc<dyn Fn() -> bool + Send + Sync>,
) -> Result<Worker> {
    Worker::spawn(format!("SPE {id} events"), move |closed| {
        while closed.try_recv() == Err(TryRecvError::Empty) {
            if changed() || wait(WAIT).is_err() {
                thread::sleep(LONGEST_POLL);
            }
        }
    })
}
