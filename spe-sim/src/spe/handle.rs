//! The host's side of an SPE, for any thread.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{fmt, io};

use spe_isa::channel::{SPU_RD_IN_MBOX, SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX};
use spe_isa::mfc::{DmaCommand, DmaError};
use spe_isa::{Ea, LsAddr, event};

use super::mailbox::{INBOUND_DEPTH, Signal, SignalMode, WhenFull};
use super::options::Options;
use super::shared::{Activity, Change, Shared};
use super::{problem_state, reaction};
use crate::memory::Buffer;
use crate::memory::map::{Area, MappedSpe, Mmu};
use crate::sync::lock;

/// Reaches an SPE before, while and after it runs. Only [`Self::try_after_reaction`] waits: combine the rest with
/// [`System::wait_until`](crate::System::wait_until) or [`Host::wait_until`](crate::Host::wait_until).
#[derive(Clone)]
pub struct SpeHandle(pub(crate) Arc<Shared>);

impl SpeHandle {
    /// The SPE's number in its system, from 0.
    pub fn id(&self) -> u32 {
        self.0.id
    }

    /// Makes the current run, or else the next, return [`Stop::Requested`](crate::Stop::Requested).
    /// A library call that the host is serving finishes first.
    pub fn request_stop(&self) {
        self.0.request_stop();
    }

    /// Makes `attempt`, such as a read of a mailbox, as a host on a Cell would. There an SPU answers within
    /// the host's system call, and here its thread may be asleep. So while `attempt` gives `None`, this waits
    /// until the SPU has reacted to what has happened to its mailboxes and signals so far: until it waits
    /// again, stops, or has run for about a microsecond of its own time.
    ///
    /// The SPE's own thread must not call it during a run.
    pub fn try_after_reaction<T>(&self, attempt: impl FnMut() -> Option<T>) -> Option<T> {
        reaction::try_after_reaction(&self.0, attempt)
    }

    /// Appends to the inbound mailbox, and says whether there was room.
    #[must_use]
    pub fn write_inbound(&self, word: u32) -> bool {
        self.inbound_free() != 0 && self.0.host_write(word, WhenFull::Refuse)
    }

    /// Takes the word in the outbound mailbox.
    pub fn read_outbound(&self) -> Option<u32> {
        self.0.host_read(SPU_WR_OUT_MBOX)
    }

    /// Takes the word in the outbound interrupt mailbox.
    pub fn read_interrupt(&self) -> Option<u32> {
        self.0.host_read(SPU_WR_OUT_INTR_MBOX)
    }

    /// Free slots in the inbound mailbox, 0 to 4.
    pub fn inbound_free(&self) -> u32 {
        INBOUND_DEPTH as u32 - self.0.count(SPU_RD_IN_MBOX)
    }

    /// Whether the outbound mailbox holds a word.
    pub fn has_outbound(&self) -> bool {
        self.0.count(SPU_WR_OUT_MBOX) == 0
    }

    /// Whether the outbound interrupt mailbox holds a word.
    pub fn has_interrupt(&self) -> bool {
        self.0.count(SPU_WR_OUT_INTR_MBOX) == 0
    }

    /// Writes a signal-notification register.
    pub fn signal(&self, signal: Signal, word: u32) {
        self.0.signal(signal, word);
    }

    /// Chooses how a signal-notification register takes writes.
    pub fn set_signal_mode(&self, signal: Signal, mode: SignalMode) {
        lock(&self.0.mailboxes.mail).signals[signal as usize].mode = mode;
    }

    /// Copies local store from `address` onward into `bytes`. Addresses wrap.
    pub fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.0.ls.read(address, bytes);
    }

    /// Copies `bytes` to local store from `address` onward. Addresses wrap.
    pub fn write_ls(&self, address: u32, bytes: &[u8]) {
        let _write = self.0.before_outside_write();
        self.0.ls.write(address, bytes);
        self.0.after_outside_write(LsAddr(address), bytes.len());
    }

    /// The address at which DMA reaches local store.
    pub fn ls_ea(&self) -> Ea {
        self.0.ls_buffer.ea()
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl SpeHandle {
    /// What it is doing now.
    pub fn activity(&self) -> Activity {
        self.0.activity()
    }

    /// Whether [`Self::try_after_reaction`] would not wait.
    pub fn has_reacted(&self) -> bool {
        reaction::has_reacted(&self.0, self.0.version.load(Ordering::SeqCst))
    }

    /// Waits as long as [`Self::try_after_reaction`] ever would.
    pub fn await_reaction(&self) {
        self.try_after_reaction(|| None::<()>);
    }

    /// [`Self::signal`], after the SPU has had time to read a signal that is still there.
    pub fn signal_after_reaction(&self, signal: Signal, word: u32) {
        self.try_after_reaction(|| (self.0.count(signal.channel()) == 0).then_some(()));
        self.signal(signal, word);
    }

    /// [`Self::inbound_free`], after the SPU has had time to read the words that are there.
    pub fn inbound_free_after_reaction(&self) -> u32 {
        self.try_after_reaction(|| (self.0.count(SPU_RD_IN_MBOX) == 0).then_some(()));
        self.inbound_free()
    }

    /// Withdraws a [`Self::request_stop`] that has not taken effect, and says whether there was one.
    pub fn cancel_stop_request(&self) -> bool {
        self.0.stop_requested.swap(false, Ordering::SeqCst)
    }

    /// Calls `listener` after each [`Change`], on the thread that caused it and with no lock held.
    /// An SPE has one listener: this says `false` and does nothing if there is one already.
    pub fn listen(&self, listener: impl Fn(&SpeHandle, Change) + Send + Sync + 'static) -> bool {
        self.0.listener.set(Box::new(listener)).is_ok()
    }

    /// The options of its system.
    pub fn options(&self) -> &Options {
        &self.0.environment.options
    }

    /// Whether `other` belongs to the same system.
    pub fn is_in_system_of(&self, other: &SpeHandle) -> bool {
        Arc::ptr_eq(&self.0.environment, &other.0.environment)
    }

    /// Reads whatever its DMA would find at `ea`.
    pub fn read_ea(&self, ea: Ea, bytes: &mut [u8]) -> Result<(), DmaError> {
        Mmu::new(&self.0.environment.memory).read(ea, bytes)
    }

    /// Writes whatever its DMA would find at `ea`.
    pub fn write_ea(&self, ea: Ea, bytes: &[u8]) -> Result<(), DmaError> {
        Mmu::new(&self.0.environment.memory).write(ea, bytes)
    }

    /// Raises the privileged-attention event.
    pub fn raise_attention_event(&self) {
        self.0.raise(event::PRIVILEGED_ATTENTION);
    }

    /// The first byte of local store, valid while any handle lives. Code written through it takes effect
    /// when the SPU next starts, runs `sync`, or reads a mailbox or a signal.
    pub fn ls_ptr(&self) -> *mut u8 {
        self.0.ls.expose()
    }

    /// The address at which DMA reaches the problem-state registers; the first call maps them.
    /// [`spe_isa::problem_state`] has their offsets.
    pub fn problem_state_ea(&self) -> io::Result<Ea> {
        let mut registers = lock(&self.0.registers);
        if let Some(window) = &registers.window {
            return Ok(window.ea());
        }
        let len = Area::ProblemState.len() as usize;
        let ea = registers.window.insert(Buffer::new(&self.0.environment.memory.space, len, len)?).ea();
        self.map(Area::ProblemState, ea);
        Ok(ea)
    }

    /// Makes DMA to `ea`, rounded down to a line, reach `area` in place of whatever was there.
    pub fn map(&self, area: Area, ea: Ea) {
        self.0.map(area, Ea(ea.0 & !127));
    }

    /// Undoes a [`Self::map`] at `ea`.
    pub fn unmap(&self, ea: Ea) {
        self.0.environment.memory.unmap_at(ea, self.0.id);
    }

    /// Loads the problem-state register at `offset`, with the side effects of the load.
    pub fn read_register(&self, offset: u32) -> u32 {
        problem_state::read(&self.0, offset)
    }

    /// Stores to the problem-state register at `offset`.
    pub fn write_register(&self, offset: u32, value: u32) {
        problem_state::write(&self.0, offset, value);
    }

    /// Runs a command through the proxy queue. It has finished when this returns.
    pub fn proxy_dma(&self, command: &DmaCommand) -> Result<(), DmaError> {
        problem_state::proxy_dma(&self.0, command)
    }

    /// Makes the current or next run end with the fault of a proxy command.
    pub fn fail_proxy_command(&self, command: DmaCommand, error: DmaError) {
        problem_state::fail_proxy_command(&self.0, command, error);
    }

    /// The tags whose proxy commands have finished and not been taken.
    pub fn finished_proxy_tags(&self) -> u32 {
        lock(&self.0.registers).finished_tags
    }

    /// Takes those of [`Self::finished_proxy_tags`] that are in `mask`.
    pub fn take_finished_proxy_tags(&self, mask: u32) -> u32 {
        let finished = &mut lock(&self.0.registers).finished_tags;
        std::mem::replace(finished, *finished & !mask) & mask
    }
}

impl fmt::Debug for SpeHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpeHandle").field("id", &self.id()).field("activity", &self.activity()).finish()
    }
}
