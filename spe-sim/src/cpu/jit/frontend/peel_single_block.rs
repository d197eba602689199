//! Peels the last iteration of a loop of one block, whose exit test can be hoisted to its top.

use spe_isa::{Class, Instruction};

use super::Translator;
use super::block::{Flow, Target};
use super::control::OUT_OF_LINE;
use super::demand::Demand;
use super::effects;
use super::float::{FloatMode, resets_flags};
use super::peel_multi_block::backward_slice;
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::{Op, Terminator};
use crate::cpu::jit::speculation::Speculation;

impl Translator<'_> {
    /// For a loop of one block: its branch and the instructions that it depends on, if they can be hoisted.
    pub(super) fn exit_test(&self, id: usize) -> Option<Vec<(u32, Instruction)>> {
        let (block, config) = (&self.graph.blocks[id], self.request.config);
        let Flow::Branch { taken: Target::Block(taken), next } = block.flow else { return None };
        let (&branch, body) = block.code.split_last()?;
        let written = body.iter().fold(0, |set, &instruction| set | effects::writes(instruction));
        let drops_results = written & !self.demand_at_start[id].live() != 0;
        if !config.runs(Pass::LastIteration) || taken != id || next == Target::Block(id) || !drops_results {
            return None;
        }
        let mut test = Vec::new();
        backward_slice(block, effects::reads(branch), &mut test);
        let class = |instruction: &Instruction| instruction.op().spec().class;
        let last_load = test.iter().rfind(|(_, instruction)| class(instruction) == Class::LoadStore);
        let before_load = last_load.map_or(0, |(pc, _)| (pc - block.start) as usize / 4);
        let cannot_hoist = body.iter().any(|i| class(i) == Class::Channel || effects::may_stop(*i, config))
            || body[..before_load].iter().copied().any(effects::is_store)
            || (last_load.is_some() && config.shared_memory)
            || test.iter().any(|(_, instruction)| super::float::is_float(instruction.op()));
        test.push((block.addresses().end - 4, branch));
        (!cannot_hoist).then_some(test)
    }

    /// Emits the test, then two copies of the body. Only the copy for the last iteration has to compute the
    /// registers that are dead inside the loop.
    pub(super) fn peeled_loop(&mut self, id: usize, test: &[(u32, Instruction)]) {
        let block = &self.graph.blocks[id];
        let Flow::Branch { next, .. } = block.flow else { return };
        if self.restart.is_some() {
            self.exit_when_out_of_fuel(id);
        }
        let at_header = self.state.clone();
        let test = self.hoisted_test(test);
        let again = self.edge_block(id, Target::Block(id), block.start);
        let last = self.edge_block(id, next, block.start);
        self.branch(test, [again, last]);

        // The first copy reuses the values that the test computed. The second recomputes them, so that they
        // need not stay live for it.
        self.ir.block = again;
        self.body(block, self.demand_at_start[id], 0);
        self.jump(id);

        self.ir.switch_to(last);
        self.state = at_header;
        self.body(block, Demand::after(block, &self.demand_at_start), 0);
        if self.restart.is_some() {
            self.commit(block.start);
            self.restart = None;
        }
        self.go_to(next, None);
    }

    /// Whether the loop's singles can be checked once, at its end. Without stores, it can be rerun on
    /// failure.
    pub(super) fn is_restartable(&self, id: usize) -> bool {
        let block = &self.graph.blocks[id];
        matches!(self.float_mode, FloatMode::Speculative(_))
            && self.request.config.runs(Pass::FloatFlag)
            && self.request.blocklist.allows(Speculation::NoOverflow { pc: block.start })
            && self.request.blocklist.allows(Speculation::NoMarkedLoad { pc: block.start })
            && !self.request.config.instrumentation.blocks
            && block.code.iter().any(|instruction| instruction.op().spec().class == Class::Single)
            && !block.code.iter().any(|&instruction| {
                effects::is_store(instruction)
                    || effects::observed(instruction, self.request.config) != 0
                    || resets_flags(instruction)
                    || instruction.op() == spe_isa::Op::Dsync
            })
    }

    /// Ends the header of a restartable loop with its fuel check. When the fuel runs out, the loop's floats
    /// are checked and it is entered again, so that a wrong value cannot keep it running for ever.
    fn exit_when_out_of_fuel(&mut self, id: usize) {
        let (start, at_header) = (self.graph.blocks[id].start, self.state.clone());
        let (taken, next) =
            (self.ir.func.add_block(None, OUT_OF_LINE), self.edge_block(id, Target::Block(id), start));
        self.end(Terminator::IfOutOfFuel { count: 0, taken, next }, Vec::new());
        self.ir.switch_to(taken);
        self.commit(start);
        self.go_to(Target::Outside(start), None);
        self.ir.switch_to(next);
        self.state = at_header;
    }

    fn commit(&mut self, pc: u32) {
        let exit = self.side_exit(Some(Speculation::NoOverflow { pc }));
        self.effect(Op::Commit(exit), &[]);
    }
}
