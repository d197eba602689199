//! Events that the host completes or fails.

use super::Origin;
use super::graph::Work;
use crate::{CommandType, Device, Error, Event, Status};

/// A handle that completes or fails an event. [`Device::user_event`] creates one.
///
/// Dropping it fails the event with [`Error::Abandoned`], so that nothing waits for ever.
#[derive(Debug)]
#[must_use = "dropping it fails the event"]
pub struct UserEvent(Event);

impl UserEvent {
    pub(crate) fn new(device: &Device) -> UserEvent {
        let origin = Origin { threads: device.threads().clone(), queue: "host".into() };
        let event = Event::new(origin, CommandType::User, Work::Nothing, None, None);
        event.advance(Status::Submitted);
        UserEvent(event)
    }

    /// The event, to wait for.
    pub fn event(&self) -> Event {
        self.0.clone()
    }

    /// Completes the event, so that commands which wait for it can run.
    pub fn complete(self) {
        self.0.machine().note_caller();
        self.0.end(Ok(()));
    }

    /// Fails the event with [`Error::User`], and thereby the commands that wait for it.
    pub fn fail(self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) {
        self.0.machine().note_caller();
        self.0.end(Err(Error::User(cause.into().into())));
    }
}

impl AsRef<Event> for UserEvent {
    fn as_ref(&self) -> &Event {
        &self.0
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        self.0.end(Err(Error::Abandoned));
    }
}
