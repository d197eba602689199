//! One MFC command that may be unfinished: what it accesses, and what it waits for.

use std::sync::Arc;

use spe_isa::mfc::{CommandKind, DmaOrder};
use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::{Direction, DmaCommand, Ea, View};

use super::backtrace::{Place, Side};
use super::happens_before::Times;
use super::spans::{Span, Spans, span};
use crate::dma_list::{ELEMENT_BYTES, ListCursor};

pub(super) const LINE: u32 = 128;

/// A command and where it was issued. It outlives the [`Transfer`], in the history that other SPEs are
/// checked against.
pub(super) struct Origin {
    pub(super) command: DmaCommand,
    pub(super) place: Place,
    is_get: bool,
    is_atomic: bool,
    is_flag: bool,
    pub(super) times: Times,
}

impl Origin {
    pub(super) fn new(command: DmaCommand, place: Place, times: Times) -> Arc<Origin> {
        let is_get = command.opcode.direction() == Some(Direction::Get);
        let is_atomic =
            command.opcode.is_immediate() || command.opcode.kind() == Some(CommandKind::PutLineQueued);
        let is_flag = is_atomic || (!command.opcode.is_list() && command.size <= LINE);
        Arc::new(Origin { command, place, is_get, is_atomic, is_flag, times })
    }

    pub(super) fn side(&self, remark: &str) -> Side {
        self.place.clone().with_action(format!("{}{remark}", self.command))
    }

    pub(super) fn is_get(&self) -> bool {
        self.is_get
    }

    pub(super) fn is_atomic(&self) -> bool {
        self.is_atomic
    }

    /// Whether it is at most 128 bytes. Such a transfer is atomic, so it can serve as a flag between SPEs.
    pub(super) fn is_flag(&self) -> bool {
        self.is_flag
    }

    /// Whether it has a fence or a barrier of its own.
    pub(super) fn is_fenced(&self) -> bool {
        self.command.opcode.order() != DmaOrder::Unordered
    }

    /// Whether the two race with the same accesses, if they use the same bytes.
    pub(super) fn is_like(&self, other: &Origin) -> bool {
        self.is_get == other.is_get && self.is_atomic == other.is_atomic && self.is_flag == other.is_flag
    }

    /// How a program waits for it, for a finding's help.
    pub(super) fn wait(&self) -> String {
        match self.command.opcode.is_immediate() {
            true => "read MFC_RdAtomicStat".into(),
            false => format!("wait for tag {}", self.command.tag),
        }
    }
}

/// The memory that a command accesses, or a list from one stall to the next.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    /// Its data in local store.
    pub(super) data: Spans,
    /// The list elements in local store that the MFC may be reading.
    pub(super) list: Spans,
    pub(super) main: Spans,
}

/// The bounding ranges of a [`Footprint`], for a quick test of overlap.
#[derive(Default)]
pub(super) struct Bounds {
    pub(super) data: Span,
    pub(super) list: Span,
    main: Span,
}

impl Bounds {
    pub(super) fn overlaps(&self, other: &Bounds) -> bool {
        let overlap = |a: &Span, b: &Span| a.start < b.end && b.start < a.end;
        overlap(&self.data, &other.data)
            || overlap(&self.data, &other.list)
            || overlap(&self.list, &other.data)
            || overlap(&self.main, &other.main)
    }
}

impl Footprint {
    pub(super) fn bounds(&self) -> Bounds {
        Bounds { data: self.data.bounds(), list: self.list.bounds(), main: self.main.bounds() }
    }

    pub(super) fn add(&mut self, ls: LsAddr, ea: Ea, size: u32) {
        let ls = ls.wrapped().0;
        let before_wrap = size.min(LS_SIZE - ls);
        self.data.insert(span(ls.into(), before_wrap));
        self.data.insert(span(0, size - before_wrap));
        self.main.insert(span(ea.0, size));
    }

    /// The footprint of any command but a list.
    pub(super) fn of(origin: &Origin) -> Footprint {
        let DmaCommand { opcode, ls, ea, size, .. } = origin.command;
        let mut footprint = Footprint::default();
        if origin.is_atomic() {
            footprint.add(LsAddr(ls.0 & !(LINE - 1)), Ea(ea.0 & !u64::from(LINE - 1)), LINE);
        } else if opcode.direction().is_some() {
            footprint.add(ls, ea, size);
        } else if opcode.kind() == Some(CommandKind::Zero) {
            footprint.main.insert(span(ea.0, size));
        }
        footprint
    }
    /// Reads a list's elements up to its next stall, and returns their footprint. Also returns the address of
    /// the first element that the list's own data overwrites before it is read.
    pub(super) fn of_list(
        spe: &View<'_>,
        list: &DmaCommand,
        cursor: &mut ListCursor,
    ) -> (Footprint, Option<LsAddr>) {
        let (mut footprint, mut overwritten) = (Footprint::default(), None);
        let is_get = list.opcode.direction() == Some(Direction::Get);
        for address in unread_elements(cursor, list).step_by(ELEMENT_BYTES as usize) {
            let own = span(address, ELEMENT_BYTES);
            if is_get && overwritten.is_none() && footprint.data.within(own.clone()).next().is_some() {
                overwritten = Some(cursor.address(list));
            }
            let element = cursor.read(spe, list);
            footprint.add(element.ls, element.ea, element.size);
            footprint.list.insert(own);
            if element.stalls {
                break;
            }
        }
        (footprint, overwritten)
    }
}

/// The addresses of a list's elements from `cursor` on, up to the end of local store.
pub(super) fn unread_elements(cursor: &ListCursor, list: &DmaCommand) -> Span {
    let LsAddr(start) = cursor.address(list);
    span(start.into(), cursor.bytes_left(list).min(LS_SIZE - start))
}

pub(super) struct Transfer {
    pub(super) origin: Arc<Origin>,
    pub(super) footprint: Footprint,
    pub(super) bounds: Bounds,
    /// Its bit in a tag mask, or 0 for an atomic command that bypasses the queue.
    pub(super) tag_bit: u32,
    /// It waits for the commands with its tag whose ids are below this.
    pub(super) after_in_tag: u64,
    /// It waits for all commands whose ids are below this.
    pub(super) after_in_queue: u64,
    /// `None` for a list that an unfinished get is still fetching. Its elements are then recorded as they
    /// move.
    pub(super) cursor: Option<ListCursor>,
    /// What the MFC has really done, whether or not the program has observed it.
    pub(super) has_stalled: bool,
    pub(super) has_completed: bool,
}

impl Transfer {
    pub(super) fn command(&self) -> &DmaCommand {
        &self.origin.command
    }

    /// Whether a fence or a barrier makes it wait for any earlier command.
    pub(super) fn is_ordered(&self) -> bool {
        self.after_in_tag != 0 || self.after_in_queue != 0
    }

    /// Whether it starts only once `earlier` has finished.
    pub(super) fn follows(&self, earlier: &Transfer) -> bool {
        let id = earlier.command().id;
        earlier.tag_bit != 0
            && (id < self.after_in_queue || (earlier.tag_bit == self.tag_bit && id < self.after_in_tag))
    }

    /// A mask of the bytes that it moves in the quadword at `quad`.
    pub(super) fn data_bytes(&self, quad: LsAddr) -> u16 {
        self.footprint.data.bytes_of_quad(quad)
    }
}
