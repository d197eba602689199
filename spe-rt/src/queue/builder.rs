//! The settings of a queue.

use crate::{Device, Queue};

/// The settings for a new [`Queue`]. [`Device::queue_builder`] creates one.
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueBuilder {
    pub(super) device: Device,
    pub(super) name: String,
    pub(super) capacity: usize,
    pub(super) in_order: bool,
    pub(super) batched: bool,
    pub(super) records: bool,
}

impl QueueBuilder {
    pub(crate) fn new(device: Device) -> QueueBuilder {
        QueueBuilder {
            device,
            name: "queue".into(),
            capacity: 1024,
            in_order: true,
            batched: false,
            records: false,
        }
    }

    /// Names its rows in a [timeline](crate::Profile::timeline).
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Lets commands run as soon as their wait lists and the last barrier allow, and at the same time.
    pub fn out_of_order(mut self) -> Self {
        self.in_order = false;
        self
    }

    /// Sets how many commands may be unfinished before an enqueue waits; 1,024 by default. It is clamped to
    /// the range 1 to 1,048,576.
    pub fn capacity(mut self, commands: usize) -> Self {
        self.capacity = commands.clamp(1, 1 << 20);
        self
    }

    /// Holds commands back until [`Queue::flush`]. They are also flushed when the queue is full or dropped,
    /// and when the host or another queue waits for one of them.
    pub fn batched(mut self) -> Self {
        self.batched = true;
        self
    }

    /// Keeps every command's event until [`Queue::take_events`].
    pub fn record(mut self) -> Self {
        self.records = true;
        self
    }

    /// Creates the queue.
    pub fn build(self) -> Queue {
        Queue::new(self)
    }
}
