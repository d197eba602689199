//! List scheduling: in each cycle, the most urgent instruction that is ready for each pipe.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use spe_isa::{Class, Cpu, Op, Pipe};

use super::dependences::{Graph, latency, occupancy, pipe};
use super::hints::{PREFETCH_CYCLES, RUNOUT};
use super::notes::Region;
use crate::machine::{Effect, Inst, Kind, Value};

/// The most instructions that are ordered together, since each access is compared with every other.
const MAX_REGION: usize = 600;

#[derive(Clone, Copy)]
pub(super) struct Issue {
    pub index: usize,
    pub cycle: u32,
    /// A copy can use either.
    pub pipe: Pipe,
}

/// Keeps an order from needing more registers than there are.
pub(super) struct Pressure<'a> {
    pub limit: usize,
    /// After how many uses a value's register is free.
    pub uses: &'a dyn Fn(Value) -> usize,
}

/// Splits code after each instruction that nothing may cross.
pub(super) fn regions(code: Vec<Inst>) -> Vec<Region> {
    let mut regions = vec![Region::default()];
    for inst in code {
        let last = &regions[regions.len() - 1].code;
        if last.len() >= MAX_REGION || last.last().is_some_and(|last| last.effect() == Effect::Barrier) {
            regions.push(Region::default());
        }
        regions.last_mut().expect("there is one").push(inst);
    }
    regions
}

/// For each instruction, how many cycles before the region's end it must issue: its place in a schedule that is made
/// backwards. That counts the pipes as well as the latencies, so what feeds the busier pipe comes first.
fn heights(code: &[Inst], graph: &Graph) -> Vec<u32> {
    let (mut heights, mut taken) = (vec![0; code.len()], FxHashSet::default());
    for (index, inst) in code.iter().enumerate().rev() {
        // The target of a branch is wanted early enough for a hint.
        let through = |&(later, cycles): &(usize, u32)| match code[later].kind.op() {
            Some(Op::Bi | Op::Bisl) if cycles > 0 => cycles + Class::Hint.latency(Cpu::Cell),
            // A branch must wait for its condition, while other results may still be on their way.
            _ if cycles > 0 && code[later].effect() == Effect::Barrier => {
                cycles + Class::Multiply.latency(Cpu::Cell)
            }
            _ => cycles + heights[later],
        };
        let own = if inst.result.is_some() && !inst.is_call() { latency(inst) } else { 0 };
        let mut height = graph.successors[index].iter().map(through).fold(own, u32::max);
        while !taken.insert((height, pipe(inst) == Pipe::Even)) {
            height += 1;
        }
        heights[index] = height;
    }
    heights
}

/// The values that are live, with the uses that each has left.
struct Live<'a> {
    pressure: &'a Pressure<'a>,
    remaining: FxHashMap<Value, usize>,
}

impl Live<'_> {
    fn is_affordable(&self, inst: &Inst) -> bool {
        let frees = |argument: &Value| self.remaining.get(argument) == Some(&1);
        self.remaining.len() < self.pressure.limit
            || inst.result.is_none()
            || inst.arguments.iter().any(frees)
    }

    fn issue(&mut self, inst: &Inst) {
        for argument in &inst.arguments {
            match self.remaining.get_mut(argument) {
                Some(0 | 1) => drop(self.remaining.remove(argument)),
                Some(count) => *count -= 1,
                None => {}
            }
        }
        self.remaining.extend(inst.result.map(|result| (result, (self.pressure.uses)(result))));
    }
}

/// `available` gives the cycle in which a value from before the region is ready.
pub(super) fn schedule(
    code: &[Inst],
    graph: &Graph,
    available: &dyn Fn(Value) -> u32,
    pressure: Option<&Pressure<'_>>,
) -> Vec<Issue> {
    let heights = heights(code, graph);
    let mut waiting = vec![0; code.len()];
    graph.successors.iter().flatten().for_each(|&(later, _)| waiting[later] += 1);
    let mut earliest: Vec<_> =
        graph.inputs.iter().map(|it| it.iter().map(|&it| available(it)).max().unwrap_or(0)).collect();
    let mut ready: Vec<_> = (0..code.len()).filter(|&index| waiting[index] == 0).collect();
    let mut live = pressure.map(|pressure| Live {
        pressure,
        remaining: graph.inputs.iter().flatten().map(|&it| (it, (pressure.uses)(it))).collect(),
    });
    let (mut issues, mut cycle) = (Vec::new(), 0);
    while !ready.is_empty() {
        let mut step = 1;
        // A long stretch needs two `hbrp` near its start, which cost nothing in a slot that is left free.
        let is_reserved = pressure.is_none() && code.len() >= RUNOUT && PREFETCH_CYCLES.contains(&cycle);
        for slot in [Pipe::Even, Pipe::Odd].into_iter().take(if is_reserved { 1 } else { 2 }) {
            // The source's own order is a fallback that needs few registers.
            let oldest = ready.iter().copied().min();
            let candidates = ready.iter().copied().filter(|&index| {
                (pipe(&code[index]) == slot
                    || matches!(code[index].kind, Kind::Copy(_)) && pressure.is_none())
                    && earliest[index] <= cycle
                    && (Some(index) == oldest
                        || live.as_ref().is_none_or(|live| live.is_affordable(&code[index])))
            });
            let urgency = |&index: &usize| (pipe(&code[index]) == slot, heights[index], Reverse(index));
            let Some(index) = candidates.max_by_key(urgency) else { continue };
            issues.push(Issue { index, cycle, pipe: slot });
            ready.retain(|&it| it != index);
            live.iter_mut().for_each(|live| live.issue(&code[index]));
            let extra = if pipe(&code[index]) == slot { 0 } else { ODD_COPY_DELAY };
            for &(later, cycles) in &graph.successors[index] {
                earliest[later] = earliest[later].max(cycle + cycles + if cycles > 0 { extra } else { 0 });
                waiting[later] -= 1;
                ready.extend((waiting[later] == 0).then_some(later));
            }
            step = occupancy(&code[index]);
            if step > 1 {
                break;
            }
        }
        cycle += step;
    }
    issues
}

/// How much longer a copy takes in the odd pipe.
const ODD_COPY_DELAY: u32 = Class::Shuffle.latency(Cpu::Cell) - Class::Fixed.latency(Cpu::Cell);

/// The cycles of one pass of a loop in this order once it is under way, and when each register is ready in the next.
fn steady_state(code: &[Inst], issues: &[Issue]) -> (u32, FxHashMap<Value, u32>) {
    let mut ready: FxHashMap<Value, u32> = FxHashMap::default();
    let (mut start, mut next) = (0, 0);
    for _ in 0..3 {
        start = next;
        for pair in issues.chunk_by(|a, b| a.cycle == b.cycle) {
            let arguments = pair.iter().flat_map(|issue| &code[issue.index].arguments);
            let cycle = arguments.filter_map(|argument| ready.get(argument)).copied().fold(next, u32::max);
            for issue in pair {
                let inst = &code[issue.index];
                let delay = latency(inst) + if pipe(inst) == issue.pipe { 0 } else { ODD_COPY_DELAY };
                ready.extend(inst.result.map(|result| (result, cycle + delay)));
                next = cycle + occupancy(inst);
            }
        }
    }
    ready.values_mut().for_each(|cycle| *cycle = cycle.saturating_sub(next));
    (next - start, ready)
}

/// Schedules the body of a loop, whose first instructions may wait for the last ones. Gives the cycles of a pass too.
pub(super) fn schedule_loop(
    code: &[Inst],
    graph: &Graph,
    pressure: Option<&Pressure<'_>>,
) -> (Vec<Issue>, u32) {
    let mut ready = FxHashMap::default();
    let attempt = |_| {
        let issues = schedule(code, graph, &|value| ready.get(&value).copied().unwrap_or(0), pressure);
        let cycles;
        (cycles, ready) = steady_state(code, &issues);
        (issues, cycles)
    };
    (0..3).map(attempt).min_by_key(|&(_, cycles)| cycles).expect("there are three")
}
