//! Lets an operating system repair a DMA fault before any tool hears of it, as it does when it maps a page.

use super::Spe;
use crate::observe::fault::Fault;
use crate::observe::stop::Stop;

pub(super) type PageFaultHandler = Box<dyn Fn(&Fault) -> bool + Send>;

/// For the sibling crates alone.
#[doc(hidden)]
impl Spe {
    /// Offers each fault to `handler` first. If that says it will repair the fault, the run ends with
    /// [`Stop::Requested`] instead, and the next run tries the transfer again.
    pub fn set_page_fault_handler(&mut self, handler: impl Fn(&Fault) -> bool + Send + 'static) {
        self.page_fault_handler = Some(Box::new(handler));
    }
}

impl Spe {
    /// Whether `stop` is a fault that the handler will repair.
    pub(super) fn is_page_fault(&self, stop: &Stop) -> bool {
        matches!((stop, &self.page_fault_handler), (Stop::Fault(fault), Some(handler)) if handler(fault))
    }
}
