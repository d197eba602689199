//! A thread that sleeps in libspe2's event handler until a mailbox changes.

use std::sync::Arc;
use std::thread;

use crossbeam_channel::TryRecvError;
use libspe2_sys::{SPE_EVENT_OUT_INTR_MBOX, spe_event_handler_ptr_t, spe_event_unit_t};

use super::device::HardwareSpe;
use super::{LONGEST_POLL, checked, last_error};
use crate::Result;
use crate::backend::Device;
use crate::worker::Worker;

/// The time-out of each wait, after which the thread checks for shutdown and for room in the inbound mailbox.
/// Room is polled because libspe2's event for it is level-triggered, and would never let the thread sleep.
const WAIT_MILLISECONDS: i32 = 20;

struct Handler {
    spe: Arc<HardwareSpe>,
    raw: spe_event_handler_ptr_t,
}

// SAFETY: libspe2 lets any thread use a handler.
unsafe impl Send for Handler {}

impl Handler {
    fn new(spe: Arc<HardwareSpe>) -> Result<Handler> {
        // SAFETY: the call takes no arguments.
        let raw = unsafe { spe.library.spe_event_handler_create() };
        if raw.is_null() {
            return Err(last_error("create an event handler"));
        }
        let handler = Handler { spe, raw };
        // SAFETY: the handler keeps the context alive, and the unit is copied.
        let registered = unsafe { handler.spe.library.spe_event_handler_register(raw, &mut handler.unit()) };
        checked(registered, "register for an SPE's events").map(|_| handler)
    }

    fn unit(&self) -> spe_event_unit_t {
        spe_event_unit_t { events: SPE_EVENT_OUT_INTR_MBOX, spe: self.spe.raw, ..Default::default() }
    }

    /// Waits for an event or the time-out. Returns `false` on an error.
    fn wait(&self) -> bool {
        // SAFETY: there is room for the one unit that is asked for.
        unsafe { self.spe.library.spe_event_wait(self.raw, &mut self.unit(), 1, WAIT_MILLISECONDS) >= 0 }
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        // SAFETY: nobody waits on the handler any more, and its context still lives.
        unsafe {
            self.spe.library.spe_event_handler_deregister(self.raw, &mut self.unit());
            self.spe.library.spe_event_handler_destroy(self.raw);
        }
    }
}

pub(super) fn spawn(spe: Arc<HardwareSpe>, changed: Arc<dyn Fn() -> bool + Send + Sync>) -> Result<Worker> {
    let name = format!("SPE {} events", spe.id());
    let handler = Handler::new(spe)?;
    Worker::spawn(name, move |closed| {
        while closed.try_recv() == Err(TryRecvError::Empty) {
            if changed() || !handler.wait() {
                thread::sleep(LONGEST_POLL);
            }
        }
    })
}
