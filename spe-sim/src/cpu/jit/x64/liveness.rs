//! What the register allocator knows ahead: where each value is alive, and when it is next used.

use std::ops::Range;

use crate::cpu::jit::ir::{BlockId, End, Function, Op, Type, Value};

/// An instruction's number in the order of allocation, from 1.
pub(super) type Position = u32;

/// The distance to a use that is beyond the current loop.
pub(super) const FAR: u32 = 1 << 24;

/// What a loop asks of the registers.
#[derive(Clone, Default)]
pub(super) struct LoopNeeds {
    pub(super) span: Range<Position>,
    /// The most values of its own that are alive at once, by [`Type`].
    pub(super) pressure: [usize; 2],
    /// The vector constants that it uses, outside inner loops.
    pub(super) constants: Vec<Value>,
    /// Whether it has an inner loop or a call, around which nothing is worth holding.
    pub(super) is_outer: bool,
    /// Whether its first floating-point operation is in double precision.
    pub(super) starts_double: Option<bool>,
}

pub(super) struct Liveness {
    /// The position of each block's first instruction. Its end has a position too.
    pub(super) starts: Vec<Position>,
    /// For each block, the values of other blocks that it or its successors use, in order.
    pub(super) live_in: Vec<Vec<Value>>,
    pub(super) defining_blocks: Vec<BlockId>,
    /// Whether the value can be read from the register file for as long as it lives.
    pub(super) stays_home: Vec<bool>,
    /// The parameter that the value is passed to, whose register it would best share.
    pub(super) feeds: Vec<Value>,
    /// Whether it can share that parameter's spill slot too.
    pub(super) shares_slot: Vec<bool>,
    /// Indexed by header.
    pub(super) loops: Vec<LoopNeeds>,
    /// The positions at which each value is an operand; `use_starts` cuts the list by value.
    uses: Vec<Position>,
    use_starts: Vec<u32>,
}

impl Liveness {
    pub(super) fn new(func: &Function) -> Liveness {
        let count = func.insts.len();
        let mut starts = vec![1];
        func.blocks
            .iter()
            .for_each(|block| starts.push(starts[starts.len() - 1] + block.insts.len() as Position + 1));
        let mut liveness = Liveness {
            starts,
            live_in: vec![Vec::new(); func.blocks.len()],
            defining_blocks: func.defining_blocks(),
            stays_home: func
                .insts
                .iter()
                .map(|inst| matches!(inst.op, Op::Get(_) | Op::GetWord(_)))
                .collect(),
            feeds: vec![Value::NONE; count],
            shares_slot: vec![false; count],
            loops: vec![LoopNeeds::default(); func.blocks.len()],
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
            }
            all.extend(block.end_args.iter().map(|&arg| (arg, start + block.insts.len() as Position)));
            if let End::Jump(to) = block.end {
                block
                    .end_args
                    .iter()
                    .zip(&func.blocks[to].params)
                    .for_each(|(arg, &param)| self.feeds[arg.index()] = param);
            }
        }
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
        let mut distant: Vec<(Value, BlockId)> = Vec::new();
        let mut last_seen = vec![usize::MAX; func.insts.len()];
        for (id, block) in func.blocks.iter().enumerate() {
            for used in block.insts.iter().flat_map(|&value| func.uses(value)).chain(func.end_uses(id)) {
                let is_new = std::mem::replace(&mut last_seen[used.index()], id) != id;
                if is_new && self.defining_blocks[used.index()] != id && !func[used].op.is_constant() {
                    distant.push((used, id));
                }
            }
        }
        distant.sort_unstable();
        let predecessors = func.predecessors();
        let mut waiting = Vec::new();
        for (value, user) in distant {
            waiting.push(user);
            while let Some(id) = waiting.pop() {
                if id != self.defining_blocks[value.index()] && self.live_in[id].last() != Some(&value) {
                    debug_assert!(!func.blocks[id].is_entry, "v{} lives across a call\n{func}", value.0);
                    self.live_in[id].push(value);
                    waiting.extend(&predecessors[id]);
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
            let Some(needs) = block.header.map(|header| &mut self.loops[header]) else { continue };
            for inst in block.insts.iter().map(|&value| func[value]) {
                needs.is_outer |= matches!(inst.op, Op::Channel(..) | Op::Compute(_));
                needs.starts_double = needs.starts_double.or(super::float::wants_double(inst.op));
                needs.constants.extend(super::vector::constants_in_registers(func, inst));
            }
        }
    }

    fn scan_backwards(&mut self, func: &Function, id: BlockId, scan: &mut Scan, slot_taken: &mut [bool]) {
        let block = &func.blocks[id];
        scan.first_own = block.header.unwrap_or(0);
        for &value in block.successors().flat_map(|next| &self.live_in[next]) {
            scan.set(func, self, value, true);
        }
        func.end_uses(id).for_each(|value| scan.set(func, self, value, true));
        let mut pressure = scan.own;
        for &value in block.insts.iter().rev() {
            scan.set(func, self, value, false);
            if let Op::Put(reg) = func[value].op {
                let overwritten = scan.homes.iter().filter(|&&(home, _)| home == reg);
                overwritten.for_each(|(_, old)| self.stays_home[old.index()] = false);
            }
            let param = self.feeds[value.index()];
            if param != Value::NONE
                && block.header == Some(self.defining_blocks[param.index()])
                && !scan.is_live[param.index()]
            {
                self.shares_slot[value.index()] = !std::mem::replace(&mut slot_taken[param.index()], true);
            }
            func.uses(value).for_each(|used| scan.set(func, self, used, true));
            pressure = [0, 1].map(|class| pressure[class].max(scan.own[class]));
        }
        block.params.iter().chain(&self.live_in[id]).for_each(|&value| scan.set(func, self, value, false));
        if let Some(needs) = block.header.map(|header| &mut self.loops[header]) {
            needs.pressure = [0, 1].map(|class| pressure[class].max(needs.pressure[class]));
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
    /// Those that were read from the register file, with their registers.
    homes: Vec<(u8, Value)>,
    /// How many of each [`Type`] are defined in block `first_own` or later.
    own: [usize; 2],
    first_own: BlockId,
}

impl Scan {
    fn set(&mut self, func: &Function, liveness: &Liveness, value: Value, live: bool) {
        let op = func[value].op;
        if self.is_live[value.index()] == live || op.is_constant() {
            return;
        }
        self.is_live[value.index()] = live;
        match op {
            Op::Get(reg) | Op::GetWord(reg) if live => self.homes.push((reg, value)),
            Op::Get(_) | Op::GetWord(_) => self.homes.retain(|&(_, other)| other != value),
            _ => {}
        }
        if liveness.defining_blocks[value.index()] >= self.first_own {
            let own = &mut self.own[usize::from(func.type_of(value) == Type::Word)];
            *own = if live { *own + 1 } else { *own - 1 };
        }
    }
}
