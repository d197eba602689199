//! A thread that is sent work until it is closed.

use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};
use ppu_host::internal::{join, lock};

use crate::{Error, Result};

/// A thread and the channel that feeds it. The thread ends on [`close`](Self::close), even while references
/// to this remain.
pub(crate) struct ServiceThread<T>(Mutex<Option<(Sender<T>, JoinHandle<()>)>>);

impl<T: Send + 'static> ServiceThread<T> {
    /// `serve` must return soon after its channel has closed.
    pub(crate) fn spawn(
        name: &str,
        serve: impl FnOnce(Receiver<T>) + Send + 'static,
    ) -> Result<ServiceThread<T>> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let thread = thread::Builder::new().name(name.into()).spawn(move || serve(receiver));
        let thread = thread.map_err(|cause| Error::Thread(cause.into()))?;
        Ok(ServiceThread(Mutex::new(Some((sender, thread)))))
    }

    /// Gives `work` back if the thread has been closed.
    pub(crate) fn send(&self, work: T) -> Result<(), T> {
        match &*lock(&self.0) {
            Some((sender, _)) => sender.send(work).map_err(|refused| refused.0),
            None => Err(work),
        }
    }

    /// Refuses more work, and waits for the thread.
    pub(crate) fn close(&self) {
        let open = lock(&self.0).take();
        if let Some((sender, thread)) = open {
            drop(sender);
            join(thread);
        }
    }
}
