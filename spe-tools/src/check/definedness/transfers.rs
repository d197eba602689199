//! Follows gets, and reports puts and lists that carry undefined bits.
//!
//! Right programs put padding and the unused ends of buffers. So a put is a finding if it carries bits that were
//! *computed* from undefined ones, or is as empty as the rule of [`Kind::Uninitialised`] asks.

use std::ops::Range;

use spe_abi::image::SymbolKind;
use spe_isa::LS_SIZE;
use spe_isa::mfc::Direction;
use spe_sim::{DmaCommand, View};

use super::Definedness;
use crate::check::Checker;
use crate::check::finding::{Finding, Kind, local_range};
use crate::check::rules::exceeds_padding;
use crate::check::transfer::LINE;
use crate::dma_list::ListCursor;

/// The bits of a list element that the MFC reads.
const ELEMENT_FIELDS: u64 = 0x8000_7fff_ffff_ffff;

impl Definedness {
    pub(super) fn issue(&mut self, checker: &mut Checker, spe: &View<'_>, command: &DmaCommand) {
        if command.opcode.is_list() {
            self.read_list(checker, spe, command, ListCursor::new(command));
        } else if command.opcode.is_immediate() {
            let line = command.ls.0 & (LS_SIZE - LINE);
            self.transfer(checker, spe, command, line..line + LINE);
        } else {
            let start = command.ls.wrapped().0;
            self.transfer(checker, spe, command, start..start + command.size.min(LS_SIZE));
        }
    }

    pub(super) fn resume_list(&mut self, checker: &mut Checker, spe: &View<'_>, list: &DmaCommand) {
        if let Some(cursor) = self.stalled_lists.remove(&list.id) {
            self.read_list(checker, spe, list, cursor);
        }
    }

    /// Checks a list's elements and their data, up to its next stall.
    fn read_list(
        &mut self,
        checker: &mut Checker,
        spe: &View<'_>,
        list: &DmaCommand,
        mut cursor: ListCursor,
    ) {
        while cursor.bytes_left(list) != 0 {
            let address = cursor.address(list).0;
            let fields =
                self.memory.quad(address).masked(u128::from(ELEMENT_FIELDS) << (64 - 8 * (address & 8)));
            if let Some(origin) = (0..4).find_map(|word| fields.origin(word)) {
                let action = || format!("the list's element at {address:#x} has a field that nothing wrote");
                return self.report(checker, spe, list.pc, origin, action);
            }
            let element = cursor.read(spe, list);
            self.transfer(checker, spe, list, element.ls.wrapped().0..element.ls.wrapped().0 + element.size);
            if element.stalls && cursor.bytes_left(list) != 0 {
                self.stalled_lists.insert(list.id, cursor);
                return;
            }
        }
    }

    fn transfer(&mut self, checker: &mut Checker, spe: &View<'_>, command: &DmaCommand, range: Range<u32>) {
        match command.opcode.direction() {
            // Reading the data too early is a race, which has a finding of its own.
            Some(Direction::Get) => self.memory.define(range),
            Some(Direction::Put) => self.check_put(checker, spe, command, range),
            None => {}
        }
    }

    fn check_put(&self, checker: &mut Checker, spe: &View<'_>, put: &DmaCommand, range: Range<u32>) {
        if (range.start & !15..range.end).step_by(16).all(|quad| self.memory.quad(quad).undefined == 0) {
            return;
        }
        let undefined: Vec<_> =
            range.clone().filter_map(|byte| Some((byte, self.memory.origin_of_byte(byte)?))).collect();
        let mut computed =
            undefined.iter().filter(|(byte, origin)| origin.is_computed && !pads_scalar(spe, *byte));
        if let Some(&(byte, origin)) = computed.next() {
            let place = local_range(spe, byte..computed.next_back().map_or(byte, |last| last.0) + 1);
            let action = || format!("{} sends {place}, computed from a value that nothing wrote", put.opcode);
            return self.report(checker, spe, put.pc, origin, action);
        }
        let key = (Kind::Uninitialised, put.pc, None);
        if let Some(run) =
            undefined.chunk_by(|a, b| a.0 + 1 == b.0).find(|run| exceeds_padding(put, run.len(), range.len()))
            && !checker.reported.contains_key(&key)
            && !checker.timeline.is_shared_with_host()
        {
            let (start, origin) = run[0];
            checker.report(key, |checker| {
                let finding = Finding::new(key.0, checker.place(spe, put.pc).with_action(put.to_string()));
                let place = local_range(spe, start..start + run.len() as u32);
                self.explain(spe, finding.note(format!("{place} holds nothing that was written")), origin)
            });
        }
    }
}

/// Whether `byte` is in the rest of a small variable's quadword. GCC gives a static scalar a quadword to itself, and
/// stores the junk in a register's other lanes there.
fn pads_scalar(spe: &View<'_>, byte: u32) -> bool {
    let symbols = spe.image().map_or(&[][..], |image| image.symbols());
    let from_quad = &symbols[symbols.partition_point(|symbol| symbol.address < byte & !15)..];
    let in_quad = from_quad.iter().take_while(|symbol| symbol.address <= byte);
    let end = in_quad
        .filter(|it| it.kind == SymbolKind::Object && it.size != 0)
        .map(|it| it.address + it.size)
        .max();
    end.is_some_and(|end| end <= byte)
}
