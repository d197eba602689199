//! Tools that watch simulated SPEs: the checker, the timing model, the profile and the trace.
//!
//! Each is an [observer](spe_sim::Observer) or listens to one. `ppu_host::session` chooses them from a
//! command line or from the variable `SPE_SIM`, and attaches them.

mod check;
mod dma_list;
mod output_file;
mod profile;
mod progress;
mod reports;
mod source_text;
mod sync;
mod timing;
mod tools;
mod trace;

use sync::{lock, say};
pub use timing::CycleCounter;

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::check::{
        Allowance, Delivery, FindingCounts, FindingSite, FindingSummary, HostAccess, HostMonitor,
        HostOperation, Kind as FindingKind, Outbox, Pause, Share, deliver_findings, listen_for_findings,
        note_start, pause_at_findings, take_findings, take_pause,
    };
    pub use crate::output_file::{OutputFile, WriteError};
    pub use crate::profile::report::Format;
    pub use crate::reports::{ReportOptions, Reports};
    pub use crate::source_text::read_source_lines;
    pub use crate::sync::{lock, say};
    pub use crate::tools::{ToolOptions, Tools};
}
