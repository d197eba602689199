//! One MFC command that may be unfinished: what it touches, and what it waits for.

use std::sync::{Arc, OnceLock};

use spe_isa::LS_SIZE;
use spe_sim::{Direction, DmaCommand, Ea, Opcode, View};

use super::finding::{Place, Side};
use super::spans::{Span, Spans, span};

pub(super) const LINE: u32 = 128;
const SDCRZ: Opcode = Opcode(0x89);
const PUTQLLUC: Opcode = Opcode(0xB8);
const STALL_AND_NOTIFY: u32 = 0x8000_0000;
const ELEMENT_SIZE: u32 = 0x7FFF;

/// What other SPEs need to know of a command.
pub(super) struct Origin {
    pub(super) command: DmaCommand,
    pub(super) place: Place,
    is_get: bool,
    is_atomic: bool,
    /// The [traffic](super::Traffic)'s time from which whoever hears from its SPE may rely on it.
    pub(super) reliable_from: OnceLock<u64>,
}

impl Origin {
    pub(super) fn new(command: DmaCommand, place: Place) -> Arc<Origin> {
        let is_get = command.opcode.direction() == Some(Direction::Get);
        let is_atomic = command.opcode.is_immediate() || command.opcode == PUTQLLUC;
        Arc::new(Origin { command, place, is_get, is_atomic, reliable_from: OnceLock::new() })
    }

    pub(super) fn side(&self, remark: &str) -> Side {
        self.place.clone().doing(format!("{}{remark}", self.command))
    }

    pub(super) fn is_get(&self) -> bool {
        self.is_get
    }

    pub(super) fn is_atomic(&self) -> bool {
        self.is_atomic
    }

    /// Whether it is at most a line, which moves as a whole and so can serve as a flag.
    pub(super) fn is_flag(&self) -> bool {
        self.is_atomic() || (!self.command.opcode.is_list() && self.command.size <= LINE)
    }

    /// What a program does to learn that it has finished.
    pub(super) fn wait(&self) -> String {
        match self.command.opcode.is_immediate() {
            true => "read MFC_RdAtomicStat".into(),
            false => format!("wait for tag {}", self.command.tag),
        }
    }
}

/// The memory of a command, or of a list from one stall to the next.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    /// In local store.
    pub(super) data: Spans,
    /// In local store: the elements that the MFC may be reading.
    pub(super) list: Spans,
    pub(super) main: Spans,
}

/// The bounds of a [`Footprint`], which settle most comparisons.
#[derive(Default)]
pub(super) struct Extent {
    pub(super) data: Span,
    pub(super) list: Span,
    main: Span,
}

impl Extent {
    pub(super) fn meets(&self, other: &Extent) -> bool {
        let meet = |a: &Span, b: &Span| (a.start < b.end) & (b.start < a.end);
        meet(&self.data, &other.data)
            | meet(&self.data, &other.list)
            | meet(&self.list, &other.data)
            | meet(&self.main, &other.main)
    }
}

impl Footprint {
    pub(super) fn extent(&self) -> Extent {
        Extent { data: self.data.bounds(), list: self.list.bounds(), main: self.main.bounds() }
    }

    pub(super) fn add(&mut self, ls: u32, ea: Ea, size: u32) {
        let ls = ls % LS_SIZE;
        let before_wrap = size.min(LS_SIZE - ls);
        self.data.insert(span(ls.into(), before_wrap));
        self.data.insert(span(0, size - before_wrap));
        self.main.insert(span(ea.0, size));
    }

    /// That of any command but a list.
    pub(super) fn of(origin: &Origin) -> Footprint {
        let DmaCommand { opcode, ls, ea, size, .. } = origin.command;
        let mut footprint = Footprint::default();
        if origin.is_atomic() {
            footprint.add(ls.0 & !(LINE - 1), Ea(ea.0 & !u64::from(LINE - 1)), LINE);
        } else if opcode.direction().is_some() {
            footprint.add(ls.0, ea, size);
        } else if opcode == SDCRZ {
            footprint.main.insert(span(ea.0, size));
        }
        footprint
    }
}

/// How far a list has got.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    element: u32,
    ls: u32,
}

impl Cursor {
    pub(super) fn new(list: &DmaCommand) -> Cursor {
        Cursor { element: 0, ls: list.ls.0 }
    }

    /// Where the elements that are left lie.
    pub(super) fn remainder(&self, list: &DmaCommand) -> Span {
        let start = (list.ea.0 as u32).wrapping_add(self.element * 8) % LS_SIZE;
        span(start.into(), (list.size - self.element * 8).min(LS_SIZE - start))
    }

    /// Reads elements up to the next stall. Also gives the address of the first one that a get overwrites
    /// before its turn.
    pub(super) fn advance(&mut self, spe: &View<'_>, list: &DmaCommand) -> (Footprint, Option<u32>) {
        let (mut footprint, mut overwritten) = (Footprint::default(), None);
        let is_get = list.opcode.direction() == Some(Direction::Get);
        let remainder = self.remainder(list);
        let mut end = remainder.start;
        for address in remainder.clone().step_by(8) {
            if is_get && overwritten.is_none() && footprint.data.within(span(address, 8)).next().is_some() {
                overwritten = Some(address as u32);
            }
            let (head, low) = (spe.word(address as u32), spe.word(address as u32 + 4));
            let size = head & ELEMENT_SIZE;
            let ls = self.ls & !15 | if size < 16 { low & 15 } else { 0 };
            footprint.add(ls, Ea(list.ea.0 & !0xFFFF_FFFF | u64::from(low)), size);
            self.ls = (self.ls & !15).wrapping_add(size.next_multiple_of(16));
            (self.element, end) = (self.element + 1, address + 8);
            if head & STALL_AND_NOTIFY != 0 {
                break;
            }
        }
        footprint.list.insert(remainder.start..end);
        (footprint, overwritten)
    }
}

pub(super) struct Transfer {
    pub(super) origin: Arc<Origin>,
    pub(super) footprint: Footprint,
    pub(super) extent: Extent,
    /// Its bit in a tag mask. The atomic commands that bypass the queue have none.
    pub(super) tag_bit: u32,
    /// It waits for the commands with its tag whose ids are below this.
    pub(super) after_in_tag: u64,
    /// It waits for all commands whose ids are below this.
    pub(super) after_in_queue: u64,
    /// `None` for a list that an earlier get has yet to bring, whose elements are learnt as they move.
    pub(super) cursor: Option<Cursor>,
    /// What the MFC has done, which the program need not know.
    pub(super) has_stalled: bool,
    pub(super) has_completed: bool,
}

impl Transfer {
    pub(super) fn command(&self) -> &DmaCommand {
        &self.origin.command
    }

    /// Whether it starts only once `earlier` has finished.
    pub(super) fn follows(&self, earlier: &Transfer) -> bool {
        let id = earlier.command().id;
        earlier.tag_bit != 0
            && (id < self.after_in_queue || (earlier.tag_bit == self.tag_bit && id < self.after_in_tag))
    }

    /// The bytes of a quadword that it moves.
    pub(super) fn data_bytes(&self, quad: u32) -> u16 {
        self.footprint.data.bytes_of_quad(quad)
    }
}
