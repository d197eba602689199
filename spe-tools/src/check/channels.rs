//! Follows what channel instructions tell a program about its transfers, and reports channel misuse that the
//! chip silently ignores.

use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_LIST_STALL_ACK,
    MFC_WR_TAG_MASK, MFC_WR_TAG_UPDATE, SPU_RD_DEC, SPU_RD_EVENT_STAT, SPU_RD_IN_MBOX, SPU_RD_MACH_STAT,
    SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_EVENT_ACK, SPU_WR_EVENT_MASK, SPU_WR_OUT_INTR_MBOX,
    SPU_WR_OUT_MBOX,
};
use spe_isa::mfc::{QUEUE_DEPTH, Tag, TagRequest};
use spe_isa::{LsAddr, channel_name, event};
use spe_sim::View;

use super::Checker;
use super::finding::{Finding, Kind};
use super::happens_before::Outbox;
use super::queue::{Request, TagWait};

/// The events that tell an SPE nothing of what others have done.
const OWN_EVENTS: u32 = event::TAG_STATUS | event::LIST_STALL | event::QUEUE_SPACE | event::DECREMENTER;

fn outbox(channel: u8) -> Outbox {
    if channel == SPU_WR_OUT_MBOX { Outbox::Plain } else { Outbox::Interrupt }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
    Reserved,
}

fn use_of(channel: u8) -> Use {
    match channel_name(channel) {
        Some(name) if name.contains("_Rd") => Use::Read,
        Some(_) => Use::Write,
        // These unnamed channels belong to the performance monitor.
        None if (69..=71).contains(&channel) => Use::Write,
        None => Use::Reserved,
    }
}

impl Checker {
    #[cold]
    pub(super) fn misuse(&mut self, spe: &View<'_>, action: String, note: &str, help: &str) {
        self.report((Kind::Channel, LsAddr(spe.pc()), None), |checker| {
            Finding::new(Kind::Channel, checker.here(spe, action)).note(note).help(help)
        });
    }

    #[cold]
    fn wrong_channel(&mut self, spe: &View<'_>, verb: &str, channel: u8, effect: &str) {
        let action = match (channel_name(channel), use_of(channel)) {
            (Some(name), Use::Read) => format!("{verb} {name}, which can only be read"),
            (Some(name), _) => format!("{verb} {name}, which can only be written"),
            (None, _) => format!("{verb} channel {channel}, which is reserved"),
        };
        self.misuse(spe, action, effect, "check the channel's name or number");
    }

    pub(super) fn read_channel(&mut self, spe: &View<'_>, channel: u8, value: u32) {
        match channel {
            MFC_RD_TAG_STAT => {
                let before = self.queue.request.take().map_or(0, |request| request.before);
                self.queue.last_wait = Some(TagWait {
                    pc: LsAddr(spe.pc()),
                    mask: self.queue.tag_mask,
                    next_id: self.queue.next_id,
                });
                self.retire(|transfer| transfer.tag_bit & value != 0 && transfer.command().id < before);
            }
            SPU_RD_DEC | SPU_RD_MACH_STAT => {}
            MFC_RD_LIST_STALL_STAT => self.retire_until_stalls(value),
            MFC_RD_ATOMIC_STAT => {
                self.check_atomic_status(spe);
                self.retire(|transfer| transfer.tag_bit == 0);
            }
            SPU_RD_IN_MBOX | SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 => {
                self.timeline.acquire_message(channel, value);
                self.retire_acknowledged();
            }
            SPU_RD_EVENT_STAT => {
                if value & event::TAG_STATUS != 0 {
                    self.retire_requested();
                }
                if value & !OWN_EVENTS != 0 {
                    self.timeline.acquire_all();
                }
                self.retire_acknowledged();
            }
            _ if use_of(channel) != Use::Read => {
                self.wrong_channel(spe, "reads", channel, "the chip gives 0")
            }
            _ => {}
        }
    }

    pub(super) fn write_channel(&mut self, spe: &View<'_>, channel: u8, value: u32) {
        match channel {
            MFC_CMD | SPU_WR_EVENT_MASK | SPU_WR_EVENT_ACK => {}
            MFC_WR_TAG_MASK => self.queue.tag_mask = value,
            MFC_WR_TAG_UPDATE => match TagRequest::of(value) {
                Some(condition) => self.queue.note_request(condition),
                None => self.misuse(
                    spe,
                    format!("writes {value:#x} to MFC_WrTagUpdate"),
                    "that requests nothing",
                    "write 0 (immediate), 1 (any) or 2 (all); the mask goes to MFC_WrTagMask",
                ),
            },
            MFC_WR_LIST_STALL_ACK
                if !self
                    .queue
                    .transfers
                    .iter()
                    .any(|list| list.has_stalled && list.command().tag == Tag(value)) =>
            {
                self.misuse(
                    spe,
                    format!("writes {value:#x} to MFC_WrListStallAck"),
                    "no list with that tag is stalled, and an acknowledgement is not kept for later",
                    "read MFC_RdListStallStat first, and write the tag's number, not its mask",
                );
            }
            SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => {
                self.check_ignored_putllc();
                self.timeline.acquire_room(outbox(channel), Some(value));
            }
            _ if use_of(channel) != Use::Write => {
                self.wrong_channel(spe, "writes", channel, "the chip ignores that")
            }
            _ => {}
        }
    }

    pub(super) fn count_channel(&mut self, spe: &View<'_>, channel: u8, count: u32) {
        match (channel, count) {
            (MFC_CMD, free) if free as usize == QUEUE_DEPTH => {
                self.queue.note_poll();
                self.retire(|transfer| transfer.tag_bit != 0);
            }
            (MFC_RD_TAG_STAT, 1) => self.retire_requested(),
            (SPU_RD_EVENT_STAT, 1) => self.timeline.acquire_all(),
            (SPU_RD_IN_MBOX | SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2, 1..) => {
                self.timeline.acquire_waiting(channel, count);
            }
            (SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX, 1..) => {
                self.timeline.acquire_room(outbox(channel), None)
            }
            // Programs spin on these, so they skip the search for the channel's name.
            (
                SPU_RD_EVENT_STAT
                | SPU_RD_SIG_NOTIFY_1
                | SPU_RD_SIG_NOTIFY_2
                | MFC_CMD..=SPU_WR_OUT_INTR_MBOX,
                _,
            ) => {}
            (_, 0) if use_of(channel) == Use::Reserved => {
                self.wrong_channel(spe, "counts", channel, "the chip gives 0")
            }
            _ => {}
        }
    }

    /// The program has seen that a tag status is ready, without reading it. If it asked for all tags, that
    /// alone shows them to be complete.
    fn retire_requested(&mut self) {
        if let Some(Request { before, is_for_all: true }) = self.queue.request {
            let mask = self.queue.tag_mask;
            self.retire(|done| done.has_completed && done.tag_bit & mask != 0 && done.command().id < before);
        }
    }
}
