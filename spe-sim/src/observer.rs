//! The hook through which tools watch an SPE.

use std::any::Any;
use std::ops::ControlFlow;

use spe_isa::{Cpu, Instruction, Quad};

use crate::machine::port::Port;
use crate::spu::Spu;
use crate::{Area, DmaCommand, Ea, Image, Site, Stop};

/// A tool attached to one SPE, and called on that SPE's thread.
///
/// Returning [`ControlFlow::Break`] makes the run return [`Stop::Observer`]: before the instruction, or
/// straight after the one that caused the event.
pub trait Observer: Any + Send {
    /// Whether [`Self::instruction`] is to be called, which selects the interpreter. Events reach every
    /// observer on either engine. It is asked at the start of each run.
    fn needs_instructions(&self) -> bool {
        false
    }

    /// The instructions that it needs, if not all. It may be shown others. Asked at the start of each run.
    fn interest(&self) -> Option<crate::interest::Interest> {
        None
    }

    /// Called once before each instruction, however often it has to wait or is stopped at.
    fn instruction(&mut self, _spe: &View<'_>, _instruction: Instruction) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// Called as each thing happens.
    fn event(&mut self, _spe: &View<'_>, _event: &Event<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// The simulated time in cycles, from an observer that keeps it. The decrementer and DMA then follow
    /// this clock, which must reach the time of each [`Event::IdleUntil`]. The SPEs of a system that have
    /// clocks take turns, earliest first, and one that is started or woken joins the others' time.
    fn clock(&self) -> Option<u64> {
        None
    }

    /// When a command that was just queued, or a list that was just resumed, is to move its data: a time
    /// of [`Self::clock`], or without one a count of instructions. Its order may hold it back for longer.
    /// `None` leaves the choice to [`Options::completion`](field@crate::Options::completion).
    fn completion_time(&mut self, _spe: &View<'_>, _command: &DmaCommand) -> Option<u64> {
        None
    }
}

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
    WrittenByCall { ls: u32, size: u32 },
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
    /// The SPU does nothing until `cycle` of [`Observer::clock`].
    IdleUntil { cycle: u64 },
    /// An interrupt was taken at the instruction `from`.
    Interrupted { from: u32 },
    /// The MFC accepted a command.
    DmaIssued(DmaCommand),
    /// A command, or one element of its list, moved `size` bytes. `sdcrz` touches only `ea`.
    DmaMoved { command: DmaCommand, ls: u32, ea: Ea, size: u32 },
    /// A list stopped at a stall-and-notify element.
    ListStalled(DmaCommand),
    /// The program acknowledged that.
    ListResumed(DmaCommand),
    /// A command finished.
    DmaCompleted(DmaCommand),
    /// The host, a proxy command or DMA to the mapped local store wrote these bytes a moment ago.
    WrittenFromOutside { ls: u32, size: u32 },
}

/// The state of an SPE, for reading.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) spu: &'a Spu,
    pub(crate) port: &'a Port,
    pub(crate) image: Option<&'a Image>,
}

impl View<'_> {
    /// The SPE's number in its system.
    pub fn id(&self) -> u32 {
        self.port.id
    }

    /// Which chip it belongs to.
    pub fn cpu(&self) -> Cpu {
        self.spu.cpu
    }

    /// The address of the current instruction, or between instructions of the next.
    #[inline]
    pub fn pc(&self) -> u32 {
        self.spu.pc
    }

    /// Instructions completed.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.spu.retired
    }

    /// The registers. While compiled code makes a channel or DMA event, they may be out of date.
    #[inline]
    pub fn registers(&self) -> &[Quad; 128] {
        &self.spu.regs
    }

    /// Copies local store from `address` onward into `bytes`.
    pub fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.port.ls.read(address, bytes);
    }

    /// The program last loaded.
    pub fn image(&self) -> Option<&Image> {
        self.image
    }

    /// `address`, in whichever overlay is there now.
    pub fn site(&self, address: u32) -> Site {
        Site::new(self.image, &self.port.ls, address)
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl View<'_> {
    /// Whether interrupts are enabled.
    pub fn interrupts_enabled(&self) -> bool {
        self.spu.interrupts_enabled
    }

    /// Where `iret` goes.
    pub fn srr0(&self) -> u32 {
        self.spu.srr0
    }

    /// The quadword of local store that holds `address`.
    #[inline]
    pub fn load(&self, address: u32) -> Quad {
        self.port.ls.load(address)
    }

    /// The word of local store that holds `address`.
    #[inline]
    pub fn word(&self, address: u32) -> u32 {
        self.port.ls.fetch(address)
    }

    /// The address at which DMA reaches local store.
    pub fn ls_ea(&self) -> Ea {
        self.port.ls_buffer.ea()
    }

    /// The number of the SPE that is mapped at `ea`, and which part of it. `None` for main storage.
    pub fn spe_at(&self, ea: Ea) -> Option<(u32, Area)> {
        self.port.system.memory.spe_at(ea)
    }
}
