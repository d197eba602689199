//! What observers are told.

use spe_abi::image::Image;
use spe_isa::mfc::DmaCommand;
use spe_isa::{Ea, LsAddr};

use super::stop::Stop;

/// Something that an SPE did.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Event<'a> {
    /// A program was copied into local store.
    Loaded(&'a Image),
    /// A run begins.
    Started,
    /// A run ends. Commands still in the queue finish afterwards, if the program itself stopped.
    Stopped(&'a Stop),
    /// The host is about to serve the library call that `stop code` makes.
    CallStarted { code: u16 },
    /// In serving it, the host wrote these bytes.
    WrittenByCall { ls: LsAddr, size: u32 },
    /// The call is over.
    CallFinished,
    /// `rdch` gave `value`. From `MFC_RdTagStat`, that is the tags which the program now knows to be idle.
    ChannelRead { channel: u8, value: u32 },
    /// `rchcnt`, or the test of `bisled`, gave `count`.
    ChannelCounted { channel: u8, count: u32 },
    /// `wrch` is taking effect. The five MFC parameter channels are not reported.
    ChannelWritten { channel: u8, value: u32 },
    /// The SPU has to wait for `channel`, in a channel instruction or an idle polling loop.
    Blocked { channel: u8 },
    /// That wait is over, or was abandoned for an interrupt or a stop.
    Unblocked,
    /// The SPU does nothing until `cycle` of [`Observer::clock`](crate::Observer::clock).
    IdleUntil { cycle: u64 },
    /// An interrupt was taken at the instruction `from`.
    Interrupted { from: LsAddr },
    /// The MFC accepted a command.
    DmaIssued(DmaCommand),
    /// A command, or one element of its list, moved `size` bytes. `sdcrz` touches only `ea`.
    DmaMoved { command: DmaCommand, ls: LsAddr, ea: Ea, size: u32 },
    /// A put is about to replace `old` at `ea` in main storage. Only an SPE that was asked to report that does.
    #[doc(hidden)]
    DmaOverwriting { ea: Ea, old: &'a [u8] },
    /// A list stopped at a stall-and-notify element.
    ListStalled(DmaCommand),
    /// The program acknowledged that.
    ListResumed(DmaCommand),
    /// A command finished.
    DmaCompleted(DmaCommand),
    /// The host, a proxy command or DMA to the mapped local store wrote these bytes a moment ago.
    WrittenFromOutside { ls: LsAddr, size: u32 },
}
