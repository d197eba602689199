//! Lets a host wait until an SPU has reacted to its mail.
//!
//! On a Cell, a blocked or polling SPU acts within nanoseconds, long before the host's next system call.
//! Here its thread may first have to be woken, or to get a core. Every change to the mail advances
//! [`Port::version`], and the SPE's thread publishes in [`Port::reacted`] the version that it has had time for.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::time::{Duration, Instant};

use super::port::Port;
use super::scheduler::spin;
use crate::Activity;
use crate::spu::Spu;

/// About what an SPU runs during one system call of its host.
const INSTRUCTIONS: u64 = 2000;
/// An SPU that has found this many channels empty since a change is waiting again.
const POLLS: u32 = 32;
/// The longest wait for an SPE that cannot run: one that a debugger holds, or whose turn does not come.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const NAP: Duration = Duration::from_micros(50);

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
    pub(super) fn note_progress(&mut self, port: &Port, spu: &Spu) {
        if let Some(over) = self.0.take_if(|pending| spu.retired >= pending.until || pending.polls >= POLLS) {
            port.reacted.store(over.version, Release);
        }
        let version = port.version.load(Acquire);
        if self.0.is_none() && version != port.reacted.load(Acquire) {
            self.0 = Some(Pending { version, until: spu.retired + INSTRUCTIONS, polls: 0 });
        }
    }

    /// The SPU has found a channel's count to be 0.
    #[inline]
    pub(super) fn note_poll(&mut self, port: &Port, spu: &Spu) {
        self.0.iter_mut().for_each(|pending| pending.polls += 1);
        self.note_progress(port, spu);
    }

    /// The SPU will do nothing until the version is no longer `seen`.
    pub(super) fn note_wait(&mut self, port: &Port, seen: u32) {
        self.0 = None;
        port.reacted.store(seen, Release);
    }
}

pub(super) fn has_reacted(port: &Port, version: u32) -> bool {
    let reacted = port.reacted.load(Acquire);
    // Versions wrap, so they are compared by their distances from the present one.
    let now = port.version.load(Acquire);
    now.wrapping_sub(reacted) <= now.wrapping_sub(version)
        || matches!(port.activity(), Activity::Stopped | Activity::InHostCall)
}

/// See [`SpeHandle::look`](crate::SpeHandle::look).
pub(super) fn look<T>(port: &Port, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let version = port.version.load(SeqCst);
    let mut outcome = || {
        let is_final = has_reacted(port, version);
        attempt().map(Some).or(is_final.then_some(None))
    };
    if let Some(outcome) = spin(&mut outcome) {
        return outcome;
    }
    let started = Instant::now();
    while started.elapsed() < LONGEST_WAIT {
        // An SPU that only computes reports its progress when it is made to leave its engine.
        port.call_attention();
        std::thread::sleep(NAP);
        if let Some(outcome) = outcome() {
            return outcome;
        }
    }
    port.reacted.store(version, Release);
    attempt()
}
