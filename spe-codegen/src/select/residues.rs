//! Where in its quadword an address lies.
//!
//! Even when that is not a constant, it is often the same on every pass of a loop. What is computed from it can then
//! leave the loop.

use rustc_hash::FxHashMap;
use spe_isa::Op;

use super::known_bits::{KnownBits, words};
use crate::machine::{Cfg, Constant, Definitions, Function, Value};

/// An address is `root` plus `offset`, modulo 16.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Residue {
    pub root: Option<Value>,
    pub offset: u32,
}

impl Residue {
    pub(super) fn plus(self, offset: u32) -> Residue {
        Residue { offset: self.offset.wrapping_add(offset) % 16, ..self }
    }
}

pub(super) struct Residues<'a> {
    pub known: KnownBits<'a>,
    pub definitions: Definitions,
    /// For the values that have another as their root.
    found: FxHashMap<Value, Residue>,
}

impl<'a> Residues<'a> {
    pub(super) fn new(function: &Function, cfg: &Cfg, known: KnownBits<'a>) -> Residues<'a> {
        let mut residues =
            Residues { known, definitions: function.definitions(), found: FxHashMap::default() };
        // The first pass relates each address to the parameters of its loop, and the second to their first values.
        let mut carried = Vec::new();
        for _ in 0..2 {
            let mut first_values: FxHashMap<_, _> = carried.drain(..).collect();
            for block in cfg.order.iter().map(|&id| &function.blocks[id]) {
                for parameter in &block.parameters {
                    let first = first_values.remove(parameter).map(|first| residues.get(function, first));
                    residues.found.extend(first.map(|first| (*parameter, first)));
                }
                for inst in
                    block.code.iter().filter(|inst| inst.is_movable() && inst.kind.op() == Some(Op::A))
                {
                    let [a, b] = [0, 1].map(|index| residues.get(function, inst.arguments[index]));
                    let sum = (a.root.is_none() || b.root.is_none())
                        .then(|| Residue { root: a.root.or(b.root), ..a.plus(b.offset) });
                    residues.found.extend(inst.result.zip(sum));
                }
            }
            carried = residues.unchanging_parameters(function, cfg);
        }
        residues
    }

    /// Each block parameter that only ever changes by multiples of 16, with its first value.
    fn unchanging_parameters(&self, function: &Function, cfg: &Cfg) -> Vec<(Value, Value)> {
        let mut unchanging = Vec::new();
        for the_loop in &cfg.loops {
            let edges =
                cfg.predecessors[the_loop.header].iter().flat_map(|&it| function.blocks[it].end.edges());
            let edges: Vec<_> = edges.filter(|edge| edge.target == the_loop.header).collect();
            for (index, &parameter) in function.blocks[the_loop.header].parameters.iter().enumerate() {
                let same = Residue { root: Some(parameter), offset: 0 };
                let mut others = edges
                    .iter()
                    .map(|edge| edge.arguments[index])
                    .filter(|&it| self.get(function, it) != same);
                if let (Some(first), None) = (others.next(), others.next()) {
                    unchanging.push((parameter, first));
                }
            }
        }
        unchanging
    }

    pub(super) fn get(&self, function: &Function, value: Value) -> Residue {
        match self.known.get(function, value).preferred(15) {
            Some(offset) => Residue { root: None, offset },
            None => self.found.get(&value).copied().unwrap_or(Residue { root: Some(value), offset: 0 }),
        }
    }

    /// Splits an address into a value and a constant that is added to it.
    pub(super) fn split(&self, function: &mut Function, address: Value) -> (Value, i32) {
        match (function.constant(address), self.definitions.arguments(address, Op::A)) {
            (Some(Constant::Frame(slot, offset)), _) => (function.intern(Constant::Frame(slot, 0)), offset),
            (Some(Constant::Address(label, offset)), _) => {
                (function.intern(Constant::Address(label, 0)), offset)
            }
            (_, Some([base, offset])) if let Some(bits) = function.bits(offset) => {
                (base, words(bits)[0] as i32)
            }
            _ => (address, 0),
        }
    }
}
