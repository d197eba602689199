//! Code for terminators: the register allocation on each edge, and jumps and calls to other units.

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{EAX, RAX, RCX, RSP};

use super::Emitter;
use super::asm::Arg::{Imm32, Reg as R, Signed32};
use super::asm::{Asm, Tail};
use super::float::Precision;
use super::frame::{self, FUEL, field};
use super::liveness::FAR;
use super::parallel_move::Move;
use super::regalloc::{Allocation, LOW_VECTORS, Location, SpillState, members, prefer};
use crate::cpu::jit::ir::{BlockId, Op, Terminator, Transfer, Type, Value};
use crate::cpu::spu::PC_MASK;

impl Emitter<'_> {
    pub(super) fn end_block(&mut self) {
        let block = &self.func.blocks[self.block];
        let args = &block.end_args[..];
        match block.end {
            Terminator::Jump(to) => self.jump(to, args),
            Terminator::Branch { condition, taken, next } => {
                self.lock(args.iter().copied());
                let condition = self.compare_words(condition, args[0], args[1]);
                self.branch(condition, taken, next);
            }
            Terminator::IfOutOfFuel { count, taken, next } => {
                self.asm.emit(Sub_rm64_imm32, &[R(FUEL), Signed32(count)]);
                self.branch(ConditionCode::l, taken, next);
            }
            Terminator::Transfer(how, count) => self.transfer(how, count, args),
            Terminator::SideExit(exit) => {
                let number = self.add_exit_map(exit);
                super::take_side_exit(&mut self.asm, number);
            }
        }
    }

    fn branch(&mut self, condition: ConditionCode, taken: BlockId, next: BlockId) {
        self.asm.end_with(Tail::Branch(condition, self.chunks[taken].into(), self.chunks[next].into()));
        for to in [taken, next] {
            self.at_start[to] = Some(self.kept_for(to));
        }
    }

    /// The current allocation, without the values that are dead in `block`.
    fn kept_for(&self, block: BlockId) -> Allocation {
        let header = self.func.blocks[block].header;
        let mut kept = self.allocation.clone();
        for (reg, value) in self.allocation.values() {
            let is_loop_constant = self.func[value].op.is_constant()
                && header.is_some_and(|header| {
                    self.at_start[header].as_ref().is_some_and(|held| held.values().any(|(_, v)| v == value))
                });
            if !is_loop_constant && !self.liveness.is_live_in(block, value) {
                kept.used &= !(1 << reg);
            }
        }
        kept
    }

    /// Gives each value a register in `allocation`. A request is the value, its source, and its spill state.
    /// The value gets the source's current register if that is free.
    fn assign_registers(&self, allocation: &mut Allocation, requests: &[(Value, Value, SpillState)]) {
        let mut unassigned = Vec::new();
        for &(value, source, state) in requests {
            match self.reg_of(source).filter(|&reg| allocation.used >> reg & 1 == 0) {
                Some(reg) => allocation.assign(reg, value, state),
                None => unassigned.push((value, state)),
            }
        }
        for (value, state) in unassigned {
            let suitable = if self.liveness.prefers_low[value.index()] { LOW_VECTORS } else { !LOW_VECTORS };
            let free = self.class(self.func.type_of(value)) & !allocation.used;
            if let Some(reg) = members(prefer(free, suitable)).next() {
                allocation.assign(reg, value, state);
            }
        }
    }

    /// The first edge into a block decides its allocation.
    fn choose_for_merge(&self, to: BlockId, args: &[Value]) -> Allocation {
        let mut allocation = self.kept_for(to);
        if self.predecessor_counts[to] > 1 {
            // Mark only what is always in memory as clean, so that the other edges need not spill.
            allocation.clean = allocation
                .values()
                .filter(|&(_, v)| self.is_always_in_memory(v))
                .fold(0, |mask, (reg, _)| mask | 1 << reg);
        }
        let requests: Vec<_> = self.func.blocks[to]
            .params
            .iter()
            .zip(args)
            .map(|(&param, &arg)| (param, arg, SpillState::Dirty))
            .collect();
        self.assign_registers(&mut allocation, &requests);
        allocation
    }

    /// A loop starts with its parameters in registers, then as many invariants as its own values leave
    /// room for.
    fn choose_for_loop(&self, header: BlockId, args: &[Value]) -> Allocation {
        let info = &self.liveness.loops[header];
        let distance = |value| self.liveness.distance(value, info.span.start, Some(header));
        let mut allocation = Allocation {
            precision: info.first_precision.unwrap_or(self.allocation.precision),
            ..Allocation::EMPTY
        };
        let mut requests = Vec::new();
        for (class, ty) in [Type::Vector, Type::Word].into_iter().enumerate() {
            let in_class = |value| self.class(self.func.type_of(value)) == self.class(ty);
            let size = self.class(ty).count_ones() as usize;
            let params = self.func.blocks[header]
                .params
                .iter()
                .zip(args)
                .map(|(&param, &arg)| (param, arg, SpillState::Dirty));
            let mut params: Vec<_> = params.filter(|&(param, ..)| in_class(param)).collect();
            params.sort_by_key(|&(param, ..)| distance(param));
            params.truncate(if info.pressure[class] > size { size - 3 } else { size });
            let room = if info.is_outer {
                0
            } else {
                size.saturating_sub(info.pressure[class].max(params.len()) + 1)
            };

            let all = self.liveness.live_in[header].iter().chain(&info.constants).copied();
            let mut invariants: Vec<Value> = all.filter(|&value| in_class(value)).collect();
            invariants.retain(|&value| {
                distance(value) < FAR || !self.is_always_in_memory(value) && self.reg_of(value).is_some()
            });
            invariants.sort_by_cached_key(|&value| (distance(value), value));
            invariants.dedup();
            let lacks_room = invariants.len() > room;
            let state = |value| {
                let is_clean =
                    lacks_room || self.reg_of(value).is_none_or(|reg| self.allocation.is_clean(reg));
                if is_clean { SpillState::Clean } else { SpillState::Dirty }
            };
            requests.extend(params);
            requests.extend(invariants.into_iter().take(room).map(|value| (value, value, state(value))));
        }
        self.assign_registers(&mut allocation, &requests);
        allocation
    }

    fn jump(&mut self, to: BlockId, args: &[Value]) {
        let block = &self.func.blocks[to];
        let target = self.at_start[to].take().unwrap_or_else(|| {
            let chosen = if block.preheader.is_some() {
                self.choose_for_loop(to, args)
            } else {
                self.choose_for_merge(to, args)
            };
            let wanted = chosen
                .values()
                .filter(|(_, value)| block.preheader.is_some() || block.params.contains(value));
            wanted.for_each(|(reg, value)| self.hints[value.index()] = reg);
            chosen
        });
        let target_reg = |value: Value| target.values().find(|&(_, held)| held == value).map(|(reg, _)| reg);
        let mut moves = Vec::new();
        let mut add = |emitter: &mut Self, to: Location, value: Value| {
            moves.push(Move { to, from: emitter.location(value), ty: emitter.func.type_of(value) });
        };
        for (&param, &arg) in block.params.iter().zip(args) {
            let location = target_reg(param).map_or_else(|| self.memory_location(param), Location::Reg);
            add(self, location, arg);
        }
        for (reg, value) in target.values().filter(|(_, value)| !block.params.contains(value)) {
            add(self, Location::Reg(reg), value);
        }
        for (reg, value) in self.allocation.values() {
            if !self.allocation.is_clean(reg)
                && self.liveness.is_live_in(to, value)
                && target_reg(value).is_none_or(|reg| target.is_clean(reg))
            {
                let slot = self.memory_location(value);
                add(self, slot, value);
            }
        }
        self.parallel_move(moves);
        self.set_precision(target.precision);
        self.at_start[to] = Some(target);
        self.asm.end_with(Tail::Jump(self.chunks[to].into()));
    }

    /// Goes to another unit, by the convention in `routines.rs`.
    fn transfer(&mut self, how: Transfer, count: i32, args: &[Value]) {
        match (self.func[args[0]].op, self.location(args[0])) {
            (Op::Word(address), _) => self.asm.emit(Mov_r32_imm32, &[R(EAX), Imm32(address & PC_MASK)]),
            (_, location) => {
                let address = self.operand_at(location, Type::Word);
                self.asm.emit(Mov_r32_rm32, &[R(EAX), address]);
                self.asm.emit(And_rm32_imm32, &[R(EAX), Imm32(PC_MASK)]);
            }
        }
        let moves = (0..)
            .zip(&args[1..])
            .map(|(reg, &arg)| Move { to: Location::Reg(reg), from: self.location(arg), ty: Type::Vector })
            .collect();
        self.parallel_move(moves);
        self.set_precision(Precision::Single);

        let asm = &mut self.asm;
        let leave = |asm: &mut Asm, _| asm.emit(Jmp_rm64, &[field!(routines.leave)]);
        asm.emit(Sub_rm64_imm32, &[R(FUEL), Signed32(count)]);
        asm.cold_path(ConditionCode::l, |asm, after| {
            super::refuel(asm, after);
            leave(asm, after);
        });
        if how == Transfer::Return {
            return asm.emit(Retnq, &[]);
        }
        let entry = match self.func.as_word(args[0]) {
            Some(address) => field!(entries, 2 * (address & PC_MASK) as usize),
            None => frame::entry_for_rax(),
        };
        asm.emit(Mov_r64_rm64, &[R(RCX), entry]);
        asm.emit(Test_rm64_r64, &[R(RCX), R(RCX)]);
        asm.cold_path(ConditionCode::e, leave);
        let Transfer::Call(back, address) = how else { return asm.emit(Jmp_rm64, &[R(RCX)]) };
        asm.emit(Cmp_r64_rm64, &[R(RSP), field!(stack_limit)]);
        asm.cold_path(ConditionCode::b, leave);
        asm.emit(Call_rm64, &[R(RCX)]);
        asm.emit(Cmp_rm64_imm32, &[R(RAX), Signed32(address as i32)]);
        asm.cold_path(ConditionCode::ne, |asm, _| asm.emit(Jmp_rm64, &[field!(routines.goto)]));
        asm.end_with(Tail::Jump(self.chunks[back].into()));
    }
}
