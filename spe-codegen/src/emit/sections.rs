//! Gives each function, variable, table and constant its place.

use rustc_hash::FxHashMap;
use spe_isa::internal::SEGMENT_ALIGNMENT;

use super::Module;
use crate::ir::Symbol;
use crate::machine::Label;

/// In the order of local store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Text,
    Constants,
    Data,
    Zeros,
}

impl Section {
    pub(super) const ALL: [Section; 4] = [Section::Text, Section::Constants, Section::Data, Section::Zeros];

    pub(super) fn name(self) -> &'static str {
        [".text", ".rodata", ".data", ".bss"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub section: Section,
    pub offset: u64,
}

/// What has a place of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Item {
    Symbol(Symbol),
    /// A jump table of a function.
    Table(Symbol, usize),
    Pool([u8; 16]),
}

impl Item {
    /// What a label in `function` names, unless that lies in the function or is a number.
    pub(super) fn of(label: Label, function: Symbol) -> Option<Item> {
        match label {
            Label::Symbol(symbol) => Some(Item::Symbol(symbol)),
            Label::Table(table) => Some(Item::Table(function, table)),
            Label::Pool(bytes) => Some(Item::Pool(bytes)),
            Label::Block(_)
            | Label::Word(_)
            | Label::StackOverflow
            | Label::CalleeStack
            | Label::FreeStack => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Layout {
    /// Each with its size.
    pub items: Vec<(Item, Position, u64)>,
    positions: FxHashMap<Item, Position>,
    sizes: [u64; 4],
    pub alignments: [u64; 4],
}

impl Layout {
    pub(super) fn new(module: &Module<'_>) -> Layout {
        let mut layout = Layout { alignments: [16; 4], ..Layout::default() };
        for compiled in &module.functions {
            layout.place(Item::Symbol(compiled.symbol), Section::Text, 4 * compiled.words.len() as u64, 8);
        }
        for compiled in &module.functions {
            for item in
                compiled.words.iter().filter_map(|word| Item::of(word.inst.kind.label()?, compiled.symbol))
            {
                match item {
                    Item::Table(_, table) => layout.place(
                        item,
                        Section::Constants,
                        4 * compiled.function.tables[table].len() as u64,
                        16,
                    ),
                    Item::Pool(_) => layout.place(item, Section::Constants, 16, 16),
                    Item::Symbol(_) => {}
                }
            }
        }
        let symbols = &module.program.symbols;
        let mut variables: Vec<_> = module.variables.iter().collect();
        variables.sort_by_key(|(symbol, _)| std::cmp::Reverse(symbols[*symbol].alignment));
        for (symbol, data) in variables {
            let section = match data.pointers.is_empty() && data.bytes.iter().all(|&byte| byte == 0) {
                _ if symbols[*symbol].is_constant => Section::Constants,
                true => Section::Zeros,
                false => Section::Data,
            };
            layout.place(
                Item::Symbol(*symbol),
                section,
                data.bytes.len() as u64,
                symbols[*symbol].alignment.into(),
            );
        }
        // The heap begins here, and the checker and the profile take it for the limit of the stack.
        module.end.into_iter().for_each(|end| layout.place(Item::Symbol(end), Section::Zeros, 0, 16));
        layout
    }

    fn place(&mut self, item: Item, section: Section, size: u64, alignment: u64) {
        if self.positions.contains_key(&item) {
            return;
        }
        let position = Position { section, offset: self.sizes[section as usize].next_multiple_of(alignment) };
        // Even an empty object has an address of its own.
        self.sizes[section as usize] = position.offset + size.max(1);
        self.alignments[section as usize] = self.alignments[section as usize].max(alignment);
        self.positions.insert(item, position);
        self.items.push((item, position, size));
    }

    /// A symbol that is not defined has none.
    pub(super) fn position(&self, item: Item) -> Option<Position> {
        self.positions.get(&item).copied()
    }

    pub(super) fn size(&self, section: Section) -> u64 {
        self.sizes[section as usize].next_multiple_of(16)
    }

    /// Where a section lies in an executable. What is writable begins a segment.
    pub(super) fn start(&self, section: Section) -> u64 {
        let Some(&previous) = Section::ALL[..section as usize].last() else { return 0 };
        let segment = if section == Section::Data { SEGMENT_ALIGNMENT.into() } else { 1 };
        (self.start(previous) + self.size(previous))
            .next_multiple_of(self.alignments[section as usize].max(segment))
    }

    pub(super) fn end(&self) -> u64 {
        self.start(Section::Zeros) + self.size(Section::Zeros)
    }
}
