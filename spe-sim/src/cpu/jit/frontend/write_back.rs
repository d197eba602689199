//! Writes temporaries back to the register file early.
//!
//! A value waits in a host register in the hope that it is overwritten before it must be written back. Where no
//! path does that, waiting only takes up the register, lengthens exit maps, and repeats the store on each edge.

use super::Translator;
use super::block::{Flow, GuestBlock, Target};
use super::demand::Demand;
use super::effects::writes;
use super::float::is_float;
use super::loops::Graph;
use super::reg_set::{RegSet, passed_regs};
use crate::cpu::jit::config::{Config, Pass};

/// For each block, the registers that every path from its end writes back before it overwrites them.
pub(super) fn certain_write_backs(graph: &Graph, demand_at_start: &[Demand], config: Config) -> Vec<RegSet> {
    let (mut at_start, mut at_end) = (vec![0; graph.blocks.len()], vec![0; graph.blocks.len()]);
    for (id, block) in graph.blocks.iter().enumerate().rev().filter(|_| config.runs(Pass::WriteBack)) {
        let of = |target| match target {
            Target::Block(to) if graph.header[to] == Some(to) => {
                demand_at_start[to].live() & !demand_at_start[to].used
            }
            Target::Block(to) => at_start[to],
            _ => !passed_regs(),
        };
        at_end[id] = match block.flow {
            Flow::Jump(to) | Flow::Call { callee: to, .. } => of(to),
            Flow::Branch { taken, next } => of(taken) & of(next),
            _ => !passed_regs(),
        };
        at_start[id] = block.code.iter().fold(at_end[id], |set, &instruction| set & !writes(instruction));
    }
    at_end
}

impl Translator<'_> {
    /// Whether registers may be written back between the instructions of `block`. Floats and probes would then
    /// need more guards, since none can roll back over such a store.
    pub(super) fn writes_back_inside(&self, block: &GuestBlock) -> bool {
        self.request.config.instrumentation.probes.is_none()
            && !block.code.iter().any(|instruction| is_float(instruction.op()))
    }

    /// Writes back those of the `certain` registers that the unit does not read again.
    pub(super) fn write_back_unused(&mut self, certain: RegSet) {
        let regs = certain & self.state.dirty & self.demand.live() & !self.demand.used;
        if regs != 0 {
            self.put(regs);
        }
    }
}
