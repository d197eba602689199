//! Lists of events.

use std::ops::Deref;
use std::{slice, vec};

use crate::{Event, Result};

/// Events to wait for, or to give to [`Queue::after`](crate::Queue::after) or
/// [`Profile::new`](crate::Profile::new). It dereferences to a slice.
#[derive(Clone, Debug, Default)]
pub struct WaitList(Vec<Event>);

impl WaitList {
    /// An empty list.
    pub fn new() -> WaitList {
        WaitList::default()
    }

    /// Adds one event. [`extend`](Extend::extend) adds many.
    pub fn push(&mut self, event: impl AsRef<Event>) {
        self.0.push(event.as_ref().clone());
    }

    /// Forgets all its events.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Waits until all its events have ended, and gives the error of the first in the list that failed.
    pub fn wait(&self) -> Result<()> {
        self.iter().for_each(Event::flush);
        self.iter().try_for_each(|event| event.await_end(None).map(drop))?;
        self.iter().map(Event::wait).fold(Ok(()), Result::and)
    }
}

impl Deref for WaitList {
    type Target = [Event];

    fn deref(&self) -> &[Event] {
        &self.0
    }
}

impl<E: AsRef<Event>> Extend<E> for WaitList {
    fn extend<I: IntoIterator<Item = E>>(&mut self, events: I) {
        events.into_iter().for_each(|event| self.push(event));
    }
}

impl<E: AsRef<Event>> FromIterator<E> for WaitList {
    fn from_iter<I: IntoIterator<Item = E>>(events: I) -> WaitList {
        let mut list = WaitList::new();
        list.extend(events);
        list
    }
}

impl IntoIterator for WaitList {
    type Item = Event;
    type IntoIter = vec::IntoIter<Event>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a WaitList {
    type Item = &'a Event;
    type IntoIter = slice::Iter<'a, Event>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
