//! The chosen tools of one simulated system, from its first SPE to the reports.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use spe_sim::{FileAccess, Image, Options, Spe, Stats};

use crate::check::{Checker, Traffic};
use crate::debug::Link;
use crate::debug::attach::attach;
use crate::output_file::OutputFile;
use crate::outputs::Outputs;
use crate::timing::{Bus, HeadStart, Model};
use crate::{CycleCounter, Error, Format, SimulatorArgs, at_exit, lock, say};

/// The options in `SPE_SIM` and their reports, once a session has asked for them.
static FROM_ENV: Mutex<Option<(SimulatorArgs, Arc<Outputs>)>> = Mutex::new(None);

/// The tools of one [`System`](spe_sim::System). Clones refer to the same ones.
#[derive(Clone)]
pub struct Session {
    args: Arc<SimulatorArgs>,
    outputs: Arc<Outputs>,
    /// Its place among the sessions that share `outputs`, from 1.
    number: u32,
    bus: Arc<Mutex<Bus>>,
    head_start: Arc<HeadStart>,
    traffic: Arc<Traffic>,
    debugger: Option<Link>,
}

impl Session {
    /// Fails now, before any time is spent, if a report could not be written later.
    ///
    /// If `args` name the very files that sessions [from the environment](Self::from_env) are writing, this
    /// one adds to those reports, which it would otherwise replace.
    pub fn new(args: &SimulatorArgs) -> Result<Session, Error> {
        if let Some((shared, outputs)) = &*lock(&FROM_ENV)
            && shared.names_same_files(args)
        {
            return Session::writing_to(args.clone(), outputs.clone());
        }
        Session::writing_to(args.clone(), Arc::new(Outputs::new(args, false)?))
    }

    /// A session with the options of the variable `SPE_SIM`, which is read once. All such sessions of a
    /// process share their reports, which are written when it exits: there is no need to finish them.
    pub fn from_env() -> Result<Session, Error> {
        let mut shared = lock(&FROM_ENV);
        let (args, outputs) = match &*shared {
            Some(both) => both.clone(),
            None => {
                let args = SimulatorArgs::from_env()?;
                let outputs = Arc::new(Outputs::new(&args, false)?);
                at_exit::register(&outputs, &args);
                shared.insert((args, outputs)).clone()
            }
        };
        Session::writing_to(args, outputs)
    }

    fn writing_to(args: SimulatorArgs, outputs: Arc<Outputs>) -> Result<Session, Error> {
        Ok(Session {
            debugger: attach(&args.attach)?,
            args: Arc::new(args),
            number: outputs.add_system(),
            outputs,
            bus: Arc::default(),
            head_start: Arc::default(),
            traffic: Arc::default(),
        })
    }

    /// What to make the system with.
    pub fn options(&self) -> Options {
        self.args.options()
    }

    /// The files that programs may use: none with `--sandbox`.
    pub fn file_access(&self) -> FileAccess {
        if self.args.sandbox { FileAccess::None } else { FileAccess::Everywhere }
    }

    /// Attaches the chosen tools to a new SPE, before it is loaded or enlisted.
    pub fn attach(&self, spe: &mut Spe) {
        if self.args.checks() {
            let delays_transfers = !self.args.times_dma() && !spe.takes_turns();
            let (traffic, log) = (self.traffic.clone(), self.outputs.findings.clone());
            spe.observe(Box::new(Checker::new(spe.view().id(), traffic, log, delays_transfers)));
        }
        if self.args.tools.timing || self.outputs.need_timing() {
            self.count_cycles(spe);
        }
        self.debugger.iter().for_each(|debugger| debugger.attach(spe));
    }

    /// Puts an SPE under the timing model, unless it is already, and gives its totals from then on.
    ///
    /// ```
    /// # use spe_sim::{Image, Stop, System};
    /// let session = spe_tools::Session::new(&Default::default())?;
    /// let mut spe = System::new(session.options()).create_spe()?;
    /// let counter = session.count_cycles(&mut spe);
    /// spe.load(&Image::from_assembly("fa $3, $3, $3; fa $3, $3, $3; stop 0x2000")?)?;
    /// assert!(matches!(spe.run(), Stop::Exit(0)));
    /// assert_eq!((counter.instructions(), counter.cycles()), (3, 8));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn count_cycles(&self, spe: &mut Spe) -> CycleCounter {
        if let Some(model) = spe.observer_mut::<Model>() {
            return model.counter.clone();
        }
        if let Some(checker) = spe.observer_mut::<Checker>() {
            checker.delays_transfers = false;
        }
        let name = match (spe.view().id(), self.number) {
            (id, 1) => format!("SPE {id}"),
            (id, system) => format!("SPE {id} of system {system}"),
        };
        let model = Model::new(&spe.view(), self.bus.clone(), self.outputs.audience(&name, &self.head_start));
        let counter = model.counter.clone();
        spe.observe(Box::new(model));
        counter
    }

    /// Writes the reports, each in one step. SPEs may still be running. Later calls do nothing.
    /// It fails with [`Error::Findings`] if the checker has printed any.
    pub fn finish(&self) -> Result<(), Error> {
        self.outputs.finish()
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Session {
    /// A session that keeps a profile for [`Self::profile`], whether or not `args` name a file for one.
    pub fn profiling(args: &SimulatorArgs) -> Result<Session, Error> {
        Session::writing_to(args.clone(), Arc::new(Outputs::new(args, true)?))
    }

    /// A session whose SPEs are the threads of a debugger.
    pub fn debugged(args: &SimulatorArgs, debugger: Link) -> Result<Session, Error> {
        let mut args = args.clone();
        args.attach = Default::default();
        Ok(Session { debugger: Some(debugger), ..Session::new(&args)? })
    }

    /// The limit of `--timeout`, which is for the front end to enforce. There is none under a debugger.
    pub fn timeout(&self) -> Option<Duration> {
        self.args.timeout.filter(|_| self.debugger.is_none())
    }

    /// Whether its SPEs are a debugger's, which then has a use of its own for signals.
    pub fn is_debugged(&self) -> bool {
        self.debugger.is_some()
    }

    /// Whether a debugger's console needs this process's standard streams and [signals](crate::internal::CONSOLE_SIGNALS).
    pub fn has_console(&self) -> bool {
        self.args.attach.wants_console()
    }

    /// Fails if a report would replace `input`.
    pub fn spare(&self, input: &Path) -> Result<(), Error> {
        self.args.report_files().try_for_each(|name| OutputFile::create(name)?.made_from(input).map(drop))
    }

    /// Says which program the SPEs are about to be given.
    pub fn announce(&self, image: &Image) {
        self.debugger.iter().for_each(|debugger| debugger.announce(image));
    }

    /// Tells the checker that the host starts all SPEs together, and passes nothing from one to another.
    pub fn assume_passive_host(&self) {
        self.traffic.assume_passive_host();
    }

    /// Tells the checker that the host may write the local store of SPE `id` through a pointer.
    pub fn note_shared_local_store(&self, id: u32) {
        self.traffic.share_with_host(id);
    }

    /// The profile so far, if the session keeps one.
    pub fn profile(&self, format: Format) -> Option<String> {
        self.outputs.render(format)
    }

    /// With `--stats`, prints the totals of an SPE that is no longer needed, and says that it did.
    pub fn print_stats(&self, spe: &Spe) -> bool {
        if self.args.stats {
            let Stats { instructions, dma_commands, dma_bytes, host_calls, .. } = spe.stats();
            say(format_args!(
                "SPE {}: {instructions} instructions, {dma_commands} DMA commands moving {dma_bytes} bytes, \
                 {host_calls} library calls",
                spe.view().id()
            ));
        }
        self.args.stats
    }

    /// Has [`Self::finish`] called when the process exits, with any error on standard error. An error
    /// also decides the exit status.
    pub fn finish_at_exit(&self) {
        at_exit::register(&self.outputs, &self.args);
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.args).finish()
    }
}
