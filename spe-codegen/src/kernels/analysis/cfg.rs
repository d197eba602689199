//! A function's blocks, dominators and loops.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Block, Value};

/// A block, by its place in reverse postorder. In a [`Level`], a loop's header stands for the whole loop.
pub(crate) type Node = usize;

/// Where a level's paths end: the edges that repeat or leave its loop, or the function's returns.
pub(crate) const TAIL: Node = usize::MAX;

/// A loop, by its header, or else the whole function. Without its inner loops, it has no cycle.
pub(crate) type Level = Option<Node>;

pub(crate) struct Cfg {
    pub blocks: Vec<Block>,
    pub successors: Vec<Vec<Node>>,
    pub predecessors: Vec<Vec<Node>>,
    /// The immediate dominators. The entry is its own.
    pub dominator: Vec<Node>,
    /// The innermost loop of each block.
    pub level: Vec<Level>,
    pub loops: FxHashMap<Node, Loop>,
    nodes: FxHashMap<Block, Node>,
}

pub(crate) struct Loop {
    pub parent: Level,
    pub preheader: Node,
    pub latch: Node,
    /// The one block that follows it.
    pub exit: Node,
    pub members: FxHashSet<Node>,
}

impl Cfg {
    /// Fails, with the block to blame, unless each loop has one way in, one back and one block to leave for.
    pub(crate) fn new(function: Value) -> Result<Cfg, Block> {
        let blocks = function.reachable_blocks();
        let nodes: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<_>> =
            blocks.iter().map(|it| it.successors().iter().map(|it| nodes[it]).collect()).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (node, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&target| predecessors[target].push(node));
        }
        let (dominator, level) = (vec![0; blocks.len()], vec![None; blocks.len()]);
        let mut cfg =
            Cfg { blocks, successors, predecessors, dominator, level, loops: FxHashMap::default(), nodes };
        // Without irreducible cycles, which `add_loop` refuses, the forward edges decide.
        for node in 1..cfg.blocks.len() {
            let earlier = cfg.predecessors[node].iter().copied().filter(|&it| it < node);
            cfg.dominator[node] = earlier.reduce(|a, b| cfg.common_dominator(a, b)).unwrap_or(0);
        }
        for header in 0..cfg.blocks.len() {
            if cfg.predecessors[header].iter().any(|&it| it >= header) {
                cfg.add_loop(header).ok_or(cfg.blocks[header])?;
            }
        }
        Ok(cfg)
    }

    fn common_dominator(&self, mut a: Node, mut b: Node) -> Node {
        while a != b {
            (a, b) = (self.dominator[a.max(b)], a.min(b));
        }
        a
    }

    fn add_loop(&mut self, header: Node) -> Option<()> {
        let &[preheader, latch] = &self.predecessors[header][..] else { return None };
        (preheader < header && self.dominates(header, latch) && self.successors[preheader].len() == 1)
            .then_some(())?;
        let (mut members, mut pending) = (FxHashSet::from_iter([header]), vec![latch]);
        while let Some(node) = pending.pop() {
            if members.insert(node) {
                pending.extend(&self.predecessors[node]);
            }
        }
        let mut exits =
            members.iter().flat_map(|&it| &self.successors[it]).filter(|it| !members.contains(it));
        let exit = *exits.next()?;
        (exits.all(|&it| it == exit) && self.predecessors[exit].iter().all(|it| members.contains(it)))
            .then_some(())?;
        let parent = self.level[header];
        members.iter().for_each(|&member| self.level[member] = Some(header));
        self.loops.insert(header, Loop { parent, preheader, latch, exit, members });
        Some(())
    }

    pub(crate) fn node_of(&self, instruction: Value) -> Node {
        self.nodes[&instruction.block()]
    }

    pub(crate) fn dominates(&self, a: Node, b: Node) -> bool {
        self.common_dominator(a, b) == a
    }

    pub(crate) fn is_in_loop(&self, header: Node, value: Value) -> bool {
        value.is_instruction() && self.loops[&header].members.contains(&self.node_of(value))
    }

    pub(crate) fn depth(&self, node: Node) -> u32 {
        std::iter::successors(self.level[node], |header| self.loops[header].parent).count() as u32
    }

    /// Each instruction comes after its operands, but for those of phis.
    pub(crate) fn instructions(&self) -> Vec<Value> {
        self.blocks.iter().flat_map(|block| block.instructions()).collect()
    }

    /// The loop that `node` stands for in `level`, if it stands for one.
    pub(crate) fn inner_loop(&self, level: Level, node: Node) -> Option<&Loop> {
        self.loops.get(&node).filter(|_| level != Some(node))
    }

    /// What an edge to `target` leads to in `level`.
    pub(crate) fn target_in(&self, level: Level, target: Node) -> Node {
        if level.is_some_and(|header| target == header || target == self.loops[&header].exit) {
            TAIL
        } else {
            target
        }
    }

    pub(crate) fn successors_in(&self, level: Level, node: Node) -> Vec<Node> {
        match self.inner_loop(level, node) {
            Some(inner) => vec![inner.exit],
            None if self.successors[node].is_empty() => vec![TAIL],
            None => self.successors[node].iter().map(|&target| self.target_in(level, target)).collect(),
        }
    }

    /// The nodes of `level` that `node` immediately dominates there.
    pub(crate) fn children_in(&self, level: Level, node: Node) -> Vec<Node> {
        let is_in_level = |it: Node| self.loops.get(&it).map_or(self.level[it], |it| it.parent) == level;
        match self.inner_loop(level, node) {
            Some(inner) => vec![inner.exit],
            None => (node + 1..self.blocks.len())
                .filter(|&it| self.dominator[it] == node && is_in_level(it))
                .collect(),
        }
    }

    /// The nodes of a level, so that edges lead forward and all that a node dominates follows it at once.
    pub(crate) fn order(&self, level: Level) -> Vec<Node> {
        let (mut order, mut pending) = (Vec::new(), vec![level.unwrap_or(0)]);
        while let Some(node) = pending.pop() {
            order.push(node);
            pending.extend(self.children_in(level, node).into_iter().rev());
        }
        order
    }

    /// Whether every path of `level` from `node` passes `later`.
    pub(crate) fn always_reaches(&self, level: Level, node: Node, later: Node) -> bool {
        let (mut seen, mut pending) = (FxHashSet::from_iter([later]), vec![node]);
        while let Some(node) = pending.pop() {
            if node == TAIL {
                return false;
            } else if seen.insert(node) {
                pending.extend(self.successors_in(level, node));
            }
        }
        true
    }
}
