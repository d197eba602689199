//! The operating system that an SPU program expects, which gives its stop codes and mailboxes their meaning.

use std::io;

use super::Spe;
use crate::observe::stop::Stop;

/// Linux, or the PS3's GameOS.
pub(super) trait Personality: Send + Sync {
    /// Answers `stop code`, which has just run. `None` resumes the program.
    fn serve_stop(&self, spe: &mut Spe, code: u16) -> Option<Stop>;

    /// Answers a request that the program has left in its mailboxes, and says whether there was one.
    fn serve_mailboxes(&self, _spe: &mut Spe) -> io::Result<bool> {
        Ok(false)
    }

    /// The most instructions that may run between two calls of [`Self::serve_mailboxes`].
    fn mailbox_interval(&self) -> u64 {
        u64::MAX
    }
}
