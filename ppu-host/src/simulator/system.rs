//! The state that all the SPEs of a simulated machine share: the system, its tools and its library host.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::session::Session;
use spe_sim::{FileAccess, StandardHost, StandardStreams, System};
use spe_tools::internal::HostMonitor;

use super::SimulatorBuilder;
use super::host_threads::{HostThreads, Policy};
use super::host_turns::HostTurns;
use super::termination::TerminationWatch;
use crate::pinning::SpePool;
use crate::worker::Worker;
use crate::{Error, Result};

/// A PS3 gives Linux this many.
const DEFAULT_SPES: usize = 6;

pub(super) struct SimulatedCell {
    pub(super) system: System,
    pub(super) session: Session,
    /// Present if the machine is checked.
    pub(super) monitor: Option<HostMonitor>,
    pub(super) library: Arc<StandardHost>,
    pub(super) budget: Option<u64>,
    /// How long a run may go on after a finding. There is no limit under a debugger.
    pub(super) limit_after_finding: Option<Duration>,
    pub(super) counts_cycles: bool,
    pub(super) termination: TerminationWatch,
    pub(super) host_threads: Arc<HostThreads>,
    _timers: Vec<Worker>,
    pub(super) spes: Arc<SpePool>,
}

impl SimulatedCell {
    pub(super) fn new(settings: SimulatorBuilder) -> Result<Arc<SimulatedCell>> {
        if settings.spe_count == Some(0) {
            return Err(Error::Invalid("a machine needs at least 1 SPE".into()));
        } else if matches!(settings.deadlocks, Policy::Declared(0)) {
            return Err(Error::Invalid("the number of host threads must be at least 1".into()));
        }
        let session =
            Session::until_exit(&settings.arguments()?).map_err(|error| Error::Invalid(error.to_string()))?;
        let system = System::new(session.options());

        let streams =
            settings.stdin.map_or(StandardStreams::Inherit, |stdin| StandardStreams::Capture { stdin });
        let files = match (settings.directory, session.file_access()) {
            (None, _) | (_, FileAccess::None) => FileAccess::None,
            (Some(directory), _) => FileAccess::Below(directory),
        };
        let library =
            StandardHost::new(streams, files).map_err(Error::system("open the programs' directory"))?;
        let termination = TerminationWatch::new()?;
        let turns = system.options().seed.map(|_| HostTurns::new(&system, session.is_debugged()));
        let host_threads = HostThreads::new(&system, settings.deadlocks, turns);
        Ok(Arc::new(SimulatedCell {
            limit_after_finding: (!session.is_debugged()).then(|| settings.deadlocks.delay()),
            monitor: session.monitor_host(),
            session,
            library: Arc::new(library),
            budget: settings.budget,
            counts_cycles: settings.count_cycles,
            termination,
            _timers: host_threads.spawn_timers()?,
            host_threads,
            spes: SpePool::new(settings.spe_count.unwrap_or(DEFAULT_SPES)),
            system,
        }))
    }
}

impl fmt::Debug for SimulatedCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.system.fmt(f)
    }
}
