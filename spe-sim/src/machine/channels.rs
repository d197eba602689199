//! What each channel does.
//!
//! As on Cell, reading a write channel gives 0 and writing a read channel does nothing.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use spe_isa::Instruction;

use super::events::{self, CYCLES_PER_TICK, Decrementer, Events, TIME_BASE};
use super::hook::Hook;
use super::port::Port;
use super::reaction::Reaction;
use crate::channel::*;
use crate::mfc::Mfc;
use crate::spu::{Bus, PC_MASK, Spu};
use crate::{DmaCommand, Ea, Event, Opcode, SignalMode, TagRequest, lock};

/// After this many `rchcnt`s and no other channel instruction, the machine looks for an idle loop.
pub(super) const SUSPICIOUS_POLLS: u32 = 2048;

pub(crate) struct Channels {
    pub(super) hook: Hook,
    pub(super) mfc: Mfc,
    pub(super) events: Events,
    pub(super) decrementer: Decrementer,
    epoch: Instant,
    pub(super) polls: u32,
    /// The instruction count at which the SPU last had to wait in a channel.
    pub(super) blocked_at: Option<u64>,
    pub(super) reaction: Reaction,
}

impl Channels {
    pub(super) fn new(port: Arc<Port>) -> Channels {
        Channels {
            mfc: Mfc::new(&port),
            hook: Hook::new(port),
            events: Events::default(),
            decrementer: Decrementer::default(),
            epoch: Instant::now(),
            polls: 0,
            blocked_at: None,
            reaction: Reaction::default(),
        }
    }

    /// Forgets what an earlier program left behind, except mail.
    pub(super) fn reset(&mut self) {
        let port = &self.hook.port;
        let (issued, bytes_moved) = (self.mfc.issued, self.mfc.bytes_moved);
        self.mfc = Mfc::new(port);
        (self.mfc.issued, self.mfc.bytes_moved) = (issued, bytes_moved);
        (self.events, self.decrementer) = Default::default();
        port.event_mask.store(0, Ordering::SeqCst);
        self.hook.take_stop();
    }

    pub(super) fn follows_host_clock(&self) -> bool {
        !self.hook.takes_turns()
    }

    /// The time base.
    pub(super) fn ticks(&self, spu: &Spu) -> u64 {
        if self.follows_host_clock() {
            let elapsed = self.epoch.elapsed();
            elapsed.as_secs() * TIME_BASE + u64::from(elapsed.subsec_nanos()) * TIME_BASE / 1_000_000_000
        } else {
            self.hook.now(spu) / CYCLES_PER_TICK
        }
    }

    /// Whether the SPU listens for the loss of a reservation that only polling can notice.
    pub(super) fn must_poll_reservation(&self) -> bool {
        self.events.mask & events::RESERVATION_LOST != 0
            && self.mfc.mover.reservation().is_some()
            && self.hook.port.system.memory.has_unseen_writers()
    }

    /// Gathers events from their sources. It precedes every use of [`Self::events`], so each event meets
    /// the mask that was in force when it happened.
    pub(super) fn collect_events(&mut self, spu: &Spu) {
        if self.must_poll_reservation() {
            self.mfc.mover.still_reserved();
        }
        let mut raised = std::mem::take(&mut self.mfc.raised);
        if self.hook.port.raised.load(Ordering::SeqCst) != 0 {
            raised |= self.hook.port.raised.swap(0, Ordering::SeqCst);
        }
        if self.decrementer.next_event.is_some() && self.decrementer.expired(self.ticks(spu)) {
            raised |= events::DECREMENTER;
        }
        self.events.raise(raised);
    }

    #[inline]
    pub(super) fn catch_up(&mut self, spu: &Spu) {
        if !self.mfc.queue.is_empty() {
            self.mfc.advance(spu, &mut self.hook);
        }
    }

    /// Ends a read or write that took effect.
    #[inline(always)]
    fn finish(&mut self, spu: &Spu) {
        self.polls = 0;
        if spu.interrupts_enabled && (self.events.ready || self.mfc.raised & self.events.mask != 0) {
            self.hook.port.call_attention();
        }
    }

    pub(super) fn available(&mut self, spu: &Spu, channel: u8) -> u32 {
        match channel {
            SPU_RD_EVENT_STAT => {
                self.collect_events(spu);
                self.events.ready.into()
            }
            SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 | SPU_WR_OUT_MBOX..=SPU_WR_OUT_INTR_MBOX => {
                self.hook.port.count(channel)
            }
            MFC_WR_MS_SYNC_REQ => self.mfc.sync_before.is_none().into(),
            MFC_CMD => self.mfc.free_slots(),
            MFC_RD_TAG_STAT => self.mfc.tag_status.is_some().into(),
            MFC_RD_LIST_STALL_STAT => (self.mfc.stalled_tags != 0).into(),
            MFC_RD_ATOMIC_STAT => self.mfc.atomic_status.is_some().into(),
            // 69 to 71 belong to the performance monitor.
            SPU_WR_EVENT_MASK | SPU_WR_EVENT_ACK | SPU_WR_DEC | SPU_RD_DEC => 1,
            SPU_RD_EVENT_MASK..=MFC_WR_LIST_STALL_ACK | 69..=71 => 1,
            _ => 0,
        }
    }

    /// The command that writing `word` to `MFC_Cmd` issues.
    #[inline(always)]
    fn command(&self, spu: &Spu, word: u32) -> DmaCommand {
        let [ls, high, low, size, tag] = spu.mfc_parameters;
        let ea = Ea(u64::from(high) << 32 | u64::from(low));
        DmaCommand { id: self.mfc.issued, opcode: Opcode(word as u16), ls, ea, size, tag, pc: spu.pc }
    }

    /// Whether channels can be used with nothing to catch up on and nobody to tell.
    #[inline(always)]
    fn is_quiet(&self) -> bool {
        self.mfc.queue.is_empty() && !self.hook.is_observed()
    }

    /// [`Bus::read`] for the parts of a DMA wait. `None` means that the full version must be tried.
    #[inline(always)]
    fn read_at_once(&mut self, spu: &Spu, channel: u8) -> Option<u32> {
        let value = match channel {
            MFC_RD_TAG_STAT => self.mfc.tag_status.take()?,
            SPU_RD_MACH_STAT => spu.interrupts_enabled.into(),
            _ => return None,
        };
        self.finish(spu);
        Some(value)
    }

    /// [`Bus::write`] for plain transfers and tags. `false` means that the full version must be tried.
    #[inline(always)]
    fn write_at_once(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        match channel {
            MFC_CMD => return self.issue_at_once(spu, value),
            MFC_WR_TAG_MASK => self.mfc.set_tag_mask(value),
            MFC_WR_TAG_UPDATE => self.mfc.request_tag_status(value),
            _ => return false,
        }
        self.finish(spu);
        true
    }

    #[inline(always)]
    fn issue_at_once(&mut self, spu: &mut Spu, word: u32) -> bool {
        let done = self.mfc.issue_at_once(spu, &self.command(spu, word));
        if done {
            forget_high_address(spu);
            self.finish(spu);
        }
        done
    }

    fn write_event_channel(&mut self, spu: &Spu, channel: u8, value: u32) {
        if channel == SPU_WR_EVENT_MASK {
            // Published first, so that an event is either collected here or calls for attention.
            self.hook.port.event_mask.store(value, Ordering::SeqCst);
        }
        self.collect_events(spu);
        match channel {
            SPU_WR_EVENT_MASK => self.events.set_mask(value),
            SPU_WR_EVENT_ACK => {
                if value & !self.events.mask & events::DECREMENTER != 0 {
                    self.decrementer.stop(self.ticks(spu));
                }
                return self.events.acknowledge(value);
            }
            _ => {
                if self.decrementer.write(self.ticks(spu), value) {
                    self.events.raise(events::DECREMENTER);
                }
            }
        }
        if spu.interrupts_enabled {
            // The engine must come back in time for the next interrupt.
            self.hook.port.call_attention();
        }
    }

    pub(super) fn state(&mut self, spu: &Spu) -> ChannelState {
        self.collect_events(spu);
        let mail = lock(&self.hook.port.mail).clone();
        ChannelState {
            signals: mail.signals.map(|register| (register.peek(), register.mode)),
            inbound: mail.inbound.into(),
            outbound: mail.outbound,
            interrupt: mail.interrupt,
            pending_events: self.events.pending,
            event_mask: self.events.mask,
            decrementer: self.decrementer.read(self.ticks(spu)),
            decrementer_running: self.decrementer.next_event.is_some(),
            queue: self.mfc.queue.iter().map(|entry| (entry.command, entry.stalled)).collect(),
            tag_mask: self.mfc.tag_mask,
            tag_request: self.mfc.tag_request,
            tag_status: self.mfc.tag_status,
            stalled_tags: self.mfc.stalled_tags,
            atomic_status: self.mfc.atomic_status,
            reservation: self.mfc.mover.reservation(),
        }
    }
}

/// Follows every command. The other parameters keep their values.
#[inline(always)]
fn forget_high_address(spu: &mut Spu) {
    spu.mfc_parameters[usize::from(MFC_EAH - MFC_LSA)] = 0;
}

impl Channels {
    #[inline(never)]
    fn read_in_full(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        self.catch_up(spu);
        let value = match channel {
            SPU_RD_EVENT_STAT => {
                self.collect_events(spu);
                self.events.read()?
            }
            SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 | SPU_RD_IN_MBOX => self.hook.port.receive(channel)?,
            SPU_RD_DEC => {
                self.mfc.patience.poll(spu);
                self.decrementer.read(self.ticks(spu))
            }
            SPU_RD_EVENT_MASK => self.events.mask,
            MFC_RD_TAG_MASK => self.mfc.tag_mask,
            SPU_RD_MACH_STAT => spu.interrupts_enabled.into(),
            SPU_RD_SRR0 => spu.srr0,
            MFC_RD_TAG_STAT => self.mfc.tag_status.take()?,
            MFC_RD_LIST_STALL_STAT => {
                Some(std::mem::take(&mut self.mfc.stalled_tags)).filter(|&tags| tags != 0)?
            }
            MFC_RD_ATOMIC_STAT => self.mfc.atomic_status.take()?,
            _ => 0,
        };
        self.hook.emit(spu, || Event::ChannelRead { channel, value });
        self.finish(spu);
        Some(value)
    }

    #[inline(never)]
    fn write_in_full(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        self.catch_up(spu);
        let full = match channel {
            MFC_CMD => self.mfc.free_slots() == 0,
            MFC_WR_MS_SYNC_REQ | SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => self.available(spu, channel) == 0,
            _ => false,
        };
        if full {
            return false;
        }
        self.hook.emit(spu, || Event::ChannelWritten { channel, value });
        match channel {
            SPU_WR_EVENT_MASK | SPU_WR_EVENT_ACK | SPU_WR_DEC => {
                self.write_event_channel(spu, channel, value)
            }
            MFC_WR_MS_SYNC_REQ => self.mfc.request_sync(),
            SPU_WR_SRR0 => spu.srr0 = value & PC_MASK,
            MFC_CMD => {
                let command = self.command(spu, value);
                forget_high_address(spu);
                self.mfc.issue(spu, &mut self.hook, command);
            }
            MFC_WR_TAG_MASK => self.mfc.set_tag_mask(value),
            MFC_WR_TAG_UPDATE => self.mfc.request_tag_status(value),
            MFC_WR_LIST_STALL_ACK => self.mfc.acknowledge_stall(spu, &mut self.hook, value),
            SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => self.hook.port.send(channel, value),
            _ => {}
        }
        self.finish(spu);
        true
    }
}

impl Bus for Channels {
    fn read(&mut self, spu: &mut Spu, channel: u8) -> Option<u32> {
        let quick = if self.is_quiet() { self.read_at_once(spu, channel) } else { None };
        quick.or_else(|| self.read_in_full(spu, channel))
    }

    fn write(&mut self, spu: &mut Spu, channel: u8, value: u32) -> bool {
        if let MFC_LSA..=MFC_TAG_ID = channel {
            spu.mfc_parameters[usize::from(channel - MFC_LSA)] = value;
            return true;
        }
        (self.is_quiet() && self.write_at_once(spu, channel, value))
            || self.write_in_full(spu, channel, value)
    }

    #[cfg(target_arch = "x86_64")]
    fn quickly(&mut self, spu: &mut Spu, channel: u8, written: u32) -> Option<u32> {
        match channel {
            _ if !self.is_quiet() => None,
            MFC_CMD..=MFC_WR_TAG_UPDATE => self.write_at_once(spu, channel, written).then_some(0),
            _ => self.read_at_once(spu, channel),
        }
    }

    fn count(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        self.catch_up(spu);
        self.polls += 1;
        if self.polls >= SUSPICIOUS_POLLS {
            self.hook.port.call_attention();
        }
        let count = self.available(spu, channel);
        if count == 0 {
            self.mfc.patience.poll(spu);
            self.reaction.note_poll(&self.hook.port, spu);
        }
        self.hook.emit(spu, || Event::ChannelCounted { channel, count });
        count
    }

    fn attention(&self) -> &AtomicBool {
        &self.hook.port.attention
    }

    fn interest(&self) -> Option<crate::interest::Interest> {
        self.hook.interest.clone()
    }

    #[inline]
    fn observe(&mut self, spu: &Spu, instruction: Instruction) -> ControlFlow<()> {
        self.hook.show(spu, instruction)
    }
}

/// What lies behind the channels of a stopped SPE. Taking it consumes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelState {
    /// The inbound mailbox, oldest word first.
    pub inbound: Vec<u32>,
    /// The outbound mailbox.
    pub outbound: Option<u32>,
    /// The outbound interrupt mailbox.
    pub interrupt: Option<u32>,
    /// The unread value and the mode of each signal register.
    pub signals: [(Option<u32>, SignalMode); 2],
    /// Events that have not been acknowledged, masked or not.
    pub pending_events: u32,
    /// The enabled events.
    pub event_mask: u32,
    /// The decrementer's value.
    pub decrementer: u32,
    /// Whether it is counting.
    pub decrementer_running: bool,
    /// Unfinished commands, oldest first, and whether each is a stalled list.
    pub queue: Vec<(DmaCommand, bool)>,
    /// The tags that a status request is about.
    pub tag_mask: u32,
    /// A status request that has not been met.
    pub tag_request: Option<TagRequest>,
    /// An unread tag status.
    pub tag_status: Option<u32>,
    /// Tags that have stalled since the program last asked.
    pub stalled_tags: u32,
    /// An unread atomic status.
    pub atomic_status: Option<u32>,
    /// The reserved line.
    pub reservation: Option<Ea>,
}
