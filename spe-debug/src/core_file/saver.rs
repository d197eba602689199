//! Saves a core file at the first failure in a system. A supervisor in each SPE gets its exact registers.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashSet;
use spe_isa::LS_SIZE;
use spe_sim::internal::{ChannelState, Processor, Supervisor};
use spe_sim::{Ea, Event, Image, Observer, Spe, SpeHandle, Stop, View};
use spe_tools::internal::{OutputFile, Pause, WriteError, pause_at_findings, take_pause};

use super::{Bytes, Core, Failure, MAX_SPES, PAGE, Pages, SavedSpe};
use crate::dwarf::SP;
use crate::engine::FATAL_STOP_CODES;
use crate::post_mortem::{abort_report, before_exit, stop_report};
use crate::{lock, say};

/// The most pages of main storage that are saved for each SPE. Those that its transfers touched first are dropped first.
const MAX_PAGES: usize = 1024;
/// How many core files one process writes. A test suite may have many failures, some of them intended.
const MAX_FILES: u32 = 16;
/// The other SPEs pause within microseconds, unless their threads are stuck in the host.
const PAUSE_LIMIT: Duration = Duration::from_secs(2);
/// The unit in which a page that is only partly mapped is read.
const LINE: usize = 128;

static FILES: AtomicU32 = AtomicU32::new(0);

/// An SPE as it was when it last began to wait.
struct Waiting {
    image: Image,
    processor: Processor,
    channels: ChannelState,
}

struct Member {
    handle: SpeHandle,
    /// `None` unless it has a program under way and is not executing.
    waiting: Option<Waiting>,
    is_executing: bool,
    pages: Arc<Mutex<TouchedPages>>,
}

#[derive(Default)]
struct State {
    members: BTreeMap<u32, Member>,
    is_saving: bool,
    has_saved: bool,
}

/// Saves the core file of one system. Clones refer to the same one.
#[derive(Clone)]
pub struct CoreSaver(Arc<Shared>);

struct Shared {
    path: PathBuf,
    state: Mutex<State>,
    /// Signalled when an SPE has paused for the saving, and when that is over.
    changed: Condvar,
}

impl CoreSaver {
    /// Fails if the file could not be written later.
    pub fn new(path: &Path) -> Result<CoreSaver, WriteError> {
        OutputFile::create(path)?;
        let path = std::path::absolute(path).map_err(|cause| WriteError { path: path.into(), cause })?;
        Ok(CoreSaver(Arc::new(Shared { path, state: Mutex::default(), changed: Condvar::new() })))
    }

    /// Watches a new SPE, which no debugger holds.
    pub fn attach(&self, spe: &mut Spe) {
        let (id, pages) = (spe.view().id(), Arc::<Mutex<TouchedPages>>::default());
        self.state().members.insert(
            id,
            Member { handle: spe.handle(), waiting: None, is_executing: false, pages: pages.clone() },
        );
        pause_at_findings(spe);
        spe.observe(Box::new(PageObserver { pages, last: None }));
        spe.supervise(Box::new(Watcher { saver: self.clone(), id }));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    /// Pauses the other SPEs and writes the file, unless that has been done.
    fn save(&self, failure: Failure) {
        let mut state = self.state();
        if std::mem::replace(&mut state.has_saved, true) {
            return;
        }
        state.is_saving = true;
        state.members.values().for_each(|member| member.handle.request_supervisor());
        let paused = self.0.changed.wait_timeout_while(state, PAUSE_LIMIT, |it| {
            it.members.values().any(|member| member.is_executing)
        });
        let mut state = paused.unwrap_or_else(PoisonError::into_inner).0;
        let mut path = self.0.path.clone();
        let number = FILES.fetch_add(1, Ordering::Relaxed) + 1;
        if number > 1 {
            path.add_extension(number.to_string());
        }
        if number <= MAX_FILES {
            match OutputFile::create(&path).and_then(|file| file.finish(&state.core(failure).to_bytes())) {
                Ok(()) => {
                    say(format_args!("note: saved a core file; open it with `spe debug {}`", path.display()))
                }
                Err(error) => say(format_args!("error: {error}")),
            }
        }
        state.is_saving = false;
        self.0.changed.notify_all();
    }
}

impl State {
    fn core(&self, failure: Failure) -> Core {
        let mut core =
            Core { spes: Vec::new(), programs: Vec::new(), main_storage: Pages::default(), failure };
        let mut members: Vec<_> = self
            .members
            .iter()
            .filter_map(|(&id, member)| Some((id, member, member.waiting.as_ref()?)))
            .collect();
        members.sort_by_key(|&(id, ..)| id != core.failure.spe);
        members.truncate(MAX_SPES);
        members.sort_by_key(|&(id, ..)| id);
        for (id, Member { handle, pages, .. }, Waiting { image, processor, channels }) in members {
            let program = core.programs.iter().position(|it| it.0 == image.bytes()).unwrap_or_else(|| {
                core.programs.push(Bytes(image.bytes().into()));
                core.programs.len() - 1
            });
            let (mut store, mut channels) = (vec![0; LS_SIZE as usize], channels.clone());
            handle.read_ls(0, &mut store);
            channels.refresh_mail(handle);
            core.spes.push(SavedSpe::new(id, program, processor, &channels, &store));
            lock(pages).order.iter().for_each(|&page| save_page(handle, page, &mut core.main_storage));
        }
        core
    }
}

fn save_page(handle: &SpeHandle, page: u64, storage: &mut Pages) {
    let mut save = |address: u64, size: usize| {
        let mut bytes = vec![0; size];
        let is_read = handle.read_ea(Ea(address), &mut bytes).is_ok();
        is_read.then(|| storage.0.insert(address, Bytes(bytes))).is_some()
    };
    if !save(page, PAGE as usize) {
        (page..=page + (PAGE - 1)).step_by(LINE).for_each(|line| _ = save(line, LINE));
    }
}

#[derive(Default)]
struct TouchedPages {
    /// Oldest first.
    order: VecDeque<u64>,
    known: FxHashSet<u64>,
}

struct PageObserver {
    pages: Arc<Mutex<TouchedPages>>,
    /// The last page of the last transfer.
    last: Option<u64>,
}

impl Observer for PageObserver {
    fn event(&mut self, spe: &View<'_>, event: &Event<'_>) -> ControlFlow<()> {
        let (ea, size) = match *event {
            Event::DmaMoved { ea, size, .. } => (ea, size),
            Event::DmaIssued(command) if !command.opcode.is_list() => (command.ea, command.size),
            _ => return ControlFlow::Continue(()),
        };
        let [first, last] =
            [ea.0, ea.0.saturating_add(u64::from(size.max(1)) - 1)].map(|it| it / PAGE * PAGE);
        // Reading another SPE's registers would change them.
        if (self.last.replace(last) != Some(first) || first != last) && spe.spe_at(ea).is_none() {
            let pages = &mut *lock(&self.pages);
            pages
                .order
                .extend((first..=last).step_by(PAGE as usize).filter(|&page| pages.known.insert(page)));
            pages
                .order
                .drain(..pages.order.len().saturating_sub(MAX_PAGES))
                .for_each(|page| _ = pages.known.remove(&page));
        }
        ControlFlow::Continue(())
    }
}

struct Watcher {
    saver: CoreSaver,
    id: u32,
}

impl Watcher {
    fn set_waiting(&self, spe: &mut Spe, processor: Option<Processor>) {
        let waiting = spe.view().image().cloned().zip(processor);
        let waiting =
            waiting.map(|(image, processor)| Waiting { image, processor, channels: spe.channel_state() });
        let mut state = self.saver.state();
        if let Some(member) = state.members.get_mut(&self.id) {
            (member.waiting, member.is_executing) = (waiting, false);
        }
        if state.is_saving {
            self.saver.0.changed.notify_all();
        }
    }

    /// `cause` is the address of the instruction that failed.
    fn save(&self, spe: &mut Spe, processor: Processor, cause: u32, report: String) {
        let is_at_previous_instruction = cause.wrapping_add(4) % LS_SIZE == processor.pc;
        self.set_waiting(spe, Some(processor));
        self.saver.save(Failure { spe: self.id, report, is_at_previous_instruction });
    }

    /// Saves the core file if the checker has a new finding or `stop` is a failure. Returns whether the stop was only for that.
    fn save_if_failed(&self, spe: &mut Spe, stop: &Stop) -> bool {
        let mut processor = Processor::of(spe);
        let previous = processor.pc.wrapping_sub(4) % LS_SIZE;
        if let Some(Pause { address, report, is_only_pause }) = take_pause(spe) {
            self.save(spe, processor, address, report);
            return is_only_pause && matches!(stop, Stop::Observer);
        }
        let cause = match stop {
            Stop::Fault(fault) => fault.site.address,
            Stop::Deadlock(_) | Stop::BudgetSpent => processor.pc,
            Stop::Breakpoint => previous,
            Stop::Exit(_) => {
                let Some(report) = abort_report(&spe.view(), stop) else { return false };
                (processor.pc, processor.registers[SP]) = before_exit(&spe.view());
                self.save(spe, processor.clone(), processor.pc, report.to_string());
                return false;
            }
            _ if stop.code().is_some_and(|code| FATAL_STOP_CODES.contains(&code)) => previous,
            _ => return false,
        };
        self.save(spe, processor, cause, stop_report(&spe.view(), stop).to_string());
        false
    }
}

impl Supervisor for Watcher {
    fn run_starting(&mut self, spe: &mut Spe) {
        self.before_wait(spe);
    }

    fn before_instructions(&mut self, spe: &mut Spe) -> ControlFlow<Stop, u64> {
        let mut state = self.saver.state();
        if state.is_saving {
            drop(state);
            self.before_wait(spe);
            state = self
                .saver
                .0
                .changed
                .wait_while(self.saver.state(), |it| it.is_saving)
                .unwrap_or_else(PoisonError::into_inner);
        }
        if let Some(member) = state.members.get_mut(&self.id) {
            (member.waiting, member.is_executing) = (None, true);
        }
        ControlFlow::Continue(u64::MAX)
    }

    fn before_wait(&mut self, spe: &mut Spe) {
        self.set_waiting(spe, Some(Processor::of(spe)));
    }

    fn filter_stop(&mut self, spe: &mut Spe, stop: Stop) -> Option<Stop> {
        (!self.save_if_failed(spe, &stop)).then_some(stop)
    }

    fn run_finished(&mut self, spe: &mut Spe, stop: &Stop) {
        // A queued transfer may have failed since, and the checker looks at an exit only now.
        self.save_if_failed(spe, stop);
        self.set_waiting(spe, (!matches!(stop, Stop::Exit(_))).then(|| Processor::of(spe)));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.saver.state().members.remove(&self.id);
    }
}
