//! A context of spufs, with the real files that stand for its own.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use spe_sim::internal::Area;
use spe_sim::{DmaCommand, Image, SignalMode, SpeHandle};

use super::descriptor::{Inode, StatePipe};
use super::files::FileKind;
use super::mappings::MappableFile;
use super::{Spufs, errno};
use crate::kernel::{self, Kernel, Settings};
use crate::{Result, lock};

pub(super) struct Context {
    pub(super) kernel: &'static Kernel,
    pub(super) core: Arc<kernel::Context>,
    /// `mem` and `psmap`.
    pub(super) local_store: MappableFile,
    pub(super) problem_state: MappableFile,
    /// The proxy commands that wait for a thread to serve their page faults, and those behind them.
    pub(super) proxy_queue: Mutex<VecDeque<DmaCommand>>,
    pub(super) attributes: Mutex<Attributes>,
    /// Held by the thread in `spu_run`.
    pub(super) running: Mutex<()>,
    pipes: Arc<Pipes>,
}

/// What the program has written to the files that only keep a value.
#[derive(Default)]
pub(super) struct Attributes {
    pub(super) signal_modes: [SignalMode; 2],
    pub(super) object_id: u64,
    /// The program at `object_id`, until the next run has told the simulator of it.
    pub(super) new_image: Option<Image>,
    /// The position of each opening of a file that has one.
    pub(super) positions: HashMap<Inode, u64>,
}

/// The pipes of the files that have no position. All openings of such a file share one.
#[derive(Default)]
struct Pipes(Mutex<HashMap<FileKind, StatePipe>>);

impl Pipes {
    fn update(&self, spe: &SpeHandle) {
        for (kind, pipe) in lock(&self.0).iter_mut() {
            pipe.set_holds_byte(match kind {
                FileKind::InterruptMailbox => spe.has_interrupt(),
                FileKind::InboundMailbox => spe.inbound_free() == 0,
                FileKind::ProxyQueue => spe.finished_proxy_tags() != 0,
                _ => false,
            });
        }
    }
}

impl Context {
    pub(super) fn new(spufs: &'static Spufs, settings: Settings) -> Result<Arc<Context>> {
        let kernel = spufs.kernel;
        let local_store = MappableFile::new(Area::LocalStore).map_err(errno)?;
        let problem_state = MappableFile::new(Area::ProblemState).map_err(errno)?;
        let pipes = Arc::new(Pipes::default());
        let listener_pipes = pipes.clone();
        let core = kernel.create_context(
            settings,
            || kernel.process.memory.provide_local_store_file(&local_store.file).map_err(errno),
            move |spe| listener_pipes.update(spe),
        )?;
        core.share_local_store();
        spufs.watch_page_faults(&core);
        let (proxy_queue, attributes, running) = Default::default();
        Ok(Arc::new(Context {
            kernel,
            core,
            local_store,
            problem_state,
            proxy_queue,
            attributes,
            running,
            pipes,
        }))
    }

    pub(super) fn id(&self) -> u32 {
        self.core.handle.id()
    }

    /// The real file for an opening of `kind`, and its inode if it is a pipe.
    pub(super) fn open(&self, kind: FileKind) -> io::Result<(Arc<File>, Option<Inode>)> {
        let opened = |pipe: &StatePipe| (pipe.file.clone(), Some(pipe.inode));
        match kind {
            FileKind::LocalStore => return Ok((self.local_store.open(), None)),
            FileKind::ProblemState => return Ok((self.problem_state.open(), None)),
            _ if kind.has_position() => return StatePipe::new().map(|pipe| opened(&pipe)),
            _ => {}
        }
        let mut pipes = lock(&self.pipes.0);
        if let Some(pipe) = pipes.get(&kind) {
            return Ok(opened(pipe));
        }
        let pipe = StatePipe::new()?;
        if kind == FileKind::InboundMailbox {
            pipe.shrink()?;
        }
        let result = opened(pipes.entry(kind).or_insert(pipe));
        drop(pipes);
        self.update_readiness();
        Ok(result)
    }

    /// Makes `poll` show the present state. It must follow each change that the host makes.
    pub(super) fn update_readiness(&self) {
        self.pipes.update(&self.core.handle);
    }
}
