//! Writes, reads, copies and fills. Buffers are in main storage, so a host thread does these.

use std::fmt;

use crossbeam_channel::Receiver;
use ppu_host::internal::address;

use crate::event::graph::Work;
use crate::service_thread::Inbox;
use crate::{Buffer, CommandType, Error, Event, Plain, Queue, Result, Status};

/// The bytes that a copy or a fill moves at a time: few enough to stay in the host's cache.
const CHUNK: usize = 1 << 16;

pub(crate) type Transfer = Box<dyn FnOnce() -> ppu_host::Result<()> + Send>;

/// The body of a device's thread for transfers.
pub(crate) fn serve(transfers: Inbox<(Event, Transfer)>) {
    for (event, transfer) in transfers {
        event.advance(Status::Running);
        event.end(transfer().map_err(Error::Host));
    }
}

/// The elements that a [`Queue::read`] will give. As an event, it can be put in a wait list.
#[must_use = "`wait` gives the elements"]
pub struct Readback<T> {
    event: Event,
    elements: Receiver<Vec<T>>,
}

impl<T> Readback<T> {
    /// The event of the read.
    pub fn event(&self) -> Event {
        self.event.clone()
    }

    /// Waits for the read, and gives what the buffer held then.
    pub fn wait(self) -> Result<Vec<T>> {
        self.event.wait()?;
        self.elements.try_recv().map_err(|_| Error::Abandoned)
    }
}

impl<T> AsRef<Event> for Readback<T> {
    fn as_ref(&self) -> &Event {
        &self.event
    }
}

impl<T> fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Readback").field(&self.event).finish()
    }
}

/// Each of these acts on a whole buffer. For a part, pass a [`slice`](Buffer::slice).
impl Queue {
    /// Replaces the elements of `buffer` with as many `values`, which may be native numbers.
    pub fn write<T: Plain>(
        &self,
        buffer: &Buffer<T>,
        values: impl IntoIterator<Item: Into<T>>,
    ) -> Result<Event> {
        let (buffer, len) = (self.retain(buffer)?, buffer.len());
        let mut source = values.into_iter();
        let size_hint = source.size_hint();
        let values: Vec<T> = source.by_ref().take(len).map(Into::into).collect();
        if values.len() < len {
            return Err(length_mismatch("write", values.len(), len));
        } else if source.next().is_some() {
            // The values may never end, so they cannot be counted.
            return Err(match size_hint {
                (least, Some(most)) if least == most => length_mismatch("write", most, len),
                _ => length_mismatch("write", format_args!("more than {len}"), len),
            });
        }
        Ok(self.transfer(CommandType::Write, move || buffer.write(0, &values)))
    }

    /// Takes a copy of the elements of `buffer`.
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Readback<T>> {
        let buffer = self.retain(buffer)?;
        let (sender, elements) = crossbeam_channel::bounded(1);
        let event = self.transfer(CommandType::Read, move || {
            let _ = sender.send(buffer.to_vec());
            Ok(())
        });
        Ok(Readback { event, elements })
    }

    /// Replaces the elements of `target` with those of `source`, which has as many. The two may overlap.
    pub fn copy<T: Plain>(&self, source: &Buffer<T>, target: &Buffer<T>) -> Result<Event> {
        let machine = self.device().machine();
        let backwards = address(machine, source)? < address(machine, target)?;
        if source.len() != target.len() {
            return Err(length_mismatch("copy", source.len(), target.len()));
        }
        let (source, target) = (source.cast::<u8>()?, target.cast::<u8>()?);
        Ok(self.transfer(CommandType::Copy, move || {
            let (len, chunks) = (source.len(), source.len().div_ceil(CHUNK));
            let mut bytes = vec![0; CHUNK.min(len)];
            (0..chunks).try_for_each(|done| {
                let start = CHUNK * if backwards { chunks - 1 - done } else { done };
                let chunk = &mut bytes[..CHUNK.min(len - start)];
                source.read(start, chunk)?;
                target.write(start, chunk)
            })
        }))
    }

    /// Sets every element of `buffer` to `value`.
    pub fn fill<T: Plain>(&self, buffer: &Buffer<T>, value: impl Into<T>) -> Result<Event> {
        let (buffer, value) = (self.retain(buffer)?, value.into());
        Ok(self.transfer(CommandType::Fill, move || {
            let (len, step) = (buffer.len(), CHUNK.div_ceil(size_of::<T>().max(1)));
            let chunk = vec![value; step.min(len)];
            (0..len).step_by(step).try_for_each(|start| buffer.write(start, &chunk[..step.min(len - start)]))
        }))
    }

    /// Clones the handle to `buffer`, or fails if it belongs to another machine.
    fn retain<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Buffer<T>> {
        address(self.device().machine(), buffer)?;
        Ok(buffer.clone())
    }

    fn transfer(
        &self,
        command_type: CommandType,
        transfer: impl FnOnce() -> ppu_host::Result<()> + Send + 'static,
    ) -> Event {
        self.enqueue(command_type, Work::Transfer(Box::new(transfer)))
    }
}

fn length_mismatch(verb: &str, given: impl fmt::Display, len: usize) -> Error {
    Error::Invalid(format!(
        "cannot {verb} {given} elements to a buffer of {len}\n  help: `slice` gives a part of a buffer"
    ))
}
