//! The SPU's event facility and decrementer.

/// Events are edges: each sets a pending bit, which stays until it is acknowledged.
#[derive(Default)]
pub(crate) struct Events {
    pub(crate) pending: u32,
    pub(crate) mask: u32,
    /// The count of `SPU_RdEventStat`.
    pub(crate) ready: bool,
}

impl Events {
    pub(crate) fn raise(&mut self, events: u32) {
        self.pending |= events;
        self.ready |= events & self.mask != 0;
    }

    pub(crate) fn read(&mut self) -> Option<u32> {
        std::mem::take(&mut self.ready).then_some(self.pending & self.mask)
    }

    pub(crate) fn set_mask(&mut self, mask: u32) {
        self.mask = mask;
        self.raise(self.pending);
    }

    pub(crate) fn acknowledge(&mut self, events: u32) {
        self.pending &= !events;
        self.raise(self.pending);
    }
}

/// Times are in ticks of the time base.
#[derive(Default)]
pub(crate) struct Decrementer {
    /// The value at `since`.
    value: u32,
    since: u64,
    /// When the top bit next goes from 0 to 1; `None` while it is stopped.
    pub(crate) next_event: Option<u64>,
}

impl Decrementer {
    pub(crate) fn read(&self, now: u64) -> u32 {
        let elapsed = if self.next_event.is_some() { now.saturating_sub(self.since) } else { 0 };
        self.value.wrapping_sub(elapsed as u32)
    }

    /// Loads and starts it. Says whether the write itself raises the event.
    pub(crate) fn write(&mut self, now: u64, value: u32) -> bool {
        let raises = (!self.read(now) & value) >> 31 == 1;
        *self = Decrementer { value, since: now, next_event: Some(now + u64::from(value) + 1) };
        raises
    }

    pub(crate) fn stop(&mut self, now: u64) {
        *self = Decrementer { value: self.read(now), since: now, next_event: None };
    }

    /// Says whether the event has fallen due since the last call.
    pub(crate) fn expired(&mut self, now: u64) -> bool {
        let Some(due) = self.next_event.filter(|&due| due <= now) else { return false };
        self.next_event = Some(due + (now - due + 1).next_multiple_of(1 << 32));
        true
    }
}
