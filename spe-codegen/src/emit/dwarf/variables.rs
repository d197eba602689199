//! Where each variable of the source is, at each instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gimli::Register;
use gimli::write::{AttributeValue, Expression, Location as ListEntry, LocationList};
use spe_isa::Op;

use super::{Unit, address};
use crate::debug::{Location, Variable};
use crate::emit::Compiled;
use crate::emit::encode::local_labels;
use crate::ir::Description;
use crate::machine::registers::{LINK, PRESERVED};
use crate::machine::{Inst, Kind, Label, Note, Place};
use crate::schedule::Word;

/// Where a part of a variable is: which bytes of what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Piece {
    description: Description,
    start: u32,
    size: u32,
    place: Place,
}

type Name = (Variable, Location);

/// The pieces of each variable that is somewhere, in the order of their offsets.
type State = BTreeMap<Name, Vec<Piece>>;

/// The pieces of a variable over ranges of words.
pub(super) type Places = Vec<(Range<usize>, Vec<Piece>)>;

fn apply(compiled: &Compiled, state: &mut State, note: &Inst) {
    let Kind::Describe(index) = note.kind else { return };
    let Note { description, start, size, place } = compiled.function.notes[index];
    let place = note.arguments.first().map_or(place, |&register| Place::Register(register));
    let pieces = state.entry((description.variable, description.inlined_at)).or_default();
    let are_apart = |(a, a_size): (u32, u32), (b, b_size): (u32, u32)| a + a_size <= b || b + b_size <= a;
    pieces.retain(|old| {
        old.description.fragment.zip(description.fragment).is_some_and(|(a, b)| are_apart(a, b))
    });
    pieces.extend((place != Place::Nowhere).then_some(Piece { description, start, size, place }));
    pieces.sort_by_key(|piece| piece.description.fragment);
}

/// Passes a word. `visit` gets the state in which it runs.
fn step(compiled: &Compiled, state: &mut State, word: &Word, mut visit: impl FnMut(&State)) {
    word.notes[0].iter().for_each(|note| apply(compiled, state, note));
    visit(state);
    let is_lost = |piece: &Piece| match piece.place {
        Place::Register(it) => {
            word.inst.result == Some(it) || word.inst.is_call() && !PRESERVED.contains(&it.0)
        }
        _ => false,
    };
    state.values_mut().for_each(|pieces| pieces.retain(|piece| !is_lost(piece)));
    word.notes[1].iter().for_each(|note| apply(compiled, state, note));
    state.retain(|_, pieces| !pieces.is_empty());
}

/// Finds what holds on every path to each word.
pub(super) fn track(compiled: &Compiled) -> BTreeMap<Name, Places> {
    let (words, labels) = (&compiled.words, local_labels(compiled));
    let mut at_label: BTreeMap<usize, State> = BTreeMap::from([(0, State::new())]);
    let mut pending = BTreeSet::from([0]);
    while let Some(start) = pending.pop_first() {
        let mut state = at_label[&start].clone();
        for (index, word) in words.iter().enumerate().skip(start) {
            step(compiled, &mut state, word, |_| {});
            let is_last =
                !word.falls_through() || words.get(index + 1).is_none_or(|next| !next.labels.is_empty());
            let mut targets: Vec<_> =
                word.inst.kind.label().filter(|it| matches!(it, Label::Block(_))).into_iter().collect();
            if word.inst.kind.op() == Some(Op::Bi) && word.inst.arguments[0] != LINK {
                targets.extend(compiled.function.tables.iter().flatten().map(|&block| Label::Block(block)));
            }
            let next = (is_last && word.falls_through() && index + 1 < words.len()).then_some(index + 1);
            for target in targets.iter().filter_map(|label| labels.get(label).copied()).chain(next) {
                let mut joined = at_label.get(&target).unwrap_or(&state).clone();
                joined.iter_mut().for_each(|(name, pieces)| {
                    pieces.retain(|it| state.get(name).is_some_and(|others| others.contains(it)))
                });
                joined.retain(|_, pieces| !pieces.is_empty());
                if at_label.get(&target) != Some(&joined) {
                    at_label.insert(target, joined);
                    pending.insert(target);
                }
            }
            if is_last {
                break;
            }
        }
    }

    let described =
        compiled.function.notes.iter().map(|note| (note.description.variable, note.description.inlined_at));
    let mut variables: BTreeMap<Name, Places> = described.map(|name| (name, Places::new())).collect();
    let mut state = State::new();
    for (index, word) in words.iter().enumerate() {
        if !word.labels.is_empty() {
            state = at_label.remove(&index).unwrap_or_default();
        }
        step(compiled, &mut state, word, |state| {
            for (name, pieces) in state.iter().filter(|(_, pieces)| !pieces.is_empty()) {
                let places = variables.entry(*name).or_default();
                match places.last_mut() {
                    Some((range, same)) if range.end == index && same == pieces => range.end += 1,
                    _ => places.push((index..index + 1, pieces.clone())),
                }
            }
        });
    }
    variables
}

fn expression(compiled: &Compiled, pieces: &[Piece]) -> Expression {
    let (mut expression, mut covered) = (Expression::new(), 0);
    // The frame's base in DWARF is the caller's stack pointer.
    let from_caller = |offset: i32| i64::from(offset) - i64::from(compiled.frame.size);
    for &Piece { description: Description { fragment, is_indirect, .. }, start, size, place } in pieces {
        if let Some(gap) = fragment.map(|(offset, _)| offset - covered).filter(|&gap| gap > 0) {
            expression.op_piece(gap.into());
        }
        match place {
            Place::Register(register) if is_indirect => expression.op_breg(Register(register.0 as u16), 0),
            Place::Register(register) => expression.op_reg(Register(register.0 as u16)),
            Place::FrameAddress(offset) => {
                expression.op_fbreg(from_caller(offset));
                (!is_indirect).then(|| expression.op(gimli::DW_OP_stack_value));
            }
            Place::Spilled(offset) => {
                expression.op_fbreg(from_caller(offset + start as i32));
                is_indirect.then(|| expression.op_deref());
            }
            Place::Bits(bits) if !is_indirect => {
                expression.op_implicit_value(bits.to_be_bytes()[start as usize..][..size as usize].into())
            }
            Place::Bits(_) | Place::Nowhere => {}
        }
        if let Some((offset, size)) = fragment {
            expression.op_piece(size.into());
            covered = offset + size;
        }
    }
    expression
}

impl Unit<'_> {
    pub(super) fn location(&mut self, compiled: &Compiled, places: &Places) -> Option<AttributeValue> {
        let entry = |(words, pieces): &(Range<usize>, Vec<Piece>)| ListEntry::StartLength {
            begin: address(self.layout, compiled.symbol, 4 * words.start),
            length: 4 * words.len() as u64,
            data: expression(compiled, pieces),
        };
        let list = LocationList(places.iter().map(entry).collect());
        (!places.is_empty()).then(|| AttributeValue::LocationListRef(self.dwarf.unit.locations.add(list)))
    }
}
