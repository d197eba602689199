//! The JIT: interprets code until it is hot, then compiles it for x86-64 and runs that.
//!
//! The folders are the pipeline: `frontend` translates to the `ir`, `opt` improves it, and `x64` emits
//! it. This file decides what runs where. `docs/reference/jit.md` gives the reasons.

mod cache;
mod config;
mod dump;
mod flag_log;
mod frontend;
mod installed;
mod ir;
mod opt;
mod settings;
#[cfg(test)]
mod tests;
mod unit;
mod x64;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;

use self::config::{Config, Pass, Refuted};
use self::flag_log::{FlagLog, Logged};
use self::frontend::{MAX_PATH, Request};
use self::installed::{Installed, Left};
pub(crate) use self::settings::{Settings, reads_fpscr};
use self::unit::Unit;
pub(crate) use self::x64::native::is_supported;
use crate::cpu::breakpoints::{self, Breakpoints};
use crate::cpu::interp::BlockEnd;
use crate::cpu::local_store::LocalStore;
use crate::cpu::spu::{Bus, Exit, PC_MASK, Recovery, Spu};

/// Code is compiled once this many instructions have been interpreted from its address.
const HOT: u16 = 6000;
/// A larger unit waits until interpreting has cost about what compiling will: `HOT` again for each so
/// many of its instructions.
const INSTRUCTIONS_PER_WAIT: usize = 100;
/// Set in an address's heat once the cache has been searched for the code that is there now.
const SEARCHED: u16 = 0x8000;
/// The most vacated addresses that are remembered. Others find their units again only once hot.
const MAX_VACATED: usize = 128;
/// A waiting loop gives up the core only if it may run for longer than this.
const IDLE_FUEL: u64 = 1 << 20;
/// How far above the stack pointer code is taken to be in the newest frame.
const TRAMPOLINE_REACH: u32 = 256;
/// What starting a block in the interpreter costs, in instructions.
const BLOCK_COST: u64 = 12;

pub(crate) struct Jit {
    config: Config,
    eager: bool,
    tally: Option<dump::Tally>,
    /// Made at the first compilation, so that short programs pay nothing.
    installed: Option<Installed>,
    /// Whether the installed units must be compared with local store before they run again.
    unverified: bool,
    /// By instruction: the instructions interpreted from there, and [`SEARCHED`].
    heat: Vec<u16>,
    /// The addresses at which units have been dropped, and others may yet fit.
    vacated: Vec<u32>,
    /// What earlier compilations at an address have taught.
    history: FxHashMap<u32, History>,
    /// Whether a unit that skips the FPSCR's flags may be installed.
    skips_flags: bool,
    /// What it takes to set those flags after all.
    flag_log: Option<FlagLog>,
    #[cfg(test)]
    yields: u32,
}

#[derive(Default)]
struct History {
    refuted: Refuted,
    compilations: usize,
    /// Times that the code must still become hot before it is compiled, once that has been worked out.
    waits: Option<usize>,
}

impl Jit {
    pub(crate) fn new(settings: &Settings) -> Jit {
        let mut config = Config::default();
        config.strict_code = settings.strict_code;
        settings.passes_off.iter().for_each(|&pass| config.switch_off(pass));
        if !x64::native::has_avx512() {
            config.switch_off(Pass::Avx512);
        }
        let heat = vec![0; LS_SIZE as usize / 4];
        Jit {
            config,
            eager: settings.eager,
            tally: settings.stats.then(dump::Tally::default),
            installed: None,
            unverified: false,
            heat,
            vacated: Vec::new(),
            history: FxHashMap::default(),
            skips_flags: false,
            flag_log: None,
            #[cfg(test)]
            yields: 0,
        }
    }

    /// Local store may have changed in ways that were not watched.
    pub(crate) fn restarted(&mut self) {
        self.unverified = true;
    }

    /// Another program is in local store. One that reads the FPSCR needs its flags kept from the start.
    pub(crate) fn program_loaded(&mut self, spu: &mut Spu, reads_fpscr: bool) {
        // A program must not fail because the flags of the one before it are lost.
        spu.lacks_flags &= self.flag_log.is_some();
        (self.config.track_fpscr, self.config.interruptible) = (reads_fpscr, false);
        self.unverified = true;
        if self.installed.is_some() {
            self.heat.fill(0);
            self.vacated.clear();
            self.history.clear();
        }
    }

    /// Runs until `spu.retired` is `limit`, or until some other exit.
    pub(crate) fn run(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
        loop {
            let exit = match self.flag_log.take() {
                Some(mut log) if spu.lacks_flags && log.is_whole(ls) => {
                    log.note_entry(spu, ls);
                    let exit = self.dispatch(spu, ls, &mut Logged { bus, ls, log: &mut log }, limit);
                    log.note_return(spu);
                    self.flag_log = Some(log);
                    exit
                }
                Some(_) => {
                    ls.keep_journal(false);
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
        self.unverified |= !std::mem::replace(&mut self.config.track_fpscr, true);
    }

    /// [`Self::run`], which also returns with `None` before the first code that skips the FPSCR's flags.
    fn dispatch(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Option<Exit> {
        // A debugger or an earlier program may have chosen the rounding.
        if !spu.fpscr.rounds_to_nearest() {
            self.track_fpscr();
        }
        self.unverified |= std::mem::replace(&mut self.config.cpu, spu.cpu) != spu.cpu;
        // Whatever enables interrupts also makes the engine return.
        if (spu.interrupts_enabled || spu.breakpoints.in_use) && !self.config.interruptible {
            (self.config.interruptible, self.unverified) = (true, true);
        }
        loop {
            // Compiled code overshoots its fuel by a bounded amount; the interpreter finishes exactly.
            // Where every register counts, it must also have room for a block that brings them up to date.
            let reserve = MAX_PATH as u64 * if self.config.interruptible { 2 } else { 1 };
            let fuel = limit.saturating_sub(spu.retired).saturating_sub(reserve);
            if fuel > 0 && self.find_code(spu, ls) {
                if self.skips_flags && !self.config.track_fpscr && !spu.lacks_flags {
                    return None;
                }
                match (self.run_compiled(spu, ls, bus, fuel), bus.exit_request().load(Ordering::Relaxed)) {
                    (Left::Clean | Left::AfterChannel, false) => continue,
                    (Left::AfterChannel, true) => return Some(Exit::Requested),
                    (Left::Clean, true) if !self.config.interruptible => return Some(Exit::Requested),
                    _ => {}
                }
            }
            let (pc, before) = (spu.pc & PC_MASK, spu.retired);
            let end = breakpoints::run_block(spu, ls, bus, limit);
            let heat = &mut self.heat[pc as usize / 4];
            let warmer = u64::from(*heat & !SEARCHED) + (spu.retired - before) + BLOCK_COST;
            *heat = *heat & SEARCHED | warmer.min(HOT.into()) as u16;
            self.unverified |=
                !matches!(end, BlockEnd::Branch | BlockEnd::Channel | BlockEnd::Exit(Exit::Blocked { .. }));
            match end {
                BlockEnd::Exit(exit) => return Some(exit),
                BlockEnd::Fpscr => self.track_fpscr(),
                BlockEnd::Branch | BlockEnd::Channel | BlockEnd::Sync => {}
            }
        }
    }

    /// Whether there is valid code for `spu.pc`, finding or compiling it if the time has come.
    fn find_code(&mut self, spu: &Spu, ls: &LocalStore) -> bool {
        let pc = spu.pc & PC_MASK;
        let heat = self.heat[pc as usize / 4];
        if !self.has_entry(pc) && (SEARCHED..SEARCHED + HOT).contains(&heat) && !self.eager {
            return false;
        }
        self.verify(ls, &spu.breakpoints);
        if !self.has_entry(pc) && !spu.breakpoints.contains(pc) {
            if is_trampoline(spu) {
                self.heat[pc as usize / 4] = SEARCHED;
                return false;
            }
            let is_hot = heat & !SEARCHED >= HOT || self.eager;

            let cached = cache::shared()
                .find(pc, |unit| unit.suits(self.config, &spu.breakpoints) && unit.matches(ls));
            // The heat may be that of other code that comes to this address.
            self.heat[pc as usize / 4] = if is_hot && cached.is_none() { SEARCHED } else { heat | SEARCHED };
            if let Some(unit) = cached.or_else(|| is_hot.then(|| self.compile(spu, ls)).flatten()) {
                self.install(unit, ls);
            }
        }
        self.has_entry(pc)
    }

    fn has_entry(&self, pc: u32) -> bool {
        self.installed.as_ref().is_some_and(|installed| installed.has_entry(pc))
    }

    /// Drops the units that no longer fit local store or the configuration.
    fn verify(&mut self, ls: &LocalStore, breakpoints: &Breakpoints) {
        let mut suspect = ls.take_written_code();
        let is_shared = ls.sharing().is_shared();
        let became_shared = std::mem::replace(&mut self.config.shared_memory, is_shared) != is_shared;
        if std::mem::take(&mut self.unverified) || became_shared {
            suspect = 0..LS_SIZE;
        }
        if !suspect.is_empty() {
            let config = self.config;
            self.remove_where(ls, &suspect, |unit| {
                !unit.suits(config, breakpoints) || (unit.overlaps(&suspect) && !unit.matches(ls))
            });
            self.vacated.iter().for_each(|&pc| self.heat[pc as usize / 4] &= !SEARCHED);
        }
    }

    fn remove_where(&mut self, ls: &LocalStore, addresses: &Range<u32>, test: impl Fn(&Unit) -> bool) {
        let Some(installed) = &mut self.installed else { return };
        installed.remove_where(ls, addresses, test, |pc| {
            if !self.vacated.contains(&pc) {
                self.vacated.drain(..self.vacated.len().saturating_sub(MAX_VACATED));
                self.vacated.push(pc);
            }
        });
    }

    fn compile(&mut self, spu: &Spu, ls: &LocalStore) -> Option<Arc<Unit>> {
        let entry = spu.pc & PC_MASK;
        let history = self.history.entry(entry).or_default();
        let request = Request { entry, ls, spu, config: self.config, refuted: &history.refuted };
        // Code that keeps changing waits ever longer, so that compiling never dominates.
        let patience =
            || (frontend::size(request) / INSTRUCTIONS_PER_WAIT + 1) * (history.compilations / 4 + 1) - 1;
        history.waits = if self.eager { None } else { history.waits.unwrap_or_else(patience).checked_sub(1) };
        if history.waits.is_some() {
            return None;
        }
        history.compilations += 1;
        // Without memory for code, the interpreter carries on.
        let started = Instant::now();
        let unit = Arc::new(Unit::compile(request).ok()?);
        self.tally.iter_mut().for_each(|tally| tally.add(&unit, started.elapsed()));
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

    fn run_compiled(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, fuel: u64) -> Left {
        let private = !self.config.shared_memory;
        let Some(installed) = self.installed.as_mut().filter(|_| !private || ls.sharing().try_acquire())
        else {
            return Left::Clean;
        };
        let left = installed.run(spu, ls, bus, fuel, private);
        ls.sharing().release();
        if matches!(left, Left::Idling) && fuel > IDLE_FUEL {
            #[cfg(test)]
            {
                self.yields += 1;
            }
            std::thread::yield_now();
        }
        if let Left::Refuting(unit, guess) = &left {
            cache::shared().remove(unit);
            self.remove_where(ls, &unit.span(), |other| other.id == unit.id);
            self.history.entry(unit.start()).or_default().refuted = unit.refuted.with(*guess);
            self.heat[unit.start() as usize / 4] = HOT;
        }
        left
    }
}

/// Whether the next instruction lies just above the stack pointer, where newlib builds a few for each library
/// call. Compiled, they would put all the data below the end of the code, and so fail every store's guard.
fn is_trampoline(spu: &Spu) -> bool {
    let stack = spu.regs[1].preferred();
    stack != 0 && (spu.pc & PC_MASK).checked_sub(stack).is_some_and(|above| above < TRAMPOLINE_REACH)
}
