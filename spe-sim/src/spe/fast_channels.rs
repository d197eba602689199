//! The fast case of the channels, for an empty queue and no observer. It also decides what compiled code may do
//! [by itself](crate::cpu::inline_channels).
//!
//! The fast case leaves state behind: locks that the MFC keeps, an open tag wait, and leases. So
//! [`Channels::leave_fast_case`] comes before every other read or write, and whenever the engine returns.

use std::sync::atomic::Ordering::Acquire;

use spe_isa::channel::{
    MFC_RD_ATOMIC_STAT, MFC_RD_TAG_MASK, MFC_RD_TAG_STAT, MFC_WR_TAG_MASK, MFC_WR_TAG_UPDATE, SPU_RD_DEC,
    SPU_RD_EVENT_STAT, SPU_RD_MACH_STAT,
};
use spe_isa::mfc::Direction;
use spe_isa::{Op, event};

use super::channels::{Channels, clear_high_address};
use super::mailbox::count_in;
use crate::cpu::inline_channels::{
    CountLease, DecrementerLease, InlineAccess, LARGEST_INLINE_TRANSFER, TICK_SHIFT, TagWait,
};
use crate::cpu::spu::Spu;
use crate::mfc::is_atomic;

/// How often compiled code may repeat a count.
const COUNT_USES: u32 = 128;
/// They take as long as this many polls through the bus.
const POLLS_PER_LEASE: u32 = 8;
/// The instructions for which the decrementer is leased. The host's clock takes as long to read as a few hundred.
const DECREMENTER_SPAN: u64 = 1024;
/// It is leased after this many reads in a row, each within twice that span of the one before. So a program that
/// times only a few things gets the host's clock for each.
const DENSE_READS: u32 = 16;

#[derive(Default)]
pub(super) struct FastChannels {
    /// Whether the SPU has written its tag mask in this run, so that `InlineChannels::tag_mask` holds it.
    pub(super) knows_tag_mask: bool,
    /// Whether there may be a lease to revoke.
    has_leased: bool,
    /// The instruction count and the time base at the decrementer's last read through the bus.
    last_read: (u64, u64),
    /// How many reads in a row have been dense.
    dense_reads: u32,
    /// Whether that read began a lease.
    leased_decrementer: bool,
}

/// How many polls a `rchcnt` of `channel` stands for, with those that compiled code has made.
#[inline]
pub(super) fn polls_since_last_count(spu: &Spu, channel: u8) -> u32 {
    match InlineAccess::new(Op::Rchcnt, channel) {
        Some(InlineAccess::Count(place)) if spu.inline.counts[place].is_spent() => POLLS_PER_LEASE,
        _ => 1,
    }
}

impl Channels {
    /// [`Self::leave_fast_case`], except that the leases of counts and of the decrementer stay.
    #[inline(always)]
    pub(super) fn settle(&mut self, spu: &mut Spu) {
        self.mfc.dmac.kept_locks.release();
        self.close_tag_wait(spu);
        self.count_inline_transfers(spu);
        spu.inline.transfers.revoke();
    }

    #[inline(always)]
    pub(super) fn leave_fast_case(&mut self, spu: &mut Spu) {
        self.settle(spu);
        if std::mem::take(&mut self.fast.has_leased) {
            spu.inline.revoke_leases();
        }
    }

    /// Whether no one could tell that a channel instruction has not come to the bus.
    #[inline]
    fn may_run_in_line(&self, spu: &Spu) -> bool {
        self.mfc.queue.is_empty()
            && !self.context.is_observed()
            && !self.context.takes_turns()
            && !spu.interrupts_enabled
    }

    #[inline(never)]
    pub(super) fn try_fast_get(&mut self, spu: &mut Spu, word: u32) -> Option<u32> {
        self.try_fast_transfer(spu, word, Direction::Get)
    }

    #[inline(never)]
    pub(super) fn try_fast_put(&mut self, spu: &mut Spu, word: u32) -> Option<u32> {
        self.try_fast_transfer(spu, word, Direction::Put)
    }

    /// After a small transfer, compiled code may run the next ones to the same window.
    #[inline(always)]
    fn try_fast_transfer(&mut self, spu: &mut Spu, word: u32, direction: Direction) -> Option<u32> {
        self.count_inline_transfers(spu);
        let command = self.command(spu, word);
        if !self.mfc.try_fast_transfer(spu, &command, direction) {
            return None;
        }
        let dmac = &self.mfc.dmac;
        if command.size <= LARGEST_INLINE_TRANSFER
            && (direction == Direction::Get || !dmac.kept_locks.is_empty())
            && let Some(lease) = dmac.mmu.lease(command.ea)
            && self.mfc.is_undisturbed
            && self.may_run_in_line(spu)
        {
            let transfers = &mut spu.inline.transfers;
            *if direction == Direction::Get { &mut transfers.get } else { &mut transfers.put } = lease;
            (transfers.keeper, self.fast.has_leased) = (dmac.kept_locks.name(), true);
        }
        Some(self.after_command(spu))
    }

    #[inline(always)]
    fn count_inline_transfers(&mut self, spu: &mut Spu) {
        let transfers = &mut spu.inline.transfers;
        if transfers.commands != 0 {
            self.mfc.issued += std::mem::take(&mut transfers.commands);
            self.mfc.bytes_moved += std::mem::take(&mut transfers.bytes);
            self.mfc.last_address = transfers.last_address;
            self.count_test.restart();
        }
    }

    #[inline(never)]
    pub(super) fn try_fast_command(&mut self, spu: &mut Spu, word: u32) -> Option<u32> {
        self.count_inline_transfers(spu);
        let command = self.command(spu, word);
        let kind = command.opcode.kind()?;
        if is_atomic(kind) {
            // It may fill the TLB, and so drop a leased window.
            spu.inline.transfers.revoke();
        }
        self.mfc.try_fast(spu, &mut self.context, &command, kind).then(|| {
            self.note_line_polls();
            self.after_command(spu)
        })
    }

    /// Gives what [`Bus::try_fast`](crate::cpu::spu::Bus::try_fast) does for a write.
    #[inline(always)]
    fn after_command(&mut self, spu: &mut Spu) -> u32 {
        clear_high_address(spu);
        spu.inline.transfers.last_address = self.mfc.last_address;
        // A large command takes time that the count of instructions does not show.
        spu.inline.decrementer.span = 0;
        self.after_access(spu);
        0
    }

    /// The fast case of all but `MFC_Cmd`. `has_fast_case` lists the channels.
    #[inline(never)]
    pub(super) fn try_fast_access(&mut self, spu: &mut Spu, channel: u8, written: u32) -> Option<u32> {
        let mut read = 0;
        match channel {
            MFC_WR_TAG_MASK | MFC_WR_TAG_UPDATE | MFC_RD_TAG_MASK | MFC_RD_TAG_STAT => {
                self.close_tag_wait(spu);
                match channel {
                    MFC_WR_TAG_MASK => self.set_tag_mask(spu, written),
                    MFC_WR_TAG_UPDATE => self.mfc.request_tag_status(written),
                    MFC_RD_TAG_MASK => read = self.mfc.tag_mask,
                    _ => read = self.mfc.tag_status.take()?,
                }
                self.open_tag_wait(spu);
            }
            MFC_RD_ATOMIC_STAT => read = self.mfc.atomic_status.take()?,
            SPU_RD_DEC => read = self.read_and_lease_decrementer(spu),
            SPU_RD_MACH_STAT => read = spu.interrupts_enabled.into(),
            _ => return None,
        }
        self.after_access(spu);
        Some(read)
    }

    #[inline(always)]
    pub(super) fn set_tag_mask(&mut self, spu: &mut Spu, mask: u32) {
        (spu.inline.tag_mask, self.fast.knows_tag_mask) = (mask, true);
        self.mfc.set_tag_mask(mask);
    }

    #[inline(always)]
    fn open_tag_wait(&mut self, spu: &mut Spu) {
        let is_at_rest = self.mfc.tag_request.is_none() && self.mfc.tag_status.is_none();
        if is_at_rest && self.fast.knows_tag_mask && self.may_run_in_line(spu) {
            spu.inline.tag_wait = TagWait::Idle;
        }
    }

    /// Takes back the state of the tag channels from compiled code.
    #[inline(always)]
    fn close_tag_wait(&mut self, spu: &mut Spu) {
        let (inline, mfc) = (&mut spu.inline, &mut self.mfc);
        if inline.tag_wait != TagWait::Closed {
            mfc.tag_mask = inline.tag_mask;
            mfc.tag_status =
                (std::mem::take(&mut inline.tag_wait) == TagWait::Answered).then_some(inline.tag_mask);
            if std::mem::take(&mut inline.has_answered) {
                mfc.raised |= event::TAG_STATUS;
            }
        }
    }

    /// The count of `channel`, which compiled code may then repeat until another thread changes it.
    #[inline]
    pub(super) fn count_and_lease(&mut self, spu: &mut Spu, channel: u8) -> u32 {
        // Read first, so that any change after the count ends the lease.
        let counts = self.context.shared.mailboxes.counts.load(Acquire);
        let count = self.available(spu, channel);
        if self.may_run_in_line(spu)
            && let Some(InlineAccess::Count(place)) = InlineAccess::new(Op::Rchcnt, channel)
        {
            let shared = &self.context.shared;
            spu.inline.counts[place] = if channel != SPU_RD_EVENT_STAT {
                // Two changes may have undone each other since, so the word must be one that gives this count.
                let uses = if count_in(counts, channel) == count { COUNT_USES } else { 0 };
                CountLease::new(&shared.mailboxes.counts, counts, count, uses)
            } else if self.mfc.is_awaited_by_event
                || self.events.mask & (event::DECREMENTER | event::RESERVATION_LOST) != 0
            {
                // These events can come with no change to the word.
                CountLease::default()
            } else {
                CountLease::new(&shared.raised, 0, count, COUNT_USES)
            };
            self.fast.has_leased = true;
        }
        count
    }

    /// The time base for a read of the decrementer, which never seems to go back after a lease.
    fn ticks_for_read(&self, spu: &Spu, now: u64) -> u64 {
        let (retired, ticks) = self.fast.last_read;
        let leased = if self.fast.leased_decrementer {
            DECREMENTER_SPAN.min(spu.retired.wrapping_sub(retired))
        } else {
            0
        };
        if self.follows_host_clock() { now.max(ticks + (leased >> TICK_SHIFT)) } else { now }
    }

    pub(super) fn read_decrementer(&mut self, spu: &Spu) -> u32 {
        self.read_decrementer_at(spu, self.ticks(spu))
    }

    fn read_decrementer_at(&mut self, spu: &Spu, now: u64) -> u32 {
        self.mfc.spin.record_possible_polls(spu, 1);
        let ticks = self.ticks_for_read(spu, now);
        self.fast.leased_decrementer = false;
        if self.follows_host_clock() {
            self.fast.last_read = (spu.retired, ticks);
        }
        self.decrementer.read(ticks)
    }

    fn read_and_lease_decrementer(&mut self, spu: &mut Spu) -> u32 {
        let instructions = spu.retired.wrapping_sub(self.fast.last_read.0);
        if self.fast.leased_decrementer && (DECREMENTER_SPAN..2 * DECREMENTER_SPAN).contains(&instructions) {
            self.mfc.spin.record_polls(POLLS_PER_LEASE);
        }
        let is_dense = instructions < 2 * DECREMENTER_SPAN;
        self.fast.dense_reads = if is_dense { self.fast.dense_reads.saturating_add(1) } else { 0 };
        let now = self.ticks(spu);
        let value = self.read_decrementer_at(spu, now);
        // No lease begins while the last has left the decrementer ahead of the clock, or it would gain for ever.
        let is_leased = self.fast.dense_reads >= DENSE_READS
            && self.fast.last_read.1 == now
            && self.decrementer.next_event.is_some()
            && self.decrementer_deadline().is_none()
            && self.may_run_in_line(spu);
        spu.inline.decrementer = DecrementerLease {
            since: spu.retired,
            span: if is_leased { DECREMENTER_SPAN } else { 0 },
            value,
        };
        self.fast.leased_decrementer = is_leased;
        self.fast.has_leased |= is_leased;
        value
    }
}
