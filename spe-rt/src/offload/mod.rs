//! Resident workers: one program, loaded once on several SPEs, whose functions they all run together.

mod entry;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ppu_host::internal::{Receipt, Receipts, address};
use ppu_host::{LOCAL_STORE_SIZE, Stop, be};
use zerocopy::IntoBytes;

use self::entry::Entry;
use crate::resident::{self, Resident};
use crate::{Args, Buffer, Ea, Error, Machine, Plain, Program, Result, waiting};

/// The block that the workers share holds a 128-byte line for synchronisation, a line for the `Order`, and
/// then the parameters.
const ORDER_OFFSET: usize = 128;
const PARAMS_OFFSET: usize = 256;
/// The exit status of a worker that waits at a barrier for one that has returned.
const UNMATCHED_BARRIER: u8 = 87;

/// SPEs that keep a program loaded, and run its functions by name. The program is plain SPU C that includes
/// `spe_offload.h`, and its variables last from one run to the next. A build script finds that header in the
/// folder that the variable `DEP_SPE_RT_INCLUDE` names.
///
/// ```
/// use spe_rt::{Float, Program, Simulator, Workers};
///
/// // SPE_OFFLOAD_LOOP(saxpy, float, SPE_IN(float), SPE_INOUT(float));
/// let program = Program::from_bytes(include_bytes!("../../examples/spu/saxpy.elf"))?;
/// let cell = Simulator::new()?;
/// let mut workers = Workers::new(&cell, &program, 6)?;
/// let x = cell.buffer_from(&[Float::new(1.5); 1001])?;
/// let y = cell.buffer_from(&[Float::new(1.0); 1001])?;
/// workers.run_loop("saxpy", &Float::new(2.0), (&x, &y))?;
/// assert_eq!(y.to_vec(), [4.0; 1001]);
/// workers.stop()?;
/// # Ok::<(), spe_rt::Error>(())
/// ```
///
/// If a run fails or is dropped, all the workers are stopped, and the next run loads the program afresh.
///
/// # Panics
///
/// On the simulator, dropping them panics if the checker has failed a run that was never waited for.
pub struct Workers {
    /// Declared first, so that the SPEs are dropped before the memory that they use. Empty after a failure.
    residents: Vec<Resident>,
    machine: Machine,
    program: Program,
    count: usize,
    block: Buffer<u8>,
    /// The buffers of the run that is under way. They are here since a [`Run`] can be leaked.
    running: Option<Args>,
    shared: HashMap<(Ea, usize), Buffer<u8>>,
    receipts: Arc<Receipts>,
}

impl Workers {
    /// Loads `program` on `count` SPEs of `machine`, from 1 to 256. They sleep between runs.
    pub fn new(machine: &Machine, program: &Program, count: usize) -> Result<Workers> {
        resident::check_count(count)?;
        program.symbol("spe__worker").map_err(|_| {
            Error::Program(
                "it offloads nothing\n  help: include spe_offload.h, and do not strip the program".into(),
            )
        })?;
        let mut workers = Workers {
            residents: Vec::new(),
            machine: machine.clone(),
            program: program.clone(),
            count,
            // Only the pages that are used take memory.
            block: machine.buffer(PARAMS_OFFSET + LOCAL_STORE_SIZE as usize)?,
            running: None,
            shared: HashMap::new(),
            receipts: Arc::default(),
        };
        workers.ensure_loaded().map(|()| workers)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The address of `buffer`, to put in parameters. The workers keep the memory alive from now on.
    pub fn share<T: Plain>(&mut self, buffer: &Buffer<T>) -> Result<Ea> {
        let (address, bytes) = (address(&self.machine, buffer)?, buffer.cast()?);
        self.shared.insert((address, bytes.len()), bytes);
        Ok(address)
    }

    /// Undoes the [`share`](Self::share) of the same buffer. The program must not use its address again.
    pub fn unshare<T: Plain>(&mut self, buffer: &Buffer<T>) -> Result<()> {
        self.shared.remove(&(address(&self.machine, buffer)?, buffer.len() * size_of::<T>()));
        Ok(())
    }

    /// Has every worker call the function `name` of an `SPE_OFFLOAD` with a copy of `params`, and waits.
    pub fn run<P: Plain>(&mut self, name: &str, params: &P) -> Result<()> {
        self.start(name, params)?.wait()
    }

    /// Runs the loop `name` of an `SPE_OFFLOAD_LOOP` over `buffers`, and waits.
    ///
    /// `buffers` is a tuple with one for each stream. They have the same number of elements, which may be any,
    /// and start on 16-byte boundaries. Each worker takes one slice, a tile at a time.
    pub fn run_loop<P: Plain>(&mut self, name: &str, params: &P, buffers: impl Into<Args>) -> Result<()> {
        self.start_loop(name, params, buffers)?.wait()
    }

    /// [`run`](Self::run), without the wait.
    pub fn start<P: Plain>(&mut self, name: &str, params: &P) -> Result<Run<'_>> {
        self.start_loop(name, params, ())
    }

    /// [`run_loop`](Self::run_loop), without the wait.
    pub fn start_loop<P: Plain>(
        &mut self,
        name: &str,
        params: &P,
        buffers: impl Into<Args>,
    ) -> Result<Run<'_>> {
        self.begin(name, params.as_bytes(), buffers.into())
    }

    /// Has every worker return from `main`, so that exit handlers run, and waits. Dropping just stops them.
    pub fn stop(mut self) -> Result<()> {
        self.abandon_run();
        let stopped = self.residents.iter().try_for_each(Resident::quit);
        Ok(stopped.inspect_err(|error| Receipt::of(error).into_iter().for_each(Receipt::acknowledge))?)
    }

    fn begin(&mut self, name: &str, params: &[u8], buffers: Args) -> Result<Run<'_>> {
        self.abandon_run();
        self.ensure_loaded()?;
        let entry = Entry::find(&self.program, &self.residents[0].context, name)?;
        let order = entry.order(&self.machine, self.count, params.len(), &buffers.0)?;
        self.block.write(ORDER_OFFSET, order.as_bytes())?;
        self.block.write(PARAMS_OFFSET, params)?;
        self.running = Some(buffers);
        let run = Run {
            earlier_runs: self.completed_runs(),
            workers: self,
            name: name.into(),
            outcome: None,
            receipt: None,
        };
        run.workers.residents.iter().try_for_each(|resident| resident.send(entry.address))?;
        Ok(run)
    }

    /// Loads the program on all the SPEs, unless they have it.
    fn ensure_loaded(&mut self) -> Result<()> {
        if !self.residents.is_empty() {
            return Ok(());
        }
        self.block.write(0, &[0; ORDER_OFFSET])?;
        let start =
            |index| Resident::start(&self.machine, &self.receipts, &self.program, (&self.block, index));
        self.residents = (0..self.count as u64).map(start).collect::<ppu_host::Result<_>>()?;
        Ok(())
    }

    fn abandon_run(&mut self) {
        if self.running.is_some() {
            self.residents.iter().for_each(|resident| resident.context.cancel());
            self.residents.clear();
            self.running = None;
        }
    }

    /// The number of completed runs. The last worker to flush its output increments it.
    fn completed_runs(&self) -> u32 {
        let word = self.block.cast::<be::U32>().and_then(|words| words.atomic(0));
        word.expect("the block begins with an aligned word").load()
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("count", &self.count).finish_non_exhaustive()
    }
}

/// A run of [`Workers`] that may be under way.
#[derive(Debug)]
#[must_use = "dropping it before its end stops the workers"]
pub struct Run<'a> {
    workers: &'a mut Workers,
    name: String,
    earlier_runs: u32,
    outcome: Option<Result<()>>,
    /// Present if the outcome is a finding of the checker.
    receipt: Option<Receipt>,
}

impl Run<'_> {
    /// Waits until every worker has returned and all their output is in main storage, or one has failed.
    pub fn wait(mut self) -> Result<()> {
        self.wait_until(None)
    }

    /// [`wait`](Self::wait), but fails with [`Error::TimedOut`] after `timeout`. The run goes on.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<()> {
        self.wait_until(waiting::deadline(timeout))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn has_ended(&self) -> bool {
        self.outcome.is_some()
            || self.workers.completed_runs() != self.earlier_runs
            || self.workers.residents.iter().any(|resident| !resident.context.is_running())
    }

    fn wait_until(&mut self, deadline: Option<Instant>) -> Result<()> {
        let outcome = self.await_outcome(deadline);
        self.receipt.iter().for_each(Receipt::acknowledge);
        outcome
    }

    fn await_outcome(&mut self, deadline: Option<Instant>) -> Result<()> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let Workers { machine, residents, .. } = &*self.workers;
        let answer = |(index, resident): (_, &Resident)| Some((index, resident.try_answer()?));
        let what = || format!("`{}`", self.name);
        let answer = machine.wait_until(deadline, what, || residents.iter().enumerate().find_map(answer))?;
        let outcome = match answer.ok_or_else(|| Error::TimedOut(self.name.clone()))? {
            (_, Ok(_)) if self.workers.completed_runs() != self.earlier_runs => Ok(()),
            (index, Ok(word)) => {
                Err(format!("worker {index} wrote {word:#x} to the interrupt mailbox, which is reserved"))
            }
            (index, Err(ppu_host::Error::Stopped(Stop::Exit(UNMATCHED_BARRIER)))) => {
                Err(format!("worker {index} waits at a barrier, but another has returned"))
            }
            (index, Err(cause)) => {
                self.receipt = Receipt::of(&cause).cloned();
                Err(format!("{}\n  note: in worker {index}", resident::describe(&cause)))
            }
        };
        match outcome {
            Ok(()) => self.workers.running = None,
            Err(_) => self.workers.abandon_run(),
        }
        self.outcome.insert(outcome.map_err(|report| Error::fault(&self.name, report))).clone()
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if self.has_ended() {
            let _ = self.await_outcome(None);
        }
        self.workers.abandon_run();
    }
}
