//! The shared memory through which one call passes, and the protocol by which client and server take turns.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use crate::futex::{self, Interrupted};
use crate::host::Returned;

/// The most calls that can be under way at once.
pub(crate) const SLOTS: usize = 1024;

/// The values of [`Slot::state`], which say whether the client or the server owns the slot.
pub(crate) mod state {
    /// Free, with no server thread.
    pub(crate) const UNSERVED: u32 = 0;
    /// Free, with a server thread waiting.
    pub(crate) const FREE: u32 = 1;
    /// A client is writing its call.
    pub(crate) const CLAIMED: u32 = 2;
    /// The server owns it. It holds a call, or the result of an upcall.
    pub(crate) const SERVER: u32 = 3;
    /// The client owns it. It holds a C function for the client to call.
    pub(crate) const UPCALL: u32 = 4;
    /// The client owns it. It holds the call's result.
    pub(crate) const DONE: u32 = 5;
}

/// A big-endian word that client and server may access at the same time.
#[repr(transparent)]
pub(crate) struct SharedU32(AtomicU32);

impl SharedU32 {
    pub(crate) fn get(&self) -> u32 {
        u32::from_be(self.0.load(SeqCst))
    }

    pub(crate) fn replace(&self, value: u32) -> u32 {
        u32::from_be(self.0.swap(value.to_be(), SeqCst))
    }

    pub(crate) fn compare_and_set(&self, from: u32, to: u32) -> bool {
        self.0.compare_exchange(from.to_be(), to.to_be(), SeqCst, SeqCst).is_ok()
    }

    pub(crate) fn wake_all(&self) {
        futex::wake_all(&self.0);
    }

    pub(crate) fn sleep_while(&self, value: u32, timeout: Option<Duration>) -> Result<(), Interrupted> {
        futex::wait(&self.0, value.to_be(), timeout)
    }
}

/// A big-endian doubleword that only the slot's current owner accesses.
#[repr(transparent)]
pub(crate) struct SharedU64(AtomicU64);

impl SharedU64 {
    pub(crate) fn get(&self) -> u64 {
        u64::from_be(self.0.load(Relaxed))
    }

    pub(crate) fn set(&self, value: u64) {
        self.0.store(value.to_be(), Relaxed);
    }
}

/// The state of one call: `struct slot` of `guest/shim.h`. An unused slot is all zeroes.
#[repr(C, align(128))]
pub(crate) struct Slot {
    pub(crate) state: SharedU32,
    /// Each side sets its flag before it sleeps, so that the other knows to wake it.
    pub(crate) client_asleep: SharedU32,
    pub(crate) server_asleep: SharedU32,
    /// Set by the client after a signal handler has run, or when it is cancelled or leaves by `longjmp`.
    pub(crate) interrupted: SharedU32,
    /// Set by a client that claimed a slot with no server thread.
    pub(crate) wants_server: SharedU32,
    pub(crate) errno: SharedU32,
    /// In a call, the function's number. In an upcall, the C function's address, or 0 to look `name` up with
    /// `dlsym`. In a reply to either, the result.
    pub(crate) value: SharedU64,
    arguments: [SharedU64; 7],
    name: [AtomicU8; 40],
}

impl Slot {
    pub(crate) fn name(&self) -> [u8; 40] {
        self.name.each_ref().map(|byte| byte.load(Relaxed))
    }

    pub(crate) fn arguments(&self) -> [u64; 7] {
        self.arguments.each_ref().map(SharedU64::get)
    }

    /// Writes a call or an upcall. `name` is the symbol to look up, or empty.
    pub(crate) fn fill(&self, function: u64, name: &str, arguments: &[u64]) {
        self.value.set(function);
        self.name.iter().zip(name.bytes().chain([0])).for_each(|(cell, byte)| cell.store(byte, Relaxed));
        self.arguments.iter().zip(arguments).for_each(|(cell, &argument)| cell.set(argument));
    }

    pub(crate) fn set_result(&self, Returned { value, errno }: Returned) {
        self.value.set(value);
        self.errno.replace(errno as u32);
    }

    pub(crate) fn result(&self) -> Returned {
        Returned { value: self.value.get(), errno: self.errno.get() as i32 }
    }

    /// Moves to `state`, and wakes the slot's new owner if it is asleep.
    pub(crate) fn hand_over(&self, state: u32) {
        self.state.replace(state);
        let asleep = if state == state::SERVER { &self.server_asleep } else { &self.client_asleep };
        if asleep.replace(0) != 0 {
            self.state.wake_all();
        }
    }

    /// Waits for the client to hand the slot over, and returns whether it did. It gives up after `timeout`,
    /// or on a spurious wake-up.
    pub(super) fn wait_for_client(&self, timeout: Option<Duration>) -> bool {
        let is_server_turn = || self.state.get() == state::SERVER;
        if !futex::spin(is_server_turn) {
            self.server_asleep.replace(1);
            let seen = self.state.get();
            if seen != state::SERVER {
                let _ = self.state.sleep_while(seen, timeout);
            }
        }
        is_server_turn()
    }
}
