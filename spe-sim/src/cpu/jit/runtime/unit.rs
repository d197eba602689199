//! A compiled unit, and the pipeline that makes one.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use spe_isa::Quad;

use crate::cpu::breakpoints::Breakpoints;
use crate::cpu::jit::backend::x64::executable::Executable;
use crate::cpu::jit::backend::x64::{self, ExitMap};
use crate::cpu::jit::config::Config;
use crate::cpu::jit::frontend::{self, Request, Source, TraceBlocks, Translation};
use crate::cpu::jit::opt;
use crate::cpu::jit::speculation::Blocklist;
use crate::cpu::local_store::LocalStore;
use crate::observe::probes::ProbeSet;

/// Host code for a function or a loop. It holds no address of any SPE's state, so all SPEs can share it.
pub(crate) struct Unit {
    /// Unique in the process. The blocks of `trace` are numbered from it on.
    pub(crate) id: u32,
    pub(crate) config: Config,
    pub(crate) blocklist: Blocklist,
    pub(crate) sources: Vec<Source>,
    pub(crate) trace: TraceBlocks,
    /// The most instructions that it runs between two checks of its fuel.
    pub(crate) longest_path: usize,
    /// Whether it computes floats without setting the FPSCR's flags.
    pub(crate) skips_flags: bool,
    /// The breakpoints at which it exits.
    breakpoints: Vec<u32>,
    /// Guest addresses and their host code; the first is where the unit starts.
    pub(crate) entries: Vec<(u32, usize)>,
    pub(crate) exits: Vec<ExitMap>,
    pub(crate) constants: Vec<Quad>,
    /// Roughly the bytes of memory that it takes.
    pub(crate) size: usize,
    pub(crate) compile_time: Duration,
    code: Executable,
}

/// A unit that has been through the front end. The rest of the pipeline needs nothing of the SPE's.
pub(crate) struct Translated {
    translation: Translation,
    config: Config,
    blocklist: Blocklist,
    breakpoints: Vec<u32>,
    /// How long the front end took.
    time: Duration,
}

impl Translated {
    pub(crate) fn new(request: Request<'_>) -> Translated {
        let started = Instant::now();
        Translated {
            translation: frontend::translate(request),
            config: request.config,
            blocklist: request.blocklist.clone(),
            breakpoints: request.spu.breakpoints.addresses().to_vec(),
            time: started.elapsed(),
        }
    }

    pub(crate) fn entry(&self) -> u32 {
        self.translation.func.entries[0].0
    }

    /// The number of guest instructions that it was translated from.
    pub(crate) fn instructions(&self) -> usize {
        instructions_in(&self.translation.sources)
    }

    /// Optimises it and emits its code.
    pub(crate) fn finish(self) -> io::Result<Unit> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let (Translated { translation, config, blocklist, mut breakpoints, time }, started) =
            (self, Instant::now());
        let Translation { mut func, sources, trace, longest_path } = translation;
        let reserve = |id: u32| id.checked_add(1 + trace.len() as u32);
        let id = NEXT_ID
            .try_update(Ordering::Relaxed, Ordering::Relaxed, reserve)
            .or(Err(io::ErrorKind::OutOfMemory))?;
        opt::optimise(&mut func, config, &blocklist);
        let emitted = x64::emit(&func, id, config).ok_or(io::ErrorKind::OutOfMemory)?;
        let code = Executable::new(&emitted.code, id as usize)?;
        super::dump::unit(&func, &emitted.code, code.address());
        breakpoints.retain(|&address| func.exits.iter().any(|exit| exit.pc == address));
        Ok(Unit {
            id,
            config,
            blocklist,
            breakpoints,
            skips_flags: !config.track_fpscr && sources.iter().any(|source| source.has_floats(config.cpu)),
            sources,
            trace,
            longest_path,
            entries: emitted.entries.iter().map(|&(pc, offset)| (pc, code.address() + offset)).collect(),
            size: code.size() + emitted.exits.iter().map(ExitMap::size).sum::<usize>(),
            exits: emitted.exits,
            constants: emitted.constants,
            code,
            compile_time: time + started.elapsed(),
        })
    }
}

fn instructions_in(sources: &[Source]) -> usize {
    sources.iter().map(|source| source.bytes.len() / 4).sum()
}

impl Unit {
    #[cfg(test)]
    pub(crate) fn compile(request: Request<'_>) -> io::Result<Unit> {
        Translated::new(request).finish()
    }

    /// The addresses of its host code.
    pub(crate) fn host_code(&self) -> std::ops::Range<usize> {
        self.code.addresses()
    }

    /// The number of guest instructions that it was compiled from.
    pub(crate) fn instructions(&self) -> usize {
        instructions_in(&self.sources)
    }

    pub(crate) fn start(&self) -> u32 {
        self.entries[0].0
    }

    /// A range that covers its entry and all of its guest code.
    pub(crate) fn span(&self) -> std::ops::Range<u32> {
        let end = self.sources.last().map_or(0, |last| last.address + last.bytes.len() as u32);
        self.start()..end.max(self.start() + 4)
    }

    pub(crate) fn overlaps(&self, addresses: &std::ops::Range<u32>) -> bool {
        self.sources.iter().any(|source| {
            source.address < addresses.end && addresses.start < source.address + source.bytes.len() as u32
        })
    }

    /// Whether the unit was compiled for this configuration, and exits at exactly these breakpoints.
    pub(crate) fn is_compatible(&self, config: Config, breakpoints: &Breakpoints) -> bool {
        self.config == config
            && self.breakpoints.iter().all(|&address| breakpoints.contains(address))
            && !breakpoints.addresses().iter().any(|&address| self.overlaps(&(address..address + 4)))
    }

    /// Whether local store holds the code that the unit was compiled from, and no fetch of it would hit a probe.
    pub(crate) fn matches(&self, ls: &LocalStore) -> bool {
        let has_marks = |Source { address, bytes }: &Source| {
            self.config.instrumentation.has(ProbeSet::All)
                && ls.probes().has_fetch_marks(*address..address + bytes.len() as u32)
        };
        self.sources.iter().all(|source| ls.holds(source.address, &source.bytes) && !has_marks(source))
    }
}
