//! The SPU's events, as bits of `SPU_RdEventStat` and its mask.

#![allow(missing_docs, reason = "the names are the manual's")]

pub const TAG_STATUS: u32 = 0x1;
pub const LIST_STALL: u32 = 0x2;
pub const QUEUE_SPACE: u32 = 0x8;
pub const INBOUND_MAILBOX: u32 = 0x10;
pub const DECREMENTER: u32 = 0x20;
pub const INTERRUPT_MAILBOX_FREE: u32 = 0x40;
pub const OUTBOUND_MAILBOX_FREE: u32 = 0x80;
pub const SIGNAL_2: u32 = 0x100;
pub const SIGNAL_1: u32 = 0x200;
pub const RESERVATION_LOST: u32 = 0x400;
pub const PRIVILEGED_ATTENTION: u32 = 0x800;
pub const MULTISOURCE_SYNC: u32 = 0x1000;

/// Each event with its name.
pub const NAMES: [(u32, &str); 12] = [
    (TAG_STATUS, "tag status"),
    (LIST_STALL, "list stall"),
    (QUEUE_SPACE, "queue space"),
    (INBOUND_MAILBOX, "inbound mailbox"),
    (DECREMENTER, "decrementer"),
    (INTERRUPT_MAILBOX_FREE, "interrupt mailbox free"),
    (OUTBOUND_MAILBOX_FREE, "outbound mailbox free"),
    (SIGNAL_2, "signal 2"),
    (SIGNAL_1, "signal 1"),
    (RESERVATION_LOST, "reservation lost"),
    (PRIVILEGED_ATTENTION, "privileged attention"),
    (MULTISOURCE_SYNC, "multisource sync"),
];
