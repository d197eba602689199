//! One MFC command that may be unfinished: what it accesses, and what it waits for.

use std::sync::Arc;

use spe_isa::mfc::{CommandKind, DmaOrder};
use spe_isa::{LS_SIZE, LsAddr};
use spe_sim::{Direction, DmaCommand, Ea, View};

use super::backtrace::{Place, Side};
use super::happens_before::Times;
use super::spans::{Span, Spans, overlap, span};
use crate::dma_list::{ELEMENT_BYTES, ListCursor};

pub(super) const LINE: u32 = 128;

/// What the rules most often ask of a command, decoded once.
#[derive(Clone, Copy)]
struct Traits {
    direction: Option<Direction>,
    is_list: bool,
    is_immediate: bool,
    is_atomic: bool,
    is_flag: bool,
}

impl Traits {
    #[inline]
    fn of(&DmaCommand { opcode, size, .. }: &DmaCommand) -> Traits {
        let (direction, is_list, is_immediate, is_atomic) = match opcode.plain_direction() {
            plain @ Some(_) => (plain, false, false, false),
            None => {
                let is_atomic = opcode.is_immediate() || opcode.kind() == Some(CommandKind::PutLineQueued);
                (opcode.direction(), opcode.is_list(), opcode.is_immediate(), is_atomic)
            }
        };
        Traits {
            direction,
            is_list,
            is_immediate,
            is_atomic,
            is_flag: is_atomic || (!is_list && size <= LINE),
        }
    }
}

/// A command and where it was issued. It outlives the [`Transfer`], in the history that other SPEs are
/// checked against.
pub(super) struct Origin {
    pub(super) command: DmaCommand,
    pub(super) place: Place,
    traits: Traits,
    pub(super) times: Times,
}

impl Origin {
    pub(super) fn new(command: DmaCommand, place: Place, times: Times) -> Arc<Origin> {
        Arc::new(Origin { traits: Traits::of(&command), command, place, times })
    }

    /// Makes this the record of another command, but for its place.
    #[inline]
    pub(super) fn reuse(&mut self, command: &DmaCommand, times: Times) {
        (self.traits, self.command, self.times) = (Traits::of(command), *command, times);
    }

    pub(super) fn side(&self, remark: &str) -> Side {
        self.place.clone().with_action(format!("{}{remark}", self.command))
    }

    pub(super) fn is_get(&self) -> bool {
        matches!(self.traits.direction, Some(Direction::Get))
    }

    pub(super) fn moves_data(&self) -> bool {
        self.traits.direction.is_some()
    }

    pub(super) fn is_list(&self) -> bool {
        self.traits.is_list
    }

    /// Whether it bypasses the queue.
    pub(super) fn is_immediate(&self) -> bool {
        self.traits.is_immediate
    }

    pub(super) fn is_atomic(&self) -> bool {
        self.traits.is_atomic
    }

    /// Whether it is at most 128 bytes. Such a transfer is atomic, so it can serve as a flag between SPEs.
    pub(super) fn is_flag(&self) -> bool {
        self.traits.is_flag
    }

    /// Whether it has a fence or a barrier of its own.
    pub(super) fn is_fenced(&self) -> bool {
        self.command.opcode.order() != DmaOrder::Unordered
    }

    /// Whether the two race with the same accesses, if they use the same bytes.
    pub(super) fn is_like(&self, other: &Origin) -> bool {
        (self.is_get(), self.is_atomic(), self.is_flag())
            == (other.is_get(), other.is_atomic(), other.is_flag())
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
        overlap(&self.data, &other.data)
            || overlap(&self.data, &other.list)
            || overlap(&self.list, &other.data)
            || overlap(&self.main, &other.main)
    }
}

/// The smallest range that contains some others. It overlaps nothing until one is added.
#[derive(Clone, Copy)]
struct Hull {
    start: u64,
    end: u64,
}

impl Default for Hull {
    fn default() -> Hull {
        Hull { start: u64::MAX, end: 0 }
    }
}

impl Hull {
    #[inline(always)]
    fn add(&mut self, span: &Span) {
        if span.start < span.end {
            (self.start, self.end) = (self.start.min(span.start), self.end.max(span.end));
        }
    }

    #[inline(always)]
    fn overlaps(&self, span: &Span) -> bool {
        self.start < span.end && span.start < self.end
    }
}

/// Ranges that contain all that a group of transfers reads, and all that it writes.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    local_read: Hull,
    local_written: Hull,
    main_read: Hull,
    main_written: Hull,
}

impl Extent {
    #[inline(always)]
    pub(super) fn add(&mut self, command: &Origin, bounds: &Bounds) {
        let (local, main) = match command.is_get() {
            true => (&mut self.local_written, &mut self.main_read),
            false => (&mut self.local_read, &mut self.main_written),
        };
        local.add(&bounds.data);
        main.add(&bounds.main);
        self.local_read.add(&bounds.list);
    }

    /// Whether `command` may use memory that the group writes, or write memory that it reads.
    #[inline]
    pub(super) fn may_conflict(&self, command: &Origin, bounds: &Bounds) -> bool {
        self.local_written.overlaps(&bounds.data)
            || self.local_written.overlaps(&bounds.list)
            || self.main_written.overlaps(&bounds.main)
            || match command.is_get() {
                true => self.local_read.overlaps(&bounds.data),
                false => self.main_read.overlaps(&bounds.main),
            }
    }
}

impl Footprint {
    #[inline]
    pub(super) fn bounds(&self) -> Bounds {
        Bounds { data: self.data.bounds(), list: self.list.bounds(), main: self.main.bounds() }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, ls: LsAddr, ea: Ea, size: u32) {
        let ls = ls.wrapped().0;
        let before_wrap = size.min(LS_SIZE - ls);
        self.data.insert(span(ls.into(), before_wrap));
        self.data.insert(span(0, size - before_wrap));
        self.main.insert(span(ea.0, size));
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.data.clear();
        self.list.clear();
        self.main.clear();
    }

    /// Adds the memory of any command but a list.
    #[inline]
    pub(super) fn add_command(&mut self, origin: &Origin) {
        let DmaCommand { opcode, ls, ea, size, .. } = origin.command;
        if origin.is_atomic() {
            self.add(LsAddr(ls.0 & !(LINE - 1)), Ea(ea.0 & !u64::from(LINE - 1)), LINE);
        } else if origin.moves_data() {
            self.add(ls, ea, size);
        } else if opcode.kind() == Some(CommandKind::Zero) {
            self.main.insert(span(ea.0, size));
        }
    }

    /// Reads a list's elements up to its next stall, and adds their memory. Returns the address of the first
    /// element that the list's own data overwrites before it is read.
    pub(super) fn add_list(
        &mut self,
        spe: &View<'_>,
        list: &DmaCommand,
        cursor: &mut ListCursor,
    ) -> Option<LsAddr> {
        let mut overwritten = None;
        let is_get = list.opcode.direction() == Some(Direction::Get);
        let unread = unread_elements(cursor, list);
        let mut end = unread.start;
        while end < unread.end {
            let own = span(end, ELEMENT_BYTES);
            if is_get
                && overlap(&self.data.bounds(), &own)
                && overwritten.is_none()
                && self.data.within(own.clone()).next().is_some()
            {
                overwritten = Some(cursor.address(list));
            }
            let element = cursor.read(spe, list);
            self.add(element.ls, element.ea, element.size);
            end = own.end;
            if element.stalls {
                break;
            }
        }
        self.list.insert(unread.start..end);
        overwritten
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
    pub(super) fn new(origin: Arc<Origin>) -> Transfer {
        let (footprint, bounds, tag_bit, after_in_tag, after_in_queue) = Default::default();
        let (cursor, has_stalled, has_completed) = (None, false, false);
        Transfer {
            origin,
            footprint,
            bounds,
            tag_bit,
            after_in_tag,
            after_in_queue,
            cursor,
            has_stalled,
            has_completed,
        }
    }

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

    /// Whether its data or its list lies in the quadword at `quad`.
    pub(super) fn uses_quad(&self, quad: LsAddr) -> bool {
        self.data_bytes(quad) | self.footprint.list.bytes_of_quad(quad) != 0
    }
}
