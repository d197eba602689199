//! Where in a function each value is live.
//!
//! Instructions are numbered in reverse postorder. Number `n` reads at position `2n`, and writes at `2n + 1`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::machine::{BlockId, Cfg, Function, Kind, Value};

/// Disjoint ranges of positions, each with the value that is held there. Two ranges that hold the same value may
/// overlap in one register.
#[derive(Clone, Default)]
pub(super) struct Ranges(BTreeMap<u32, (u32, Value)>);

impl Ranges {
    /// Those that overlap `start..end`, as their starts, ends and values.
    fn overlapping(&self, start: u32, end: u32) -> impl Iterator<Item = (u32, u32, Value)> {
        let before = self.0.range(..end).rev().map(|(&start, &(end, value))| (start, end, value));
        before.take_while(move |&(_, end, _)| end > start)
    }

    fn insert(&mut self, mut start: u32, mut end: u32, value: Value) {
        for (other_start, other_end, _) in self.overlapping(start, end).collect::<Vec<_>>() {
            self.0.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.0.insert(start, (end, value));
    }

    pub(super) fn conflicts_with(&self, other: &Ranges) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|(&start, &(end, value))| many.overlapping(start, end).any(|it| it.2 != value))
    }

    /// Adds ranges that do not conflict with these.
    pub(super) fn add(&mut self, other: &Ranges) {
        other.0.iter().for_each(|(&start, &(end, value))| self.insert(start, end, value));
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn start(&self) -> Option<u32> {
        self.0.keys().next().copied()
    }

    pub(super) fn length(&self) -> u32 {
        self.0.iter().map(|(start, (end, _))| end - start).sum()
    }

    /// Whether one of the sorted `positions` lies strictly inside a range.
    pub(super) fn crosses(&self, positions: &[u32]) -> bool {
        self.0.iter().any(|(&start, &(end, _))| {
            positions.get(positions.partition_point(|&it| it <= start)).is_some_and(|&it| it < end)
        })
    }

    /// The end and value of the last range that starts before `position`.
    pub(super) fn last_before(&self, position: u32) -> Option<(u32, Value)> {
        self.0.range(..position).next_back().map(|(_, &found)| found)
    }
}

pub(super) struct Liveness {
    /// By value. Those of the SPU's own registers are where the code names them.
    pub ranges: Vec<Ranges>,
    /// Where each call overwrites the registers that are not preserved.
    pub calls: Vec<u32>,
    /// The number that stands for the start of each block. Its instructions follow, and then its end.
    pub starts: Vec<u32>,
}

impl Liveness {
    /// `parameters` pairs each variable that carries a block parameter with that parameter.
    pub(super) fn new(function: &Function, cfg: &Cfg, parameters: &[(Value, Value)]) -> Liveness {
        let carried: FxHashMap<_, _> = parameters.iter().copied().collect();
        let held = |value: Value| carried.get(&value).copied().unwrap_or(value);
        let mut live_out = live_out(function, cfg);
        let ranges = vec![Ranges::default(); function.value_count()];
        let mut liveness = Liveness { ranges, calls: Vec::new(), starts: vec![0; function.blocks.len()] };
        let mut start = 0;
        for &id in &cfg.order {
            let block = &function.blocks[id];
            let last = start + 1 + block.code.len() as u32;
            // The values that are live at this point of a walk backwards, each with the end of its range.
            let mut open: FxHashMap<_, _> =
                block.end.operands().iter().map(|&value| (value, 2 * last + 1)).collect();
            open.extend(live_out[id].drain(..).map(|value| (value, 2 * last + 2)));
            for (inst, number) in block.code.iter().zip(start + 1..last).rev() {
                let written = 2 * number + 1;
                if inst.is_call() {
                    liveness.calls.push(written);
                    for (register, end) in open.extract_if(|value, _| value.is_physical()) {
                        liveness.ranges[register.index()].insert(written, end, register);
                    }
                }
                if let Some(result) = inst.result {
                    let source = inst
                        .arguments
                        .first()
                        .filter(|it| matches!(inst.kind, Kind::Copy(_)) && !it.is_physical());
                    let end = open.remove(&result).unwrap_or(written + 1);
                    liveness.ranges[result.index()].insert(
                        written,
                        end,
                        source.map_or(result, |&source| held(source)),
                    );
                }
                inst.uses().iter().for_each(|&value| _ = open.entry(value).or_insert(written));
            }
            open.into_iter()
                .for_each(|(value, end)| liveness.ranges[value.index()].insert(2 * start, end, held(value)));
            liveness.starts[id] = start;
            start = last + 1;
        }
        liveness.calls.sort_unstable();
        liveness
    }
}

/// For each block, the virtual registers that are live at its end. Each use is followed back to its definitions.
fn live_out(function: &Function, cfg: &Cfg) -> Vec<Vec<Value>> {
    let mut defined_in: Vec<Vec<BlockId>> = vec![Vec::new(); function.value_count()];
    let mut used_in = defined_in.clone();
    for &id in &cfg.order {
        let block = &function.blocks[id];
        let steps =
            block.code.iter().map(|inst| (inst.uses(), inst.result)).chain([(block.end.operands(), None)]);
        for (uses, result) in steps {
            uses.iter()
                .filter(|it| defined_in[it.index()].last() != Some(&id))
                .for_each(|it| used_in[it.index()].push(id));
            result.into_iter().for_each(|result| defined_in[result.index()].push(id));
        }
    }
    let mut live_out: Vec<Vec<Value>> = vec![Vec::new(); function.blocks.len()];
    for (value, mut pending) in (0..).map(Value).zip(used_in).filter(|(value, _)| !value.is_physical()) {
        while let Some(block) = pending.pop() {
            for &before in &cfg.predecessors[block] {
                if live_out[before].last() != Some(&value) {
                    live_out[before].push(value);
                    pending.extend((!defined_in[value.index()].contains(&before)).then_some(before));
                }
            }
        }
    }
    live_out
}
