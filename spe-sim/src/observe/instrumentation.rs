//! What the engines must do for the observers of one SPE, beside running instructions.

use super::Observer;
use super::probes::ProbeSet;

/// The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Instrumentation {
    /// Every instruction must be shown on its own, which only the interpreter can do.
    pub(crate) every_instruction: bool,
    /// Every instruction must be shown, and compiled code may do so with a block trace.
    pub(crate) blocks: bool,
    /// The instructions that hit one of these must be shown.
    pub(crate) probes: Option<ProbeSet>,
}

impl Instrumentation {
    /// Adds what `observer` needs.
    pub(crate) fn with(self, observer: &dyn Observer) -> Instrumentation {
        match observer.probes() {
            _ if !observer.needs_instructions() => self,
            _ if observer.follows_blocks() => Instrumentation { blocks: true, ..self },
            None => Instrumentation { every_instruction: true, ..self },
            probes => Instrumentation { probes: probes.max(self.probes), ..self },
        }
    }

    #[inline]
    pub(crate) fn is_none(self) -> bool {
        !self.every_instruction && !self.blocks && self.probes.is_none()
    }

    /// Whether the probes include `wanted`.
    #[inline]
    pub(crate) fn has(self, wanted: ProbeSet) -> bool {
        self.probes.is_some_and(|probes| probes as u8 >= wanted as u8)
    }
}
