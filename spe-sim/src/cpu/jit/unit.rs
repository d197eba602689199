//! A compiled unit, and the pipeline that makes one.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};

use spe_isa::Quad;

use super::config::{Config, Pass, Refuted};
use super::frontend::{self, Request, Source};
use super::x64::native::Executable;
use super::x64::{self, ExitMap};
use crate::cpu::breakpoints::Breakpoints;
use crate::cpu::local_store::LocalStore;

/// Host code for a function or a loop. It holds no address of any SPE, so all can share it.
pub(super) struct Unit {
    pub(super) id: u32,
    pub(super) config: Config,
    pub(super) refuted: Refuted,
    pub(super) sources: Vec<Source>,
    /// Whether it computes floats without setting the FPSCR's flags.
    pub(super) skips_flags: bool,
    /// The breakpoints at which it leaves.
    breakpoints: Vec<u32>,
    /// Guest addresses and their host code; the first is where the unit starts.
    pub(super) entries: Vec<(u32, usize)>,
    pub(super) exits: Vec<ExitMap>,
    pub(super) constants: Vec<Quad>,
    /// Roughly the bytes of memory that it takes.
    pub(super) size: usize,
    _code: Executable,
}

impl Unit {
    pub(super) fn compile(request: Request<'_>) -> io::Result<Unit> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let (id, config) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), request.config);
        let (mut func, sources) = frontend::translate(request);
        super::opt::optimise(&mut func, config, request.refuted);
        let emitted = x64::emit(&func, id, config.runs(Pass::Avx512)).ok_or(io::ErrorKind::OutOfMemory)?;
        let code = Executable::new(&emitted.code, id as usize)?;
        super::dump::unit(&func, &emitted.code, code.address());
        Ok(Unit {
            id,
            config,
            refuted: request.refuted.clone(),
            breakpoints: (request.spu.breakpoints.addresses().iter().copied())
                .filter(|&address| func.exits.iter().any(|exit| exit.pc == address))
                .collect(),
            skips_flags: !config.track_fpscr && sources.iter().any(|source| source.has_floats(config.cpu)),
            sources,
            entries: emitted.entries.iter().map(|&(pc, offset)| (pc, code.address() + offset)).collect(),
            size: code.size() + emitted.exits.iter().map(ExitMap::size).sum::<usize>(),
            exits: emitted.exits,
            constants: emitted.constants,
            _code: code,
        })
    }

    pub(super) fn start(&self) -> u32 {
        self.entries[0].0
    }

    /// Addresses that include its entry and all of its guest code.
    pub(super) fn span(&self) -> std::ops::Range<u32> {
        let end = self.sources.last().map_or(0, |last| last.address + last.bytes.len() as u32);
        self.start()..end.max(self.start() + 4)
    }

    pub(super) fn overlaps(&self, addresses: &std::ops::Range<u32>) -> bool {
        self.sources.iter().any(|source| {
            source.address < addresses.end && addresses.start < source.address + source.bytes.len() as u32
        })
    }

    /// Whether the unit was compiled for this configuration, and stops at just these breakpoints.
    pub(super) fn suits(&self, config: Config, breakpoints: &Breakpoints) -> bool {
        self.config == config
            && self.breakpoints.iter().all(|&address| breakpoints.contains(address))
            && !breakpoints.addresses().iter().any(|&address| self.overlaps(&(address..address + 4)))
    }

    /// Whether local store holds the code that the unit was compiled from.
    pub(super) fn matches(&self, ls: &LocalStore) -> bool {
        self.sources.iter().all(|source| ls.holds(source.address, &source.bytes))
    }
}
