//! The dispatcher: profiles interpreted blocks, compiles the hot ones, and runs installed units.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use spe_isa::LS_SIZE;

use super::background::{Background, BusyCore};
use super::budget::Place;
use super::flag_log::{FlagLog, LoggingBus};
use super::fpscr_use::FpscrUse;
use super::installed::{Installed, Outcome};
use super::profile::{Profile, Visit};
use super::selection::Selection;
use super::unit::{Translated, Unit};
use super::{cache, dump};
use crate::cpu::breakpoints;
use crate::cpu::interp::BlockEnd;
use crate::cpu::jit::backend::x64::features;
use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::jit::frontend::{self, Request};
use crate::cpu::jit::settings::Settings;
use crate::cpu::jit::speculation::{Blocklist, Speculation};
use crate::cpu::local_store::LocalStore;
use crate::cpu::sharing::Access;
use crate::cpu::spu::{Bus, Exit, PC_MASK, Recovery, Spu};

/// An address is hot after this many visits by the interpreter.
const HOT: u8 = 200;
/// A spin-wait loop yields the host thread only if more than this many instructions are left to run.
const MIN_FUEL_TO_YIELD: u64 = 1 << 20;
/// Code within this many bytes of the stack pointer is taken to be a trampoline on the stack.
const TRAMPOLINE_REACH: std::ops::Range<i32> = -1536..256;

/// The JIT of one SPE.
pub(crate) struct Jit {
    config: Config,
    /// Compiles code the first time that it runs.
    eager: bool,
    stats: Option<dump::Stats>,
    /// Created at the first compilation, so that short programs pay nothing.
    pub(in crate::cpu::jit) installed: Option<Installed>,
    /// Whether all installed units must be compared with local store before they run again.
    needs_validation: bool,
    /// Whether the units that no longer match are to be removed, because another program has been loaded.
    needs_purge: bool,
    profile: Profile,
    pub(in crate::cpu::jit) selection: Selection,
    background: Background,
    /// Whether a unit that skips the FPSCR's flags may be installed.
    skips_flags: bool,
    /// The log from which those flags can be recomputed.
    flag_log: Option<FlagLog>,
    #[cfg(test)]
    pub(in crate::cpu::jit) yields: u32,
}

impl Jit {
    pub(crate) fn new(settings: &Settings) -> Jit {
        let mut config = Config::default();
        config.strict_code = settings.strict_code;
        settings.passes_off.iter().for_each(|&pass| config.switch_off(pass));
        if !features::has_avx512() {
            config.switch_off(Pass::Avx512);
        }
        Jit {
            config,
            eager: settings.eager,
            stats: settings.stats.then(dump::Stats::default),
            installed: None,
            needs_validation: false,
            needs_purge: false,
            profile: Profile::new(settings.hot.unwrap_or(HOT)),
            selection: Selection::default(),
            background: Background::new(settings),
            skips_flags: false,
            flag_log: None,
            #[cfg(test)]
            yields: 0,
        }
    }

    /// Makes compiled code set the FPSCR's flags until a program is loaded. Code that the host copies in itself
    /// cannot be searched for `fscrrd`, and the host's writes may keep the flag log from being replayed.
    pub(crate) fn without_image(mut self) -> Jit {
        self.track_fpscr();
        self
    }

    /// Has all units revalidated, since local store may have changed without being watched.
    pub(crate) fn restarted(&mut self) {
        self.needs_validation = true;
    }

    /// Resets the profile for a new program. One that reads the FPSCR gets code that sets its flags.
    pub(crate) fn program_loaded(&mut self, spu: &mut Spu, fpscr_use: FpscrUse) {
        // A program must not fail because the flags of the one before it are lost.
        spu.lacks_flags &= self.flag_log.is_some();
        self.config.track_fpscr = fpscr_use == FpscrUse::Read;
        (self.config.interruptible, self.config.right_rounding) = (false, None);
        self.needs_validation = true;
        if self.installed.is_some() {
            (self.profile, self.selection, self.needs_purge) =
                (Profile::new(self.profile.hot), Selection::default(), true);
        }
    }

    /// Runs until `spu.retired` is `limit`, or until some other exit.
    pub(crate) fn run(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
        let _core = BusyCore::take();
        loop {
            let exit = match self.flag_log.take() {
                Some(mut log) if spu.lacks_flags && log.is_complete(ls) => {
                    log.record_entry(spu, ls);
                    let exit = self.dispatch(spu, ls, &mut LoggingBus { bus, ls, log: &mut log }, limit);
                    log.record_return(spu);
                    self.flag_log = Some(log);
                    exit
                }
                Some(_) => {
                    ls.stop_journal();
                    continue;
                }
                None => self.dispatch(spu, ls, bus, limit),
            };
            if let Some(exit) = exit {
                return exit;
            }
            self.flag_log = Some(FlagLog::start(spu, ls));
            spu.lacks_flags = true;
        }
    }

    /// See [`Executor::recover_flags`](crate::cpu::engine::Executor::recover_flags).
    pub(crate) fn recover_flags(
        &mut self,
        spu: &mut Spu,
        ls: &LocalStore,
        exit_request: &AtomicBool,
    ) -> Recovery {
        let recovery =
            self.flag_log.as_mut().map_or(Recovery::Impossible, |log| log.replay(spu, ls, exit_request));
        spu.lacks_flags = recovery == Recovery::Paused;
        self.track_fpscr();
        recovery
    }

    fn track_fpscr(&mut self) {
        if !self.config.track_fpscr {
            self.config.track_fpscr = true;
            self.needs_validation = true;
        }
    }

    /// Makes the configuration suit the FPSCR's rounding modes, and whether its flags are complete.
    fn follow_fpscr(&mut self, spu: &Spu) {
        let (before, [left, right]) = (self.config, spu.fpscr.rounding());
        self.config.track_fpscr |= !spu.fpscr.rounds_to_nearest();
        self.config.knows_flags = self.config.track_fpscr && !spu.lacks_flags;
        // A configuration is kept while it is right, since a change has everything compiled again.
        if self.config.right_rounding.unwrap_or(left) != right {
            self.config.right_rounding = (left != right).then_some(right);
        }
        self.needs_validation |= self.config != before;
    }

    /// The loop of [`Self::run`]. Returns `None` before it first runs code that skips the FPSCR's flags, so
    /// that the caller can start the flag log.
    fn dispatch(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Option<Exit> {
        // A debugger or an earlier program may have changed the FPSCR.
        self.follow_fpscr(spu);
        if self.config.cpu != spu.cpu {
            self.config.cpu = spu.cpu;
            self.needs_validation = true;
        }
        // An instruction that enables interrupts makes the engine return, so one test on entry is enough.
        if (spu.interrupts_enabled || spu.breakpoints.in_use) && !self.config.interruptible {
            (self.config.interruptible, self.needs_validation) = (true, true);
        }
        let instrumentation = bus.instrumentation();
        if self.config.instrumentation != instrumentation {
            (self.config.instrumentation, self.needs_validation) = (instrumentation, true);
        }
        // The interpreter counts the visits at which it does not return, and this loop counts the others.
        loop {
            let must_interpret = instrumentation.probes.is_some() && ls.probes().hits_everything()
                || instrumentation.blocks && bus.has_observed(spu);
            if !must_interpret
                && !self.profile.take_pass(spu.pc & PC_MASK)
                && self.fuel(spu, limit) > 0
                && self.find_code(spu, ls)
                && let fuel @ 1.. = self.fuel(spu, limit)
            {
                if self.skips_flags && !self.config.track_fpscr && !spu.lacks_flags {
                    return None;
                }
                match (self.run_compiled(spu, ls, bus, fuel), bus.exit_request().load(Ordering::Relaxed)) {
                    (Outcome::Continue | Outcome::AfterChannel, false) => continue,
                    (Outcome::AfterChannel, true) => return Some(Exit::Requested),
                    (Outcome::Continue, true) if !self.config.interruptible => return Some(Exit::Requested),
                    _ => {}
                }
            }
            let before = spu.retired;
            let end = breakpoints::run_block(spu, ls, bus, limit, &mut self.profile.passes);
            self.selection.budget.interpreted += spu.retired - before;
            match end {
                BlockEnd::Exit(exit) => return Some(exit),
                BlockEnd::Fpscr => {
                    self.track_fpscr();
                    self.follow_fpscr(spu);
                }
                BlockEnd::Branch | BlockEnd::Channel => {}
            }
        }
    }

    /// The fuel with which the installed code is sure to stop by `limit`.
    ///
    /// It can overrun its fuel by its longest path, so the interpreter runs the last instructions before the
    /// limit. Interruptible code leaves room for one more block, which recomputes the dead registers.
    fn fuel(&self, spu: &Spu, limit: u64) -> u64 {
        let path = self.installed.as_ref().map_or(0, |installed| installed.longest_path as u64);
        limit.saturating_sub(spu.retired).saturating_sub(if self.config.interruptible {
            2 * path
        } else {
            path
        })
    }

    /// Whether valid code is installed for `spu.pc`. Takes it from the cache, or compiles it if it is hot.
    fn find_code(&mut self, spu: &mut Spu, ls: &LocalStore) -> bool {
        spu.pc &= PC_MASK;
        self.validate(spu, ls);
        self.collect_finished();
        if self.activate(spu, ls) {
            return true;
        }
        let pc = spu.pc;
        let visit = if self.eager { Visit::Hot } else { self.profile.visit(pc) };
        if visit == Visit::First {
            self.selection.note_first_visit(spu, ls);
        }
        if visit != Visit::Cold && !frontend::is_trapped(spu, ls, self.config, pc) && !is_trampoline(spu) {
            let cached = cache::shared()
                .find(pc, |unit| unit.is_compatible(self.config, &spu.breakpoints) && unit.matches(ls));
            if let Some(unit) = cached.or_else(|| (visit == Visit::Hot).then(|| self.compile(spu, ls))?) {
                self.install(unit, ls);
                return self.activate(spu, ls);
            }
        }
        // Where another overlay has a unit, each visit must look for it.
        if !self.eager && !self.installed.as_ref().is_some_and(|installed| installed.has_versions(pc)) {
            self.profile.grant_passes(pc);
        }
        false
    }

    #[cfg(test)]
    pub(in crate::cpu::jit) fn has_entry(&self, pc: u32) -> bool {
        self.installed.as_ref().is_some_and(|installed| installed.has_entry(pc))
    }

    fn activate(&mut self, spu: &Spu, ls: &LocalStore) -> bool {
        self.installed.as_mut().is_some_and(|installed| installed.activate(spu, ls))
    }

    /// Suspends the units that may no longer match local store or the configuration.
    fn validate(&mut self, spu: &Spu, ls: &LocalStore) {
        let mut changed = ls.take_written_code();
        let is_shared = ls.sharing().is_shared();
        let became_shared = std::mem::replace(&mut self.config.shared_memory, is_shared) != is_shared;
        if std::mem::take(&mut self.needs_validation) || became_shared {
            changed = 0..LS_SIZE;
        }
        if let Some(installed) = self.installed.as_mut().filter(|_| !changed.is_empty()) {
            installed.suspend(&changed, self.config);
        }
        if std::mem::take(&mut self.needs_purge) {
            self.purge(spu, ls);
        }
    }

    /// Removes the units that cannot run as things are. Returns whether that has lowered the end of the code.
    fn purge(&mut self, spu: &Spu, ls: &LocalStore) -> bool {
        let Some(installed) = &mut self.installed else { return false };
        let end = installed.code_end();
        let is_stale = |unit: &Unit| !unit.is_compatible(self.config, &spu.breakpoints) || !unit.matches(ls);
        forget_entries(&mut self.profile, &installed.remove_where(ls, is_stale));
        installed.code_end() < end
    }

    /// Compiles the unit at `spu.pc`, which is hot, unless it is better to wait or another thread is to finish it.
    fn compile(&mut self, spu: &Spu, ls: &LocalStore) -> Option<Arc<Unit>> {
        let (config, blocklist, place) = (self.config, &Blocklist::default(), self.place());
        let request = Request { entry: spu.pc, ls, spu, config, blocklist, left_out: &[] };
        let left_out = match self.eager {
            true => Vec::new(),
            false => self.selection.choose(request, &mut self.profile, self.installed.as_ref(), place)?,
        };
        let blocklist = self.selection.begin_compilation(spu.pc, place);
        let translated = Translated::new(Request { blocklist, left_out: &left_out, ..request });
        self.selection.budget.spend(translated.instructions(), place);
        if place == Place::Background {
            self.background.submit(translated);
            return None;
        }
        // If there is no memory for the code, the interpreter carries on.
        translated.finish().ok().map(|unit| self.publish(unit))
    }

    fn place(&self) -> Place {
        let is_wanted = self.config.runs(Pass::Background) && !self.eager;
        match is_wanted && self.background.suits(&self.selection.budget) {
            true => Place::Background,
            false => Place::Foreground,
        }
    }

    /// Puts the units that another thread has finished in the cache, where the next visit to each will find it if
    /// its code is still the same.
    fn collect_finished(&mut self) {
        while let Some((entry, unit)) = self.background.collect() {
            self.selection.end_compilation(entry);
            if let Some(unit) = unit {
                self.publish(unit);
                self.profile.make_hot(entry);
            }
        }
    }

    fn publish(&mut self, unit: Unit) -> Arc<Unit> {
        if let Some(stats) = &mut self.stats {
            stats.add(&unit);
        }
        let unit = Arc::new(unit);
        cache::shared().insert(&unit);
        unit
    }

    fn install(&mut self, unit: Arc<Unit>, ls: &LocalStore) {
        if self.installed.is_none() {
            self.installed = Installed::new(self.config);
        }
        let Some(installed) = &mut self.installed else { return };
        self.skips_flags |= unit.skips_flags;
        forget_entries(&mut self.profile, &installed.install(unit.clone(), ls));
        // Its other blocks are now interpreted only after a side exit, so their counts start again.
        for source in &unit.sources {
            for pc in (source.address..).step_by(4).take(source.bytes.len() / 4) {
                self.profile.set_visits(pc, self.profile.visits(pc).min(1));
            }
        }
    }

    fn run_compiled(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, fuel: u64) -> Outcome {
        let access = if self.config.shared_memory { Access::Shared } else { Access::Exclusive };
        let Some(installed) = &mut self.installed else { return Outcome::Continue };
        if access == Access::Exclusive && !ls.sharing().try_acquire() {
            return Outcome::Continue;
        }
        let (entry, before) = (spu.pc, spu.retired);
        let outcome = installed.run(spu, ls, bus, fuel, access);
        ls.sharing().release();
        let is_worthwhile = self.selection.budget.note_run(spu.retired - before);
        // A side exit is not counted, since only failures in quick succession lead to deoptimisation.
        if !is_worthwhile && !self.eager && matches!(outcome, Outcome::Continue) {
            self.profile.back_off(entry);
        }
        if matches!(outcome, Outcome::SpinWait) && fuel > MIN_FUEL_TO_YIELD {
            #[cfg(test)]
            {
                self.yields += 1;
            }
            std::thread::yield_now();
        }
        if let Outcome::Deoptimise(unit, speculation) = &outcome {
            self.deoptimise(spu, ls, unit, *speculation);
        }
        outcome
    }

    fn deoptimise(&mut self, spu: &Spu, ls: &LocalStore, unit: &Unit, speculation: Speculation) {
        // The stores may only have hit the place of code that has gone.
        if speculation == Speculation::StoresAboveCode && self.purge(spu, ls) {
            return;
        }
        cache::shared().remove(unit);
        if let Some(installed) = &mut self.installed {
            installed.remove_where(ls, |other| other.id == unit.id);
        }
        self.selection.history.entry(unit.start()).or_default().blocklist = unit.blocklist.with(speculation);
        self.profile.make_hot(unit.start());
    }
}

/// Has the cache searched at the next visit to each entry of these units, which have been removed.
fn forget_entries(profile: &mut Profile, units: &[Arc<Unit>]) {
    units.iter().flat_map(|unit| &unit.entries).for_each(|&(pc, _)| profile.set_visits(pc, 0));
}

/// Whether the next instruction lies near the stack pointer, where newlib builds trampolines for its library
/// calls. Compiling that would raise the end of compiled code above all the data, and so fail the
/// guard of every store.
fn is_trampoline(spu: &Spu) -> bool {
    let stack = spu.regs[1].preferred();
    stack != 0 && stack.is_multiple_of(16) && TRAMPOLINE_REACH.contains(&(spu.pc.wrapping_sub(stack) as i32))
}
