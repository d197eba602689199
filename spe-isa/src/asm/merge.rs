//! Keeping one copy of each mergeable constant: GCC repeats them and leaves this to the linker.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::Assembler;
use super::expr::Value;
use super::sections::{PieceId, belongs_to};

impl Assembler {
    pub(super) fn merge_constants(&mut self) {
        let unfinished: HashSet<PieceId> = self.fixups.iter().map(|fixup| fixup.position.0).collect();
        let mut first_copies = HashMap::new();
        // For each merged piece: the size of its entries, and where each of them is now.
        let mut moves = HashMap::new();
        for (id, piece) in self.sections.pieces.iter_mut().enumerate() {
            let section = &self.sections.sections[piece.section];
            let entry_size = section.entry_size as usize;
            let keeps_alignment = entry_size > 0 && entry_size.is_multiple_of(piece.alignment as usize);
            if !keeps_alignment || !belongs_to(&section.name, ".rodata") || unfinished.contains(&id) {
                continue;
            }
            let mut places = Vec::new();
            let end = |bytes: &[u8]| Value { number: bytes.len() as i64, piece: Some(id) };
            for entry in mem::take(&mut piece.bytes).chunks(entry_size) {
                places.push(*first_copies.entry((piece.alignment, entry.to_vec())).or_insert_with(|| {
                    let place = end(&piece.bytes);
                    piece.bytes.extend(entry);
                    place
                }));
            }
            places.push(end(&piece.bytes));
            moves.insert(id, (entry_size, places));
        }
        for value in self.symbols.known_values() {
            if let Some((entry_size, places)) = value.piece.and_then(|piece| moves.get(&piece))
                && let Ok(old) = usize::try_from(value.number)
                && let Some(&place) = places.get(old / entry_size)
            {
                *value = Value { number: place.number + (old % entry_size) as i64, ..place };
            }
        }
    }
}
