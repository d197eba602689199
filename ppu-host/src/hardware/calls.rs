//! Serves the programs' library calls, with the process's own files and memory.
//!
//! libspe2 could serve them, but a cancellation would fail its calls with `EINTR`, its heap may lie above 4 GiB,
//! and it keeps output in its buffers after a run.

use std::io;

use spe_abi::LocalStore;
use spe_abi::calls::services::HostServices;
use spe_abi::calls::{self, Caller, Outcome, StandardHost};
use spe_isa::LsAddr;

use super::heap::Heap;
use super::mappings::LowMappings;

pub(super) struct CallServer {
    host: StandardHost,
    heap: Heap,
    mappings: LowMappings,
}

impl CallServer {
    /// # Safety
    /// The programs close no descriptor that they did not open.
    pub(super) unsafe fn new() -> CallServer {
        // SAFETY: the caller guarantees the descriptors.
        let host = unsafe { StandardHost::of_process() };
        CallServer { host, heap: Heap::default(), mappings: LowMappings::default() }
    }

    /// Answers `stop code`, whose operand lies at `operand`.
    pub(super) fn serve(
        &self,
        code: u16,
        operand: LsAddr,
        local_store: &dyn LocalStore,
        stop_requested: &dyn Fn() -> bool,
    ) -> Outcome {
        calls::serve(code, operand, local_store, &self.host, self.caller(stop_requested))
    }

    /// Delivers what the programs have printed.
    pub(super) fn flush(&self, stop_requested: &dyn Fn() -> bool) -> io::Result<()> {
        self.host.flush(self.caller(stop_requested))
    }

    fn caller<'a>(&'a self, stop_requested: &'a dyn Fn() -> bool) -> Caller<'a> {
        Caller { memory: &self.heap, mappings: &self.mappings, clock: None, stop_requested }
    }
}
