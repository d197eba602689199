//! A thread that is sent work until it is closed.
//!
//! From the moment that it is sent something until it has run out of work, the machine counts it as a thread that
//! may end a wait. While it is idle, it prevents no report of a deadlock.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use ppu_host::internal::{join, lock};

use crate::{Error, Machine, Result, waiting};

/// A thread and the channel that feeds it. The thread ends on [`close`](Self::close), even while references
/// to this remain.
pub(crate) struct ServiceThread<T>(Arc<Shared<T>>);

struct Shared<T> {
    machine: Machine,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// Present until it is closed.
    open: Option<(Sender<T>, JoinHandle<()>)>,
    /// The guard of [`Machine::begin_work`], unless the thread is idle or has ended.
    work: Option<Box<dyn Any + Send + Sync>>,
    /// Whether the thread waits on the machine as well as on its channel.
    needs_notification: bool,
}

impl<T: Send + 'static> ServiceThread<T> {
    /// `serve` must return soon after its inbox has closed.
    pub(crate) fn spawn(
        machine: &Machine,
        name: &str,
        serve: impl FnOnce(Inbox<T>) + Send + 'static,
    ) -> Result<ServiceThread<T>> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let state = Mutex::new(State { open: None, work: None, needs_notification: false });
        let shared = Arc::new(Shared { machine: machine.clone(), state });
        let inbox = Inbox { receiver, shared: shared.clone() };
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            inbox.shared.machine.note_service_thread();
            serve(inbox);
        });
        lock(&shared.state).open = Some((sender, thread.map_err(|cause| Error::Thread(cause.into()))?));
        Ok(ServiceThread(shared))
    }

    /// Gives `message` back if the thread has been closed.
    pub(crate) fn send(&self, message: T) -> Result<(), T> {
        let Shared { machine, state } = &*self.0;
        let State { open: Some((sender, _)), work, needs_notification } = &mut *lock(state) else {
            return Err(message);
        };
        sender.send(message).map_err(|refused| refused.0)?;
        work.get_or_insert_with(|| machine.begin_work());
        if *needs_notification {
            machine.notify();
        }
        Ok(())
    }
}

impl<T> ServiceThread<T> {
    /// Refuses more work, and waits for the thread.
    pub(crate) fn close(&self) {
        let Shared { machine, state } = &*self.0;
        let Some((sender, thread)) = lock(state).open.take() else { return };
        drop(sender);
        machine.notify();
        if thread.thread().id() != thread::current().id() {
            machine.await_service(|| lock(state).work.is_none());
        }
        join(thread);
    }
}

impl<T> Drop for ServiceThread<T> {
    fn drop(&mut self) {
        self.close();
    }
}

/// The thread's end of its channel. As an iterator, it waits for each message.
pub(crate) struct Inbox<T> {
    receiver: Receiver<T>,
    shared: Arc<Shared<T>>,
}

impl<T> Inbox<T> {
    /// For a thread that waits on the machine, which the next message then notifies.
    pub(crate) fn try_next(&self) -> Result<T, TryRecvError> {
        let mut state = lock(&self.shared.state);
        let message = self.receiver.try_recv();
        state.needs_notification = message.is_err();
        message
    }
}

impl<T> Iterator for Inbox<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let mut state = lock(&self.shared.state);
        state.needs_notification = false;
        match self.receiver.try_recv() {
            Err(TryRecvError::Empty) => state.work = None,
            message => return message.ok(),
        }
        drop(state);
        let message = waiting::poll(|| self.receiver.try_recv().ok()).or_else(|| self.receiver.recv().ok());
        lock(&self.shared.state).work.get_or_insert_with(|| self.shared.machine.begin_work());
        message
    }
}

impl<T> Drop for Inbox<T> {
    fn drop(&mut self) {
        // The work lasts until the thread that closes this one has been woken.
        let _work = lock(&self.shared.state).work.take();
        self.shared.machine.notify();
    }
}
