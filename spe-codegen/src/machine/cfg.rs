//! A function's control flow: its order, dominators, loops, and how often each block is expected to run.

use super::{BlockId, End, Function, Inst};

/// How many times a loop is assumed to repeat.
const TRIPS: f32 = 10.0;

/// The probability of a branch to code that can only fail.
const FAILURE: f32 = 1e-4;

pub(crate) struct Loop {
    pub header: BlockId,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<BlockId>,
    pub parent: Option<usize>,
}

pub(crate) struct Cfg {
    /// The reachable blocks, in reverse postorder.
    pub order: Vec<BlockId>,
    /// One for each edge.
    pub predecessors: Vec<Vec<BlockId>>,
    /// Each outer loop comes before those in it.
    pub loops: Vec<Loop>,
    /// The innermost loop of each block.
    pub loop_of: Vec<Option<usize>>,
    /// Runs of each block for one of the function.
    pub frequency: Vec<f32>,
    /// Each block's index in `order`.
    pub rank: Vec<usize>,
    dominator: Vec<BlockId>,
    /// Whether every path from the block ends in a call that does not return.
    fails: Vec<bool>,
}

impl Cfg {
    pub(crate) fn new(function: &Function) -> Cfg {
        let count = function.blocks.len();
        let mut cfg = Cfg {
            order: reverse_postorder(function),
            predecessors: vec![Vec::new(); count],
            loops: Vec::new(),
            loop_of: vec![None; count],
            frequency: vec![0.0; count],
            rank: vec![usize::MAX; count],
            dominator: vec![0; count],
            fails: vec![false; count],
        };
        for (rank, &block) in cfg.order.iter().enumerate().rev() {
            let end = &function.blocks[block].end;
            cfg.rank[block] = rank;
            cfg.fails[block] =
                !matches!(end, End::Leave(_)) && end.edges().iter().all(|it| cfg.fails[it.target]);
            end.edges().iter().for_each(|edge| cfg.predecessors[edge.target].push(block));
        }
        cfg.find_dominators();
        cfg.find_loops();
        cfg.estimate_frequencies(function);
        cfg
    }

    /// The algorithm of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let mut is_first_pass = true;
        loop {
            let mut has_changed = is_first_pass;
            for &block in &self.order[1..] {
                let is_known = |&&it: &&BlockId| !is_first_pass || self.rank[it] < self.rank[block];
                let common =
                    self.predecessors[block].iter().filter(is_known).copied().reduce(|mut a, mut b| {
                        while a != b {
                            if self.rank[a] > self.rank[b] {
                                a = self.dominator[a]
                            } else {
                                b = self.dominator[b]
                            }
                        }
                        a
                    });
                has_changed |= common != Some(self.dominator[block]);
                self.dominator[block] = common.unwrap_or(0);
            }
            if !has_changed {
                return;
            }
            is_first_pass = false;
        }
    }

    pub(crate) fn dominates(&self, first: BlockId, mut second: BlockId) -> bool {
        while self.rank[second] > self.rank[first] {
            second = self.dominator[second];
        }
        first == second
    }

    fn find_loops(&mut self) {
        for &header in &self.order {
            let is_latch = |&&block: &&BlockId| self.dominates(header, block);
            let mut pending: Vec<_> = self.predecessors[header].iter().filter(is_latch).copied().collect();
            if pending.is_empty() {
                continue;
            }
            let (this, parent) = (Some(self.loops.len()), self.loop_of[header]);
            let mut blocks = vec![header];
            self.loop_of[header] = this;
            while let Some(block) = pending.pop() {
                if self.loop_of[block] != this {
                    self.loop_of[block] = this;
                    blocks.push(block);
                    pending.extend(&self.predecessors[block]);
                }
            }
            blocks.sort_unstable_by_key(|&block| self.rank[block]);
            self.loops.push(Loop { header, blocks, parent });
        }
    }

    /// The loops that hold a block, from the innermost out.
    pub(crate) fn loops_of(&self, block: BlockId) -> impl Iterator<Item = usize> {
        std::iter::successors(self.loop_of[block], |&inner| self.loops[inner].parent)
    }

    pub(crate) fn contains(&self, the_loop: usize, block: BlockId) -> bool {
        self.loops_of(block).any(|it| it == the_loop)
    }

    pub(crate) fn leaves_loop(&self, from: BlockId, to: BlockId) -> bool {
        self.loop_of[from].is_some_and(|it| !self.contains(it, to))
    }

    /// The block outside a loop that alone enters it, and goes nowhere else.
    pub(crate) fn preheader(&self, function: &Function, the_loop: usize) -> Option<BlockId> {
        let mut entries =
            self.predecessors[self.loops[the_loop].header].iter().filter(|&&it| !self.contains(the_loop, it));
        let first = *entries.next()?;
        (entries.next().is_none() && matches!(function.blocks[first].end, End::Jump(_))).then_some(first)
    }

    /// Whether a loop makes calls on more than a rare path.
    pub(crate) fn calls_often(&self, function: &Function, the_loop: &Loop) -> bool {
        let is_usual = |block: BlockId| self.frequency[block] > 0.05 * self.frequency[the_loop.header];
        the_loop
            .blocks
            .iter()
            .any(|&block| is_usual(block) && function.blocks[block].code.iter().any(Inst::is_call))
    }

    /// The probability of each edge of a block.
    pub(crate) fn probabilities(&self, function: &Function, block: BlockId) -> Vec<f32> {
        let end = &function.blocks[block].end;
        let End::Branch { edges: [first, second], probability, .. } = end else {
            return vec![1.0 / end.edges().len() as f32; end.edges().len()];
        };
        let [first, second] = [first.target, second.target];
        let differ = |test: &dyn Fn(BlockId) -> bool, if_first: f32| match (test(first), test(second)) {
            (true, false) => Some(if_first),
            (false, true) => Some(1.0 - if_first),
            _ => None,
        };
        let first = differ(&|target| self.fails[target], FAILURE)
            .or(*probability)
            .or_else(|| differ(&|target| self.leaves_loop(block, target), 1.0 / TRIPS))
            .or_else(|| differ(&|target| self.enters_loop(function, block, target), 0.8))
            .unwrap_or(0.5);
        vec![first, 1.0 - first]
    }

    /// Whether an edge begins an inner loop. The test that guards a loop usually passes.
    fn enters_loop(&self, function: &Function, from: BlockId, to: BlockId) -> bool {
        let next = if let End::Jump(edge) = &function.blocks[to].end { edge.target } else { to };
        [to, next].into_iter().any(|it| self.loop_of[it].is_some_and(|inner| !self.contains(inner, from)))
    }

    fn estimate_frequencies(&mut self, function: &Function) {
        self.frequency[0] = 1.0;
        for rank in 0..self.order.len() {
            let block = self.order[rank];
            if self.loop_of[block].is_some_and(|it| self.loops[it].header == block) {
                self.frequency[block] = (self.frequency[block] * TRIPS).min(1e12);
            }
            for (edge, probability) in
                function.blocks[block].end.edges().iter().zip(self.probabilities(function, block))
            {
                if self.rank[edge.target] > rank {
                    self.frequency[edge.target] += self.frequency[block] * probability;
                }
            }
        }
    }
}

fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let (mut order, mut seen) = (Vec::new(), vec![false; function.blocks.len()]);
    let mut path = vec![(0, function.blocks[0].end.edges())];
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.split_off_last() {
            Some(edge) if std::mem::replace(&mut seen[edge.target], true) => {}
            Some(edge) => path.push((edge.target, function.blocks[edge.target].end.edges())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
