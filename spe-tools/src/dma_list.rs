//! Reads the elements of a DMA list from local store, as the MFC will.

use spe_isa::LsAddr;
use spe_sim::{DmaCommand, Ea, View};

/// The bytes that one element takes in the list.
pub(crate) const ELEMENT_BYTES: u32 = 8;
const STALL_AND_NOTIFY: u32 = 0x8000_0000;
const SIZE_FIELD: u32 = 0x7FFF;

/// The transfer that one element asks for.
pub(crate) struct Element {
    pub(crate) ls: LsAddr,
    pub(crate) ea: Ea,
    pub(crate) size: u32,
    /// Whether it has the stall-and-notify bit.
    pub(crate) stalls: bool,
}

/// A position in a list command.
#[derive(Clone, Copy)]
pub(crate) struct ListCursor {
    /// The offset of the next element in the list.
    offset: u32,
    /// The quadword at which that element's data starts.
    data: LsAddr,
}

impl ListCursor {
    pub(crate) fn new(list: &DmaCommand) -> ListCursor {
        ListCursor { offset: 0, data: LsAddr(list.ls.0 & !15) }
    }

    /// The address of the next element.
    pub(crate) fn address(&self, list: &DmaCommand) -> LsAddr {
        LsAddr(list.ea.0 as u32).offset(self.offset).wrapped()
    }

    /// The bytes of the list that have not been read.
    pub(crate) fn bytes_left(&self, list: &DmaCommand) -> u32 {
        list.size.saturating_sub(self.offset)
    }

    /// Reads the next element, and moves past it.
    pub(crate) fn read(&mut self, spe: &View<'_>, list: &DmaCommand) -> Element {
        let address = self.address(list);
        let (head, ea_low) = (spe.word(address.0), spe.word(address.offset(4).0));
        let size = head & SIZE_FIELD;
        // Each element starts a new quadword. One of under 16 bytes has the same offset in it as in main storage.
        let ls = self.data.offset(if size < 16 { ea_low % 16 } else { 0 });
        self.offset += ELEMENT_BYTES;
        self.data = self.data.offset(size.next_multiple_of(16));
        Element {
            ls,
            ea: Ea(list.ea.0 & !0xFFFF_FFFF | u64::from(ea_low)),
            size,
            stalls: head & STALL_AND_NOTIFY != 0,
        }
    }
}
