//! What an SPE needs from the system that it belongs to.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use spe_abi::image::{Image, WeakImage};
use spe_isa::Ea;

use super::options::Options;
use super::overlap::HeldPuts;
use super::shared::Shared;
use crate::memory::map::Memory;
use crate::memory::{Buffer, LINE_SIZE};
use crate::observe::deadlock::{Deadlock, Waiter};
use crate::sync::lock;

/// All that the SPEs of one system have in common.
pub(crate) struct Environment {
    pub(crate) options: Options,
    pub(crate) memory: Arc<Memory>,
    pub(crate) scheduler: Arc<dyn Scheduler>,
    pub(crate) held_puts: HeldPuts,
    /// The copies in main storage of programs that fetch from their own files. Each lasts as long as its image.
    placed_images: Mutex<Vec<(WeakImage, Buffer)>>,
}

/// Whether the thread that runs an SPE is one that the system counts as a [`Host`](crate::Host).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ThreadRole {
    /// It is, and so cannot act as a host until the run ends.
    DeclaredHost,
    Other,
}

/// What an SPE that passes its turn would do with another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Working,
    /// It would only look whether the others have done something.
    Spinning,
}

/// The SPEs that wait for a turn.
#[derive(Clone, Copy)]
pub(crate) struct Others {
    pub(crate) count: usize,
    /// Their simulated time: the earliest of their clocks, or without clocks the furthest that any SPE has got.
    pub(crate) time: u64,
}

/// Puts the threads of SPEs to sleep and wakes them, and decides whose turn it is when they take turns.
/// An SPE is named by its number. A `clock` is its time in cycles, if an observer keeps that.
pub(crate) trait Scheduler: Send + Sync {
    /// Counts an SPE as running before its thread arrives.
    fn enlist(&self, id: u32, clock: Option<u64>);

    /// Starts a run, and waits for the SPE's first turn.
    fn enter(&self, id: u32, role: ThreadRole, clock: Option<u64>);

    /// Undoes [`Self::enter`] or [`Self::enlist`].
    fn leave(&self, id: u32, role: ThreadRole);

    /// Records the simulated time of the SPE whose turn it is.
    fn record_time(&self, id: u32, cycle: u64);

    /// The time at which an SPE was last started or woken, or else the one that it last recorded.
    fn clock(&self, id: u32) -> Option<u64>;

    /// The furthest that any SPE's time has got.
    fn latest(&self) -> u64;

    /// Records the SPE's time, lets the seed or the clocks choose who runs next, and waits for its next turn.
    fn pass_turn(&self, id: u32, cycle: u64, readiness: Readiness) -> Others;

    /// Whether any SPE that `counts` is running, or would be but for its turn.
    fn is_any_runnable(&self, counts: &dyn Fn(u32) -> bool) -> bool;

    /// Whether the host is known to be waiting for its SPEs, and so is not about to start another.
    fn is_host_waiting(&self) -> bool;

    /// Under a seed, takes no turn before simulated time reaches `cycle`.
    fn pass_turns_until(&self, id: u32, cycle: u64);

    /// An SPE with a clock starts a library call. If that is slow, the others go on meanwhile.
    fn begin_call(&self, id: u32);

    /// The call is over. Waits for the SPE's turn, if it has lost it.
    fn end_call(&self, id: u32);

    /// Sleeps until the SPE's [`Shared::version`] is no longer `seen`, or until `deadline`.
    fn sleep(
        &self,
        spe: &Shared,
        seen: u32,
        deadline: Option<Instant>,
        waiter: Waiter,
    ) -> Result<(), Deadlock>;

    /// Ends [`Self::sleep`].
    fn wake_spe(&self, id: u32);

    /// Makes waiting host threads test their conditions again. A sequentially consistent operation must
    /// come between the change and this call.
    fn wake_hosts(&self);
}

impl Environment {
    pub(crate) fn new(options: Options, memory: Arc<Memory>, scheduler: Arc<dyn Scheduler>) -> Environment {
        Environment {
            options,
            memory,
            scheduler,
            held_puts: HeldPuts::new(),
            placed_images: Mutex::default(),
        }
    }

    /// New main storage that holds `bytes`.
    pub(super) fn buffer_of(&self, bytes: &[u8]) -> io::Result<Buffer> {
        let buffer = Buffer::new(&self.memory.space, bytes.len(), LINE_SIZE)?;
        buffer.write(0, bytes).map_err(io::Error::other)?;
        Ok(buffer)
    }

    /// The address of the one copy of `image` in main storage.
    pub(super) fn place(&self, image: &Image) -> io::Result<Ea> {
        let mut placed = lock(&self.placed_images);
        placed.retain(|(original, _)| original.is_alive());
        if let Some((_, buffer)) = placed.iter().find(|(original, _)| original.is(image)) {
            return Ok(buffer.ea());
        }
        let buffer = self.buffer_of(image.bytes())?;
        let ea = buffer.ea();
        buffer.write(0, &image.relocated(ea)).map_err(io::Error::other)?;
        placed.push((WeakImage::of(image), buffer));
        Ok(ea)
    }
}
