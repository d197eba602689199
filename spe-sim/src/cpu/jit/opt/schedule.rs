//! Reorders blocks that were scheduled for 128 registers, so that they spill less with 16 or 32.
//!
//! No single heuristic is best everywhere. A few are tried, and a model of the allocator picks the cheapest.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::cpu::jit::config::{Config, Pass};
use crate::cpu::jit::ir::{Function, Op, Type, Value};

/// The cost of a spill, in reloads. Reloads are cheaper because they often fold into memory operands.
const STORE_COST: u32 = 3;
/// A block is left as it is if it has more than this many instructions for each reload.
const MIN_COST_SHARE: u32 = 16;
const NEVER: u32 = u32::MAX;

type Nodes = smallvec::SmallVec<[u32; 4]>;

/// The dependence graph of one block. Its instructions are nodes `0..len`, and its live-in values follow.
struct Graph {
    len: usize,
    /// The vectors that each instruction needs.
    operands: Vec<Nodes>,
    /// The instructions that must come before it, and after it.
    before: Vec<Nodes>,
    after: Vec<Nodes>,
    gives_vector: Vec<bool>,
    /// Loads, their addresses and their shuffles are lazy: they are scheduled just before their first use.
    is_lazy: Vec<bool>,
    /// How many instructions need each node, plus one if later blocks do.
    use_counts: Vec<u32>,
    is_live_out: Vec<bool>,
}

pub(super) fn run(func: &mut Function, config: Config) {
    // Leave some registers for constants and temporaries.
    let registers = if config.runs(Pass::Avx512) { 29 } else { 14 };
    let use_counts = func.use_counts();
    for id in 0..func.blocks.len() {
        let insts = &func.blocks[id].insts;
        let has = |test: fn(Op) -> bool| insts.iter().any(|&value| test(func[value].op));
        // Interleaving single and double precision could add switches of the MXCSR.
        let mixes_modes = has(|op| matches!(op, Op::Double(_)))
            && has(|op| matches!(op, Op::HostSingle(_) | Op::Single { .. } | Op::Wide(_)));
        let vectors =
            insts.iter().filter(|&&value| func[value].op.result().is_some_and(|ty| ty != Type::Word));
        if vectors.count() < 3 * registers / 2
            || mixes_modes
            || has(|op| matches!(op, Op::Channel(..) | Op::Interpret(_)))
        {
            continue;
        }
        let graph = Graph::new(func, insts, &use_counts, config);
        let original: Vec<u32> = (0..graph.len as u32).collect();
        let mut best = (graph.cost(&original, registers), original.clone());
        if best.0 * MIN_COST_SHARE < graph.len as u32 {
            continue;
        }
        let mut by_depth = original.clone();
        let depths = graph.depths();
        by_depth.sort_by_key(|&node| depths[node as usize]);
        let last_users = original
            .iter()
            .copied()
            .filter(|&node| {
                graph.after[node as usize].is_empty() || func[insts[node as usize]].op.has_effect()
            })
            .collect();
        for roots in [original, by_depth, last_users] {
            if best.0 > 0 {
                let order = graph.order(&roots);
                let cost = graph.cost(&order, registers);
                // The guest compiler's order also hides latency, so a small gain is not worth losing it.
                if cost + cost / 8 < best.0 {
                    best = (cost, order);
                }
            }
        }
        func.blocks[id].insts = best.1.into_iter().map(|node| insts[node as usize]).collect();
    }
}

impl Graph {
    fn new(func: &Function, insts: &[Value], use_counts: &[u32], config: Config) -> Graph {
        let len = insts.len();
        let mut values = insts.to_vec();
        let mut nodes: FxHashMap<Value, u32> = insts.iter().copied().zip(0..).collect();
        let mut uses_here = vec![0; len];
        let (mut operands, mut before, mut after) =
            (vec![Nodes::new(); len], vec![Nodes::new(); len], vec![Nodes::new(); len]);
        let (mut is_lazy, mut last_effect, mut readers) = (vec![false; len], None, Nodes::new());
        for (n, &value) in insts.iter().enumerate() {
            let op = func[value].op;
            for used in func.uses(value).filter(|&used| !func[used].op.is_constant()) {
                let node = *nodes.entry(used).or_insert_with(|| {
                    values.push(used);
                    uses_here.push(0);
                    values.len() as u32 - 1
                });
                uses_here[node as usize] += 1;
                before[n].extend(Some(node).filter(|&node| (node as usize) < len));
                if func.type_of(used) != Type::Word && !operands[n].contains(&node) {
                    operands[n].push(node);
                }
            }
            let reads = op.reads_memory() || matches!(op, Op::Get(_) | Op::GetWord(_));
            is_lazy[n] = (reads
                || matches!(op, Op::Permute | Op::Lookup(_) | Op::Row(_) | Op::RowOffset(_))
                || matches!(op, Op::Scalar(_) | Op::WrapAddress { .. }))
                && before[n].iter().all(|&node| is_lazy[node as usize]);
            if op.has_effect() || (op.reads_memory() && config.shared_memory) {
                before[n].extend(last_effect.replace(n as u32));
                if op.writes_memory() || matches!(op, Op::Put(_)) {
                    before[n].append(&mut readers);
                }
            } else if reads {
                before[n].extend(last_effect);
                readers.push(n as u32);
            }
            before[n].sort_unstable();
            before[n].dedup();
            before[n].iter().for_each(|&node| after[node as usize].push(n as u32));
        }
        // Assume that a live-in value stays live, unless it is a parameter: those nearly always die here.
        let is_live_out: Vec<bool> = (0..values.len())
            .map(|n| {
                if n < len {
                    use_counts[values[n].index()] > uses_here[n]
                } else {
                    !matches!(func[values[n]].op, Op::Param(_))
                }
            })
            .collect();
        let mut counts: Vec<u32> = is_live_out.iter().map(|&live| live.into()).collect();
        operands.iter().flatten().for_each(|&node| counts[node as usize] += 1);
        let gives_vector =
            insts.iter().map(|&value| func[value].op.result().is_some_and(|ty| ty != Type::Word)).collect();
        Graph { len, operands, before, after, gives_vector, is_lazy, use_counts: counts, is_live_out }
    }

    /// For each instruction, the number of non-lazy instructions on the longest chain that ends at it.
    fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.len];
        for n in 0..self.len {
            let deepest = self.before[n].iter().map(|&node| depths[node as usize]).max().unwrap_or(0);
            depths[n] = deepest + u32::from(!self.is_lazy[n]);
        }
        depths
    }

    /// Schedules the `roots` in turn, each after its dependences. After each instruction come all those that
    /// are then ready and that free a register.
    fn order(&self, roots: &[u32]) -> Vec<u32> {
        let mut order = Vec::with_capacity(self.len);
        let mut is_done = vec![false; self.len];
        let mut missing: Vec<usize> = self.before.iter().map(Nodes::len).collect();
        let mut searched = vec![0; self.len];
        let mut use_counts = self.use_counts.clone();
        let roots =
            roots.iter().copied().filter(|&node| !self.is_lazy[node as usize]).chain(0..self.len as u32);
        let mut path: Vec<u32> = Vec::new();
        for root in roots {
            path.push(root);
            while let Some(&node) = path.last() {
                let n = node as usize;
                if is_done[n] {
                    path.pop();
                } else if missing[n] > 0 {
                    // Two passes over the dependences, non-lazy ones first, so that loads come as late as
                    // possible.
                    let count = self.before[n].len();
                    let earlier = self.before[n][searched[n] % count];
                    if searched[n] >= count || !self.is_lazy[earlier as usize] {
                        path.push(earlier);
                    }
                    searched[n] += 1;
                } else {
                    is_done[n] = true;
                    order.push(node);
                    self.operands[n].iter().for_each(|&operand| use_counts[operand as usize] -= 1);
                    self.after[n].iter().for_each(|&next| missing[next as usize] -= 1);
                    let dying = self.operands[n].iter().filter(|&&operand| use_counts[operand as usize] == 1);
                    let affected = dying
                        .filter_map(|&operand| self.after.get(operand as usize))
                        .flatten()
                        .chain(&self.after[n]);
                    let frees = |next: usize| {
                        self.operands[next].iter().any(|&operand| use_counts[operand as usize] == 1)
                    };
                    path.extend(
                        affected.rev().filter(|&&next| missing[next as usize] == 0 && frees(next as usize)),
                    );
                }
            }
        }
        order
    }

    /// The spills and reloads that evicting the value used furthest ahead would cause.
    fn cost(&self, order: &[u32], registers: usize) -> u32 {
        let mut next_use: Vec<u32> =
            self.is_live_out.iter().map(|&live| if live { NEVER - 1 } else { NEVER }).collect();
        let mut later: Vec<u32> = Vec::new();
        for (position, &node) in order.iter().enumerate().rev() {
            later.push(next_use[node as usize]);
            later.extend(
                self.operands[node as usize]
                    .iter()
                    .rev()
                    .map(|&used| std::mem::replace(&mut next_use[used as usize], position as u32)),
            );
        }
        let mut is_saved: Vec<bool> =
            (0..self.is_live_out.len()).map(|n| n >= self.len && self.is_live_out[n]).collect();
        // The next use of each value that is in a register. Heap entries that disagree with this are stale.
        let mut held: Vec<Option<u32>> =
            (0..next_use.len()).map(|n| (n >= self.len && !is_saved[n]).then_some(next_use[n])).collect();
        let mut furthest: BinaryHeap<(u32, u32)> =
            held.iter().zip(0..).filter_map(|(&next, node)| Some((next?, node))).collect();
        let (mut count, mut cost) = (furthest.len(), 0);
        for &node in order {
            for &used in self.operands[node as usize].iter().chain([&node]) {
                let next = later
                    .pop()
                    .filter(|&next| next != NEVER && (used != node || self.gives_vector[node as usize]));
                let was_held = std::mem::replace(&mut held[used as usize], next).is_some();
                cost += u32::from(!was_held && used != node);
                count = count + usize::from(next.is_some()) - usize::from(was_held);
                furthest.extend(next.map(|next| (next, used)));
            }
            while count > registers
                && let Some((next, evicted)) = furthest.pop()
            {
                if held[evicted as usize].take_if(|held| *held == next).is_some() {
                    count -= 1;
                    cost += STORE_COST * u32::from(!std::mem::replace(&mut is_saved[evicted as usize], true));
                }
            }
        }
        cost
    }
}
