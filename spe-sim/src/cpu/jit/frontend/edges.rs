//! Carries guest registers along edges: into merges, into loops and back to their headers.

use super::float::FloatMode;
use super::reg_set::{RegSet, bit, members, passed_regs};
use super::{State, Translator};
use crate::cpu::jit::ir::{BlockId, Op, PASSED_REGS, SideExit, Terminator, Type, Value};

/// The most registers that become block parameters at a merge, and at a loop header. More would only be
/// copied between spill slots on every edge, so the rest go through the register file.
const MAX_MERGED: usize = 16;
const MAX_CARRIED: usize = 48;

fn at_most(count: usize, regs: RegSet) -> RegSet {
    members(regs).take(count).fold(0, |set, reg| set | bit(reg))
}

/// An unfinished block, and the state at its end.
pub(super) struct Edge {
    block: BlockId,
    state: State,
}

/// How a loop recovers from a failed guard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoopKind {
    /// The interpreter resumes at the guard's own checkpoint.
    Plain,
    /// The interpreter runs the whole loop again, which it can because the loop has no side effects.
    Restartable,
}

/// A loop whose header has been translated.
pub(super) struct OpenLoop {
    pub(super) header: BlockId,
    /// The registers that are the header's parameters.
    carried: RegSet,
    /// The subset of `carried` that is held as doubles.
    wide: RegSet,
    /// The subset of `carried` that is held halved.
    halved: RegSet,
    pub(super) widened: Vec<(Value, Value)>,
    /// The [`Op::Count`] on each edge into the header.
    counts: Vec<Value>,
}

impl Translator<'_> {
    /// Begins an entry block, and registers it as the code for `pc` if that is given.
    pub(super) fn begin_entry(&mut self, block: BlockId, pc: Option<u32>) {
        self.ir.switch_to(block);
        self.ir.func.blocks[block].is_entry = true;
        self.ir.func.entries.extend(pc.map(|pc| (pc, block)));
        self.state = State::EMPTY;
        for reg in PASSED_REGS {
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
        self.demand = self.demand_at_start[to];
        let Some(mut open) = self.open_loops[to].take() else {
            return self.incoming[to].push(Edge { block: self.ir.block, state: self.state.clone() });
        };
        let args = self.header_args(to, open.carried, open.wide, open.halved);
        open.counts.push(self.ir.append(Op::Count(self.state.uncounted), &[]));
        self.end(Terminator::Jump(open.header), args);
        self.open_loops[to] = Some(open);
    }

    pub(super) fn end(&mut self, end: Terminator, args: Vec<Value>) {
        let block = &mut self.ir.func.blocks[self.ir.block];
        (block.end, block.end_args) = (end, args);
    }

    /// Returns the values of `carried` as block arguments, and writes back all other registers except `kept`.
    pub(super) fn edge_args(&mut self, carried: RegSet, kept: RegSet) -> Vec<Value> {
        let args = members(carried).map(|reg| self.get_demanded(reg)).collect();
        self.put(!(carried | kept));
        args
    }

    fn header_args(&mut self, header: usize, carried: RegSet, wide: RegSet, halved: RegSet) -> Vec<Value> {
        let mut halves = self.halved_args(halved, header).into_iter();
        let args = self.edge_args(carried, 0).into_iter().zip(members(carried));
        let convert = |(arg, reg)| match bit(reg) {
            own if wide & own != 0 => self.widen(arg),
            own if halved & own != 0
                && let Some(half) = halves.next() =>
            {
                half
            }
            _ => arg,
        };
        args.map(convert).collect()
    }

    /// Joins the forward edges into guest block `id`, and continues after the join.
    pub(super) fn merge(&mut self, id: usize) {
        let mut edges = std::mem::take(&mut self.incoming[id]);
        self.demand = self.demand_at_start[id];
        let (header, layout_key) = (self.enclosing_header(id), self.graph.blocks[id].start);
        let mut merged = edges[0].state.clone();
        let any_dirty = edges.iter().fold(0, |dirty, edge| dirty | edge.state.dirty) & self.demand.live();
        let mut differing = 0;
        for edge in &edges[1..] {
            merged.saved.clear();
            differing |= (0..128)
                .filter(|&reg| edge.state.regs[reg] != merged.regs[reg])
                .fold(0, |set, reg| set | bit(reg));
        }
        let carried = at_most(MAX_MERGED, differing & any_dirty & self.demand.used);
        let block = self.ir.func.add_block(header, layout_key);
        for edge in edges.drain(..) {
            self.ir.switch_to(edge.block);
            self.state = edge.state;
            let args = self.edge_args(carried, !differing);
            self.ir.append(Op::Count(self.state.uncounted - merged.uncounted), &[]);
            self.end(Terminator::Jump(block), args);
        }
        members(differing | !self.demand.live()).for_each(|reg| merged.regs[reg] = Value::NONE);
        members(carried).for_each(|reg| merged.regs[reg] = self.ir.func.add_param(block, Type::Vector));
        merged.dirty = any_dirty & !differing | carried;
        self.state = merged;
        self.ir.switch_to(block);
    }

    /// Makes the current block the preheader of the loop at guest block `id`, and begins its header.
    /// For a restartable loop, the caller emits the fuel check.
    pub(super) fn open_loop(&mut self, id: usize, kind: LoopKind) {
        let summary = self.graph.loops[id];
        let changing = summary.writes | if summary.calls { passed_regs() } else { 0 };
        let carried = at_most(MAX_CARRIED, changing & self.demand.used);
        // A restart could not undo a write to the register file.
        let restartable = kind == LoopKind::Restartable && carried == changing & self.demand.used;
        // A call clobbers every host register.
        let invariant = if summary.calls { 0 } else { summary.reads & !changing & self.demand.used };
        for reg in members(invariant) {
            self.get(reg);
            if self.demand.control & bit(reg) != 0 || self.seems_constant(reg) {
                self.speculate_on_control(reg);
            }
        }
        self.state.saved.clear();
        let (wide, halved) = match self.halving.header {
            Some(_) => (0, self.prepare_halved_loop(id, invariant, carried)),
            None => (self.prepare_wide_loop(&summary, invariant, carried), 0),
        };
        let args = self.header_args(id, carried, wide, halved);
        self.has_checkpoint = false;
        if restartable {
            self.restart = Some(SideExit { rolls_back: true, ..self.exit_here() });
            self.effect(Op::SaveFuel, &[]);
        }
        self.checkpoint();
        let count = self.ir.append(Op::Count(self.state.uncounted), &[]);

        let preheader = self.ir.block;
        let header = self.ir.func.add_block(None, self.pc);
        self.ir.func.blocks[header].header = Some(header);
        self.ir.func.blocks[header].preheader = Some(preheader);
        self.end(Terminator::Jump(header), args);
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
            self.state.regs[reg] = match param {
                _ if is_wide => self.ir.pure(Op::Narrow, &[param]),
                _ if halved & bit(reg) != 0 => self.halved_param(param),
                _ => param,
            };
        }
        (self.state.dirty, self.state.uncounted) = (carried, 0);
        if !restartable {
            let exit = self.side_exit(self.rare_overflow(id).filter(|_| self.float_mode != FloatMode::Wide));
            self.ir.func.exits[exit as usize].is_spin_wait =
                carried == 0 && !summary.has_effects && !summary.calls;
            self.effect(Op::CheckFuel(0, exit), &[]);
        }
        self.open_loops[id] = Some(OpenLoop {
            header,
            carried,
            wide,
            halved,
            widened: self.widened.clone(),
            counts: vec![count],
        });
    }

    /// Moves the instruction count of each loop's last back edge into the fuel check in its header, so that
    /// this edge needs no code.
    pub(super) fn move_counts_to_headers(&mut self) {
        let func = &mut self.ir.func;
        for open in self.open_loops.iter().flatten() {
            let Some(Op::Count(moved)) = open.counts.last().map(|&last| func[last].op) else { continue };
            let check = func.blocks[open.header]
                .insts
                .iter()
                .copied()
                .find(|&value| matches!(func[value].op, Op::CheckFuel(..)));
            match (check.map(|check| &mut func.insts[check.index()].op), &mut func.blocks[open.header].end) {
                (Some(Op::CheckFuel(count, _)), _) | (_, Terminator::IfOutOfFuel { count, .. }) => {
                    *count += moved
                }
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
