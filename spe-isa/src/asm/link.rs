//! Giving sections their addresses as GNU ld's default script does, and filling in values.

use std::collections::HashMap;

use super::data::integer_bytes;
use super::error::{Cause, Failure, Location, Result, excerpt};
use super::expr::{Expr, Term, Value};
use super::line_map::LineMap;
use super::sections::{PieceId, STANDARD, Section, Sections, belongs_to, code_padding};
use super::symbols::VERSION_SYMBOL;
use super::{Assembler, Assembly};
use crate::executable::{Contents, OutputSection, OutputSymbol, SEGMENT_ALIGNMENT};
use crate::{LS_SIZE, Op, Operand};

/// What a value is stored as.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// A number of this many bytes.
    Integer(usize),
    Operand(Op, Operand),
}

/// A value to store once there are addresses.
pub(super) struct Fixup {
    pub position: (PieceId, u32),
    slot: Slot,
    expr: Expr,
    location: Location,
}

/// Where everything lies.
struct Layout {
    sections: Vec<OutputSection>,
    /// For each piece, its address and its output section.
    addresses: Vec<u32>,
    homes: Vec<Option<usize>>,
    /// The ranges between pieces of code that no-operations fill.
    code_gaps: Vec<(u32, u32)>,
}

/// The output section that `section` joins, and its rank among all sections.
fn destination(section: &Section, index: usize) -> (&str, impl Ord + use<>) {
    const EARLY_TEXT: [&str; 4] = [".text.unlikely", ".text.exit", ".text.startup", ".text.hot"];
    let standard = STANDARD.iter().position(|row| belongs_to(&section.name, row.0));
    let name = standard.map_or(section.name.as_str(), |row| STANDARD[row].0);
    let early = EARLY_TEXT.iter().position(|family| belongs_to(&section.name, family));
    let late = matches!(name, ".fini" | ".toe");
    let within = (early.unwrap_or(EARLY_TEXT.len()), section.name == ".bss.common", index);
    (name, (section.contents, late, standard.unwrap_or(STANDARD.len() + index), within))
}

fn lay_out(input: &Sections) -> Result<Layout> {
    let count = input.pieces.len();
    let place = |piece: PieceId| destination(input.section_of(piece), input.pieces[piece].section);
    let mut order: Vec<PieceId> =
        (0..count).filter(|&piece| input.section_of(piece).contents != Contents::NotLoaded).collect();
    order.sort_by_cached_key(|&id| {
        (place(id).1, input.pieces[id].start.is_none(), input.pieces[id].subsection)
    });
    let strictest =
        |pieces: &[PieceId]| pieces.iter().map(|&id| input.pieces[id].alignment).fold(1, u32::max);

    let mut layout = Layout {
        sections: Vec::new(),
        addresses: vec![0; count],
        homes: vec![None; count],
        code_gaps: Vec::new(),
    };
    let mut next = 0u32;
    let mut writable = false;
    for pieces in order.chunk_by(|&a, &b| place(a).0 == place(b).0) {
        let (name, contents) = (place(pieces[0]).0, input.section_of(pieces[0]).contents);
        if name == ".toe" || (!writable && contents >= Contents::Data) {
            next = next.next_multiple_of(SEGMENT_ALIGNMENT);
            writable = true;
        }
        let alignment = strictest(pieces);
        let address = next.next_multiple_of(alignment);
        for parts in pieces.chunk_by(|&a, &b| input.pieces[a].section == input.pieces[b].section) {
            next = next.max(address).next_multiple_of(strictest(parts));
            for &id in parts {
                // A subsection holds its own padding.
                let piece = &input.pieces[id];
                let start = if piece.start.is_some() { next } else { next.next_multiple_of(piece.alignment) };
                if contents == Contents::Code {
                    layout.code_gaps.push((next, start));
                }
                (layout.addresses[id], layout.homes[id]) = (start, Some(layout.sections.len()));
                next = start + input.pieces[id].bytes.len() as u32;
                if next > LS_SIZE {
                    return Err(Cause::TooLarge(next.into()));
                }
            }
            let end = next.next_multiple_of(strictest(parts));
            if contents == Contents::Code {
                layout.code_gaps.push((next, end));
            }
            next = end;
        }
        if name == ".bss" && next > address {
            next = next.next_multiple_of(16);
        }
        layout.sections.push(OutputSection {
            name: name.into(),
            contents,
            address,
            size: next - address,
            alignment,
        });
    }
    Ok(layout)
}

/// Reads a value as 32 bits where it has no more: `0xffffffff` and `-2 >> 1` both mean -1.
fn narrow(value: i64) -> i64 {
    let only_sign_bits = (value as u64 >> 31).wrapping_add(1).is_power_of_two();
    if only_sign_bits { i64::from(value as i32) } else { value }
}

impl Assembler {
    /// Stores the value of `expr` in bytes that have been reserved: now if possible, or else on linking.
    pub(super) fn store(&mut self, position: (PieceId, u32), slot: Slot, expr: Expr) -> Result<()> {
        if self.sections.section_of(position.0).contents == Contents::NotLoaded {
            return Ok(());
        }
        match self.symbols.evaluate(&expr) {
            // As in GNU as, a number known already is a distance if the operand is relative.
            Ok(value @ Value { piece: None, .. }) => self.patch(position, slot, value, 0),
            _ => {
                self.fixups.push(Fixup { position, slot, expr, location: self.location });
                Ok(())
            }
        }
    }

    fn patch(
        &mut self,
        (piece, offset): (PieceId, u32),
        slot: Slot,
        value: Value,
        address: u32,
    ) -> Result<()> {
        let bytes = match slot {
            Slot::Integer(width) => {
                integer_bytes(if width < 8 { narrow(value.number) } else { value.number }, width)?
            }
            Slot::Operand(op, operand) => {
                let relative = matches!(operand, Operand::Relative | Operand::HintedBranch);
                let origin = if relative { address.into() } else { 0 };
                operand.place(op, narrow(value.number.wrapping_sub(origin)))?.to_be_bytes().to_vec()
            }
        };
        let section = self.sections.section_of(piece);
        if section.contents == Contents::Zeros && bytes.iter().any(|&byte| byte != 0) {
            return Err(Cause::DataInBss(excerpt(&section.name)));
        }
        let reserved = &mut self.sections.pieces[piece].bytes[offset as usize..];
        reserved.iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
        Ok(())
    }

    pub(super) fn link(mut self, map: &LineMap) -> Result<Assembly, Failure> {
        self.merge_constants();
        let layout = lay_out(&self.sections).map_err(|cause| cause.at(self.location))?;
        self.symbols.set_addresses(layout.addresses.clone());
        self.provide_symbols(&layout);
        self.symbols.settle();
        let symbols = self.output_symbols(&layout)?;
        for fixup in std::mem::take(&mut self.fixups) {
            self.apply(&fixup, &layout).map_err(|cause| cause.at(fixup.location))?;
        }

        let used = layout.sections.iter().filter(|section| section.size > 0);
        let mut memory =
            vec![0; used.map(OutputSection::end).fold(0, u32::max).next_multiple_of(16) as usize];
        let gaps = layout.code_gaps.iter().map(|&(start, end)| (start, code_padding(start, end)));
        let pieces =
            layout.addresses.iter().copied().zip(self.sections.pieces.into_iter().map(|piece| piece.bytes));
        for (address, bytes) in gaps.chain(pieces).filter(|(_, bytes)| !bytes.is_empty()) {
            memory[address as usize..][..bytes.len()].copy_from_slice(&bytes);
        }

        let start = symbols.iter().find(|symbol| symbol.name == "_start").map(|symbol| symbol.value);
        let text = layout.sections.iter().find(|section| section.name == ".text").map(|text| text.address);
        let lines = self.lines.finish(&layout.addresses, map);
        Ok(Assembly {
            memory,
            entry: start.or(text).unwrap_or(0),
            sections: layout.sections,
            symbols,
            lines,
            headers: map.headers.clone(),
            has_start_code: false,
        })
    }

    fn apply(&mut self, fixup: &Fixup, layout: &Layout) -> Result<()> {
        let value = self.symbols.evaluate(&fixup.expr)?;
        if let Some(piece) = value.piece.filter(|&piece| layout.homes[piece].is_none()) {
            return Err(Cause::NotLoaded(excerpt(&self.sections.section_of(piece).name)));
        }
        self.patch(fixup.position, fixup.slot, value, layout.addresses[fixup.position.0] + fixup.position.1)
    }

    /// Defines those of the linker's symbols that the file uses without defining them.
    fn provide_symbols(&mut self, layout: &Layout) {
        let last_pieces: HashMap<usize, PieceId> =
            layout.homes.iter().enumerate().filter_map(|(piece, home)| Some(((*home)?, piece))).collect();
        let end_of = |contents, alignment| {
            let last = layout.sections.iter().rposition(|section| section.contents <= contents).unwrap_or(0);
            let number = layout.sections[last].end().next_multiple_of(alignment).into();
            Value { number, piece: last_pieces.get(&last).copied() }
        };
        let provided = [
            (&["_etext", "__etext", "etext"][..], end_of(Contents::Code, 1)),
            (&["_edata", "edata", "__bss_start"], end_of(Contents::Data, 1)),
            (&["_end", "end"], end_of(Contents::Zeros, 16)),
            (&["__stack"], i64::from(LS_SIZE - 16).into()),
        ];
        for (names, value) in provided {
            for name in names {
                if self.symbols.is_mentioned(name) {
                    self.symbols.provide(name, value);
                }
            }
        }
    }

    fn output_symbols(&mut self, layout: &Layout) -> Result<Vec<OutputSymbol>, Failure> {
        let mut output = Vec::new();
        let is_kept = |name: &String| !name.starts_with(".L") && name != VERSION_SYMBOL;
        for name in self.symbols.defined_names().into_iter().filter(is_kept) {
            let id = self.symbols.named(&name);
            let symbol = self.symbols.get(&name);
            let (binding, kind, location, size) =
                (symbol.binding, symbol.kind, symbol.location, symbol.size.take());
            let value = self.symbols.evaluate(&[Term::Symbol(id)]).map_err(|cause| cause.at(location))?;
            let size = match size {
                Some((expr, location)) => {
                    self.symbols.evaluate(&expr).map_err(|cause| cause.at(location))?.number
                }
                None => 0,
            };
            let section = value.piece.and_then(|piece| layout.homes[piece]);
            if section.is_some() == value.piece.is_some() {
                output.push(OutputSymbol {
                    name,
                    value: value.number as u32,
                    size: size as u32,
                    binding,
                    kind,
                    section,
                });
            }
        }
        Ok(output)
    }
}
