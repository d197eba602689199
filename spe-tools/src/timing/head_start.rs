//! Lets a host program start all its SPEs before the first gets far.
//!
//! An SPE joins the others at their current time. Without a pause, a short program would be over before the
//! host's next thread had begun, and work that is parallel on a Cell would be timed as if done in turn.

use std::sync::Mutex;
use std::time::Duration;

use crate::lock;

const PAUSE: Duration = Duration::from_millis(10);
/// A host that starts programs by the thousand is not held up for each.
const MOST_PAUSES: u32 = 200;

/// The cycle of one system's last pause, and how many there have been.
#[derive(Default)]
pub(crate) struct HeadStart(Mutex<(Option<u64>, u32)>);

impl HeadStart {
    /// A program is about to begin at `cycle`. Its SPE has the turn, so no clock moves meanwhile.
    pub(super) fn give(&self, cycle: u64) {
        let (last, pauses) = &mut *lock(&self.0);
        if last.replace(cycle) != Some(cycle) && *pauses < MOST_PAUSES {
            *pauses += 1;
            std::thread::sleep(PAUSE);
        }
    }
}
