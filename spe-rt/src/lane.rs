//! A thread that is sent work until it is closed.

use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};
use ppu_host::internal::{join, lock};

use crate::{Error, Result};

/// Anybody may keep one: its thread ends on [`close`](Self::close), however many do.
pub(crate) struct Lane<T>(Mutex<Option<(Sender<T>, JoinHandle<()>)>>);

impl<T: Send + 'static> Lane<T> {
    /// `serve` must return soon after its channel has closed.
    pub(crate) fn spawn(name: &str, serve: impl FnOnce(Receiver<T>) + Send + 'static) -> Result<Lane<T>> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let thread = thread::Builder::new().name(name.into()).spawn(move || serve(receiver));
        let thread = thread.map_err(|cause| Error::Thread(cause.into()))?;
        Ok(Lane(Mutex::new(Some((sender, thread)))))
    }

    /// Gives `work` back if the lane is closed.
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
