//! Translates whole blocks, with their branches, and the channel and halt instructions.

use spe_isa::{Class, Instruction, Op as Spu, Quad};

use super::Translator;
use super::discover::{Flow, GuestBlock, Target};
use super::needs::{self, Needs, passed};
use crate::jit::config::{Guess, Pass};
use crate::jit::ir::{BlockId, Condition, End, Lanes, Op, Transfer, Value};
use crate::spu::PC_MASK;

/// The place of code that goes after everything else.
const OUT_OF_LINE: u32 = u32::MAX;
/// The exponents below which singles are guessed to stay, in the order tried. The smaller the
/// inputs, the longer the chain of products that needs no further check.
const FLOAT_RANGES: [i16; 2] = [16, 42];

impl Translator<'_> {
    pub(super) fn unit(&mut self) {
        let entry = self.ir.func.add_block(None, 0);
        self.begin_entry(entry, Some(self.request.entry));
        self.jump(0);
        for (id, block) in self.graph.blocks.iter().enumerate() {
            self.pc = block.start;
            self.choose_float_guess(id);
            self.merge(id);
            if self.graph.header[id] == Some(id) {
                self.open_loop(id);
            }
            match self.exit_test(id) {
                Some(test) => self.loop_with_last_iteration(id, &test),
                None => {
                    self.body(block, Needs::after(block, &self.needs_at_start));
                    self.leave_block(id);
                }
            }
        }
        self.move_counts_to_headers();
    }

    fn choose_float_guess(&mut self, id: usize) {
        let config = self.request.config;
        let pc = self.graph.blocks[self.graph.header[id].unwrap_or(0)].start;
        let mut guesses = FLOAT_RANGES.into_iter().map(|exponent| Guess::FloatRange { pc, exponent });
        let allowed = config.runs(Pass::FloatRanges) && !config.track_fpscr;
        self.float_guess = guesses.find(|&guess| allowed && self.request.refuted.allows(guess));
    }

    /// Translates all of the block but its branch.
    fn body(&mut self, block: &GuestBlock, at_end: Needs) {
        let mut needs = vec![at_end; block.code.len() + 1];
        for (n, &instruction) in block.code.iter().enumerate().rev() {
            needs[n] = needs[n + 1].before(instruction, self.request.config);
        }
        self.has_checkpoint = false;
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
        let indirect = branch
            .filter(|branch| branch.op().spec().operands.contains(&spe_isa::Operand::Ra))
            .map(|branch| {
                let is_return = branch.ra() == 0 && branch.writes().is_none();
                (self.get_word(branch.ra()), if is_return { Transfer::Return } else { Transfer::Goto })
            });
        if let Some(link) = branch.and_then(Instruction::writes) {
            let address = self.ir.func.vector(Quad::from_preferred(self.pc));
            self.set(link, address);
        }
        match (block.flow, branch) {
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
            (Flow::Branch { taken, next }, Some(branch)) => {
                let place = self.pc.wrapping_sub(1);
                let goes_back = matches!(taken, Target::Block(to) if to <= id);
                let sides = [(taken, if goes_back { place } else { OUT_OF_LINE }), (next, place)];
                let edges = sides.map(|(target, place)| self.edge_block(id, target, place));
                self.branch(branch, edges);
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
    fn edge_block(&mut self, from: usize, target: Target, place: u32) -> BlockId {
        let Target::Block(to) = target else { return self.ir.func.add_block(None, place) };
        let shared = self
            .graph
            .loops_around(from)
            .find(|&header| self.graph.loops_around(to).any(|other| other == header));
        self.ir.func.add_block(shared.and_then(|header| self.enclosing_header(header)), place)
    }

    fn branch(&mut self, branch: Instruction, [taken, next]: [BlockId; 2]) {
        let mut tested = self.get(branch.rt());
        if matches!(branch.op(), Spu::Brhz | Spu::Brhnz | Spu::Bihz | Spu::Bihnz) {
            tested = self.ir.lanes_with(Lanes::And, tested, 0xFFFF);
        }
        let tested = self.ir.preferred(tested);
        let if_zero = matches!(branch.op(), Spu::Brz | Spu::Brhz | Spu::Biz | Spu::Bihz);
        let condition = if if_zero { Condition::Eq } else { Condition::Ne };
        let zero = self.ir.func.word(0);
        self.end(End::Branch { condition, taken, next }, vec![tested, zero]);
    }

    fn go(&mut self, target: Target, indirect: Option<(Value, Transfer)>) {
        if let Target::Block(to) = target {
            return self.jump(to);
        }
        let (address, how) = self.outside_address(target, indirect);
        self.transfer(address, how);
    }

    fn outside_address(&mut self, target: Target, indirect: Option<(Value, Transfer)>) -> (Value, Transfer) {
        match (target, indirect) {
            (Target::Outside(address), _) => (self.ir.func.word(address), Transfer::Goto),
            (Target::Indirect, Some(indirect)) => indirect,
            _ => unreachable!("{target:?} is not outside the unit"),
        }
    }

    fn transfer(&mut self, address: Value, how: Transfer) {
        self.needs = Needs::EVERYTHING;
        let mut args = self.pass(passed(), 0);
        args.insert(0, address);
        self.end(End::Transfer(how, self.state.uncounted), args);
    }

    /// For a loop of one block, the instructions that decide its branch, if they can run before the rest.
    fn exit_test(&self, id: usize) -> Option<Vec<(u32, Instruction)>> {
        let (block, config) = (&self.graph.blocks[id], self.request.config);
        let Flow::Branch { taken: Target::Block(taken), next } = block.flow else { return None };
        let (&branch, body) = block.code.split_last()?;
        let written = body.iter().fold(0, |set, &instruction| set | needs::writes(instruction));
        let drops_results = written & !self.needs_at_start[id].live() != 0;
        if !config.runs(Pass::LastIteration) || taken != id || next == Target::Block(id) || !drops_results {
            return None;
        }
        let mut wanted = needs::reads(branch);
        let mut test = Vec::new();
        let mut loads = false;
        for (n, &instruction) in body.iter().enumerate().rev() {
            let class = instruction.op().spec().class;
            if class == Class::Channel
                || needs::may_stop(instruction, config)
                || (needs::is_store(instruction) && loads)
            {
                return None;
            }
            if needs::writes(instruction) & wanted != 0 {
                loads |= class == Class::LoadStore;
                if super::float::is_float(instruction.op()) || (loads && config.shared_memory) {
                    return None;
                }
                wanted = wanted & !needs::writes(instruction) | needs::reads(instruction);
                test.push((block.start + 4 * n as u32, instruction));
            }
        }
        test.reverse();
        Some(test)
    }

    /// Tests first, then runs one of two copies of the body. Only the last has to leave every
    /// temporary in its register.
    fn loop_with_last_iteration(&mut self, id: usize, test: &[(u32, Instruction)]) {
        let block = &self.graph.blocks[id];
        let (Flow::Branch { next, .. }, Some(&branch)) = (block.flow, block.code.last()) else { return };
        let at_header = self.state.clone();
        // The state in between is not one that the program has, so nothing may leave from it.
        self.may_guess = false;
        for &(pc, instruction) in test {
            self.pc = pc;
            self.instruction(instruction, Needs::default());
        }
        self.may_guess = true;
        let again = self.edge_block(id, Target::Block(id), block.start);
        let last = self.edge_block(id, next, block.start);
        self.branch(branch, [again, last]);

        // The results of the test are at hand in the first copy. The second computes its own, so that
        // nothing is kept for it.
        self.ir.block = again;
        self.state = at_header.clone();
        self.body(block, self.needs_at_start[id]);
        self.jump(id);

        self.ir.switch_to(last);
        self.state = at_header;
        self.body(block, Needs::after(block, &self.needs_at_start));
        self.go(next, None);
    }

    pub(super) fn channel_or_halt(&mut self, instruction: Instruction) -> Option<Value> {
        let condition = match instruction.op() {
            Spu::Heq | Spu::Heqi => Condition::Eq,
            Spu::Hgt | Spu::Hgti => Condition::Gt,
            Spu::Hlgt | Spu::Hlgti => Condition::GtUnsigned,
            Spu::Rdch | Spu::Rchcnt | Spu::Wrch => return Some(self.channel(instruction)),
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
    instruction.op().spec().class == Class::Branch && instruction.op() != Spu::Dsync
}
