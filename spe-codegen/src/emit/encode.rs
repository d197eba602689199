//! Makes the bytes of each section, and lists the addresses in them that are still to be filled in.

use rustc_hash::FxHashMap;
use spe_isa::{Op, Operand, encode};

use super::sections::{Item, Layout, Position, Section};
use super::{Compiled, Module, Stacks};
use crate::ir::Symbol;
use crate::machine::{Immediate, Inst, Kind, Label};

/// The bit that makes an `hbr` an `hbrp`.
const PREFETCH: u32 = 1 << 20;

/// The kinds of relocation that are used, with the numbers that the SPU's ABI gives them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Address16 = 2,
    Address18 = 5,
    Address32 = 6,
    Relative16 = 7,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Section(Section),
    /// A section of debugging information, by name.
    Unloaded(&'static str),
    Undefined(Symbol),
}

pub(super) struct Relocation {
    pub offset: u64,
    pub field: Field,
    pub target: Target,
    pub addend: i64,
}

#[derive(Default)]
pub(super) struct Contents {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

impl Contents {
    fn write(&mut self, offset: u64, bytes: &[u8]) {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn refer(&mut self, offset: u64, field: Field, (target, start): (Target, i64), addend: i32) {
        self.relocations.push(Relocation { offset, field, target, addend: start + i64::from(addend) });
    }
}

fn within(position: Position) -> (Target, i64) {
    (Target::Section(position.section), position.offset as i64)
}

fn locate(layout: &Layout, item: Item) -> (Target, i64) {
    match (layout.position(item), item) {
        (Some(position), _) => within(position),
        (None, Item::Symbol(symbol)) => (Target::Undefined(symbol), 0),
        _ => unreachable!("each table and constant that the code names has been placed"),
    }
}

/// By [`Section`].
pub(super) fn contents(module: &Module<'_>, layout: &Layout, stacks: &Stacks) -> [Contents; 4] {
    let mut sections =
        Section::ALL.map(|it| Contents { bytes: vec![0; layout.size(it) as usize], ..Contents::default() });
    for &(item, Position { section, offset }, _) in &layout.items {
        if let Item::Pool(bytes) = item {
            sections[section as usize].write(offset, &bytes);
        }
    }
    for (symbol, data) in &module.variables {
        let Some(Position { section, offset }) = layout.position(Item::Symbol(*symbol)) else { continue };
        let contents = &mut sections[section as usize];
        contents.write(offset, &data.bytes);
        for pointer in &data.pointers {
            let target = locate(layout, Item::Symbol(pointer.symbol));
            contents.refer(offset + u64::from(pointer.offset), Field::Address32, target, pointer.addend);
        }
    }
    module.functions.iter().for_each(|compiled| function(compiled, layout, stacks, &mut sections));
    sections
}

/// The index of the word that each label within a function names.
pub(super) fn local_labels(compiled: &Compiled) -> FxHashMap<Label, usize> {
    let words = compiled.words.iter().enumerate();
    let labels = words.flat_map(|(index, word)| {
        word.labels
            .iter()
            .map(|&it| Label::Block(it))
            .chain([Label::Word(word.id)])
            .map(move |it| (it, index))
    });
    labels.chain([(Label::StackOverflow, compiled.words.len() - 1)]).collect()
}

fn function(
    compiled: &Compiled,
    layout: &Layout,
    stacks: &Stacks,
    [text, constants, ..]: &mut [Contents; 4],
) {
    let (labels, start) = (local_labels(compiled), locate(layout, Item::Symbol(compiled.symbol)));
    for (index, inst) in compiled.words.iter().map(|word| &word.inst).enumerate() {
        let offset = start.1 as u64 + 4 * index as u64;
        let distance = |label| 4 * (labels[&label] as i32 - index as i32);
        // A hint has the target of the branch that it names.
        let hinted = inst.kind.label().filter(|label| matches!(label, Label::Word(_)));
        let immediate = match hinted.map_or(inst.kind, |branch| compiled.words[labels[&branch]].inst.kind) {
            Kind::Op(_, Immediate::Number(number)) => number,
            Kind::Op(_, Immediate::Linked(Label::CalleeStack, size)) => {
                stacks.callees[&compiled.symbol] as i32 + size
            }
            Kind::Op(_, Immediate::Linked(Label::FreeStack, _)) => stacks.free as i32,
            Kind::Op(op, Immediate::Linked(label, addend)) => match Item::of(label, compiled.symbol) {
                Some(item) => {
                    let field = match op {
                        Op::Ila => Field::Address18,
                        Op::Lqa | Op::Stqa => Field::Address16,
                        _ => Field::Relative16,
                    };
                    text.refer(offset, field, locate(layout, item), addend);
                    0
                }
                None => distance(label),
            },
            _ => 0,
        };
        text.write(offset, &word(inst, immediate, hinted.map_or(0, distance)));
    }
    for (table, entries) in compiled.function.tables.iter().enumerate() {
        let Some(position) = layout.position(Item::Table(compiled.symbol, table)) else { continue };
        for (offset, &block) in (position.offset..).step_by(4).zip(entries) {
            constants.refer(offset, Field::Address32, start, 4 * labels[&Label::Block(block)] as i32);
        }
    }
}

/// Encodes an instruction from its row of the table.
fn word(inst: &Inst, immediate: i32, hinted_branch: i32) -> [u8; 4] {
    use Operand::*;
    let op = inst.kind.op().unwrap_or(Op::Ori);
    let mut arguments = inst.arguments.iter().map(|argument| argument.0 as i32);
    let mut values = Vec::new();
    for operand in op.spec().operands {
        match operand {
            Rt => values.extend(inst.result.map(|result| result.0 as i32)),
            RtIn | RtInOut | Ra | Rb | Rc => values.push(arguments.next().unwrap_or(0)),
            RtUnused | RaUnused | RbUnused => values.push(0),
            ByteOffset | QuadOffset => values.extend([immediate].into_iter().chain(arguments.next())),
            HintedBranch => values.push(hinted_branch),
            _ => values.push(immediate),
        }
    }
    let word = encode(op, &values).unwrap_or_else(|error| panic!("{inst:?} was selected, but {error}"));
    (word | if op == Op::Hbr && inst.arguments.is_empty() { PREFETCH } else { 0 }).to_be_bytes()
}
