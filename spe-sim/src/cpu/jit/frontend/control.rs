//! Translates whole blocks and their branches.

use spe_isa::{Class, Instruction, Op as Spu, Quad};

use super::Translator;
use super::block::{Flow, GuestBlock, SyntheticTest, Target};
use super::demand::Demand;
use super::discover::enables_if_taken;
use super::edges::LoopKind;
use super::reg_set::{RegSet, passed_regs};
use super::write_back::certain_write_backs;
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::{BlockId, Condition, Lanes, Op, Terminator, Transfer, Value};
use crate::cpu::jit::opt::MIN_GROUP_SIZE;
use crate::cpu::jit::speculation::Speculation;
use crate::cpu::spu::PC_MASK;

/// The layout key of cold code, which goes after everything else.
pub(super) const OUT_OF_LINE: u32 = u32::MAX;

/// What must hold between two words for a branch to be taken.
pub(super) type Test = (Condition, [Value; 2]);

/// What an indirect branch does if it is taken.
#[derive(Clone, Copy)]
pub(super) struct Indirect {
    address: Value,
    how: Transfer,
    disables: bool,
}

impl Translator<'_> {
    pub(super) fn unit(&mut self) {
        let entry = self.ir.func.add_block(None, 0);
        self.begin_entry(entry, Some(self.request.entry));
        self.jump(0);
        let write_backs = certain_write_backs(self.graph, &self.demand_at_start, self.request.config);
        for (id, block) in self.graph.blocks.iter().enumerate() {
            self.pc = block.start;
            self.choose_float_mode(id);
            self.choose_halving(id);
            self.merge(id);
            let test = self.exit_test(id);
            if self.graph.header[id] == Some(id) {
                let is_restartable = test.is_some() && self.is_restartable(id);
                self.open_loop(id, if is_restartable { LoopKind::Restartable } else { LoopKind::Plain });
            }
            match test {
                Some(test) => self.peeled_loop(id, &test),
                None => {
                    self.body(block, Demand::after(block, &self.demand_at_start), write_backs[id]);
                    self.terminate_block(id);
                }
            }
        }
        self.move_counts_to_headers();
    }

    /// Translates the block's instructions, except for its branch. Every path from its end writes back the
    /// registers `written_back`.
    pub(super) fn body(&mut self, block: &GuestBlock, at_end: Demand, written_back: RegSet) {
        let mut demand = vec![at_end; block.code.len() + 1];
        for (n, &instruction) in block.code.iter().enumerate().rev() {
            demand[n] = demand[n + 1].before(instruction, self.request.config);
        }
        self.has_checkpoint = false;
        self.begin_trace(block);
        let no_wrap = Speculation::NoWrap { pc: block.start };
        let accesses =
            block.code.iter().filter(|instruction| instruction.op().spec().class == Class::LoadStore).count();
        if accesses >= MIN_GROUP_SIZE
            && self.request.config.runs(Pass::Addresses)
            && self.request.blocklist.allows(no_wrap)
        {
            (self.pc, self.demand) = (block.start, demand[0]);
            let exit = self.side_exit(Some(no_wrap));
            self.ir.append(Op::Checkpoint(exit), &[]);
        }
        let written_back_inside = if self.writes_back_inside(block) { written_back } else { 0 };
        for (n, (&instruction, pc)) in block.code.iter().zip(block.addresses().step_by(4)).enumerate() {
            (self.pc, self.demand) = (pc, demand[n]);
            self.write_back_unused(written_back_inside);
            self.probe_instruction(&block.code[n..]);
            self.trace_before(instruction);
            if !is_branch(instruction) {
                self.instruction(instruction, demand[n + 1]);
            }
            self.trace_after(instruction);
            self.state.uncounted += 1;
        }
        (self.pc, self.demand) = (block.addresses().end & PC_MASK, at_end);
        self.end_trace();
        self.guard_marks();
        self.write_back_unused(written_back);
        self.probing = Default::default();
    }

    fn terminate_block(&mut self, id: usize) {
        let block = &self.graph.blocks[id];
        let branch = block.code.last().copied().filter(|&last| is_branch(last));
        // The address is read before the link is written; they may be one register.
        let mut indirect = branch
            .filter(|branch| branch.op().spec().operands.contains(&spe_isa::Operand::Ra))
            .map(|branch| {
                let is_return = branch.ra() == 0 && branch.writes().is_none();
                Indirect {
                    address: self.get_word(branch.ra()),
                    how: if is_return { Transfer::Return } else { Transfer::Goto },
                    disables: branch.interrupt_switch().is_some(),
                }
            });
        if let Some(link) = branch.and_then(Instruction::writes) {
            let address = self.ir.func.vector(Quad::from_preferred(self.pc));
            self.set(link, address);
        }
        let test = match (&block.synthetic_test, block.flow) {
            (&Some(SyntheticTest::JumpTarget { reg, condition, address }), _) => {
                let target = self.get_word(reg);
                indirect = Some(Indirect { address: target, how: Transfer::Goto, disables: false });
                Some((condition, [target, self.ir.func.word(address)]))
            }
            (Some(SyntheticTest::LoopContinues(test)), _) => Some(self.hoisted_test(test)),
            (None, Flow::Branch { .. }) => branch.map(|branch| self.branch_test(branch)),
            (None, _) => None,
        };
        match (block.flow, test) {
            (Flow::Interpret, _) => {
                let exit = self.side_exit(None);
                self.end(Terminator::SideExit(exit), Vec::new());
            }
            (Flow::Call { callee, resume }, _) => {
                let (address, _) = self.outside_address(callee, indirect);
                let back = self.ir.func.add_block(self.enclosing_header(id), self.pc.wrapping_sub(1));
                self.transfer(address, Transfer::Call(back, self.pc));
                self.begin_entry(back, matches!(resume, Target::Block(_)).then_some(self.pc));
                self.go_to(resume, None);
            }
            (Flow::Branch { taken, next }, Some(test)) => {
                let layout_key =
                    if block.synthetic_test.is_some() { self.pc } else { self.pc.wrapping_sub(1) };
                let goes_back = matches!(taken, Target::Block(to) if to <= id);
                let is_likely = goes_back || block.synthetic_test.is_some();
                let sides = [(taken, if is_likely { layout_key } else { OUT_OF_LINE }), (next, layout_key)];
                let edges = sides.map(|(target, layout_key)| self.edge_block(id, target, layout_key));
                self.branch(test, edges);
                let (state, demand) = (self.state.clone(), self.demand);
                for (edge, (target, _)) in edges.into_iter().zip(sides) {
                    self.ir.switch_to(edge);
                    (self.state, self.demand) = (state.clone(), demand);
                    self.go_to(target, indirect);
                }
            }
            (Flow::Jump(to) | Flow::Branch { next: to, .. }, _) => self.go_to(to, indirect),
        }
    }

    /// A block for the edge from guest block `from` to `target`, inside the loops that hold both.
    pub(super) fn edge_block(&mut self, from: usize, target: Target, layout_key: u32) -> BlockId {
        let Target::Block(to) = target else { return self.ir.func.add_block(None, layout_key) };
        let shared = self
            .graph
            .loops_around(from)
            .find(|&header| self.graph.loops_around(to).any(|other| other == header));
        self.ir.func.add_block(shared.and_then(|header| self.enclosing_header(header)), layout_key)
    }

    pub(super) fn branch(&mut self, (condition, args): Test, [taken, next]: [BlockId; 2]) {
        self.end(Terminator::Branch { condition, taken, next }, args.to_vec());
    }

    /// The test of the branch that ends `code`, without the effects of the instructions before it.
    pub(super) fn hoisted_test(&mut self, code: &[(u32, Instruction)]) -> Test {
        let [before @ .., (_, branch)] = code else { unreachable!("a test ends with its branch") };
        let (state, pc) = (self.state.clone(), self.pc);
        // These instructions run ahead of their turn, so no side exit may see the state between them.
        self.may_speculate = false;
        for &(pc, instruction) in before {
            self.pc = pc;
            self.instruction(instruction, Demand::default());
        }
        let test = self.branch_test(*branch);
        (self.state, self.pc, self.may_speculate) = (state, pc, true);
        test
    }

    pub(super) fn branch_test(&mut self, branch: Instruction) -> Test {
        let mut tested = self.get(branch.rt());
        if matches!(branch.op(), Spu::Brhz | Spu::Brhnz | Spu::Bihz | Spu::Bihnz) {
            tested = self.ir.lanes_imm(Lanes::And, tested, 0xFFFF);
        }
        let tested = self.ir.preferred(tested);
        let if_zero = matches!(branch.op(), Spu::Brz | Spu::Brhz | Spu::Biz | Spu::Bihz);
        let condition = if if_zero { Condition::Eq } else { Condition::Ne };
        (condition, [tested, self.ir.func.word(0)])
    }

    pub(super) fn go_to(&mut self, target: Target, indirect: Option<Indirect>) {
        if let Target::Block(to) = target {
            return self.jump(to);
        }
        let (address, how) = self.outside_address(target, indirect);
        self.transfer(address, how);
    }

    fn outside_address(&mut self, target: Target, indirect: Option<Indirect>) -> (Value, Transfer) {
        match (target, indirect) {
            (Target::Outside(address), _) => (self.ir.func.word(address), Transfer::Goto),
            (Target::Indirect, Some(Indirect { address, how, disables })) => {
                if disables {
                    self.effect(Op::DisableInterrupts, &[]);
                }
                (address, how)
            }
            _ => unreachable!("{target:?} is not outside the unit"),
        }
    }

    fn transfer(&mut self, address: Value, how: Transfer) {
        self.demand = Demand::EVERYTHING;
        let mut args = self.edge_args(passed_regs(), 0);
        args.insert(0, address);
        self.end(Terminator::Transfer(how, self.state.uncounted), args);
    }
}

fn is_branch(instruction: Instruction) -> bool {
    instruction.op().spec().class == Class::Branch
        && !matches!(instruction.op(), Spu::Sync | Spu::Dsync)
        && !enables_if_taken(instruction)
}
