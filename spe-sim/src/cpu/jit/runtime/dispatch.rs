//! The dispatcher: profiles interpreted blocks, compiles the hot ones, and runs installed units.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;

use super::flag_log::{FlagLog, LoggingBus};
use super::fpscr_use::FpscrUse;
use super::installed::{Installed, Outcome};
use super::unit::Unit;
use super::{cache, dump};
use crate::cpu::breakpoints::{self, Breakpoints};
use crate::cpu::interp::BlockEnd;
use crate::cpu::jit::backend::x64::features;
use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::jit::frontend::{self, Request};
use crate::cpu::jit::settings::Settings;
use crate::cpu::jit::speculation::Blocklist;
use crate::cpu::local_store::LocalStore;
use crate::cpu::sharing::Access;
use crate::cpu::spu::{Bus, Exit, PC_MASK, Recovery, Spu};

/// Code is compiled once this many instructions have been interpreted from its address.
const HOT_THRESHOLD: u16 = 6000;
/// A larger unit must become hot once more for each this many of its instructions, so that it is compiled
/// when interpreting it has cost about as much as compiling will.
const INSTRUCTIONS_PER_WAIT: usize = 100;
/// A flag in an address's `heat`: the cache has already been searched for the code that is there now.
const SEARCHED: u16 = 0x8000;
/// The length limit of `Jit::invalidated`. Other addresses are looked up in the cache only once they are hot.
const MAX_INVALIDATED: usize = 128;
/// A spin-wait loop yields the host thread only if more than this many instructions are left to run.
const MIN_FUEL_TO_YIELD: u64 = 1 << 20;
/// Code within this many bytes above the stack pointer is taken to be a trampoline on the stack.
const TRAMPOLINE_REACH: u32 = 256;
/// The heat that each interpreted block adds for its own overhead, in instructions.
const BLOCK_COST: u64 = 12;

/// The JIT of one SPE.
pub(crate) struct Jit {
    config: Config,
    /// Compiles code the first time that it runs.
    eager: bool,
    stats: Option<dump::Stats>,
    /// Created at the first compilation, so that short programs pay nothing.
    pub(in crate::cpu::jit) installed: Option<Installed>,
    /// Whether the installed units must be compared with local store before they run again.
    needs_validation: bool,
    /// For each address, a count of the instructions interpreted in blocks that start there, and the
    /// [`SEARCHED`] flag.
    heat: Vec<u16>,
    /// The entry addresses of units that were removed. Whenever code changes, the cache is searched again for
    /// these, so that an overlay that returns finds its units at once.
    invalidated: Vec<u32>,
    /// By entry address.
    pub(in crate::cpu::jit) history: FxHashMap<u32, History>,
    /// Whether a unit that skips the FPSCR's flags may be installed.
    skips_flags: bool,
    /// The log from which those flags can be recomputed.
    flag_log: Option<FlagLog>,
    #[cfg(test)]
    pub(in crate::cpu::jit) yields: u32,
}

/// What is remembered between compilations at one address.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) blocklist: Blocklist,
    pub(crate) compilations: usize,
    /// How many more times the code must become hot before it is compiled. `None` until that is computed.
    waits: Option<usize>,
}

impl Jit {
    pub(crate) fn new(settings: &Settings) -> Jit {
        let mut config = Config::default();
        config.strict_code = settings.strict_code;
        settings.passes_off.iter().for_each(|&pass| config.switch_off(pass));
        if !features::has_avx512() {
            config.switch_off(Pass::Avx512);
        }
        let heat = vec![0; LS_SIZE as usize / 4];
        Jit {
            config,
            eager: settings.eager,
            stats: settings.stats.then(dump::Stats::default),
            installed: None,
            needs_validation: false,
            heat,
            invalidated: Vec::new(),
            history: FxHashMap::default(),
            skips_flags: false,
            flag_log: None,
            #[cfg(test)]
            yields: 0,
        }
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
        self.config.interruptible = false;
        self.needs_validation = true;
        if self.installed.is_some() {
            self.heat.fill(0);
            self.invalidated.clear();
            self.history.clear();
        }
    }

    /// Runs until `spu.retired` is `limit`, or until some other exit.
    pub(crate) fn run(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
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

    /// The loop of [`Self::run`]. Returns `None` before it first runs code that skips the FPSCR's flags, so
    /// that the caller can start the flag log.
    fn dispatch(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Option<Exit> {
        // A debugger or an earlier program may have changed the rounding mode.
        if !spu.fpscr.rounds_to_nearest() {
            self.track_fpscr();
        }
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
        loop {
            let must_interpret = instrumentation.probes.is_some() && ls.probes().hits_everything()
                || instrumentation.blocks && bus.has_observed(spu);
            if !must_interpret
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
            let (pc, before) = (spu.pc & PC_MASK, spu.retired);
            let end = breakpoints::run_block(spu, ls, bus, limit);
            let heat = &mut self.heat[pc as usize / 4];
            let new_heat = u64::from(*heat & !SEARCHED) + (spu.retired - before) + BLOCK_COST;
            *heat = *heat & SEARCHED | new_heat.min(HOT_THRESHOLD.into()) as u16;
            self.needs_validation |=
                !matches!(end, BlockEnd::Branch | BlockEnd::Channel | BlockEnd::Exit(Exit::Blocked { .. }));
            match end {
                BlockEnd::Exit(exit) => return Some(exit),
                BlockEnd::Fpscr => self.track_fpscr(),
                BlockEnd::Branch | BlockEnd::Channel | BlockEnd::Sync => {}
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
    fn find_code(&mut self, spu: &Spu, ls: &LocalStore) -> bool {
        let pc = spu.pc & PC_MASK;
        let heat = self.heat[pc as usize / 4];
        if !self.has_entry(pc) && (SEARCHED..SEARCHED + HOT_THRESHOLD).contains(&heat) && !self.eager {
            return false;
        }
        self.validate(ls, &spu.breakpoints);
        if !self.has_entry(pc) && !frontend::is_trapped(spu, ls, self.config, pc) {
            if is_trampoline(spu) {
                self.heat[pc as usize / 4] = SEARCHED;
                return false;
            }
            let is_hot = heat & !SEARCHED >= HOT_THRESHOLD || self.eager;

            let cached = cache::shared()
                .find(pc, |unit| unit.is_compatible(self.config, &spu.breakpoints) && unit.matches(ls));
            // After a cache hit the heat is kept, since it may belong to another overlay at this address.
            self.heat[pc as usize / 4] = if is_hot && cached.is_none() { SEARCHED } else { heat | SEARCHED };
            if let Some(unit) = cached.or_else(|| is_hot.then(|| self.compile(spu, ls)).flatten()) {
                self.install(unit, ls);
            }
        }
        self.has_entry(pc)
    }

    pub(in crate::cpu::jit) fn has_entry(&self, pc: u32) -> bool {
        self.installed.as_ref().is_some_and(|installed| installed.has_entry(pc))
    }

    /// Removes the units that no longer match local store or the configuration.
    fn validate(&mut self, ls: &LocalStore, breakpoints: &Breakpoints) {
        let mut changed = ls.take_written_code();
        let is_shared = ls.sharing().is_shared();
        let became_shared = std::mem::replace(&mut self.config.shared_memory, is_shared) != is_shared;
        if std::mem::take(&mut self.needs_validation) || became_shared {
            changed = 0..LS_SIZE;
        }
        if !changed.is_empty() {
            let config = self.config;
            self.remove_where(ls, &changed, |unit| {
                !unit.is_compatible(config, breakpoints) || (unit.overlaps(&changed) && !unit.matches(ls))
            });
            self.invalidated.iter().for_each(|&pc| self.heat[pc as usize / 4] &= !SEARCHED);
        }
    }

    fn remove_where(&mut self, ls: &LocalStore, addresses: &Range<u32>, test: impl Fn(&Unit) -> bool) {
        let Some(installed) = &mut self.installed else { return };
        installed.remove_where(ls, addresses, test, |pc| {
            if !self.invalidated.contains(&pc) {
                self.invalidated.drain(..self.invalidated.len().saturating_sub(MAX_INVALIDATED));
                self.invalidated.push(pc);
            }
        });
    }

    fn compile(&mut self, spu: &Spu, ls: &LocalStore) -> Option<Arc<Unit>> {
        let entry = spu.pc & PC_MASK;
        let history = self.history.entry(entry).or_default();
        let request = Request { entry, ls, spu, config: self.config, blocklist: &history.blocklist };
        // The delay grows with each recompilation, so that compile time never dominates.
        let delay =
            || (frontend::size(request) / INSTRUCTIONS_PER_WAIT + 1) * (history.compilations / 4 + 1) - 1;
        history.waits = if self.eager { None } else { history.waits.unwrap_or_else(delay).checked_sub(1) };
        if history.waits.is_some() {
            return None;
        }
        history.compilations += 1;
        // If there is no memory for the code, the interpreter carries on.
        let started = Instant::now();
        let unit = Arc::new(Unit::compile(request).ok()?);
        if let Some(stats) = &mut self.stats {
            stats.add(&unit, started.elapsed());
        }
        cache::shared().insert(&unit);
        Some(unit)
    }

    fn install(&mut self, unit: Arc<Unit>, ls: &LocalStore) {
        match &self.installed {
            None => self.installed = Installed::new(),
            Some(installed) if installed.is_full() => self.remove_where(ls, &(0..LS_SIZE), |_| true),
            Some(_) => {}
        }
        if let Some(installed) = &mut self.installed {
            self.skips_flags |= unit.skips_flags;
            installed.install(unit, ls);
        }
    }

    fn run_compiled(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, fuel: u64) -> Outcome {
        let access = if self.config.shared_memory { Access::Shared } else { Access::Exclusive };
        let Some(installed) = &mut self.installed else { return Outcome::Continue };
        if access == Access::Exclusive && !ls.sharing().try_acquire() {
            return Outcome::Continue;
        }
        let outcome = installed.run(spu, ls, bus, fuel, access);
        ls.sharing().release();
        if matches!(outcome, Outcome::SpinWait) && fuel > MIN_FUEL_TO_YIELD {
            #[cfg(test)]
            {
                self.yields += 1;
            }
            std::thread::yield_now();
        }
        if let Outcome::Deoptimise(unit, speculation) = &outcome {
            cache::shared().remove(unit);
            self.remove_where(ls, &unit.span(), |other| other.id == unit.id);
            self.history.entry(unit.start()).or_default().blocklist = unit.blocklist.with(*speculation);
            self.heat[unit.start() as usize / 4] = HOT_THRESHOLD;
        }
        outcome
    }
}

/// Whether the next instruction lies just above the stack pointer, where newlib builds a trampoline for each
/// library call. Compiling that would raise the end of compiled code above all the data, and so fail the
/// guard of every store.
fn is_trampoline(spu: &Spu) -> bool {
    let stack = spu.regs[1].preferred();
    stack != 0 && (spu.pc & PC_MASK).checked_sub(stack).is_some_and(|above| above < TRAMPOLINE_REACH)
}
