//! Turns divergent control flow into masks, and keeps the branches that all lanes take alike.
//!
//! This is Moll and Hack's partial linearisation: where lanes part, one side runs and the other is *deferred* until
//! its turn in the order of blocks. Masks and phis go through variables, which LLVM then makes into registers.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Form, Parts, Vectoriser};
use crate::kernels::analysis::{Level, Node, Shape, TAIL};
use crate::llvm::{Block, Type, Value, opcode};

/// The most instructions of a block that runs even when no lane needs it, since a branch would cost as much.
const MAX_SPECULATED: usize = 24;

pub(super) fn linearise(vectoriser: &Vectoriser<'_>) {
    let mut lineariser = Lineariser { vectoriser, masks: FxHashMap::default(), phis: FxHashMap::default() };
    lineariser.write_level(None, vectoriser.occupied.clone());
    vectoriser.build.leave(Some(vectoriser.build.word(0)));
}

/// A place in the frame for each part of a value, or for a scalar.
#[derive(Clone)]
struct Variable {
    places: Vec<Value>,
    of: Type,
}

struct Lineariser<'a> {
    vectoriser: &'a Vectoriser<'a>,
    /// The lanes that are to run each block. A header's are those of the loop's next pass.
    masks: FxHashMap<(Level, Node), Variable>,
    phis: FxHashMap<Value, Variable>,
}

/// The state of writing one level. Its nodes go by their places in its order, and the tail comes last.
struct Progress {
    level: Level,
    places: FxHashMap<Node, usize>,
    blocks: Vec<Block>,
    /// For each node, those that lanes may be waiting at while it runs.
    deferred: Vec<BTreeSet<usize>>,
    /// Whether it can be reached when no lane needs it.
    may_be_idle: Vec<bool>,
    /// The mask of a node that all the lanes of its dominator reach, and whether that can be empty.
    inherited: FxHashMap<Node, (Parts, bool)>,
    /// For a loop that all lanes leave together, where it repeats and where it ends.
    uniform_edges: Option<(Block, Block)>,
}

impl Progress {
    /// The block to run next, of `targets` and of those that are deferred at `place`.
    fn next(&mut self, place: usize, targets: &[Node], is_idle: bool) -> Block {
        let mut waiting = self.deferred[place].clone();
        waiting.iter().for_each(|&it| self.may_be_idle[it] = true);
        for target in targets.iter().map(|target| self.places[target]) {
            self.may_be_idle[target] |= is_idle || targets.len() > 1;
            waiting.insert(target);
        }
        let next = waiting.pop_first().expect("there is a target, or lanes wait elsewhere");
        self.deferred[next].extend(waiting);
        self.blocks[next]
    }
}

impl Lineariser<'_> {
    fn variable(&self, of: Type, count: u32) -> Variable {
        Variable { places: (0..count).map(|_| self.vectoriser.build.variable(of)).collect(), of }
    }

    fn load(&self, variable: &Variable) -> Parts {
        variable.places.iter().map(|&place| self.vectoriser.build.load(variable.of, place, 16)).collect()
    }

    fn store(&self, variable: &Variable, parts: &[Value]) {
        variable
            .places
            .iter()
            .zip(parts)
            .for_each(|(&place, &part)| _ = self.vectoriser.build.store(part, place, 16));
    }

    fn new_mask(&self, first: &[Value]) -> Variable {
        let variable = self.variable(self.vectoriser.mask_type(), self.vectoriser.part_count());
        self.store(&variable, first);
        variable
    }

    fn no_lanes(&self) -> Parts {
        self.vectoriser.repeated(self.vectoriser.mask_type().zero())
    }

    fn write_level(&mut self, level: Level, mut mask: Parts) {
        let Vectoriser { build, cfg, divergence, .. } = self.vectoriser;
        let order = cfg.order(level);
        let blocks: Vec<_> = (0..=order.len()).map(|_| build.new_block()).collect();
        let (first, tail) = (blocks[0], blocks[order.len()]);
        let next_pass = level
            .filter(|header| divergence.loops.contains(header))
            .map(|header| (header, self.new_mask(&mask)));
        let mut progress = Progress {
            level,
            places: order.iter().copied().chain([TAIL]).zip(0..).collect(),
            deferred: vec![BTreeSet::new(); blocks.len()],
            may_be_idle: vec![false; blocks.len()],
            blocks,
            inherited: FxHashMap::default(),
            uniform_edges: level.filter(|_| next_pass.is_none()).map(|_| (first, tail)),
        };
        build.jump(first);
        build.enter(first);
        if let Some((header, variable)) = &next_pass {
            mask = self.load(variable);
            self.store(variable, &self.no_lanes());
            self.masks.insert((level, *header), variable.clone());
        }
        progress.inherited.insert(order[0], (mask, false));
        order.iter().for_each(|&node| self.write_node(&mut progress, node));
        build.enter(tail);
        if let Some((_, variable)) = &next_pass {
            let after = build.new_block();
            build.branch(self.vectoriser.any(&self.load(variable)), first, after);
            build.enter(after);
        }
    }

    fn write_node(&mut self, progress: &mut Progress, node: Node) {
        let (vectoriser, level, place) = (self.vectoriser, progress.level, progress.places[&node]);
        let Vectoriser { build, cfg, .. } = vectoriser;
        let (block, inner) = (cfg.blocks[node], cfg.inner_loop(level, node));
        build.enter(progress.blocks[place]);
        build.locate(Some(block.start()));
        let (mask, mut is_idle) = progress
            .inherited
            .remove(&node)
            .unwrap_or_else(|| (self.load(&self.masks[&(level, node)]), progress.may_be_idle[place]));
        is_idle &= !progress.deferred[place].is_empty();
        if is_idle && (inner.is_some() || !self.can_speculate(node)) {
            let body = build.new_block();
            build.branch(vectoriser.any(&mask), body, progress.next(place, &[], true));
            build.enter(body);
            is_idle = false;
        }
        for child in cfg.children_in(level, node) {
            self.declare_phis(child);
            if cfg.always_reaches(level, node, child) {
                progress.inherited.insert(child, (mask.clone(), is_idle));
            } else {
                self.masks.insert((level, child), self.new_mask(&self.no_lanes()));
            }
        }
        if let Some(inner) = inner {
            self.write_level(Some(node), mask);
            return build.jump(progress.next(place, &[inner.exit], false));
        }
        for instruction in block.instructions() {
            build.locate(Some(instruction));
            match self.phis.get(&instruction).map(|variable| self.load(variable)) {
                Some(parts) if vectoriser.divergence.shape(instruction) == Shape::Varying => {
                    vectoriser.define(instruction, Form::Parts(parts))
                }
                Some(scalar) => vectoriser.define(instruction, Form::Scalar(scalar[0])),
                None if instruction == block.end() => self.write_end(progress, node, &mask, is_idle),
                None => vectoriser.write(instruction, &mask),
            }
        }
    }

    /// Whether a block is short, and harmless with the values that it gets when no lane needs it.
    fn can_speculate(&self, node: Node) -> bool {
        let Vectoriser { cfg, divergence, .. } = self.vectoriser;
        let (block, instructions) = (cfg.blocks[node], cfg.blocks[node].instructions());
        let is_harmless = |&it: &Value| {
            it.opcode() == opcode::PHI || it == block.end() || crate::kernels::is_speculatable(it)
        };
        (block.condition().is_none() || divergence.is_divergent(cfg, node))
            && instructions.len() * self.vectoriser.part_count() as usize <= MAX_SPECULATED + 4
            && instructions.iter().all(is_harmless)
    }

    /// Makes the variables, with no value, so that none is carried round a loop.
    fn declare_phis(&mut self, node: Node) {
        let vectoriser = self.vectoriser;
        for phi in vectoriser.cfg.blocks[node].phis() {
            let variable = match vectoriser.divergence.shape(phi) {
                Shape::Varying => self.variable(vectoriser.widened(phi.of()), vectoriser.part_count()),
                Shape::Strided(_) => self.variable(phi.of(), 1),
            };
            self.store(&variable, &vectoriser.repeated(variable.of.poison()));
            self.phis.insert(phi, variable);
        }
    }

    fn write_end(&self, progress: &mut Progress, node: Node, mask: &[Value], is_idle: bool) {
        let (vectoriser, level, place) = (self.vectoriser, progress.level, progress.places[&node]);
        let Vectoriser { build, cfg, divergence, .. } = vectoriser;
        let mut follow = |target: Node| {
            self.write_edge(level, (node, target), mask);
            match (cfg.target_in(level, target), progress.uniform_edges) {
                (TAIL, Some((repeat, end))) => build.jump(if level == Some(target) { repeat } else { end }),
                (target, _) => build.jump(progress.next(place, &[target], is_idle)),
            }
        };
        match (&cfg.successors[node][..], cfg.blocks[node].condition()) {
            (&[if_true, if_false], Some(condition)) if divergence.is_divergent(cfg, node) => {
                // A lane that is masked off may have poison.
                let holds: Parts =
                    vectoriser.parts(condition).into_iter().map(|it| build.freeze(it)).collect();
                let and = |a, b| build.binary(opcode::AND, a, b);
                self.write_edge(level, (node, if_true), &vectoriser.zip(mask, &holds, and));
                self.write_edge(
                    level,
                    (node, if_false),
                    &vectoriser.zip(mask, &holds, |a, b| and(a, build.with(opcode::XOR, b, -1))),
                );
                build.jump(progress.next(place, &cfg.successors_in(level, node), true));
            }
            (&[if_true, if_false], Some(condition)) => {
                let edges = [if_true, if_false].map(|target| (target, build.new_block()));
                build.branch(vectoriser.scalar(condition), edges[0].1, edges[1].1);
                for (target, block) in edges {
                    build.enter(block);
                    follow(target);
                }
            }
            (&[target], _) => follow(target),
            _ => build.jump(progress.next(place, &[TAIL], is_idle)),
        }
    }

    /// Sends the lanes of `mask` along an edge.
    fn write_edge(&self, level: Level, (from, to): (Node, Node), mask: &[Value]) {
        let vectoriser = self.vectoriser;
        let Vectoriser { build, cfg, divergence, .. } = vectoriser;
        for phi in cfg.blocks[to].phis() {
            let (value, variable) = (phi.incoming_from(cfg.blocks[from]), &self.phis[&phi]);
            let parts = match divergence.shape(phi) {
                Shape::Strided(_) => vec![vectoriser.scalar(value)],
                _ if divergence.joins.contains(&to) => {
                    vectoriser.blend(mask, &vectoriser.parts(value), &self.load(variable))
                }
                _ => vectoriser.parts(value),
            };
            self.store(variable, &parts);
        }
        if let Some(variable) = self.masks.get(&(level, to)) {
            self.store(
                variable,
                &vectoriser.zip(&self.load(variable), mask, |a, b| build.binary(opcode::OR, a, b)),
            );
        }
    }
}
