//! Event handlers, and the records of how runs ended.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use libspe2_sys::*;
use rustix::io::Errno;

use super::context::Context;
use super::run::StopInfo;
use super::{Attempt, Call, Library, Refusal};
use crate::futex::Bell;
use crate::{Result, lock};

/// As many records as fit in the pipe in which libspe2 keeps them.
const MAX_RECORDS: usize = 65536 / 24;

/// Rung whenever an event may have come about.
pub(super) static BELL: Bell = Bell::new();

/// A context's unread records.
#[derive(Default)]
pub(super) struct Stops {
    records: VecDeque<StopInfo>,
    /// Registrations of `SPE_EVENT_SPE_STOPPED`. With none, only the latest record is kept.
    watchers: usize,
}

impl Stops {
    pub(super) fn is_full(&self) -> bool {
        self.watchers != 0 && self.records.len() >= MAX_RECORDS
    }

    pub(super) fn record(&mut self, info: StopInfo) {
        if self.watchers == 0 {
            self.records.clear();
        }
        self.records.push_back(info);
        BELL.ring();
    }
}

/// One event of one context.
struct Registration {
    event: u32,
    /// The context as the program knows it.
    address: u64,
    context: Weak<Context>,
}

impl Registration {
    fn new(event: u32, address: u64, context: &Arc<Context>) -> Registration {
        if event == SPE_EVENT_SPE_STOPPED {
            let mut stops = lock(&context.stops);
            if stops.watchers == 0 {
                stops.records.clear();
            }
            stops.watchers += 1;
        }
        Registration { event, address, context: Arc::downgrade(context) }
    }

    fn is_among(&self, events: u32, context: &Arc<Context>) -> bool {
        self.event & events != 0 && self.context.as_ptr() == Arc::as_ptr(context)
    }

    /// The program's `data`, while the event's condition holds.
    fn pending(&self) -> Option<[u8; 8]> {
        let context = self.context.upgrade()?;
        let holds = match self.event {
            SPE_EVENT_OUT_INTR_MBOX => context.handle.has_interrupt(),
            SPE_EVENT_IN_MBOX => context.handle.inbound_free() != 0,
            SPE_EVENT_TAG_GROUP => context.handle.finished_proxy_tags() != 0,
            _ => !lock(&context.stops).records.is_empty(),
        };
        holds.then(|| lock(&context.event_data)[self.event.ilog2() as usize])
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(context) = self.context.upgrade().filter(|_| self.event == SPE_EVENT_SPE_STOPPED) {
            lock(&context.stops).watchers -= 1;
            context.bells.run.ring();
        }
    }
}

#[derive(Default)]
pub(super) struct Handler(Mutex<Vec<Registration>>);

/// What an `spe_event_unit_t` names.
struct Unit {
    events: u32,
    address: u64,
    context: Arc<Context>,
    data: [u8; 8],
}

impl Library {
    /// The members of a unit are a word apart, and `data`, the last, has 8 bytes.
    fn unit_data_offset(&self) -> usize {
        2 * self.process.abi.word_size()
    }

    fn load_unit(&self, unit: u64) -> Result<Unit> {
        let address = if unit == 0 { 0 } else { self.process.load_member(unit, 1)? };
        let context = self.contexts.get(address).map_err(|_| Errno::INVAL)?;
        let events = self.process.load(unit, 4)? as u32;
        if context.flags & SPE_EVENTS_ENABLE == 0 || events & !SPE_EVENT_ALL_EVENTS != 0 {
            return Err(Errno::NOTSUP);
        }
        let mut data = [0; 8];
        self.process.memory.read(unit + self.unit_data_offset() as u64, &mut data)?;
        Ok(Unit { events, address, context, data })
    }

    pub(super) fn register_events(&self, handler: &Handler, unit: u64) -> Result<u64> {
        let Unit { events, address, context, data } = self.load_unit(unit)?;
        if events & SPE_EVENT_TAG_GROUP != 0 && context.flags & SPE_MAP_PS != 0 {
            return Err(Errno::NOTSUP);
        }
        let mut registrations = lock(&handler.0);
        registrations.retain(|registration| registration.context.strong_count() != 0);
        if registrations.iter().any(|registration| registration.is_among(events, &context)) {
            return Err(Errno::EXIST);
        }
        for bit in (0..4).filter(|bit| events >> bit & 1 != 0) {
            lock(&context.event_data)[bit] = data;
            registrations.push(Registration::new(1 << bit, address, &context));
        }
        BELL.ring();
        Ok(0)
    }

    /// It is enough that one of the events was registered, so `SPE_EVENT_ALL_EVENTS` removes whatever was.
    pub(super) fn deregister_events(&self, handler: &Handler, unit: u64) -> Result<u64> {
        let Unit { events, context, .. } = self.load_unit(unit)?;
        let removed = lock(&handler.0).extract_if(.., |entry| entry.is_among(events, &context)).count();
        if removed == 0 && events != 0 && events != SPE_EVENT_ALL_EVENTS { Err(Errno::NOENT) } else { Ok(0) }
    }

    pub(super) fn wait_for_events(&self, handler: &Handler, call: &mut Call<'_>) -> Attempt {
        let [_, units, most, timeout, ..] = call.arguments;
        if units == 0 || (most as i32) < 1 {
            return Err(Errno::INVAL.into());
        }
        let change = BELL.next_ring();
        if timeout as i32 == 0 {
            let contexts: Vec<_> =
                lock(&handler.0).iter().filter_map(|entry| entry.context.upgrade()).collect();
            contexts.iter().for_each(|context| context.handle.await_reaction());
        }
        let count = self.store_pending_events(handler, units, most as u32 as usize)?;
        let timeout = u64::try_from(timeout as i32).ok().map(Duration::from_millis);
        call.deadline = call.deadline.or(timeout.map(|timeout| Instant::now() + timeout));
        if count != 0 || call.deadline.is_some_and(|deadline| call.interrupted || Instant::now() >= deadline)
        {
            return Ok(count as u64);
        }
        // A wait with no time-out goes on after a signal, so its front end is to start it again.
        if call.interrupted {
            Err(Errno::RESTART.into())
        } else {
            Err(Refusal::NotYet(change.until(call.deadline)))
        }
    }

    fn store_pending_events(&self, handler: &Handler, units: u64, most: usize) -> Result<usize> {
        let (abi, data_offset) = (self.process.abi, self.unit_data_offset());
        let mut registrations = lock(&handler.0);
        let pending =
            registrations.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.pending()?)));
        let (mut bytes, mut examined) = (Vec::new(), 0);
        for (index, data) in pending.take(most) {
            let unit = &mut [0; 24][..data_offset + 8];
            abi.encode(registrations[index].event.into(), &mut unit[..4]);
            abi.encode(registrations[index].address, &mut unit[abi.word_size()..data_offset]);
            unit[data_offset..].copy_from_slice(&data);
            bytes.extend_from_slice(unit);
            examined = index + 1;
        }
        // Events that were left out come first next time.
        let count = bytes.len() / (data_offset + 8);
        if count == most {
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
        let info = lock(&context.stops).records.pop_front().ok_or(Errno::AGAIN)?;
        context.bells.run.ring();
        info.store(&self.process, to).map(|()| 0)
    }
}
