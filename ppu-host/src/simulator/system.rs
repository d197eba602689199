//! A simulated machine: its memory, its tools, and the count of host threads that deadlock reports need.

use std::any::Any;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;
use std::{env, fmt, io};

use spe_sim::{FileAccess, Host, StandardHost, StandardStreams, System};
use spe_tools::Session;

use super::SimulatorBuilder;
use super::device::SimulatedSpe;
use super::gate::Gate;
use super::termination::TerminationWatch;
use crate::backend::{Awaited, Backend, Device, Memory, Settings};
use crate::{Ea, Error, Result, lock};

/// A PS3 gives Linux this many.
const DEFAULT_SPES: usize = 6;
const MAX_HOST_THREADS: usize = 1 << 16;

pub(super) struct SimulatedCell {
    this: Weak<SimulatedCell>,
    pub(super) system: System,
    pub(super) session: Session,
    pub(super) library: Arc<StandardHost>,
    pub(super) budget: Option<u64>,
    pub(super) counts_cycles: bool,
    pub(super) gate: Gate,
    pub(super) termination: TerminationWatch,
    /// One for each declared host thread that is not waiting.
    free_hosts: Mutex<Vec<Host>>,
    /// With none declared, stands for all of them, and never waits.
    unknown_hosts: Option<Host>,
    spe_count: usize,
}

fn session(options: &str) -> Result<Session, spe_tools::Error> {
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
        Ok(Arc::new_cyclic(|this| SimulatedCell {
            this: this.clone(),
            session,
            library: Arc::new(library),
            budget: settings.budget,
            counts_cycles: settings.count_cycles,
            gate: Gate::default(),
            termination,
            free_hosts: Mutex::new((0..settings.host_threads.unwrap_or(0)).map(|_| system.host()).collect()),
            unknown_hosts: settings.host_threads.is_none().then(|| system.host()),
            spe_count: settings.spe_count.unwrap_or(DEFAULT_SPES),
            system,
        }))
    }

    fn this(&self) -> Arc<SimulatedCell> {
        self.this.upgrade().expect("a cell is only ever in an Arc")
    }

    /// Stands for the calling thread: as one of the declared ones if any is free.
    pub(super) fn calling_thread(&self) -> HostThread {
        match lock(&self.free_hosts).pop() {
            Some(host) => HostThread { host: Some(host), lender: Some(self.this()) },
            None => self.extra_thread(),
        }
    }

    /// Stands for a thread of our own, which can act for the host in a callback or by ending its run.
    pub(super) fn extra_thread(&self) -> HostThread {
        HostThread { host: Some(self.system.host()), lender: None }
    }
}

/// One thread that counts against a deadlock, except while it waits or runs an SPE.
pub(super) struct HostThread {
    host: Option<Host>,
    lender: Option<Arc<SimulatedCell>>,
}

impl HostThread {
    pub(super) fn host(&mut self) -> &mut Host {
        self.host.as_mut().expect("only dropping takes it")
    }
}

impl Drop for HostThread {
    fn drop(&mut self) {
        if let Some(cell) = &self.lender {
            lock(&cell.free_hosts).extend(self.host.take());
        }
    }
}

impl Backend for SimulatedCell {
    fn spe_count(&self) -> Result<usize> {
        Ok(self.spe_count)
    }

    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>> {
        Ok(Arc::new(self.system.allocate(len)?))
    }

    fn create_gang(&self) -> Result<Arc<dyn Any + Send + Sync>> {
        Ok(Arc::new(()))
    }

    fn create_device(&self, settings: &Settings<'_>) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(SimulatedSpe::new(self.this(), settings)?))
    }

    fn wait(&self, _: Awaited, deadline: Option<Instant>, ready: &mut dyn FnMut() -> bool) -> Result<()> {
        self.gate.open();
        let mut ready = || ready().then_some(());
        if deadline.is_some() || self.unknown_hosts.is_some() {
            let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            self.system.wait_until(timeout, ready);
            return Ok(());
        }
        let mut thread = self.calling_thread();
        loop {
            match thread.host().wait_until(&mut ready) {
                Ok(()) => return Ok(()),
                Err(deadlock) if deadlock.waiters.is_empty() => {
                    return Err(Error::Deadlock(deadlock.to_string()));
                }
                // The run of each waiter is about to end with the report.
                Err(_) => {}
            }
        }
    }

    fn notify(&self) {
        self.system.notify();
    }
}

impl fmt::Debug for SimulatedCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.system.fmt(f)
    }
}

const CHECKED: &str = "the caller checks ranges";

impl Memory for spe_sim::Buffer {
    fn ea(&self) -> Ea {
        Ea::new(self.ea().0)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) {
        self.read(offset, bytes).expect(CHECKED);
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        self.write(offset, bytes).expect(CHECKED);
    }

    fn load(&self, offset: usize) -> u32 {
        let mut word = [0; 4];
        Memory::read(self, offset, &mut word);
        u32::from_be_bytes(word)
    }

    fn compare_and_swap(&self, offset: usize, expected: u32, new: u32) -> u32 {
        u32::from_be_bytes(
            self.compare_and_swap(offset, expected.to_be_bytes(), new.to_be_bytes()).expect(CHECKED),
        )
    }
}
