//! What channel instructions tell a program, and those that the chip ignores without a word.

use spe_isa::channel::{
    MFC_CMD, MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, MFC_RD_TAG_STAT, MFC_WR_LIST_STALL_ACK,
    MFC_WR_TAG_MASK, MFC_WR_TAG_UPDATE, SPU_RD_DEC, SPU_RD_EVENT_STAT, SPU_RD_IN_MBOX, SPU_RD_MACH_STAT,
    SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2, SPU_WR_EVENT_ACK, SPU_WR_EVENT_MASK, SPU_WR_OUT_INTR_MBOX,
    SPU_WR_OUT_MBOX,
};
use spe_isa::mfc::{QUEUE_DEPTH, Tag, TagRequest};
use spe_isa::{LS_SIZE, channel_name};
use spe_sim::{DmaCommand, View};

use super::Checker;
use super::finding::{Finding, Kind};
use super::queue::Request;
use super::transfer::{LINE, Origin};

const TAG_STATUS_EVENT: u32 = 1;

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
        // The performance monitor's.
        None if (69..=71).contains(&channel) => Use::Write,
        None => Use::Reserved,
    }
}

impl Checker {
    #[cold]
    fn misuse(&mut self, spe: &View<'_>, action: String, note: &str, help: &str) {
        self.report((Kind::Channel, spe.pc(), 0), |checker| {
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
                self.queue.last_wait = Some((spe.pc(), self.queue.tag_mask, self.queue.next_id));
                self.retire(|transfer| transfer.tag_bit & value != 0 && transfer.command().id < before);
            }
            SPU_RD_DEC | SPU_RD_MACH_STAT => {}
            MFC_RD_LIST_STALL_STAT => self.learn_of_stalls(value),
            MFC_RD_ATOMIC_STAT => self.retire(|transfer| transfer.tag_bit == 0),
            SPU_RD_IN_MBOX | SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 => {
                self.traffic.receive(self.id, channel, value);
                self.accept_reply();
            }
            SPU_RD_EVENT_STAT => {
                if value & TAG_STATUS_EVENT != 0 {
                    self.learn_that_request_is_met();
                }
                self.traffic.hear_everything(self.id);
                self.accept_reply();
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
            // There was room, so the host may have taken the last word as its answer.
            SPU_WR_OUT_MBOX | SPU_WR_OUT_INTR_MBOX => self.traffic.hear_host(self.id),
            _ if use_of(channel) != Use::Write => {
                self.wrong_channel(spe, "writes", channel, "the chip ignores that")
            }
            _ => {}
        }
    }

    pub(super) fn count_channel(&mut self, spe: &View<'_>, channel: u8, count: u32) {
        match (channel, count) {
            (MFC_CMD, free) if free as usize == QUEUE_DEPTH => {
                self.queue.last_test = self.queue.next_id;
                self.retire(|transfer| transfer.tag_bit != 0);
            }
            (MFC_RD_TAG_STAT, 1) => self.learn_that_request_is_met(),
            (SPU_RD_EVENT_STAT, 1) => self.traffic.hear_everything(self.id),
            (SPU_RD_SIG_NOTIFY_1 | SPU_RD_SIG_NOTIFY_2 | SPU_WR_OUT_MBOX..=SPU_WR_OUT_INTR_MBOX, 1..) => {
                self.traffic.hear_host(self.id);
            }
            (_, 0) if use_of(channel) == Use::Reserved => {
                self.wrong_channel(spe, "counts", channel, "the chip gives 0")
            }
            _ => {}
        }
    }

    /// That a request for all tags has an answer says as much as the answer.
    fn learn_that_request_is_met(&mut self) {
        if let Some(Request { before, is_for_all: true }) = self.queue.request {
            let mask = self.queue.tag_mask;
            self.retire(|done| done.has_completed && done.tag_bit & mask != 0 && done.command().id < before);
        }
    }

    /// Checks what the MFC accepts of a new command and should not.
    pub(super) fn check_parameters(&mut self, spe: &View<'_>, new: &Origin) {
        let command @ DmaCommand { opcode, ls, ea, size, .. } = new.command;
        if opcode.direction().is_none() {
            return;
        }
        let size = if new.is_atomic() || opcode.is_list() { 1 } else { size };
        if size != 0 && ls.0.saturating_add(size) > LS_SIZE {
            let note = "local store ends at 0x40000, and the MFC wraps round to 0";
            self.misuse(
                spe,
                command.to_string(),
                note,
                "check the size, and that the two addresses are not swapped",
            );
        } else if new.is_atomic() && !ls.0.is_multiple_of(LINE) && ls.0 % LINE != ea.0 as u32 % LINE {
            let note =
                format!("the MFC drops the low 7 bits, and uses the line at {:#x}", ls.0 & !(LINE - 1));
            self.misuse(
                spe,
                command.to_string(),
                &note,
                "align the buffer with __attribute__((aligned(128)))",
            );
        }
        if opcode.is_immediate()
            && let Some(unread) = self.queue.transfers.iter().find(|transfer| transfer.tag_bit == 0)
        {
            let unread = unread.origin.clone();
            self.report((Kind::Channel, command.pc.0, unread.command.pc.0), |_| {
                Finding::new(Kind::Channel, new.side(""))
                    .and(unread.side(" has not had its status read"))
                    .note("only one atomic command may be under way")
                    .help("read MFC_RdAtomicStat after each getllar, putllc and putlluc")
            });
            self.retire(|transfer| transfer.tag_bit == 0);
        }
    }
}
