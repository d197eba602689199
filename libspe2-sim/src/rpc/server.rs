//! The server: one thread for each slot in use, which carries out the calls that are posted there.

use std::sync::{Arc, Mutex, OnceLock};

use rustix::io::Errno;

use super::slot::{SLOTS, Slot, state};
use crate::call::{Call, Function};
use crate::host::{Exit, Process, Returned, Scratch, Thread, Waker, set_served_thread};
use crate::kernel::Interface;
use crate::threads::{IDLE_TIMEOUT, spawn};
use crate::{lock, print_error};

/// Gives a client's thread the C functions that it cannot call by itself.
pub(crate) type Adapter = fn(Arc<dyn Thread>, &'static Process) -> Arc<dyn Thread>;

/// The program's thread whose call is in a slot, as the server reaches it.
struct RemoteThread {
    slot: &'static Slot,
    waker: Mutex<Option<Waker>>,
    /// Kept between calls, since each `malloc` costs an upcall.
    scratch: Mutex<Scratch>,
}

impl RemoteThread {
    fn upcall(&self, function: u64, name: &str, arguments: &[u64]) -> Returned {
        self.slot.fill(function, name, arguments);
        self.slot.hand_over(state::UPCALL);
        while !self.slot.wait_for_client(None) {}
        self.slot.result()
    }

    /// The body of a server thread. It returns once the slot has been free for [`IDLE_TIMEOUT`].
    fn serve(self: Arc<RemoteThread>, interface: &'static dyn Interface, adapt: Adapter) {
        let slot = self.slot;
        let thread = adapt(self, &interface.kernel().process);
        set_served_thread(thread.clone());
        loop {
            while !slot.wait_for_client(Some(IDLE_TIMEOUT)) {
                if slot.state.compare_and_set(state::FREE, state::UNSERVED) {
                    return;
                }
            }
            slot.set_result(match Function::from_number(slot.value.get()) {
                Some(function) => complete(
                    interface,
                    Call::new(function, slot.arguments(), slot.errno.get() as i32),
                    &thread,
                ),
                None => Returned::failure(Errno::NOSYS),
            });
            slot.hand_over(state::DONE);
        }
    }

    fn wake_if_interrupted(&self) {
        if let Some(wake) = &*lock(&self.waker)
            && self.is_interrupted()
        {
            wake();
        }
    }
}

/// Attempts `call` until it has a result, sleeping between attempts.
fn complete(interface: &'static dyn Interface, mut call: Call, thread: &Arc<dyn Thread>) -> Returned {
    let blocked_calls = &interface.kernel().blocked_calls;
    loop {
        let wait = match interface.attempt(&mut call, thread) {
            Ok(returned) => return returned,
            Err(wait) => wait,
        };
        thread.on_interruption(Some(Box::new(move || wait.source.notify_all())));
        let key = blocked_calls.insert(&call);
        let _ = wait.sleep();
        blocked_calls.remove(key);
        thread.on_interruption(None);
        call.interrupted = thread.is_interrupted();
    }
}

impl Thread for RemoteThread {
    fn look_up(&self, name: &str) -> u64 {
        self.upcall(0, name, &[]).value
    }

    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned {
        self.upcall(function, "", arguments)
    }

    fn is_interrupted(&self) -> bool {
        self.slot.interrupted.get() != 0
    }

    fn interrupt(&self) {
        self.slot.interrupted.replace(1);
        self.wake_if_interrupted();
    }

    fn on_interruption(&self, waker: Option<Waker>) {
        *lock(&self.waker) = waker;
        self.wake_if_interrupted();
    }

    fn scratch(&self) -> Option<&Mutex<Scratch>> {
        Some(&self.scratch)
    }
}

/// The slots of one program, and the threads that serve them.
pub(crate) struct Server {
    pub(crate) slots: &'static [Slot; SLOTS],
    callers: Vec<OnceLock<Arc<RemoteThread>>>,
    interface: &'static dyn Interface,
    adapt: Adapter,
}

impl Server {
    pub(crate) fn new(
        slots: &'static [Slot; SLOTS],
        interface: &'static dyn Interface,
        adapt: Adapter,
    ) -> Server {
        Server { slots, callers: vec![OnceLock::new(); SLOTS], interface, adapt }
    }

    /// Starts a server thread if the slot's `wants_server` is set, and wakes its call if `interrupted` is.
    pub(crate) fn handle_flags(&self, index: usize) {
        let (slot, interface, adapt) = (&self.slots[index], self.interface, self.adapt);
        let caller = || {
            let new = || Arc::new(RemoteThread { slot, waker: Mutex::default(), scratch: Mutex::default() });
            self.callers[index].get_or_init(new)
        };
        if slot.wants_server.get() != 0 && slot.wants_server.replace(0) != 0 {
            let caller = caller().clone();
            if let Err(error) = spawn("libspe2", move || caller.serve(interface, adapt)) {
                print_error(format_args!("cannot start a thread for an SPE: {error}"));
                interface.kernel().end(Exit::FAULT);
            }
        }
        if slot.interrupted.get() != 0 {
            caller().wake_if_interrupted();
        }
    }
}
