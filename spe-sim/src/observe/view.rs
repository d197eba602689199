//! What an observer can read of an SPE.

use spe_abi::image::{Image, Site};
use spe_isa::{Cpu, Ea, Quad};

use crate::memory::map::Area;

/// The parts of an SPE, beside its registers, that a [`View`] reads.
pub(crate) trait Inspect: Sync {
    fn id(&self) -> u32;
    fn read_ls(&self, address: u32, bytes: &mut [u8]);
    fn load(&self, address: u32) -> Quad;
    fn word(&self, address: u32) -> u32;
    fn ls_ea(&self) -> Ea;
    fn spe_at(&self, ea: Ea) -> Option<(u32, Area, u32)>;
}

/// The state of an SPE, for reading.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) registers: &'a [Quad; 128],
    pub(crate) pc: u32,
    pub(crate) srr0: u32,
    pub(crate) interrupts_enabled: bool,
    pub(crate) instructions: u64,
    pub(crate) cpu: Cpu,
    pub(crate) image: Option<&'a Image>,
    pub(crate) spe: &'a dyn Inspect,
}

impl View<'_> {
    /// The SPE's number in its system.
    pub fn id(&self) -> u32 {
        self.spe.id()
    }

    /// Which chip it belongs to.
    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// The address of the current instruction, or between instructions of the next.
    #[inline]
    pub fn pc(&self) -> u32 {
        self.pc
    }

    /// Instructions completed.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// The registers. While compiled code makes a channel or DMA event, they may be out of date.
    #[inline]
    pub fn registers(&self) -> &[Quad; 128] {
        self.registers
    }

    /// Copies local store from `address` onward into `bytes`.
    pub fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        self.spe.read_ls(address, bytes);
    }

    /// The program last loaded.
    pub fn image(&self) -> Option<&Image> {
        self.image
    }

    /// `address`, in whichever overlay is there now.
    pub fn site(&self, address: u32) -> Site {
        Site::new(self.image, |at| self.word(at), address)
    }
}

/// For the sibling crates alone.
#[doc(hidden)]
impl View<'_> {
    /// Whether interrupts are enabled.
    pub fn interrupts_enabled(&self) -> bool {
        self.interrupts_enabled
    }

    /// Where `iret` goes.
    pub fn srr0(&self) -> u32 {
        self.srr0
    }

    /// The quadword of local store that holds `address`.
    #[inline]
    pub fn load(&self, address: u32) -> Quad {
        self.spe.load(address)
    }

    /// The word of local store that holds `address`.
    #[inline]
    pub fn word(&self, address: u32) -> u32 {
        self.spe.word(address)
    }

    /// The address at which DMA reaches local store.
    pub fn ls_ea(&self) -> Ea {
        self.spe.ls_ea()
    }

    /// The number of the SPE that is mapped at `ea`, which part of it, and the offset in that. `None` for main
    /// storage.
    pub fn spe_at(&self, ea: Ea) -> Option<(u32, Area, u32)> {
        self.spe.spe_at(ea)
    }
}
