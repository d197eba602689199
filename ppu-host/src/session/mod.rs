//! Chooses the tools that watch simulated SPEs, from a command line or from the variable `SPE_SIM`.
//!
//! A [`Simulator`](crate::Simulator) does this itself. A program that drives `spe-sim` directly makes its
//! system with the options of a [`Session`], attaches the session to each SPE, and finishes it:
//!
//! ```
//! use ppu_host::session::Session;
//! use spe_sim::{Image, Stop, System};
//!
//! let session = Session::new(&"--engine interp".parse()?)?;
//! let mut spe = System::new(session.options()).create_spe()?;
//! session.attach(&mut spe);
//! spe.load(&Image::from_assembly("stop 0x2000")?)?;
//! assert!(matches!(spe.run(), Stop::Exit(0)));
//! session.finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod args;
#[allow(unsafe_code, reason = "it registers an exit handler")]
mod at_exit;
mod attach_args;
mod error;
mod post_mortem;
#[allow(unsafe_code, reason = "it installs signal handlers")]
mod termination;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[cfg(feature = "debugger")]
use spe_debug::internal::{CoreSaver, Link, attach};
use spe_sim::internal::StartBarrier;
use spe_sim::{FileAccess, Options, Spe, Stats};
pub use spe_tools::CycleCounter;
use spe_tools::internal::{FindingCounts, Format, OutputFile, ReportOptions, Reports, Tools, say};

pub use self::args::SimulatorArgs;
pub use self::error::Error;
use crate::lock;

/// For the sibling crates alone; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use super::args::ChipArgs;
    pub use super::attach_args::socket_address;
    pub use super::post_mortem::{abort_report, stop_report};
    pub use super::termination::{INTERRUPTS, Termination, TerminationGuard};
}

/// The options in `SPE_SIM` and their reports, once a session has asked for them.
static FROM_ENV: Mutex<Option<(SimulatorArgs, Arc<Reports>)>> = Mutex::new(None);

/// The tools of one [`System`](spe_sim::System). Clones refer to the same ones.
#[derive(Clone)]
pub struct Session {
    args: Arc<SimulatorArgs>,
    tools: Tools,
    #[cfg(feature = "debugger")]
    debugger: Option<Link>,
    #[cfg(feature = "debugger")]
    core_saver: Option<CoreSaver>,
}

impl Session {
    /// Fails now, before any time is spent, if a report could not be written later.
    ///
    /// If `args` name the very files that sessions [from the environment](Self::from_env) are writing, this
    /// one adds to those reports, which it would otherwise replace.
    pub fn new(args: &SimulatorArgs) -> Result<Session, Error> {
        if let Some((shared, reports)) = &*lock(&FROM_ENV)
            && shared.names_same_files(args)
        {
            return Session::writing_to(args.clone(), reports.clone());
        }
        Session::writing_to(args.clone(), Arc::new(Reports::new(&args.report_options())?))
    }

    /// A session with the options of the variable `SPE_SIM`, which is read once. All such sessions of a
    /// process share their reports, which are written when it exits: there is no need to finish them.
    pub fn from_env() -> Result<Session, Error> {
        let (args, reports) = Session::shared()?;
        Session::writing_to(args, reports)
    }

    /// A session that is finished when the process exits. It shares the reports of `SPE_SIM` if `args` name them.
    pub(crate) fn until_exit(args: &SimulatorArgs) -> Result<Session, Error> {
        Session::shared()?;
        Session::new(args).inspect(Session::finish_at_exit)
    }

    fn shared() -> Result<(SimulatorArgs, Arc<Reports>), Error> {
        let mut shared = lock(&FROM_ENV);
        Ok(match &*shared {
            Some(both) => both.clone(),
            None => {
                let args = SimulatorArgs::from_env()?;
                let reports = Arc::new(Reports::new(&args.report_options())?);
                at_exit::register(&reports, &args);
                shared.insert((args, reports)).clone()
            }
        })
    }

    fn writing_to(args: SimulatorArgs, reports: Arc<Reports>) -> Result<Session, Error> {
        #[cfg(not(feature = "debugger"))]
        if args.attach.wants_debugger() || args.save_core.is_some() {
            let cause = "this program was built without it\n  help: turn on the feature `debugger` of ppu-host or spe-rt";
            return Err(Error::Debugger(std::io::Error::new(std::io::ErrorKind::Unsupported, cause)));
        }
        if args.attach.wants_debugger() {
            refuse_core_file(&args)?;
        }
        Ok(Session {
            #[cfg(feature = "debugger")]
            debugger: if args.attach.wants_debugger() {
                attach(args.attach.front_end()).map_err(Error::Debugger)?
            } else {
                None
            },
            #[cfg(feature = "debugger")]
            core_saver: args.save_core.as_deref().map(CoreSaver::new).transpose()?,
            tools: Tools::new(args.tool_options(), reports),
            args: Arc::new(args),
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
        self.tools.attach(spe);
        #[cfg(feature = "debugger")]
        match &self.debugger {
            Some(debugger) => debugger.attach(spe),
            None => self.core_saver.iter().for_each(|saver| saver.attach(spe)),
        }
    }

    /// Puts an SPE under the timing model, unless it is already, and returns its totals from then on.
    ///
    /// ```
    /// # use spe_sim::{Image, Stop, System};
    /// let session = ppu_host::session::Session::new(&Default::default())?;
    /// let mut spe = System::new(session.options()).create_spe()?;
    /// let counter = session.count_cycles(&mut spe);
    /// spe.load(&Image::from_assembly("fa $3, $3, $3; fa $3, $3, $3; stop 0x2000")?)?;
    /// assert!(matches!(spe.run(), Stop::Exit(0)));
    /// assert_eq!((counter.instructions(), counter.cycles()), (3, 8));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn count_cycles(&self, spe: &mut Spe) -> CycleCounter {
        self.tools.count_cycles(spe)
    }

    /// Writes the reports, each in one step. SPEs may still be running. Later calls do nothing.
    /// It fails with [`Error::Findings`] if the checker has printed any.
    pub fn finish(&self) -> Result<(), Error> {
        finish_reports(self.tools.reports())
    }
}

/// A debugger stops at a failure itself, so none reaches what would save the core file.
fn refuse_core_file(args: &SimulatorArgs) -> Result<(), Error> {
    let cause = "`--save-core` is for runs without one";
    let refusal = |_| Err(Error::Debugger(std::io::Error::new(std::io::ErrorKind::InvalidInput, cause)));
    args.save_core.as_ref().map_or(Ok(()), refusal)
}

fn finish_reports(reports: &Reports) -> Result<(), Error> {
    match reports.finish()? {
        Some(FindingCounts { problems, occurrences, seed }) => {
            Err(Error::Findings { problems, occurrences, seed })
        }
        None => Ok(()),
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl Session {
    /// A session that keeps a profile for [`Self::profile`], whether or not `args` name a file for one.
    pub fn profiling(args: &SimulatorArgs) -> Result<Session, Error> {
        let options = ReportOptions { keeps_profile: true, ..args.report_options() };
        Session::writing_to(args.clone(), Arc::new(Reports::new(&options)?))
    }

    /// A session whose SPEs are the threads of a debugger.
    #[cfg(feature = "debugger")]
    pub fn debugged(args: &SimulatorArgs, debugger: Link) -> Result<Session, Error> {
        refuse_core_file(args)?;
        let mut args = args.clone();
        args.attach = Default::default();
        Ok(Session { debugger: Some(debugger), ..Session::new(&args)? })
    }

    /// The barrier at which this system's SPEs wait to begin together.
    pub fn start_barrier(&self) -> &StartBarrier {
        self.tools.start_barrier()
    }

    /// The limit of `--timeout`, which is for the front end to enforce. There is none under a debugger.
    pub fn timeout(&self) -> Option<Duration> {
        self.args.timeout().filter(|_| !self.is_debugged())
    }

    /// Whether a debugger is attached. The front end must then leave signals to it.
    pub fn is_debugged(&self) -> bool {
        #[cfg(feature = "debugger")]
        return self.debugger.is_some();
        #[cfg(not(feature = "debugger"))]
        false
    }

    /// Whether a debugger's console needs this process's standard streams and signals.
    pub fn has_console(&self) -> bool {
        self.args.attach.wants_console()
    }

    /// Fails if a report would replace `input`.
    pub fn check_not_overwritten(&self, input: &Path) -> Result<(), Error> {
        Ok(self
            .args
            .report_files()
            .try_for_each(|name| OutputFile::create(name)?.made_from(input).map(drop))?)
    }

    /// Tells the debugger which program the SPEs are about to load.
    #[cfg(feature = "debugger")]
    pub fn announce(&self, image: &spe_sim::Image) {
        self.debugger.iter().for_each(|debugger| debugger.announce(image));
    }

    /// Tells the checker that the host starts all SPEs together, and passes nothing from one to another.
    pub fn assume_passive_host(&self) {
        self.tools.assume_passive_host();
    }

    /// If there is a checker, has it rely on the host to report all that it does to the monitor returned.
    pub(crate) fn monitor_host(&self) -> Option<spe_tools::internal::HostMonitor> {
        self.tools.monitor_host()
    }

    /// Tells the checker that the host may write the local store of SPE `id` through a pointer.
    pub fn note_shared_local_store(&self, id: u32) {
        self.tools.note_shared_local_store(id);
    }

    /// The profile so far, if the session keeps one.
    pub fn profile(&self, format: Format) -> Option<String> {
        self.tools.reports().render(format)
    }

    /// With `--stats`, prints the totals of an SPE that is no longer needed. Returns whether it printed.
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
        at_exit::register(self.tools.reports(), &self.args);
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.args).finish()
    }
}

#[cfg(all(test, not(feature = "debugger")))]
mod tests {
    use super::Session;

    #[test]
    fn asking_for_a_debugger_that_was_left_out_names_the_feature() {
        for options in
            ["--debug", "--debug-ex run", "--debug-batch", "--gdbserver 0", "--dap 0", "--save-core core"]
        {
            let error = Session::new(&options.parse().unwrap()).unwrap_err();
            assert!(error.to_string().contains("the feature `debugger`"), "{options}: {error}");
        }
        assert!(!Session::new(&"--check".parse().unwrap()).unwrap().is_debugged());
    }
}
