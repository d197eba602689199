//! Lets a host wait until an SPU has reacted to its mail.
//!
//! On a Cell, a blocked or polling SPU acts within nanoseconds, long before the host's next system call.
//! Here its thread may first have to be woken, or to get a core. Every change to the mail advances
//! [`Shared::version`], and the SPE's thread publishes in [`Shared::reacted`] the version that it has had time for.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use super::shared::{Activity, Shared};
use crate::cpu::spu::Spu;
use crate::sync::spin;

/// About what an SPU runs during one system call of its host.
const INSTRUCTIONS: u64 = 2000;
/// An SPU that has found this many channels empty since a change is waiting again.
const POLLS: u32 = 32;
/// The longest wait for an SPE that cannot run: one that a debugger holds, or whose turn does not come.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// How many of the threads that wait for one SPU may spin. A crowd of them would leave its thread no core.
const SPINNERS: u32 = 2;

/// The SPE thread's record of the change that the SPU is reacting to.
#[derive(Default)]
pub(super) struct Reaction(Option<Pending>);

struct Pending {
    version: u32,
    /// The instruction count at which the reaction is over, unless `polls` reaches [`POLLS`] first.
    until: u64,
    polls: u32,
}

impl Reaction {
    /// The SPU has got this far.
    #[inline]
    pub(super) fn note_progress(&mut self, shared: &Shared, spu: &Spu) {
        if let Some(over) = self.0.take_if(|pending| spu.retired >= pending.until || pending.polls >= POLLS) {
            shared.reacted.store(over.version, Release);
        }
        let version = shared.version.load(Acquire);
        if self.0.is_none() && version != shared.reacted.load(Acquire) {
            self.0 = Some(Pending { version, until: spu.retired + INSTRUCTIONS, polls: 0 });
        }
    }

    /// The SPU has found a channel's count to be 0.
    #[inline]
    pub(super) fn note_poll(&mut self, shared: &Shared, spu: &Spu) {
        self.0.iter_mut().for_each(|pending| pending.polls += 1);
        self.note_progress(shared, spu);
    }

    /// The SPU will do nothing until the version is no longer `seen`.
    pub(super) fn note_wait(&mut self, shared: &Shared, seen: u32) {
        self.0 = None;
        shared.reacted.store(seen, Release);
    }
}

pub(super) fn has_reacted(shared: &Shared, version: u32) -> bool {
    let reacted = shared.reacted.load(Acquire);
    // Versions wrap, so they are compared by their distances from the present one.
    let now = shared.version.load(Acquire);
    now.wrapping_sub(reacted) <= now.wrapping_sub(version)
        || matches!(shared.activity(), Activity::Stopped | Activity::InHostCall)
}

/// Counts a host thread as waiting for a reaction, until it is dropped.
struct Waiter<'a> {
    count: &'a AtomicU32,
    /// How many threads were waiting already.
    ahead: u32,
}

impl Waiter<'_> {
    fn new(count: &AtomicU32) -> Waiter<'_> {
        Waiter { count, ahead: count.fetch_add(1, Relaxed) }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
    }
}

/// See [`SpeHandle::try_after_reaction`](crate::SpeHandle::try_after_reaction).
pub(super) fn try_after_reaction<T>(shared: &Shared, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let version = shared.version.load(SeqCst);
    let mut outcome = || {
        let is_final = has_reacted(shared, version);
        let result = attempt();
        if result.is_none() && is_final {
            shared.environment.held_puts.note_host_poll();
        }
        result.map(Some).or(is_final.then_some(None))
    };
    if let Some(outcome) = outcome() {
        return outcome;
    }
    let waiter = Waiter::new(&shared.reaction_waiters);
    if waiter.ahead < SPINNERS
        && let Some(outcome) = spin(&mut outcome)
    {
        return outcome;
    }
    let started = Instant::now();
    while started.elapsed() < LONGEST_WAIT {
        // An SPU that only computes reports its progress when it is made to leave its engine.
        shared.request_exit();
        // Together the waiters wake about as often as one alone would.
        std::thread::sleep(POLL_INTERVAL * (waiter.ahead + 1));
        if let Some(outcome) = outcome() {
            return outcome;
        }
    }
    // Gives up on this version, so that the next call does not wait for it again. If the SPE's thread has just
    // published a later one, that stays.
    let reacted = shared.reacted.load(Acquire);
    if !has_reacted(shared, version) {
        let _ = shared.reacted.compare_exchange(reacted, version, SeqCst, Acquire);
    }
    attempt()
}
