//! Who waits for what, when nobody is left to act.

use std::fmt;

use spe_abi::image::Site;
use spe_isa::channel::{
    MFC_RD_ATOMIC_STAT, MFC_RD_LIST_STALL_STAT, SPU_RD_IN_MBOX, SPU_RD_SIG_NOTIFY_1, SPU_RD_SIG_NOTIFY_2,
    SPU_WR_OUT_INTR_MBOX, SPU_WR_OUT_MBOX,
};
use spe_isa::event;

use super::report::Report;

/// Every running SPE is blocked, and so is every declared [`Host`](crate::Host).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deadlock {
    /// The SPEs, in order.
    #[doc(hidden)]
    pub waiters: Vec<Waiter>,
    /// How many host threads wait too.
    #[doc(hidden)]
    pub waiting_hosts: usize,
}

/// One SPE of a [`Deadlock`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Waiter {
    /// The SPE's number.
    pub spe: u32,
    /// Where it waits.
    pub site: Site,
    /// What for.
    pub awaited: Awaited,
    /// Whether it spins on the channel's count instead of blocking.
    pub polling: bool,
}

/// What an SPU waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Awaited {
    /// A word in, or room in, `channel`.
    Channel { channel: u8 },
    /// One of the events in `mask`.
    Event { mask: u32 },
    /// A tag status that it did not ask for.
    UnrequestedTagStatus,
    /// Any tag of an empty mask.
    AnyOfNoTags,
    /// Commands that cannot finish while the lists in the mask `tags` are stalled.
    StalledList { tags: u32 },
}

impl Awaited {
    fn help(self) -> Option<&'static str> {
        Some(match self {
            Awaited::UnrequestedTagStatus => "write MFC_WrTagUpdate before each read of MFC_RdTagStat",
            Awaited::AnyOfNoTags => "write the mask, 1 << tag, to MFC_WrTagMask first",
            Awaited::StalledList { .. } => "write the tag's number to MFC_WrListStallAck first",
            Awaited::Event { mask: 0 } => "enable an event with SPU_WrEventMask first",
            Awaited::Channel { channel: MFC_RD_ATOMIC_STAT } => {
                "read MFC_RdAtomicStat once after each getllar, putllc or putlluc"
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Awaited::Channel { channel } => f.write_str(match channel {
                SPU_RD_IN_MBOX => "a word in its inbound mailbox",
                SPU_WR_OUT_MBOX => "the host to read its outbound mailbox",
                SPU_WR_OUT_INTR_MBOX => "the host to read its outbound interrupt mailbox",
                SPU_RD_SIG_NOTIFY_1 => "signal 1",
                SPU_RD_SIG_NOTIFY_2 => "signal 2",
                MFC_RD_LIST_STALL_STAT => "a list to stall, but none is running",
                MFC_RD_ATOMIC_STAT => "the status of an atomic command, but none is pending",
                _ => return write!(f, "the count of channel {channel} to change"),
            }),
            Awaited::Event { mask } => {
                let names = event::NAMES.iter().filter(|(bit, _)| mask & bit != 0).map(|&(_, name)| name);
                match names.collect::<Vec<_>>().join(", ") {
                    names if names.is_empty() => f.write_str("an event, but none is enabled"),
                    names => write!(f, "an event ({names})"),
                }
            }
            Awaited::UnrequestedTagStatus => f.write_str("a tag status that it has not requested"),
            Awaited::AnyOfNoTags => f.write_str("any tag of an empty tag mask"),
            Awaited::StalledList { tags } => {
                write!(f, "DMA, but its list with tag {} is stalled", tags.trailing_zeros())
            }
        }
    }
}

impl Deadlock {
    /// The explanation that `Display` prints.
    pub fn report(&self) -> Report {
        let mut report = Report::new(match &self.waiters[..] {
            [] => "deadlock: no SPE is running".into(),
            [only] => format!("deadlock on SPE {}", only.spe),
            all => format!("deadlock of {} SPEs", all.len()),
        });
        let mut helps = Vec::new();
        for Waiter { spe, site, awaited, polling } in &self.waiters {
            let verb = if *polling { "polls" } else { "waits" };
            report = report.at(site, format!("SPE {spe} {verb} for {awaited}"));
            helps.extend(awaited.help().filter(|help| !helps.contains(help)));
        }
        report = report.note(match self.waiting_hosts {
            0 => "no host thread is left to act",
            _ => "every host thread is waiting for an SPE",
        });
        helps.into_iter().fold(report, Report::help)
    }
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}

impl std::error::Error for Deadlock {}
