//! Translates whole blocks, with their branches, and the channel and halt instructions.

use spe_isa::{Class, Instruction, Op as Spu, Quad};

use super::Translator;
use super::discover::{Flow, GuestBlock, Question, Target, enables_if_taken};
use super::needs::{self, Needs, passed};
use crate::cpu::jit::config::{Guess, Pass};
use crate::cpu::jit::ir::{BlockId, Condition, End, Lanes, Op, Transfer, Value};
use crate::cpu::jit::opt::GROUP;
use crate::cpu::spu::PC_MASK;

/// The place of code that goes after everything else.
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
        for (id, block) in self.graph.blocks.iter().enumerate() {
            self.pc = block.start;
            self.choose_floats(id);
            self.merge(id);
            let test = self.exit_test(id);
            if self.graph.header[id] == Some(id) {
                self.open_loop(id, test.is_some() && self.is_restartable(id));
            }
            match test {
                Some(test) => self.loop_with_last_iteration(id, &test),
                None => {
                    self.body(block, Needs::after(block, &self.needs_at_start));
                    self.leave_block(id);
                }
            }
        }
        self.move_counts_to_headers();
    }

    /// Translates all of the block but its branch.
    pub(super) fn body(&mut self, block: &GuestBlock, at_end: Needs) {
        let mut needs = vec![at_end; block.code.len() + 1];
        for (n, &instruction) in block.code.iter().enumerate().rev() {
            needs[n] = needs[n + 1].before(instruction, self.request.config);
        }
        self.has_checkpoint = false;
        let no_wrap = Guess::NoWrap { pc: block.start };
        let accesses =
            block.code.iter().filter(|instruction| instruction.op().spec().class == Class::LoadStore).count();
        if accesses >= GROUP
            && self.request.config.runs(Pass::Addresses)
            && self.request.refuted.allows(no_wrap)
        {
            (self.pc, self.needs) = (block.start, needs[0]);
            let exit = self.side_exit(Some(no_wrap));
            self.ir.append(Op::Checkpoint(exit), &[]);
        }
        for ((&instruction, pc), needs) in
            block.code.iter().zip(block.addresses().step_by(4)).zip(needs.windows(2))
        {
            (self.pc, self.needs) = (pc, needs[0]);
            if !is_branch(instruction) {
                self.instruction(instruction, needs[1]);
            }
            self.state.uncounted += 1;
        }
        (self.pc, self.needs) = (block.addresses().end & PC_MASK, at_end);
    }

    fn leave_block(&mut self, id: usize) {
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
        let test = match (&block.question, block.flow) {
            (&Some(Question::Address { reg, condition, address }), _) => {
                let target = self.get_word(reg);
                indirect = Some(Indirect { address: target, how: Transfer::Goto, disables: false });
                Some((condition, [target, self.ir.func.word(address)]))
            }
            (Some(Question::Repeats(test)), _) => Some(self.test_ahead(test)),
            (None, Flow::Branch { .. }) => branch.map(|branch| self.branch_test(branch)),
            (None, _) => None,
        };
        match (block.flow, test) {
            (Flow::Interpret, _) => {
                let exit = self.side_exit(None);
                self.end(End::Leave(exit), Vec::new());
            }
            (Flow::Call { callee, resume }, _) => {
                let (address, _) = self.outside_address(callee, indirect);
                let back = self.ir.func.add_block(self.enclosing_header(id), self.pc.wrapping_sub(1));
                self.transfer(address, Transfer::Call(back, self.pc));
                self.begin_entry(back, matches!(resume, Target::Block(_)).then_some(self.pc));
                self.go(resume, None);
            }
            (Flow::Branch { taken, next }, Some(test)) => {
                let place = if block.question.is_some() { self.pc } else { self.pc.wrapping_sub(1) };
                let goes_back = matches!(taken, Target::Block(to) if to <= id);
                let is_usual = goes_back || block.question.is_some();
                let sides = [(taken, if is_usual { place } else { OUT_OF_LINE }), (next, place)];
                let edges = sides.map(|(target, place)| self.edge_block(id, target, place));
                self.branch(test, edges);
                let (state, needs) = (self.state.clone(), self.needs);
                for (edge, (target, _)) in edges.into_iter().zip(sides) {
                    self.ir.switch_to(edge);
                    (self.state, self.needs) = (state.clone(), needs);
                    self.go(target, indirect);
                }
            }
            (Flow::Jump(to) | Flow::Branch { next: to, .. }, _) => self.go(to, indirect),
        }
    }

    /// A block for the edge from guest block `from` to `target`, inside the loops that hold both.
    pub(super) fn edge_block(&mut self, from: usize, target: Target, place: u32) -> BlockId {
        let Target::Block(to) = target else { return self.ir.func.add_block(None, place) };
        let shared = self
            .graph
            .loops_around(from)
            .find(|&header| self.graph.loops_around(to).any(|other| other == header));
        self.ir.func.add_block(shared.and_then(|header| self.enclosing_header(header)), place)
    }

    pub(super) fn branch(&mut self, (condition, args): Test, [taken, next]: [BlockId; 2]) {
        self.end(End::Branch { condition, taken, next }, args.to_vec());
    }

    /// The test of the branch that ends `code`, without the effects of the instructions before it.
    pub(super) fn test_ahead(&mut self, code: &[(u32, Instruction)]) -> Test {
        let [before @ .., (_, branch)] = code else { unreachable!("a test ends with its branch") };
        let (state, pc) = (self.state.clone(), self.pc);
        // The state in between is not one that the program has, so nothing may leave from it.
        self.may_guess = false;
        for &(pc, instruction) in before {
            self.pc = pc;
            self.instruction(instruction, Needs::default());
        }
        let test = self.branch_test(*branch);
        (self.state, self.pc, self.may_guess) = (state, pc, true);
        test
    }

    fn branch_test(&mut self, branch: Instruction) -> Test {
        let mut tested = self.get(branch.rt());
        if matches!(branch.op(), Spu::Brhz | Spu::Brhnz | Spu::Bihz | Spu::Bihnz) {
            tested = self.ir.lanes_with(Lanes::And, tested, 0xFFFF);
        }
        let tested = self.ir.preferred(tested);
        let if_zero = matches!(branch.op(), Spu::Brz | Spu::Brhz | Spu::Biz | Spu::Bihz);
        let condition = if if_zero { Condition::Eq } else { Condition::Ne };
        (condition, [tested, self.ir.func.word(0)])
    }

    pub(super) fn go(&mut self, target: Target, indirect: Option<Indirect>) {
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
        self.needs = Needs::EVERYTHING;
        let mut args = self.pass(passed(), 0);
        args.insert(0, address);
        self.end(End::Transfer(how, self.state.uncounted), args);
    }

    pub(super) fn channel_or_halt(&mut self, instruction: Instruction) -> Option<Value> {
        let condition = match instruction.op() {
            Spu::Heq | Spu::Heqi => Condition::Eq,
            Spu::Hgt | Spu::Hgti => Condition::Gt,
            Spu::Hlgt | Spu::Hlgti => Condition::GtUnsigned,
            Spu::Rdch | Spu::Rchcnt | Spu::Wrch => return Some(self.channel(instruction)),
            _ if enables_if_taken(instruction) => {
                let ((condition, args), exit) = (self.branch_test(instruction), self.side_exit(None));
                return Some(self.effect(Op::LeaveIf(condition, exit), &args));
            }
            Spu::Mfspr => return Some(self.ir.splat(0)),
            Spu::Dsync => return Some(self.effect(Op::Fence, &[])),
            _ => return None,
        };
        let a = self.get_word(instruction.ra());
        let b = match instruction.op() {
            Spu::Heq | Spu::Hgt | Spu::Hlgt => self.get_word(instruction.rb()),
            _ => self.ir.func.word(instruction.i10() as u32),
        };
        let exit = self.side_exit(None);
        Some(self.effect(Op::LeaveIf(condition, exit), &[a, b]))
    }

    fn channel(&mut self, instruction: Instruction) -> Value {
        let written = if instruction.op() == Spu::Wrch {
            self.get_word(instruction.rt())
        } else {
            self.ir.func.word(0)
        };
        if let Some(index) = needs::mfc_parameter(instruction) {
            return self.effect(Op::SetMfcParameter(index), &[written]);
        }
        // The call would save these values anyway, and in the register file they need saving only once.
        self.put(!passed());
        let exit = self.side_exit(None);
        let read = self.effect(Op::Channel(instruction.word(), exit), &[written]);
        self.ir.pure(Op::FromWord, &[read])
    }
}

fn is_branch(instruction: Instruction) -> bool {
    instruction.op().spec().class == Class::Branch
        && instruction.op() != Spu::Dsync
        && !enables_if_taken(instruction)
}
