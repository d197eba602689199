//! The JIT: interprets code until it is hot, then compiles it for x86-64 and runs that.
//!
//! The folders are the pipeline: `frontend` translates to the `ir`, `opt` improves it, and `x64` emits
//! it. This file decides what runs where. `docs/jit.md` gives the reasons.

mod cache;
mod config;
mod dump;
mod frontend;
mod installed;
mod ir;
mod opt;
mod settings;
#[cfg(test)]
mod tests;
mod unit;
mod x64;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use spe_isa::LS_SIZE;

use self::config::{Config, Pass, Refuted};
use self::frontend::{MAX_INSTRUCTIONS, Request};
use self::installed::{Installed, Left};
pub(crate) use self::settings::{Settings, reads_fpscr};
use self::unit::Unit;
pub(crate) use self::x64::native::is_supported;
use crate::interp::{self, BlockEnd};
use crate::local_store::LocalStore;
use crate::spu::{Bus, Exit, PC_MASK, Spu};

/// Code is compiled once this many instructions have been interpreted from its address.
const HOT: u32 = 6000;
/// What starting a block in the interpreter costs, in instructions.
const BLOCK_COST: u32 = 12;

pub(crate) struct Jit {
    config: Config,
    eager: bool,
    /// Made at the first compilation, so that short programs pay nothing.
    installed: Option<Installed>,
    /// Whether the installed units must be compared with local store before they run again.
    unverified: bool,
    /// By instruction; zero until the cache has been searched for it.
    heat: Vec<u16>,
    /// What earlier compilations at an address have taught.
    history: FxHashMap<u32, History>,
}

#[derive(Default)]
struct History {
    refuted: Refuted,
    compilations: u32,
    /// Times that the code has become hot since the last one.
    waits: u32,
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
            installed: None,
            unverified: false,
            heat,
            history: FxHashMap::default(),
        }
    }

    /// Local store may have changed in ways that were not watched.
    pub(crate) fn restarted(&mut self) {
        self.unverified = true;
    }

    /// Another program is in local store. One that reads the FPSCR needs its flags kept from the start.
    pub(crate) fn program_loaded(&mut self, reads_fpscr: bool) {
        self.config.track_fpscr = reads_fpscr;
        self.unverified = true;
        if self.installed.is_some() {
            self.heat.fill(0);
            self.history.clear();
        }
    }

    /// Runs until `spu.retired` is `limit`, or until some other exit.
    pub(crate) fn run(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, limit: u64) -> Exit {
        self.unverified |= std::mem::replace(&mut self.config.cpu, spu.cpu) != spu.cpu;
        loop {
            // Compiled code overshoots its fuel by less than a unit; the interpreter finishes exactly.
            let fuel = limit.saturating_sub(spu.retired).saturating_sub(MAX_INSTRUCTIONS as u64);
            if fuel > 0 && self.find_code(spu, ls) {
                let is_clean = self.run_compiled(spu, ls, bus, fuel);
                if bus.attention().load(Ordering::Relaxed) && is_clean {
                    return Exit::Attention;
                } else if is_clean {
                    continue;
                }
            }
            let (pc, before) = (spu.pc & PC_MASK, spu.retired);
            let end = interp::run_block(spu, ls, bus, limit);
            let heat = &mut self.heat[pc as usize / 4];
            *heat = heat.saturating_add((spu.retired - before).min(HOT.into()) as u16 + BLOCK_COST as u16);
            self.unverified |= self.config.strict_code
                || !matches!(
                    end,
                    BlockEnd::Branch | BlockEnd::Channel | BlockEnd::Exit(Exit::Blocked { .. })
                );
            match end {
                BlockEnd::Exit(exit) => return exit,
                BlockEnd::Fpscr => self.config.track_fpscr = true,
                BlockEnd::Branch | BlockEnd::Channel | BlockEnd::Sync => {}
            }
        }
    }

    /// Whether there is valid code for `spu.pc`, finding or compiling it if the time has come.
    fn find_code(&mut self, spu: &Spu, ls: &LocalStore) -> bool {
        let pc = spu.pc & PC_MASK;
        let heat = u32::from(self.heat[pc as usize / 4]);
        if !self.has_entry(pc) && (1..HOT).contains(&heat) && !self.eager {
            return false;
        }
        self.verify(ls);
        if !self.has_entry(pc) {
            let heat = u32::from(std::mem::replace(&mut self.heat[pc as usize / 4], 1));
            let cached = cache::shared().find(pc, self.config, ls);
            if let Some(unit) =
                cached.or_else(|| (heat >= HOT || self.eager).then(|| self.compile(spu, ls)).flatten())
            {
                self.install(unit, ls);
            }
        }
        self.has_entry(pc)
    }

    fn has_entry(&self, pc: u32) -> bool {
        self.installed.as_ref().is_some_and(|installed| installed.has_entry(pc))
    }

    /// Drops the units that no longer fit local store or the configuration.
    fn verify(&mut self, ls: &LocalStore) {
        let was_written =
            ls.code_written().load(Ordering::Relaxed) && ls.code_written().swap(false, Ordering::SeqCst);
        let is_shared = ls.privacy().is_shared();
        let became_shared = std::mem::replace(&mut self.config.shared_memory, is_shared) != is_shared;
        if std::mem::take(&mut self.unverified) || was_written || became_shared {
            let config = self.config;
            self.remove_where(ls, |unit| unit.config != config || !unit.matches(ls));
        }
    }

    fn remove_where(&mut self, ls: &LocalStore, test: impl Fn(&Unit) -> bool) {
        let removed =
            self.installed.as_mut().map(|installed| installed.remove_where(ls, test)).unwrap_or_default();
        // What comes to these addresses next may be in the cache.
        removed.iter().flat_map(|unit| &unit.entries).for_each(|&(pc, _)| self.heat[pc as usize / 4] = 0);
    }

    fn compile(&mut self, spu: &Spu, ls: &LocalStore) -> Option<Arc<Unit>> {
        let entry = spu.pc & PC_MASK;
        let history = self.history.entry(entry).or_default();
        // Code that keeps changing waits ever longer, so that compiling never dominates.
        history.waits += 1;
        if history.waits <= history.compilations / 4 && !self.eager {
            return None;
        }
        (history.compilations, history.waits) = (history.compilations + 1, 0);
        let request = Request { entry, ls, regs: &spu.regs, config: self.config, refuted: &history.refuted };
        // Without memory for code, the interpreter carries on.
        let unit = Arc::new(Unit::compile(request).ok()?);
        cache::shared().insert(&unit);
        Some(unit)
    }

    fn install(&mut self, unit: Arc<Unit>, ls: &LocalStore) {
        match &self.installed {
            None => self.installed = Installed::new(),
            Some(installed) if installed.is_full() => self.remove_where(ls, |_| true),
            Some(_) => {}
        }
        if let Some(installed) = &mut self.installed {
            installed.install(unit, ls);
        }
    }

    /// Tells whether other compiled code may follow; if not, the interpreter must take a step first.
    fn run_compiled(&mut self, spu: &mut Spu, ls: &LocalStore, bus: &mut dyn Bus, fuel: u64) -> bool {
        let private = !self.config.shared_memory;
        let Some(installed) = self.installed.as_mut().filter(|_| !private || ls.privacy().begin()) else {
            return true;
        };
        let left = installed.run(spu, ls, bus, fuel, private);
        ls.privacy().end();
        if let Left::Refuting(unit, guess) = &left {
            cache::shared().remove(unit);
            self.remove_where(ls, |other| other.id == unit.id);
            self.history.entry(unit.start()).or_default().refuted = unit.refuted.with(*guess);
            self.heat[unit.start() as usize / 4] = HOT as u16;
        }
        matches!(left, Left::Clean)
    }
}
