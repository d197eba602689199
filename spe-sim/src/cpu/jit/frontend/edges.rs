//! Carries guest registers along edges: into merges, into loops and back to their headers.

use super::float::Floats;
use super::needs::{RegSet, bit, members, passed};
use super::{State, Translator};
use crate::cpu::jit::ir::{BlockId, End, Op, PASSED, SideExit, Type, Value};

/// The most registers that become parameters at a merge, and at a loop's header. More would only be
/// copied from spill slot to spill slot on every edge, so they go through the register file.
const MOST_MERGED: usize = 16;
const MOST_CARRIED: usize = 48;

fn at_most(count: usize, regs: RegSet) -> RegSet {
    members(regs).take(count).fold(0, |set, reg| set | bit(reg))
}

/// An unfinished block, and the state at its end.
pub(super) struct Edge {
    block: BlockId,
    state: State,
}

/// A loop whose header has been translated.
pub(super) struct OpenLoop {
    pub(super) header: BlockId,
    /// The registers that are the header's parameters.
    carried: RegSet,
    /// Those of them that are carried as doubles.
    wide: RegSet,
    pub(super) widened: Vec<(Value, Value)>,
    /// The [`Op::Count`] on each edge into the header.
    counts: Vec<Value>,
}

impl Translator<'_> {
    /// Begins a block that other code enters, offering it as the code for `pc` if that is given.
    pub(super) fn begin_entry(&mut self, block: BlockId, pc: Option<u32>) {
        self.ir.switch_to(block);
        self.ir.func.blocks[block].is_entry = true;
        self.ir.func.entries.extend(pc.map(|pc| (pc, block)));
        self.state = State::EMPTY;
        for reg in PASSED {
            let param = self.ir.func.add_param(block, Type::Vector);
            self.set(reg.into(), param);
        }
    }

    /// The IR header of the innermost open loop around guest block `id`.
    pub(super) fn enclosing_header(&self, id: usize) -> Option<BlockId> {
        self.graph
            .loops_around(id)
            .find_map(|header| self.open_loops[header].as_ref())
            .map(|open| open.header)
    }

    /// Ends the current block with a jump to guest block `to`.
    pub(super) fn jump(&mut self, to: usize) {
        self.needs = self.needs_at_start[to];
        let Some(mut open) = self.open_loops[to].take() else {
            return self.incoming[to].push(Edge { block: self.ir.block, state: self.state.clone() });
        };
        let args = self.pass_to_header(open.carried, open.wide);
        open.counts.push(self.ir.append(Op::Count(self.state.uncounted), &[]));
        self.end(End::Jump(open.header), args);
        self.open_loops[to] = Some(open);
    }

    pub(super) fn end(&mut self, end: End, args: Vec<Value>) {
        let block = &mut self.ir.func.blocks[self.ir.block];
        (block.end, block.end_args) = (end, args);
    }

    /// The values of `carried`, after writing back all other registers but `kept`.
    pub(super) fn pass(&mut self, carried: RegSet, kept: RegSet) -> Vec<Value> {
        let args = members(carried).map(|reg| self.get_as_needed(reg)).collect();
        self.put(!(carried | kept));
        args
    }

    fn pass_to_header(&mut self, carried: RegSet, wide: RegSet) -> Vec<Value> {
        let args = self.pass(carried, 0).into_iter().zip(members(carried));
        args.map(|(arg, reg)| if wide & bit(reg) != 0 { self.widen(arg) } else { arg }).collect()
    }

    /// Joins the forward edges into guest block `id`, and continues after the join.
    pub(super) fn merge(&mut self, id: usize) {
        let mut edges = std::mem::take(&mut self.incoming[id]);
        self.needs = self.needs_at_start[id];
        let (header, place) = (self.enclosing_header(id), self.graph.blocks[id].start);
        let mut merged = edges[0].state.clone();
        let any_dirty = edges.iter().fold(0, |dirty, edge| dirty | edge.state.dirty) & self.needs.live();
        let mut differing = 0;
        for edge in &edges[1..] {
            differing |= (0..128)
                .filter(|&reg| edge.state.regs[reg] != merged.regs[reg])
                .fold(0, |set, reg| set | bit(reg));
        }
        let carried = at_most(MOST_MERGED, differing & any_dirty & self.needs.used);
        let block = self.ir.func.add_block(header, place);
        for edge in edges.drain(..) {
            self.ir.switch_to(edge.block);
            self.state = edge.state;
            let args = self.pass(carried, !differing);
            self.ir.append(Op::Count(self.state.uncounted - merged.uncounted), &[]);
            self.end(End::Jump(block), args);
        }
        members(differing | !self.needs.live()).for_each(|reg| merged.regs[reg] = Value::NONE);
        members(carried).for_each(|reg| merged.regs[reg] = self.ir.func.add_param(block, Type::Vector));
        merged.dirty = any_dirty & !differing | carried;
        self.state = merged;
        self.ir.switch_to(block);
    }

    /// Makes the current block the preheader of the loop at guest block `id`, and begins its header.
    /// The caller gives a `restartable` loop its own test of the budget.
    pub(super) fn open_loop(&mut self, id: usize, restartable: bool) {
        let summary = self.graph.loops[id];
        let changing = summary.writes | if summary.calls { passed() } else { 0 };
        let carried = at_most(MOST_CARRIED, changing & self.needs.used);
        // Writing a register back could not be undone.
        let restartable = restartable && carried == changing & self.needs.used;
        // A call leaves no value in a host register.
        let invariant = if summary.calls { 0 } else { summary.reads & !changing & self.needs.used };
        for reg in members(invariant) {
            self.get(reg);
            if self.needs.control & bit(reg) != 0 {
                self.guess_control(reg);
            }
        }
        let wide = self.prepare_wide_loop(invariant, carried, summary.calls);
        let args = self.pass_to_header(carried, wide);
        self.has_checkpoint = false;
        if restartable {
            self.restart = Some(SideExit { rewinds: true, ..self.exit_here() });
            self.effect(Op::MarkTime, &[]);
        }
        self.checkpoint();
        let count = self.ir.append(Op::Count(self.state.uncounted), &[]);

        let preheader = self.ir.block;
        let header = self.ir.func.add_block(None, self.pc);
        self.ir.func.blocks[header].header = Some(header);
        self.ir.func.blocks[header].preheader = Some(preheader);
        self.end(End::Jump(header), args);
        self.ir.switch_to(header);
        for reg in members(!invariant) {
            let value = self.state.regs[reg];
            let is_lasting_constant =
                value != Value::NONE && self.ir.func[value].op.is_constant() && changing & bit(reg) == 0;
            if summary.calls || !is_lasting_constant {
                self.state.regs[reg] = Value::NONE;
            }
        }
        for reg in members(carried) {
            let is_wide = wide & bit(reg) != 0;
            let param = self.ir.func.add_param(header, if is_wide { Type::Wide } else { Type::Vector });
            self.state.regs[reg] = if is_wide { self.ir.pure(Op::Narrow, &[param]) } else { param };
        }
        (self.state.dirty, self.state.uncounted) = (carried, 0);
        if !restartable {
            let exit = self.side_exit(self.rare_overflow(id).filter(|_| self.floats != Floats::Wide));
            self.ir.func.exits[exit as usize].idles = carried == 0 && !summary.acts && !summary.calls;
            self.effect(Op::Tick(0, exit), &[]);
        }
        self.open_loops[id] =
            Some(OpenLoop { header, carried, wide, widened: self.widened.clone(), counts: vec![count] });
    }

    /// Has each header count what its last back edge would, so that this edge needs no code.
    pub(super) fn move_counts_to_headers(&mut self) {
        let func = &mut self.ir.func;
        for open in self.open_loops.iter().flatten() {
            let Some(Op::Count(moved)) = open.counts.last().map(|&last| func[last].op) else { continue };
            let tick = func.blocks[open.header]
                .insts
                .iter()
                .copied()
                .find(|&value| matches!(func[value].op, Op::Tick(..)));
            match (tick.map(|tick| &mut func.insts[tick.index()].op), &mut func.blocks[open.header].end) {
                (Some(Op::Tick(count, _)), _) | (_, End::IfSpent { count, .. }) => *count += moved,
                _ => unreachable!("every header tests the budget"),
            }
            for &edge in &open.counts {
                if let Op::Count(count) = &mut func[edge].op {
                    *count -= moved;
                }
            }
        }
    }
}
