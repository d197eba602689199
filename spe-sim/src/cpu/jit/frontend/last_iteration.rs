//! Loops of one block whose test can run first, so that the last iteration can have its own code.

use spe_isa::{Class, Instruction};

use super::Translator;
use super::control::OUT_OF_LINE;
use super::discover::{Flow, Target};
use super::float::{Floats, resets_flags};
use super::look_ahead::trace_back;
use super::needs::{self, Needs};
use crate::cpu::jit::config::{Guess, Pass};
use crate::cpu::jit::ir::{End, Op};

impl Translator<'_> {
    /// For a loop of one block, its branch and the instructions that decide it, if they can run before the rest.
    pub(super) fn exit_test(&self, id: usize) -> Option<Vec<(u32, Instruction)>> {
        let (block, config) = (&self.graph.blocks[id], self.request.config);
        let Flow::Branch { taken: Target::Block(taken), next } = block.flow else { return None };
        let (&branch, body) = block.code.split_last()?;
        let written = body.iter().fold(0, |set, &instruction| set | needs::writes(instruction));
        let drops_results = written & !self.needs_at_start[id].live() != 0;
        if !config.runs(Pass::LastIteration) || taken != id || next == Target::Block(id) || !drops_results {
            return None;
        }
        let mut test = Vec::new();
        trace_back(block, needs::reads(branch), &mut test);
        let class = |instruction: &Instruction| instruction.op().spec().class;
        let last_load = test.iter().rfind(|(_, instruction)| class(instruction) == Class::LoadStore);
        let before_load = last_load.map_or(0, |(pc, _)| (pc - block.start) as usize / 4);
        let must_wait = body.iter().any(|i| class(i) == Class::Channel || needs::may_stop(*i, config))
            || body[..before_load].iter().copied().any(needs::is_store)
            || (last_load.is_some() && config.shared_memory)
            || test.iter().any(|(_, instruction)| super::float::is_float(instruction.op()));
        test.push((block.addresses().end - 4, branch));
        (!must_wait).then_some(test)
    }

    /// Tests first, then runs one of two copies of the body. Only the last has to leave every
    /// temporary in its register.
    pub(super) fn loop_with_last_iteration(&mut self, id: usize, test: &[(u32, Instruction)]) {
        let block = &self.graph.blocks[id];
        let Flow::Branch { next, .. } = block.flow else { return };
        if self.restart.is_some() {
            self.leave_when_spent(id);
        }
        let at_header = self.state.clone();
        let test = self.test_ahead(test);
        let again = self.edge_block(id, Target::Block(id), block.start);
        let last = self.edge_block(id, next, block.start);
        self.branch(test, [again, last]);

        // The results of the test are at hand in the first copy. The second computes its own, so that
        // nothing is kept for it.
        self.ir.block = again;
        self.body(block, self.needs_at_start[id]);
        self.jump(id);

        self.ir.switch_to(last);
        self.state = at_header;
        self.body(block, Needs::after(block, &self.needs_at_start));
        if self.restart.is_some() {
            self.commit(block.start);
            self.restart = None;
        }
        self.go(next, None);
    }

    /// Whether the loop's singles can go unchecked until it ends: with no stores, it can simply be run again.
    pub(super) fn is_restartable(&self, id: usize) -> bool {
        let block = &self.graph.blocks[id];
        matches!(self.floats, Floats::Speculative(_))
            && self.request.config.runs(Pass::FloatFlag)
            && self.request.refuted.allows(Guess::NoOverflow { pc: block.start })
            && block.code.iter().any(|instruction| instruction.op().spec().class == Class::Single)
            && !block.code.iter().any(|&instruction| {
                needs::is_store(instruction)
                    || resets_flags(instruction)
                    || instruction.op() == spe_isa::Op::Dsync
            })
    }

    /// Ends the header of a restartable loop. When the slice is spent, the loop is checked and begun afresh,
    /// so a wrong value can never keep it running.
    fn leave_when_spent(&mut self, id: usize) {
        let (start, at_header) = (self.graph.blocks[id].start, self.state.clone());
        let (taken, next) =
            (self.ir.func.add_block(None, OUT_OF_LINE), self.edge_block(id, Target::Block(id), start));
        self.end(End::IfSpent { count: 0, taken, next }, Vec::new());
        self.ir.switch_to(taken);
        self.commit(start);
        self.go(Target::Outside(start), None);
        self.ir.switch_to(next);
        self.state = at_header;
    }

    fn commit(&mut self, pc: u32) {
        let exit = self.side_exit(Some(Guess::NoOverflow { pc }));
        self.effect(Op::Commit(exit), &[]);
    }
}
