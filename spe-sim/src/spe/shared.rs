//! The part of an SPE that other threads reach: its local store, mailboxes and registers, and the means to wake it.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock};

use spe_isa::{Ea, LS_SIZE, LsAddr, Quad, event};

use super::environment::Environment;
use super::handle::SpeHandle;
use super::mailbox::{Mailboxes, Signal};
use super::problem_state::{self, Registers};
use crate::cpu::local_store::{LocalStore, add_write};
use crate::memory::Buffer;
use crate::memory::coherence::ReservationHolder;
use crate::memory::map::{Area, MappedSpe, Mmu, WriteInProgress};
use crate::mfc::dmac::Dmac;
use crate::observe::view::Inspect;
use crate::sync::lock;

/// What an SPE is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// No thread is running it.
    Stopped,
    /// It is executing instructions.
    Running,
    /// The host is serving one of its library calls.
    InHostCall,
    /// It waits in a channel instruction.
    Blocked {
        /// The channel's number.
        channel: u8,
    },
}

/// Something that happened on an SPE and that its host may be waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The outbound mailbox holds a word.
    OutboundWritten,
    /// The outbound interrupt mailbox holds a word.
    InterruptWritten,
    /// The inbound mailbox has a free slot.
    InboundRead,
    /// The SPU has read this signal-notification register.
    SignalRead(Signal),
    /// A proxy command has finished.
    ProxyFinished,
    /// The run-control register, or a proxy command's `s` form, asks that the SPE be run.
    StartRequested,
    /// [`Spe::run`](crate::Spe::run) is about to return.
    Stopped,
}

type Listener = Box<dyn Fn(&SpeHandle, Change) + Send + Sync>;

/// [`Activity`] as a number.
const STOPPED: u32 = 0;
const RUNNING: u32 = 1;
const IN_CALL: u32 = 2;
/// The channel's number is added to this.
const BLOCKED: u32 = 3;

pub(crate) struct Shared {
    pub(crate) id: u32,
    pub(crate) environment: Arc<Environment>,
    pub(super) ls: Arc<LocalStore>,
    /// The main storage in which local store lies, which gives it an effective address.
    pub(super) ls_buffer: Buffer,
    pub(super) mailboxes: Mailboxes,
    /// Advances with every change that could end a wait of the SPU's.
    pub(crate) version: AtomicU32,
    /// The latest version to which the SPU has had time to react.
    pub(super) reacted: AtomicU32,
    /// How many host threads are waiting for `reacted` to advance.
    pub(super) reaction_waiters: AtomicU32,
    /// Set while the SPE's thread is asleep, or about to be.
    pub(crate) asleep: AtomicBool,
    activity: AtomicU32,
    /// Makes the engine return to the run loop.
    pub(super) exit_request: AtomicBool,
    pub(super) stop_requested: AtomicBool,
    /// Events that the SPE's thread has yet to collect.
    pub(super) raised: AtomicU32,
    /// A copy of the event mask.
    pub(super) event_mask: AtomicU32,
    is_reserved: AtomicBool,
    pub(super) registers: Mutex<Registers>,
    pub(super) listener: OnceLock<Listener>,
    pub(super) is_observed: AtomicBool,
    /// The address and length of each write to local store that observers have yet to be told of.
    pub(super) outside_writes: Mutex<Vec<(u32, u32)>>,
    /// Lets the run loop skip the lock when there are none.
    pub(super) has_outside_writes: AtomicBool,
    /// How many such writes have begun, and are not yet in `outside_writes`.
    pub(super) writes_in_progress: AtomicU32,
    /// Whether DMA has reached local store through its effective address since the SPE's turn began.
    pub(super) is_accessed_by_dma: AtomicBool,
}

impl Shared {
    pub(super) fn new(environment: &Arc<Environment>, id: u32) -> io::Result<Arc<Shared>> {
        let ls_buffer = Buffer::new(&environment.memory.space, LS_SIZE as usize, LS_SIZE as usize)?;
        let shared = Arc::new(Shared {
            id,
            environment: environment.clone(),
            ls: Arc::new(LocalStore::within(ls_buffer.block.clone())),
            ls_buffer,
            mailboxes: Mailboxes::default(),
            version: 0.into(),
            reacted: 0.into(),
            reaction_waiters: 0.into(),
            asleep: false.into(),
            activity: STOPPED.into(),
            exit_request: false.into(),
            stop_requested: false.into(),
            raised: 0.into(),
            event_mask: 0.into(),
            is_reserved: false.into(),
            registers: Mutex::default(),
            listener: OnceLock::new(),
            is_observed: false.into(),
            outside_writes: Mutex::default(),
            has_outside_writes: false.into(),
            writes_in_progress: 0.into(),
            is_accessed_by_dma: false.into(),
        });
        shared.map(Area::LocalStore, shared.ls_buffer.ea());
        Ok(shared)
    }

    /// Makes DMA to `ea` reach `area`.
    pub(super) fn map(self: &Arc<Self>, area: Area, ea: Ea) {
        self.environment.memory.map(ea, area, self.id, Arc::<Shared>::downgrade(self));
    }

    /// A DMA controller for this SPE's local store.
    pub(super) fn new_dmac(self: &Arc<Self>) -> Dmac {
        Dmac::new(self.ls.clone(), Mmu::new(&self.environment.memory), self.clone())
    }

    pub(crate) fn activity(&self) -> Activity {
        match self.activity.load(Acquire) {
            STOPPED => Activity::Stopped,
            RUNNING => Activity::Running,
            IN_CALL => Activity::InHostCall,
            blocked => Activity::Blocked { channel: (blocked - BLOCKED) as u8 },
        }
    }

    pub(crate) fn set_activity(&self, activity: Activity) {
        let code = match activity {
            Activity::Stopped => STOPPED,
            Activity::Running => RUNNING,
            Activity::InHostCall => IN_CALL,
            Activity::Blocked { channel } => BLOCKED + u32::from(channel),
        };
        self.activity.store(code, Release);
    }

    /// Leaves an event for the SPE's thread to collect, and interrupts the engine if it is enabled.
    pub(super) fn record_event(&self, event: u32) {
        self.raised.fetch_or(event, SeqCst);
        if self.event_mask.load(SeqCst) & event != 0 {
            self.request_exit();
        }
    }

    /// [`Self::record_event`], which also wakes the SPE.
    pub(super) fn raise(&self, event: u32) {
        self.record_event(event);
        self.wake();
    }

    pub(crate) fn request_stop(&self) {
        self.stop_requested.store(true, SeqCst);
        self.request_exit();
        self.wake();
    }

    /// Makes the engine return to the run loop.
    #[inline]
    pub(super) fn request_exit(&self) {
        self.exit_request.store(true, Release);
    }

    /// Makes the SPE, and host threads that wait, test their conditions again.
    pub(super) fn wake(&self) {
        // `Scheduler::sleep` sets `asleep` and then reads `version`, and this does the reverse. So at least one
        // of the two sees the other's write, and no wake-up is lost.
        self.version.fetch_add(1, SeqCst);
        if self.asleep.load(SeqCst) {
            self.environment.scheduler.wake_spe(self.id);
        }
        self.environment.scheduler.wake_hosts();
    }

    pub(super) fn notify_listener(self: &Arc<Self>, change: Change) {
        if let Some(listener) = self.listener.get() {
            listener(&SpeHandle(self.clone()), change);
        }
    }
}

// The methods that seem to call themselves call the inherent ones.
impl ReservationHolder for Shared {
    fn is_reserved(&self) -> &AtomicBool {
        &self.is_reserved
    }

    fn lose_reservation(&self) {
        self.record_event(event::RESERVATION_LOST);
        // Cleared last, so that an SPE which finds its reservation gone also finds the event.
        self.is_reserved.store(false, Release);
    }

    fn wake(&self) {
        self.wake();
    }

    fn request_exit(&self) {
        self.request_exit();
    }
}

impl MappedSpe for Shared {
    fn local_store(&self) -> *mut u8 {
        self.ls.as_ptr()
    }

    fn note_dma_access(&self) {
        self.is_accessed_by_dma.store(true, Relaxed);
    }

    fn before_outside_write(&self) -> WriteInProgress<'_> {
        if self.activity() != Activity::Stopped {
            self.ls.share();
        }
        WriteInProgress::begin(&self.writes_in_progress)
    }

    fn after_outside_write(&self, address: LsAddr, len: usize) {
        self.ls.note_write(address.0, len);
        if len != 0 && self.is_observed.load(Relaxed) {
            add_write(&mut lock(&self.outside_writes), address.0, len);
            self.has_outside_writes.store(true, Release);
            self.request_exit();
        }
    }

    fn read_register(self: Arc<Self>, offset: u32) -> u32 {
        problem_state::read(&self, offset)
    }

    fn write_register(self: Arc<Self>, offset: u32, value: u32) {
        problem_state::write(&self, offset, value);
    }
}

impl Inspect for Shared {
    fn id(&self) -> u32 {
        self.id
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.ls.read(address, bytes);
    }

    fn load(&self, address: u32) -> Quad {
        self.ls.load(address)
    }

    fn word(&self, address: u32) -> u32 {
        self.ls.fetch(address)
    }

    fn ls_ea(&self) -> Ea {
        self.ls_buffer.ea()
    }

    fn spe_at(&self, ea: Ea) -> Option<(u32, Area, u32)> {
        self.environment.memory.spe_at(ea)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.environment.memory.unmap(self.id);
    }
}
