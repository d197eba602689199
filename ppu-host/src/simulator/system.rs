//! The state that all the SPEs of a simulated machine share: the system, its tools and its library host.

use std::sync::Arc;
use std::{env, fmt};

use crate::session::Session;
use spe_sim::{FileAccess, StandardHost, StandardStreams, System};

use super::SimulatorBuilder;
use super::host_threads::HostThreads;
use super::termination::TerminationWatch;
use crate::{Error, Result};

/// A PS3 gives Linux this many.
const DEFAULT_SPES: usize = 6;
const MAX_HOST_THREADS: usize = 1 << 16;

pub(super) struct SimulatedCell {
    pub(super) system: System,
    pub(super) session: Session,
    pub(super) library: Arc<StandardHost>,
    pub(super) budget: Option<u64>,
    pub(super) counts_cycles: bool,
    pub(super) termination: TerminationWatch,
    pub(super) host_threads: HostThreads,
    pub(super) spe_count: usize,
}

fn session(options: &str) -> Result<Session, crate::session::Error> {
    let shared = Session::from_env()?;
    if options.is_empty() {
        return Ok(shared);
    }
    let session = Session::new(&(env::var("SPE_SIM").unwrap_or_default() + options).parse()?)?;
    session.finish_at_exit();
    Ok(session)
}

impl SimulatedCell {
    pub(super) fn new(settings: SimulatorBuilder) -> Result<Arc<SimulatedCell>> {
        if settings.spe_count == Some(0) {
            return Err(Error::Invalid("a machine needs at least 1 SPE".into()));
        } else if settings.host_threads.is_some_and(|count| !(1..=MAX_HOST_THREADS).contains(&count)) {
            return Err(Error::Invalid(format!(
                "the number of host threads must be from 1 to {MAX_HOST_THREADS}"
            )));
        }
        let session = session(&settings.options).map_err(|error| Error::Invalid(error.to_string()))?;
        let mut options = session.options();
        options.seed = settings.seed.or(options.seed);
        let system = System::new(options);

        let streams =
            settings.stdin.map_or(StandardStreams::Inherit, |stdin| StandardStreams::Capture { stdin });
        let files = match (settings.directory, session.file_access()) {
            (None, _) | (_, FileAccess::None) => FileAccess::None,
            (Some(directory), _) => FileAccess::Below(directory),
        };
        let library =
            StandardHost::new(streams, files).map_err(Error::system("open the programs' directory"))?;
        let termination = TerminationWatch::new()?;
        Ok(Arc::new(SimulatedCell {
            session,
            library: Arc::new(library),
            budget: settings.budget,
            counts_cycles: settings.count_cycles,
            termination,
            host_threads: HostThreads::new(&system, settings.host_threads),
            spe_count: settings.spe_count.unwrap_or(DEFAULT_SPES),
            system,
        }))
    }
}

impl fmt::Debug for SimulatedCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.system.fmt(f)
    }
}
