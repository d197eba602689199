//! The host's side of a debugger.

use std::sync::Arc;

use spe_sim::{Image, Spe};

use super::inferior::{Inferior, Mode};
use super::{Ending, Event, agent};

/// A handle through which a host attaches the SPEs of one run to a debugger.
#[derive(Clone)]
pub struct Link {
    pub(super) inferior: Arc<Inferior>,
    pub(super) epoch: u64,
}

impl Link {
    /// Makes a new SPE a thread of the debugger.
    pub fn attach(&self, spe: &mut Spe) {
        agent::attach(self, spe);
    }

    /// Tells the debugger which program is about to be loaded, so that breakpoints are found in it afresh.
    pub fn announce(&self, image: &Image) {
        self.inferior.lock().points.replace_programs(image);
    }

    /// Whether the front end has asked to kill the program.
    pub(crate) fn is_killing(&self) -> bool {
        self.inferior.lock().mode == Mode::Killing
    }

    /// Reports that the program has ended.
    pub(crate) fn end(&self, mut ending: Ending) {
        let mut shared = self.inferior.lock();
        if shared.epoch == self.epoch && !matches!(shared.mode, Mode::NoProgram | Mode::Killing) {
            ending.message = ending.message.map(|message| shared.fatal_finding.take().unwrap_or(message));
            shared.forget_program();
            self.inferior.set_mode(&mut shared, Mode::NoProgram);
            self.inferior.post_event(&mut shared, Event::Exited(ending));
        }
    }
}
