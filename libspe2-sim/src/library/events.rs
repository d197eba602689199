//! Event handlers: registering for a context's events, and waiting for them.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use libspe2_sys::{
    SPE_EVENT_ALL_EVENTS, SPE_EVENT_IN_MBOX, SPE_EVENT_OUT_INTR_MBOX, SPE_EVENT_SPE_STOPPED,
    SPE_EVENT_TAG_GROUP, SPE_EVENTS_ENABLE, SPE_MAP_PS,
};
use rustix::io::Errno;

use super::Library;
use super::context::{Context, EVENTS_CHANGED};
use crate::call::{Attempt, Call, Incomplete};
use crate::{Result, lock};

/// One event of one context.
struct Registration {
    event: u32,
    /// The program's handle for the context.
    address: u64,
    context: Weak<Context>,
}

impl Registration {
    fn new(event: u32, address: u64, context: &Arc<Context>) -> Registration {
        if event == SPE_EVENT_SPE_STOPPED {
            lock(&context.stops).add_watcher();
        }
        Registration { event, address, context: Arc::downgrade(context) }
    }

    fn matches(&self, events: u32, context: &Arc<Context>) -> bool {
        self.event & events != 0 && self.context.as_ptr() == Arc::as_ptr(context)
    }

    /// If the event is pending, the `data` that the program registered with it.
    fn pending(&self) -> Option<[u8; 8]> {
        let context = self.context.upgrade()?;
        let holds = match self.event {
            SPE_EVENT_OUT_INTR_MBOX => context.handle.has_interrupt(),
            SPE_EVENT_IN_MBOX => context.handle.inbound_free() != 0,
            SPE_EVENT_TAG_GROUP => context.handle.finished_proxy_tags() != 0,
            _ => !lock(&context.stops).is_empty(),
        };
        holds.then(|| lock(&context.event_data)[self.event.ilog2() as usize])
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(context) = self.context.upgrade().filter(|_| self.event == SPE_EVENT_SPE_STOPPED) {
            lock(&context.stops).remove_watcher();
            context.wakeups.run.notify_all();
        }
    }
}

/// An `spe_event_handler_ptr_t`.
#[derive(Default)]
pub(super) struct Handler(Mutex<Vec<Registration>>);

/// An `spe_event_unit_t`, read from the program's memory.
struct EventUnit {
    events: u32,
    address: u64,
    context: Arc<Context>,
    data: [u8; 8],
}

impl Library {
    /// The offset of `data`, which has 8 bytes. `events` and `spe` precede it, and take a word each.
    fn unit_data_offset(&self) -> usize {
        2 * self.process.abi.word_size()
    }

    fn load_unit(&self, unit: u64) -> Result<EventUnit> {
        let address = if unit == 0 { 0 } else { self.process.load_member(unit, 1)? };
        let context = self.contexts.get(address).map_err(|_| Errno::INVAL)?;
        let events = self.process.load(unit, 4)? as u32;
        if context.flags & SPE_EVENTS_ENABLE == 0 || events & !SPE_EVENT_ALL_EVENTS != 0 {
            return Err(Errno::NOTSUP);
        }
        let mut data = [0; 8];
        self.process.memory.read(unit + self.unit_data_offset() as u64, &mut data)?;
        Ok(EventUnit { events, address, context, data })
    }

    pub(super) fn register_events(&self, handler: &Handler, unit: u64) -> Result<u64> {
        let EventUnit { events, address, context, data } = self.load_unit(unit)?;
        if events & SPE_EVENT_TAG_GROUP != 0 && context.flags & SPE_MAP_PS != 0 {
            return Err(Errno::NOTSUP);
        }
        let mut registrations = lock(&handler.0);
        registrations.retain(|registration| registration.context.strong_count() != 0);
        if registrations.iter().any(|registration| registration.matches(events, &context)) {
            return Err(Errno::EXIST);
        }
        for bit in (0..4).filter(|bit| events >> bit & 1 != 0) {
            lock(&context.event_data)[bit] = data;
            registrations.push(Registration::new(1 << bit, address, &context));
        }
        EVENTS_CHANGED.notify_all();
        Ok(0)
    }

    /// Succeeds if at least one of the events was registered. `SPE_EVENT_ALL_EVENTS` always succeeds.
    pub(super) fn deregister_events(&self, handler: &Handler, unit: u64) -> Result<u64> {
        let EventUnit { events, context, .. } = self.load_unit(unit)?;
        let removed = lock(&handler.0).extract_if(.., |entry| entry.matches(events, &context)).count();
        if removed == 0 && events != 0 && events != SPE_EVENT_ALL_EVENTS { Err(Errno::NOENT) } else { Ok(0) }
    }

    pub(super) fn wait_for_events(&self, handler: &Handler, call: &mut Call) -> Attempt {
        let [_, units, max_events, timeout, ..] = call.arguments;
        if units == 0 || (max_events as i32) < 1 {
            return Err(Errno::INVAL.into());
        }
        let change = EVENTS_CHANGED.prepare_wait();
        if timeout as i32 == 0 {
            let contexts: Vec<_> =
                lock(&handler.0).iter().filter_map(|entry| entry.context.upgrade()).collect();
            contexts.iter().for_each(|context| context.handle.await_reaction());
        }
        let count = self.store_pending_events(handler, units, max_events as u32 as usize)?;
        let timeout = u64::try_from(timeout as i32).ok().map(Duration::from_millis);
        call.deadline = call.deadline.or(timeout.map(|timeout| Instant::now() + timeout));
        if count != 0 || call.deadline.is_some_and(|deadline| call.interrupted || Instant::now() >= deadline)
        {
            return Ok(count as u64);
        }
        // A wait with no time-out continues after a signal. `ERESTART` tells the front end to make the call
        // again.
        if call.interrupted {
            Err(Errno::RESTART.into())
        } else {
            Err(Incomplete::WouldBlock(change.until(call.deadline)))
        }
    }

    fn store_pending_events(&self, handler: &Handler, units: u64, max_events: usize) -> Result<usize> {
        let (abi, data_offset) = (self.process.abi, self.unit_data_offset());
        let mut registrations = lock(&handler.0);
        let pending =
            registrations.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.pending()?)));
        let (mut bytes, mut examined) = (Vec::new(), 0);
        for (index, data) in pending.take(max_events) {
            let unit = &mut [0; 24][..data_offset + 8];
            abi.encode(registrations[index].event.into(), &mut unit[..4]);
            abi.encode(registrations[index].address, &mut unit[abi.word_size()..data_offset]);
            unit[data_offset..].copy_from_slice(&data);
            bytes.extend_from_slice(unit);
            examined = index + 1;
        }
        // For fairness, the events that did not fit are examined first next time.
        let count = bytes.len() / (data_offset + 8);
        if count == max_events {
            registrations.rotate_left(examined);
        }
        drop(registrations);
        self.process.memory.write(units, &bytes).map(|()| count)
    }

    pub(super) fn read_stop_info(&self, context: &Context, to: u64) -> Result<u64> {
        if context.flags & SPE_EVENTS_ENABLE == 0 {
            return Err(Errno::NOTSUP);
        }
        if to == 0 {
            return Err(Errno::INVAL);
        }
        let info = lock(&context.stops).pop().ok_or(Errno::AGAIN)?;
        context.wakeups.run.notify_all();
        info.store(self.process, to).map(|()| 0)
    }
}
