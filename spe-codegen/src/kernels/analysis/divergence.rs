//! Divergence analysis: how each value differs among work-items that are neighbours along one axis.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Access, Cfg, Node, TAIL};
use crate::kernels::state::{ATOMIC, LANEWISE, Query, row};
use crate::llvm::{Program, Value, opcode};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Shape {
    /// Each lane's value is this much more than the one before. Only words have a stride other than 0.
    Strided(i32),
    Varying,
}

impl Shape {
    pub(crate) const UNIFORM: Shape = Shape::Strided(0);

    fn stride(self) -> Option<i32> {
        if let Shape::Strided(stride) = self { Some(stride) } else { None }
    }
}

#[derive(Default)]
pub(crate) struct Divergence {
    shapes: FxHashMap<Value, Shape>,
    /// The blocks that lanes can reach by different edges at once.
    pub joins: FxHashSet<Node>,
    /// The headers of the loops that lanes can leave at different times.
    pub loops: FxHashSet<Node>,
    /// The private arrays whose words lie side by side with those of the other lanes.
    pub interleaved: FxHashSet<Value>,
}

/// The distance between the lanes' copies of a private variable that is not interleaved.
pub(crate) fn private_stride(program: &Program, variable: Value) -> u32 {
    program.object_size(variable).unwrap_or(0).next_multiple_of(variable.alignment())
}

/// Whether all that is done with a pointer is to load and store words.
fn holds_only_words(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| match Access::of(user) {
        Some(access) => access.stored != Some(pointer) && access.of.size() == 4 && user.alignment() >= 4,
        None => user.opcode() == opcode::GET_ELEMENT_PTR && holds_only_words(user),
    })
}

impl Divergence {
    pub(crate) fn new(program: &Program, cfg: &Cfg, axis: u32) -> Divergence {
        let instructions = cfg.instructions();
        let arrays =
            instructions.iter().copied().filter(|&it| it.opcode() == opcode::ALLOCA && holds_only_words(it));
        let mut found = Divergence { interleaved: arrays.collect(), ..Divergence::default() };
        let mut divergent_branches = FxHashSet::default();
        loop {
            let mut has_changed = false;
            for &instruction in &instructions {
                let shape =
                    match (found.shapes.get(&instruction), found.compute(program, cfg, axis, instruction)) {
                        (Some(&old), new) if old != new => Shape::Varying,
                        (_, new) => new,
                    };
                has_changed |= found.shapes.insert(instruction, shape) != Some(shape);
            }
            for node in 0..cfg.blocks.len() {
                if found.is_divergent(cfg, node) && divergent_branches.insert(node) {
                    found.find_joins(cfg, node);
                    has_changed = true;
                }
            }
            if !has_changed {
                return found;
            }
        }
    }

    pub(crate) fn shape(&self, value: Value) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::UNIFORM)
    }

    pub(crate) fn is_uniform(&self, value: Value) -> bool {
        self.shape(value) == Shape::UNIFORM
    }

    /// Whether lanes can part at the end of a block.
    pub(crate) fn is_divergent(&self, cfg: &Cfg, node: Node) -> bool {
        cfg.blocks[node].condition().is_some_and(|condition| !self.is_uniform(condition))
    }

    pub(crate) fn is_interleaved(&self, pointer: Value) -> bool {
        self.interleaved.contains(&pointer)
            || pointer.opcode() == opcode::GET_ELEMENT_PTR && self.is_interleaved(pointer.operand(0))
    }

    fn compute(&self, program: &Program, cfg: &Cfg, axis: u32, instruction: Value) -> Shape {
        let operands = instruction.operands();
        let stride = |index: usize| self.shape(operands[index]).stride();
        let factor = |index: usize| operands[index].number().map(|it| it as i32);
        let linear = || match instruction.opcode() {
            opcode::ADD => Some(stride(0)?.wrapping_add(stride(1)?)),
            opcode::OR if instruction.is_disjoint_or() => Some(stride(0)?.wrapping_add(stride(1)?)),
            opcode::SUB => Some(stride(0)?.wrapping_sub(stride(1)?)),
            opcode::XOR if factor(1) == Some(-1) => Some(stride(0)?.wrapping_neg()),
            opcode::MUL => Some(stride(0)?.wrapping_mul(factor(1)?)),
            opcode::SHL => stride(0)?.checked_shl(factor(1)? as u32),
            opcode::FREEZE | opcode::PTR_TO_INT | opcode::INT_TO_PTR => stride(0),
            opcode::SELECT if stride(0) == Some(0) && stride(1) == stride(2) => stride(1),
            opcode::GET_ELEMENT_PTR => {
                program.address_terms(instruction).1.into_iter().try_fold(stride(0)?, |sum, (index, size)| {
                    Some(sum.wrapping_add(self.shape(index).stride()?.wrapping_mul(size as i32)))
                })
            }
            _ => None,
        };
        match instruction.opcode() {
            opcode::PHI if self.joins.contains(&cfg.node_of(instruction)) => Shape::Varying,
            opcode::PHI => {
                // What is still to be visited may turn out to agree.
                let mut known = operands
                    .iter()
                    .filter(|it| !it.is_instruction() || self.shapes.contains_key(it))
                    .map(|&it| self.shape(it));
                let first = known.next().unwrap_or(Shape::UNIFORM);
                if known.all(|it| it == first) { first } else { Shape::Varying }
            }
            opcode::ALLOCA if self.interleaved.contains(&instruction) => Shape::UNIFORM,
            opcode::ALLOCA => Shape::Strided(private_stride(program, instruction) as i32),
            _ if Access::of(instruction).is_some_and(|it| self.is_interleaved(it.pointer)) => Shape::Varying,
            opcode::CALL if let Some(query) = Query::of(instruction) => {
                Shape::Strided((query.row <= row::LOCAL_ID && query.word == axis).into())
            }
            opcode::CALL
                if [ATOMIC, LANEWISE].iter().any(|name| instruction.callee_name().contains(name)) =>
            {
                Shape::Varying
            }
            _ if operands.iter().all(|&it| self.is_uniform(it)) => Shape::UNIFORM,
            _ => linear().filter(|_| instruction.of().is_word()).map_or(Shape::Varying, Shape::Strided),
        }
    }

    /// Follows the two edges of a divergent branch until they meet. A block that gets two labels is a join, and gives
    /// its own label on.
    fn find_joins(&mut self, cfg: &Cfg, branch: Node) {
        let level = cfg.level[branch];
        let exit = level.map(|header| cfg.loops[&header].exit);
        let mut labels: BTreeMap<Node, usize> = BTreeMap::new();
        let (mut node, mut label) = (branch, None);
        loop {
            if let Some((header, exit)) =
                level.zip(exit).filter(|(_, exit)| cfg.successors[node].contains(exit))
            {
                self.loops.insert(header);
                self.joins.insert(exit);
            }
            for (edge, target) in cfg.successors_in(level, node).into_iter().enumerate() {
                let label = label.unwrap_or(cfg.blocks.len() + edge);
                if *labels.entry(target).or_insert(label) != label && target != TAIL {
                    labels.insert(target, target);
                    self.joins.insert(target);
                }
            }
            let Some((next, its_label)) = labels.pop_first().filter(|_| !labels.is_empty()) else { return };
            (node, label) = (next, Some(its_label));
        }
    }
}
