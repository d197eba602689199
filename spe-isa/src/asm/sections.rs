//! The sections that a file fills, before they have addresses.

use std::collections::HashMap;

use super::error::{Cause, Result, excerpt};
use super::expr::Value;
use crate::executable::{Binding, Contents};
use crate::{LS_SIZE, Op};

const MAX_SECTIONS: usize = 20_000;

pub(super) type PieceId = usize;

/// The offset in its section at which a subsection starts, by the section's index and the subsection's number.
pub(super) type SubsectionStarts = HashMap<(usize, u32), u32>;

/// The sections that need no flags. Each gathers those whose names extend its own, like `.text.main`.
pub(super) const STANDARD: &[(&str, Contents)] = &[
    (".interrupt", Contents::Code),
    (".init", Contents::Code),
    (".text", Contents::Code),
    (".fini", Contents::Code),
    (".rodata", Contents::Constants),
    (".rodata1", Contents::Constants),
    (".init_array", Contents::Data),
    (".fini_array", Contents::Data),
    (".ctors", Contents::Data),
    (".dtors", Contents::Data),
    (".data", Contents::Data),
    (".data1", Contents::Data),
    (".bss", Contents::Zeros),
    (".toe", Contents::Zeros),
];

/// Whether `name` is `family`, or `family` followed by a dot and more.
pub(super) fn belongs_to(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub(super) struct Section {
    pub name: String,
    pub contents: Contents,
    /// The size of each constant if equal ones may be merged, or else zero.
    pub entry_size: u32,
}

/// A run of bytes that stays together: a subsection, or one common symbol.
pub(super) struct Piece {
    pub section: usize,
    pub subsection: u32,
    /// The offset in its section at which a subsection is assumed to start. A common symbol has none.
    pub start: Option<u32>,
    pub alignment: u32,
    pub bytes: Vec<u8>,
}

pub(super) struct Sections {
    pub sections: Vec<Section>,
    pub pieces: Vec<Piece>,
    by_name: HashMap<String, usize>,
    subsections: HashMap<(usize, u32), PieceId>,
    starts: SubsectionStarts,
    current: PieceId,
    previous: PieceId,
    stack: Vec<(PieceId, PieceId)>,
    total_size: u64,
}

impl Sections {
    pub(super) fn new(starts: SubsectionStarts) -> Sections {
        let mut sections = Sections {
            sections: Vec::new(),
            pieces: Vec::new(),
            by_name: HashMap::new(),
            subsections: HashMap::new(),
            starts,
            current: 0,
            previous: 0,
            stack: Vec::new(),
            total_size: 0,
        };
        for name in [".text", ".data", ".bss"] {
            sections.enter(name, None, 0).expect("three sections are within the limit");
        }
        (sections.current, sections.previous) = (0, 0);
        sections
    }

    fn find(&mut self, name: &str, flags: Option<Contents>) -> Result<usize> {
        if let Some(&section) = self.by_name.get(name) {
            return Ok(section);
        }
        if self.sections.len() == MAX_SECTIONS {
            return Err(Cause::TooMany(MAX_SECTIONS, "sections"));
        }
        let standard = STANDARD.iter().find(|row| belongs_to(name, row.0)).map(|row| row.1);
        let contents = standard.or(flags).unwrap_or(Contents::NotLoaded);
        self.by_name.insert(name.into(), self.sections.len());
        self.sections.push(Section { name: name.into(), contents, entry_size: 0 });
        Ok(self.sections.len() - 1)
    }

    fn add_piece(&mut self, section: usize, subsection: u32, start: Option<u32>) -> PieceId {
        self.pieces.push(Piece { section, subsection, start, alignment: 1, bytes: Vec::new() });
        self.pieces.len() - 1
    }

    pub(super) fn enter(&mut self, name: &str, flags: Option<Contents>, subsection: u32) -> Result<()> {
        let key = (self.find(name, flags)?, subsection);
        let start = self.starts.get(&key).copied().unwrap_or(0);
        let piece =
            self.subsections.get(&key).copied().unwrap_or_else(|| self.add_piece(key.0, key.1, Some(start)));
        self.subsections.insert(key, piece);
        (self.previous, self.current) = (self.current, piece);
        Ok(())
    }

    /// Where the subsections start, if that is not where they were assumed to.
    pub(super) fn corrected_starts(&self) -> Option<SubsectionStarts> {
        let mut subsections: Vec<_> = self.subsections.iter().collect();
        subsections.sort_unstable();
        let mut sizes = vec![0; self.sections.len()];
        let mut starts = SubsectionStarts::new();
        let mut is_settled = true;
        for (&key, &piece) in subsections {
            let (piece, size) = (&self.pieces[piece], &mut sizes[key.0]);
            is_settled &= piece.start == Some(*size);
            starts.insert(key, *size);
            *size += piece.bytes.len() as u32;
        }
        (!is_settled).then_some(starts)
    }

    pub(super) fn allow_merging(&mut self, entry_size: u32) {
        self.sections[self.pieces[self.current].section].entry_size = entry_size;
    }

    pub(super) fn enter_previous(&mut self) {
        std::mem::swap(&mut self.current, &mut self.previous);
    }

    pub(super) fn push(&mut self) {
        self.stack.push((self.current, self.previous));
    }

    pub(super) fn pop(&mut self) -> Result<()> {
        let unmatched = || Cause::Unmatched(".popsection".into(), ".pushsection");
        (self.current, self.previous) = self.stack.pop().ok_or_else(unmatched)?;
        Ok(())
    }

    /// Reserves zeros after the rest of `.bss`. Global symbols follow local ones.
    pub(super) fn add_common(&mut self, size: u32, alignment: u32, binding: Binding) -> Result<Value> {
        self.reserve(size.into())?;
        let section = self.find(if binding == Binding::Local { ".bss" } else { ".bss.common" }, None)?;
        let piece = self.add_piece(section, 1, None);
        self.pieces[piece].alignment = alignment;
        self.pieces[piece].bytes = vec![0; size as usize];
        Ok(Value { number: 0, piece: Some(piece) })
    }

    pub(super) fn section_of(&self, piece: PieceId) -> &Section {
        &self.sections[self.pieces[piece].section]
    }

    pub(super) fn section(&self) -> &Section {
        self.section_of(self.current)
    }

    /// The current piece, and the offset of its next byte.
    pub(super) fn position(&self) -> (PieceId, u32) {
        (self.current, self.pieces[self.current].bytes.len() as u32)
    }

    /// The offset of the next byte from the start of its section.
    pub(super) fn offset_in_section(&self) -> u32 {
        self.pieces[self.current].start.unwrap_or(0) + self.position().1
    }

    pub(super) fn here(&self) -> Value {
        let (piece, offset) = self.position();
        Value { number: offset.into(), piece: Some(piece) }
    }

    fn reserve(&mut self, size: u64) -> Result<()> {
        self.total_size = self.total_size.saturating_add(size);
        if self.total_size > LS_SIZE.into() { Err(Cause::TooLarge(self.total_size)) } else { Ok(()) }
    }

    pub(super) fn emit(&mut self, bytes: &[u8]) -> Result<()> {
        self.fill(bytes, bytes.len() as u64)
    }

    /// Adds `size` bytes, repeating `pattern`.
    pub(super) fn fill(&mut self, pattern: &[u8], size: u64) -> Result<()> {
        match self.section().contents {
            Contents::NotLoaded => return Ok(()),
            Contents::Zeros if size > 0 && pattern.iter().any(|&byte| byte != 0) => {
                return Err(Cause::DataInBss(excerpt(&self.section().name)));
            }
            _ => self.reserve(size)?,
        }
        self.pieces[self.current].bytes.extend(pattern.iter().cycle().take(size as usize));
        Ok(())
    }

    /// Pads to a multiple of `alignment`, unless that takes more than `most` bytes.
    pub(super) fn align(&mut self, alignment: u32, pattern: Option<&[u8]>, most: u32) -> Result<()> {
        let piece = &mut self.pieces[self.current];
        piece.alignment = piece.alignment.max(alignment);
        let offset = self.offset_in_section();
        let end = offset.next_multiple_of(alignment);
        match pattern {
            _ if end - offset > most => Ok(()),
            None if self.section().contents == Contents::Code => self.emit(&code_padding(offset, end)),
            _ => self.fill(pattern.unwrap_or(&[0]), (end - offset).into()),
        }
    }
}

/// Zeros up to a whole word, and then the no-operation that suits each word's pipe.
pub(super) fn code_padding(start: u32, end: u32) -> Vec<u8> {
    let byte = |offset: u32| {
        let op = if offset & 4 == 0 { Op::Nop } else { Op::Lnop };
        if offset & !3 < start { 0 } else { op.blank_word().to_be_bytes()[offset as usize % 4] }
    };
    (start..end).map(byte).collect()
}
