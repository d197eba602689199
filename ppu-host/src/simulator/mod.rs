//! The simulator back end, and what only it can do.

mod allow;
mod backend;
mod device;
mod errors;
mod host_threads;
mod system;
mod termination;

use std::any::Any;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use self::backend::SimulatorBackend;
use self::device::SimulatedSpe;
use self::system::SimulatedCell;
use crate::{Context, Machine, Result};

/// A simulated Cell. It dereferences to a [`Machine`], and adds what hardware cannot do.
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
        self.cell.library.take_stdout()
    }

    /// [`take_stdout`](Self::take_stdout), for standard error.
    pub fn take_stderr(&self) -> Vec<u8> {
        self.cell.library.take_stderr()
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
    seed: Option<u64>,
    budget: Option<u64>,
    count_cycles: bool,
    host_threads: Option<usize>,
    /// Present if output is captured.
    stdin: Option<Vec<u8>>,
    directory: Option<PathBuf>,
    options: String,
}

impl SimulatorBuilder {
    /// Reports [`Error::Deadlock`](crate::Error::Deadlock), with who waits for what, instead of hanging.
    ///
    /// The simulator cannot see which threads may yet write a mailbox, so `host_threads` tells it how many
    /// use it: 1 in most tests. A deadlock is when every running SPE is blocked, and that many threads are in
    /// `run`, or in a `wait`, `send` or `recv` of this crate that has no time-out.
    pub fn report_deadlocks(mut self, host_threads: usize) -> Self {
        self.host_threads = Some(host_threads);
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

    /// Ends any run with [`Error::BudgetSpent`](crate::Error::BudgetSpent) after this many instructions.
    /// Resuming grants as many again.
    pub fn budget(mut self, instructions: u64) -> Self {
        self.budget = Some(instructions);
        self
    }

    /// Puts every SPE under the timing model, for [`Stats::cycles`]. That is much slower than the JIT.
    pub fn count_cycles(mut self) -> Self {
        self.count_cycles = true;
        self
    }

    /// Runs every SPE under the checker. A run with a DMA race, a stack overflow or another silent mistake
    /// ends with [`Error::Finding`](crate::Error::Finding). It selects the interpreter.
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
    /// Contexts that are started one after another begin together: when the host next waits, keeps polling a
    /// mailbox, or does neither for 0.2 s. What host threads do while SPEs run is not replayed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Sets what [`Machine::spe_count`] says; 6 by default. Any number of contexts can run at once.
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
        Ok(Simulator { machine: Machine { backend: Arc::new(SimulatorBackend(cell.clone())) }, cell })
    }
}
