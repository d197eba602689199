//! The simulator back end, and what only it can do.

mod alarm;
mod allow;
mod backend;
mod device;
mod errors;
pub(crate) mod findings;
mod host_threads;
mod host_turns;
mod memory;
mod schedules;
mod system;
mod termination;

use std::any::Any;
use std::env;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::backend::SimulatorBackend;
use self::device::SimulatedSpe;
use self::host_threads::Policy;
use self::system::SimulatedCell;
use crate::session::SimulatorArgs;
use crate::{Context, Error, Machine, Result};

/// A simulated Cell. It dereferences to a [`Machine`], and adds what hardware cannot do.
///
/// It is strict, so that a test which passes here is right on a Cell. A run with a DMA race or another silent
/// mistake ends with [`Error::Finding`], and a wait that nobody can end fails with [`Error::Deadlock`] after ten
/// seconds.
///
/// DMA reaches only this machine's buffers and local stores; any other address is a fault. A program's
/// library calls have their own descriptors, and reach no file unless given a
/// [directory](SimulatorBuilder::directory). The variable `SPE_SIM` may hold the simulator options of `spe run`.
#[derive(Clone, Debug)]
pub struct Simulator {
    machine: Machine,
    cell: Arc<SimulatedCell>,
}

impl Simulator {
    /// A simulator with the default settings.
    pub fn new() -> Result<Simulator> {
        Simulator::builder().build()
    }

    /// A builder for a simulator with other settings.
    pub fn builder() -> SimulatorBuilder {
        SimulatorBuilder::default()
    }

    /// Takes what programs have written to standard output since the last call, if it is
    /// [captured](SimulatorBuilder::capture_output). All that a run wrote is there once it has ended.
    pub fn take_stdout(&self) -> Vec<u8> {
        self.note_output(self.cell.library.take_stdout())
    }

    /// [`take_stdout`](Self::take_stdout), for standard error.
    pub fn take_stderr(&self) -> Vec<u8> {
        self.note_output(self.cell.library.take_stderr())
    }

    /// Output can tell the host how far an SPE has got, so the checker counts it as a message.
    fn note_output(&self, output: Vec<u8>) -> Vec<u8> {
        if let Some(monitor) = self.cell.monitor.as_ref().filter(|_| !output.is_empty()) {
            monitor.see_all_progress();
        }
        output
    }

    /// What a context, which must not be running, has done since it was created.
    pub fn stats(&self, context: &Context) -> Result<Stats> {
        self.machine.check_owns(context.machine(), "context")?;
        context.with_stopped_device(|device| {
            let device: &SimulatedSpe = (device as &dyn Any).downcast_ref().expect("this machine made it");
            Ok(device.stats())
        })
    }
}

impl Deref for Simulator {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl From<Simulator> for Machine {
    fn from(simulator: Simulator) -> Machine {
        simulator.machine
    }
}

/// The totals of one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Instructions completed.
    pub instructions: u64,
    /// MFC commands that the SPU issued.
    pub dma_commands: u64,
    /// The bytes that they moved.
    pub dma_bytes: u64,
    /// The cycles that a Cell would have taken, if they are [counted](SimulatorBuilder::count_cycles).
    pub cycles: Option<u64>,
}

/// The settings of a new [`Simulator`]. They take precedence over `SPE_SIM`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SimulatorBuilder {
    spe_count: Option<usize>,
    budget: Option<u64>,
    count_cycles: bool,
    deadlocks: Policy,
    /// Present if output is captured.
    stdin: Option<Vec<u8>>,
    directory: Option<PathBuf>,
    options: String,
}

impl SimulatorBuilder {
    /// Reports [`Error::Deadlock`] at once. By default that takes ten seconds, and needs every thread that has
    /// used the simulator to be waiting or to have ended.
    ///
    /// The simulator cannot see which threads may yet write a mailbox, so `host_threads` tells it how many
    /// use it: 1 in most tests. A deadlock is when every running SPE is blocked, and that many threads are in
    /// `run`, or in a `wait`, `send` or `recv` of this crate or of `spe-rt` that has no time-out.
    pub fn report_deadlocks(mut self, host_threads: usize) -> Self {
        self.deadlocks = Policy::Declared(host_threads);
        self
    }

    /// Keeps the programs' output for [`Simulator::take_stdout`] and [`Simulator::take_stderr`], up to 256 MiB
    /// each. Their standard input is then empty. By default they have the three streams of this process.
    pub fn capture_output(mut self) -> Self {
        self.stdin.get_or_insert_default();
        self
    }

    /// Gives the programs this standard input, and [captures](Self::capture_output) their output.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Lets the programs use the files below `directory`, in which they start.
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = Some(directory.into());
        self
    }

    /// Ends any run with [`Error::BudgetSpent`] after this many instructions.
    /// Resuming grants as many again.
    pub fn budget(mut self, instructions: u64) -> Self {
        self.budget = Some(instructions);
        self
    }

    /// Puts every SPE under the timing model, for [`Stats::cycles`]. A run then takes several times as long.
    pub fn count_cycles(mut self) -> Self {
        self.count_cycles = true;
        self
    }

    /// Turns the checker off, for speed or for a program that races on purpose.
    pub fn unchecked(self) -> Self {
        self.options("--no-check")
    }

    /// Runs every SPE under the checker even after [`unchecked`](Self::unchecked), or `--no-check` in `SPE_SIM`.
    pub fn check(self) -> Self {
        self.options("--check")
    }

    /// Has the checker also find values that nothing wrote, where they reach a put, a branch or an address. That
    /// runs on the interpreter, and so is much slower.
    pub fn check_values(self) -> Self {
        self.options("--check --check-values")
    }

    /// Lets the checker pass findings of one `rule` that name `place`, on either side. That is `"FILE:LINE"`,
    /// `"FILE"`, `"FUNCTION"`, an address such as `"0x1a0"`, or `"*"` for anywhere.
    pub fn allow(self, rule: crate::Rule, place: &str) -> Self {
        self.options(&allow::option(rule, place))
    }

    /// Has the SPEs take turns, and DMA finish, in an order that `seed` reproduces.
    ///
    /// A host with one thread takes turns too: the SPEs run while it waits or polls through this crate or `spe-rt`.
    /// If it does neither for half a second they run alongside it, and what it does then is not replayed.
    pub fn seed(self, seed: u64) -> Self {
        self.options(&format!("--seed {seed}"))
    }

    /// Sets what [`Machine::spe_count`] says, and how many contexts can be pinned; 6 by default. Any number of
    /// other contexts can run at once.
    pub fn spe_count(mut self, count: usize) -> Self {
        self.spe_count = Some(count);
        self
    }

    /// Adds simulator options of `spe run`, such as `--engine interp --dma late`.
    pub fn options(mut self, options: &str) -> Self {
        self.options.extend([" ", options]);
        self
    }

    /// Creates the simulator. It fails on a bad option, here or in `SPE_SIM`, or a directory that cannot be opened.
    pub fn build(self) -> Result<Simulator> {
        let cell = SimulatedCell::new(self)?;
        Ok(Simulator { machine: Machine::new(Arc::new(SimulatorBackend(cell.clone()))), cell })
    }

    /// Replaces the ten seconds after which a deadlock or a finding ends a run. It is for our own tests.
    #[doc(hidden)]
    pub fn deadlock_delay(mut self, delay: Duration) -> Self {
        self.deadlocks = Policy::AfterDelay(delay);
        self
    }

    /// The options of `SPE_SIM`, and then this builder's.
    fn arguments(&self) -> Result<SimulatorArgs> {
        // The variable is first parsed alone, so that an error in it says so.
        let args = SimulatorArgs::from_env()
            .and_then(|_| (env::var("SPE_SIM").unwrap_or_default() + &self.options).parse());
        args.map(SimulatorArgs::checked_by_default).map_err(|error| Error::Invalid(error.to_string()))
    }
}
