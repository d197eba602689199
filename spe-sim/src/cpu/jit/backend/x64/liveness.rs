//! Liveness and next-use analysis for the register allocator.

use std::ops::Range;

use super::compare::prefers_low_registers;
use super::float::{Precision, required_precision};
use crate::cpu::jit::ir::{BlockId, Function, Op, Terminator, Type, Value};

/// An instruction's number in the order of allocation, from 1.
pub(super) type Position = u32;

/// The least distance that is given to a use outside the current loop.
pub(super) const FAR: u32 = 1 << 24;

/// What the allocator needs to know about a loop.
#[derive(Clone, Default)]
pub(super) struct LoopInfo {
    pub(super) span: Range<Position>,
    /// The most values defined in the loop that are live at once: vectors, then words.
    pub(super) pressure: [usize; 2],
    /// The vector constants that it uses, outside inner loops.
    pub(super) constants: Vec<Value>,
    /// Whether it has an inner loop or a call. If so, its invariants are not kept in registers.
    pub(super) is_outer: bool,
    /// The precision of its first floating-point operation.
    pub(super) first_precision: Option<Precision>,
}

pub(super) struct Liveness {
    /// The position of each block's first instruction. Its end has a position too.
    pub(super) starts: Vec<Position>,
    /// For each block, the values that are live at its start, sorted.
    pub(super) live_in: Vec<Vec<Value>>,
    pub(super) defining_blocks: Vec<BlockId>,
    /// Whether the value can be read from the register file for as long as it lives.
    pub(super) stays_home: Vec<bool>,
    /// The block parameter that the value is passed to, with which it is best coalesced.
    pub(super) passed_to: Vec<Value>,
    /// Whether it can share that parameter's spill slot too.
    pub(super) shares_slot: Vec<bool>,
    /// Whether it is compared, or otherwise best kept in a register that AVX2 can encode.
    pub(super) prefers_low: Vec<bool>,
    /// Indexed by header.
    pub(super) loops: Vec<LoopInfo>,
    /// The positions at which values are operands, grouped by value. `use_starts` has the start of each
    /// group.
    uses: Vec<Position>,
    use_starts: Vec<u32>,
}

impl Liveness {
    pub(super) fn new(func: &Function) -> Liveness {
        let count = func.insts.len();
        let mut starts = vec![1];
        for block in &func.blocks {
            starts.push(starts[starts.len() - 1] + block.insts.len() as Position + 1);
        }
        let mut liveness = Liveness {
            starts,
            live_in: vec![Vec::new(); func.blocks.len()],
            defining_blocks: func.defining_blocks(),
            stays_home: func
                .insts
                .iter()
                .map(|inst| matches!(inst.op, Op::Get(_) | Op::GetWord(_)))
                .collect(),
            passed_to: vec![Value::NONE; count],
            shares_slot: vec![false; count],
            prefers_low: vec![false; count],
            loops: vec![LoopInfo::default(); func.blocks.len()],
            uses: Vec::new(),
            use_starts: vec![0; count + 2],
        };
        liveness.list_uses(func);
        liveness.find_live_ins(func);
        liveness.describe_loops(func);
        let mut scan = Scan { is_live: vec![false; count], homes: Vec::new(), own: [0; 2], first_own: 0 };
        let mut slot_taken = vec![false; count];
        (0..func.blocks.len())
            .rev()
            .for_each(|id| liveness.scan_backwards(func, id, &mut scan, &mut slot_taken));
        liveness
    }

    fn list_uses(&mut self, func: &Function) {
        let mut all: Vec<(Value, Position)> = Vec::with_capacity(2 * func.insts.len());
        for (block, &start) in func.blocks.iter().zip(&self.starts) {
            for (&value, position) in block.insts.iter().zip(start..) {
                all.extend(func[value].operands().map(|arg| (arg, position)));
                if prefers_low_registers(func[value].op) {
                    func[value]
                        .operands()
                        .chain([value])
                        .for_each(|own| self.prefers_low[own.index()] = true);
                }
            }
            all.extend(block.end_args.iter().map(|&arg| (arg, start + block.insts.len() as Position)));
            if let Terminator::Jump(to) = block.end {
                block
                    .end_args
                    .iter()
                    .zip(&func.blocks[to].params)
                    .for_each(|(arg, &param)| self.passed_to[arg.index()] = param);
            }
        }
        // A counting sort by value. Placing the uses advances each start by one group, so the counts begin
        // one further on.
        all.iter().for_each(|(value, _)| self.use_starts[value.index() + 2] += 1);
        (1..self.use_starts.len()).for_each(|n| self.use_starts[n] += self.use_starts[n - 1]);
        self.uses = vec![0; all.len()];
        for (value, position) in all {
            let next = &mut self.use_starts[value.index() + 1];
            self.uses[*next as usize] = position;
            *next += 1;
        }
    }

    fn find_live_ins(&mut self, func: &Function) {
        let mut nonlocal_uses: Vec<(Value, BlockId)> = Vec::new();
        let mut last_seen = vec![usize::MAX; func.insts.len()];
        for (id, block) in func.blocks.iter().enumerate() {
            for used in block.insts.iter().flat_map(|&value| func.uses(value)).chain(func.end_uses(id)) {
                let is_new = std::mem::replace(&mut last_seen[used.index()], id) != id;
                if is_new && self.defining_blocks[used.index()] != id && !func[used].op.is_constant() {
                    nonlocal_uses.push((used, id));
                }
            }
        }
        nonlocal_uses.sort_unstable();
        let predecessors = func.predecessors();
        let mut worklist = Vec::new();
        for (value, user) in nonlocal_uses {
            worklist.push(user);
            while let Some(id) = worklist.pop() {
                if id != self.defining_blocks[value.index()] && self.live_in[id].last() != Some(&value) {
                    debug_assert!(!func.blocks[id].is_entry, "v{} lives across a call\n{func}", value.0);
                    self.live_in[id].push(value);
                    worklist.extend(&predecessors[id]);
                }
            }
        }
    }

    fn describe_loops(&mut self, func: &Function) {
        for (id, block) in func.blocks.iter().enumerate() {
            for (depth, header) in func.loops_around(id).enumerate() {
                self.loops[header].span = self.starts[header]..self.starts[id + 1];
                self.loops[header].is_outer |= depth > 0 || block.is_entry;
            }
            let Some(info) = block.header.map(|header| &mut self.loops[header]) else { continue };
            for inst in block.insts.iter().map(|&value| func[value]) {
                info.is_outer |= matches!(inst.op, Op::Channel(..) | Op::Interpret(_));
                info.first_precision = info.first_precision.or(required_precision(inst.op));
                info.constants.extend(super::vector::constants_in_registers(func, inst));
            }
        }
    }

    fn scan_backwards(&mut self, func: &Function, id: BlockId, scan: &mut Scan, slot_taken: &mut [bool]) {
        let block = &func.blocks[id];
        scan.first_own = block.header.unwrap_or(0);
        for &value in block.successors().flat_map(|next| &self.live_in[next]) {
            scan.mark_live(func, self, value);
        }
        func.end_uses(id).for_each(|value| scan.mark_live(func, self, value));
        let mut pressure = scan.own;
        for &value in block.insts.iter().rev() {
            scan.mark_dead(func, self, value);
            if let Op::Put(reg) = func[value].op {
                let overwritten = scan.homes.iter().filter(|&&(home, _)| home == reg);
                overwritten.for_each(|(_, old)| self.stays_home[old.index()] = false);
            }
            let param = self.passed_to[value.index()];
            if param != Value::NONE
                && block.header == Some(self.defining_blocks[param.index()])
                && !scan.is_live[param.index()]
            {
                self.shares_slot[value.index()] = !std::mem::replace(&mut slot_taken[param.index()], true);
            }
            func.uses(value).for_each(|used| scan.mark_live(func, self, used));
            pressure = [0, 1].map(|class| pressure[class].max(scan.own[class]));
        }
        block.params.iter().chain(&self.live_in[id]).for_each(|&value| scan.mark_dead(func, self, value));
        if let Some(info) = block.header.map(|header| &mut self.loops[header]) {
            info.pressure = [0, 1].map(|class| pressure[class].max(info.pressure[class]));
        }
    }

    pub(super) fn is_live_in(&self, block: BlockId, value: Value) -> bool {
        self.live_in[block].binary_search(&value).is_ok()
    }

    /// How many instructions from `from` the next use of `value` is, inside the loop at `header` if
    /// possible; at least [`FAR`] otherwise.
    pub(super) fn distance(&self, value: Value, from: Position, header: Option<BlockId>) -> u32 {
        let uses =
            &self.uses[self.use_starts[value.index()] as usize..self.use_starts[value.index() + 1] as usize];
        let first_from = |position| uses.get(uses.partition_point(|&used| used < position)).copied();
        let next = first_from(from);
        let span = header.map_or(0..FAR, |header| self.loops[header].span.clone());
        let is_invariant = header.is_some_and(|header| self.defining_blocks[value.index()] < header);
        match next {
            Some(next) if next < span.end => next - from,
            _ => match first_from(span.start).filter(|&used| is_invariant && used < from) {
                Some(again) => span.end.saturating_sub(from) + again - span.start,
                None => FAR + next.unwrap_or(FAR),
            },
        }
    }
}

/// The live values during a backward walk of one block.
struct Scan {
    is_live: Vec<bool>,
    /// The live values that were read from the register file, with their guest registers.
    homes: Vec<(u8, Value)>,
    /// How many live vectors and words are defined in block `first_own` or later.
    own: [usize; 2],
    first_own: BlockId,
}

impl Scan {
    fn mark_live(&mut self, func: &Function, liveness: &Liveness, value: Value) {
        let op = func[value].op;
        if self.is_live[value.index()] || op.is_constant() {
            return;
        }
        self.is_live[value.index()] = true;
        if let Op::Get(reg) | Op::GetWord(reg) = op {
            self.homes.push((reg, value));
        }
        if let Some(count) = self.count_for(func, liveness, value) {
            *count += 1;
        }
    }

    fn mark_dead(&mut self, func: &Function, liveness: &Liveness, value: Value) {
        if !self.is_live[value.index()] {
            return;
        }
        self.is_live[value.index()] = false;
        if matches!(func[value].op, Op::Get(_) | Op::GetWord(_)) {
            self.homes.retain(|&(_, other)| other != value);
        }
        if let Some(count) = self.count_for(func, liveness, value) {
            *count -= 1;
        }
    }

    /// The element of `own` that counts `value`, if one does.
    fn count_for(&mut self, func: &Function, liveness: &Liveness, value: Value) -> Option<&mut usize> {
        let is_own = liveness.defining_blocks[value.index()] >= self.first_own;
        is_own.then(|| &mut self.own[usize::from(func.type_of(value) == Type::Word)])
    }
}
