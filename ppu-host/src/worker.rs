//! A background thread that ends with its owner.

use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

use crate::{Error, Result};

/// Dropping it closes the thread's channel, and waits for the thread.
pub(crate) struct Worker(Option<(Sender<()>, JoinHandle<()>)>);

impl Worker {
    /// Nothing is ever sent on the channel that `work` is given. `work` must return soon after it closes.
    pub(crate) fn spawn(name: String, work: impl FnOnce(Receiver<()>) + Send + 'static) -> Result<Worker> {
        let (sender, closed) = crossbeam_channel::bounded(0);
        let thread = thread::Builder::new().name(name).spawn(move || work(closed));
        Ok(Worker(Some((sender, thread.map_err(Error::system("start a thread"))?))))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            crate::join(thread);
        }
    }
}
