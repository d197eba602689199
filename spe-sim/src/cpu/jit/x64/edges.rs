//! The ends of blocks: what the next block finds in registers, the moves that put it there, and calls.

use iced_x86::Code::*;
use iced_x86::ConditionCode;
use iced_x86::Register::{EAX, RAX, RCX, RSP};

use super::Emitter;
use super::asm::Arg::{Imm32, Reg as R, Signed32};
use super::asm::{Asm, Tail};
use super::frame::{self, FUEL, field};
use super::liveness::FAR;
use super::registers::{Allocation, Place, Reg, RegMask, members};
use crate::cpu::jit::ir::{BlockId, End, Op, Transfer, Type, Value};
use crate::cpu::spu::PC_MASK;

struct Move {
    to: Place,
    from: Place,
    ty: Type,
}

impl Emitter<'_> {
    pub(super) fn end_block(&mut self) {
        let block = &self.func.blocks[self.block];
        let args = &block.end_args[..];
        match block.end {
            End::Jump(to) => self.jump(to, args),
            End::Branch { condition, taken, next } => {
                self.lock(args.iter().copied());
                let condition = self.compare_words(condition, args[0], args[1]);
                self.branch(condition, taken, next);
            }
            End::IfSpent { count, taken, next } => {
                self.asm.emit(Sub_rm64_imm32, &[R(FUEL), Signed32(count)]);
                self.branch(ConditionCode::l, taken, next);
            }
            End::Transfer(how, count) => self.transfer(how, count, args),
            End::Leave(exit) => {
                let number = self.describe_exit(exit);
                super::leave_by(&mut self.asm, number);
            }
        }
    }

    fn branch(&mut self, condition: ConditionCode, taken: BlockId, next: BlockId) {
        self.asm.end_with(Tail::Branch(condition, self.chunks[taken].into(), self.chunks[next].into()));
        [taken, next].into_iter().for_each(|to| self.at_start[to] = Some(self.kept_for(to)));
    }

    /// The present allocation, less what `block` has no use for.
    fn kept_for(&self, block: BlockId) -> Allocation {
        let header = self.func.blocks[block].header;
        let mut kept = self.now.clone();
        for (reg, value) in self.now.values() {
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

    /// Gives `value` a register in `allocation`: the one that `source` has now, if that is free.
    fn seat(&self, allocation: &mut Allocation, seats: &[(Value, Value, bool)]) {
        let mut standing = Vec::new();
        for &(value, source, saved) in seats {
            match self.reg_of(source).filter(|&reg| allocation.used >> reg & 1 == 0) {
                Some(reg) => allocation.assign(reg, value, saved),
                None => standing.push((value, saved)),
            }
        }
        for (value, saved) in standing {
            if let Some(reg) = members(self.class(self.func.type_of(value)) & !allocation.used).next() {
                allocation.assign(reg, value, saved);
            }
        }
    }

    /// The first edge into a block decides its allocation.
    fn choose_for_merge(&self, to: BlockId, args: &[Value]) -> Allocation {
        let mut allocation = self.kept_for(to);
        if self.predecessor_counts[to] > 1 {
            // The other edges should not have to store what they have in registers.
            allocation.saved = allocation
                .values()
                .filter(|&(_, v)| self.is_resident(v))
                .fold(0, |mask, (reg, _)| mask | 1 << reg);
        }
        let seats: Vec<_> =
            self.func.blocks[to].params.iter().zip(args).map(|(&param, &arg)| (param, arg, false)).collect();
        self.seat(&mut allocation, &seats);
        allocation
    }

    /// A loop starts with its parameters in registers, then as many invariants as its own values leave
    /// room for.
    fn choose_for_loop(&self, header: BlockId, args: &[Value]) -> Allocation {
        let needs = &self.liveness.loops[header];
        let distance = |value| self.liveness.distance(value, needs.span.start, Some(header));
        let mut allocation =
            Allocation { double: needs.starts_double.unwrap_or(self.now.double), ..Allocation::EMPTY };
        let mut seats = Vec::new();
        for (class, ty) in [Type::Vector, Type::Word].into_iter().enumerate() {
            let in_class = |value| self.class(self.func.type_of(value)) == self.class(ty);
            let size = self.class(ty).count_ones() as usize;
            let params =
                self.func.blocks[header].params.iter().zip(args).map(|(&param, &arg)| (param, arg, false));
            let mut params: Vec<_> = params.filter(|&(param, ..)| in_class(param)).collect();
            params.sort_by_key(|&(param, ..)| distance(param));
            params.truncate(if needs.pressure[class] > size { size - 3 } else { size });
            let room = if needs.is_outer {
                0
            } else {
                size.saturating_sub(needs.pressure[class].max(params.len()) + 1)
            };

            let all = self.liveness.live_in[header].iter().chain(&needs.constants).copied();
            let mut invariants: Vec<Value> = all.filter(|&value| in_class(value)).collect();
            invariants.retain(|&value| {
                distance(value) < FAR || !self.is_resident(value) && self.reg_of(value).is_some()
            });
            invariants.sort_by_cached_key(|&value| (distance(value), value));
            invariants.dedup();
            let is_tight = invariants.len() > room;
            let is_saved = |value| is_tight || self.reg_of(value).is_none_or(|reg| self.now.is_saved(reg));
            seats.extend(params);
            seats.extend(invariants.into_iter().take(room).map(|value| (value, value, is_saved(value))));
        }
        self.seat(&mut allocation, &seats);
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
            wanted.for_each(|(reg, value)| self.wanted_in[value.index()] = reg);
            chosen
        });
        let seat_of = |value: Value| target.values().find(|&(_, held)| held == value).map(|(reg, _)| reg);
        let mut moves = Vec::new();
        let mut add = |emitter: &mut Self, to: Place, value: Value| {
            moves.push(Move { to, from: emitter.place(value), ty: emitter.func.type_of(value) });
        };
        for (&param, &arg) in block.params.iter().zip(args) {
            let place = seat_of(param).map_or_else(|| self.memory_place(param), Place::Reg);
            add(self, place, arg);
        }
        for (reg, value) in target.values().filter(|(_, value)| !block.params.contains(value)) {
            add(self, Place::Reg(reg), value);
        }
        for (reg, value) in self.now.values() {
            if !self.now.is_saved(reg)
                && self.liveness.is_live_in(to, value)
                && seat_of(value).is_none_or(|seat| target.is_saved(seat))
            {
                let slot = self.memory_place(value);
                add(self, slot, value);
            }
        }
        self.move_all(moves);
        self.set_precision(target.double);
        self.at_start[to] = Some(target);
        self.asm.end_with(Tail::Jump(self.chunks[to].into()));
    }

    /// Does the moves as if all at once.
    fn move_all(&mut self, mut moves: Vec<Move>) {
        let mask = |place: Place| if let Place::Reg(reg) = place { 1 << reg } else { 0 };
        let mut finished: RegMask =
            moves.iter().filter(|m| m.to == m.from).fold(0, |all, m| all | mask(m.to));
        moves.retain(|m| m.to != m.from);
        while !moves.is_empty() {
            let is_ready = |m: &Move| moves.iter().all(|other| other.from != m.to);
            // Stores go first, because they free registers for copies from memory to memory.
            let ready = (0..moves.len())
                .filter(|&n| is_ready(&moves[n]))
                .min_by_key(|&n| (mask(moves[n].to) != 0, mask(moves[n].from) == 0));
            let busy = moves.iter().fold(finished, |all, m| all | mask(m.from));
            match ready {
                Some(n) => {
                    let next = moves.swap_remove(n);
                    self.move_one(&next, busy);
                    finished |= mask(next.to);
                }
                None => {
                    let Move { from, ty, .. } = moves[0];
                    let aside =
                        members(self.class(ty) & !busy & !moves.iter().fold(0, |all, m| all | mask(m.to)))
                            .next()
                            .map_or(Place::Aside, Place::Reg);
                    self.move_one(&Move { to: aside, from, ty }, busy);
                    moves.iter_mut().filter(|m| m.from == from).for_each(|m| m.from = aside);
                }
            }
        }
    }

    fn move_one(&mut self, &Move { to, from, ty }: &Move, busy: RegMask) {
        if matches!(to, Place::Reg(_)) || matches!(from, Place::Reg(_)) {
            return self.copy(to, from, ty);
        }
        let spare = members(self.class(ty) & !busy).next();
        let through: Reg = spare.unwrap_or(self.class(ty).trailing_zeros() as Reg);
        let borrowed = [field!(vectors), super::wide::ymm(super::registers::arg(through))];
        let (save, restore) = match ty {
            Type::Vector | Type::Wide => (VEX_Vmovdqu_ymmm256_ymm, VEX_Vmovdqu_ymm_ymmm256),
            Type::Word => (Mov_rm32_r32, Mov_r32_rm32),
        };
        if spare.is_none() {
            self.asm.emit(save, &borrowed);
        }
        self.copy(Place::Reg(through), from, ty);
        self.copy(to, Place::Reg(through), ty);
        if spare.is_none() {
            self.asm.emit(restore, &[borrowed[1], borrowed[0]]);
        }
    }

    /// Goes to another unit, by the convention in `runtime.rs`.
    fn transfer(&mut self, how: Transfer, count: i32, args: &[Value]) {
        match (self.func[args[0]].op, self.place(args[0])) {
            (Op::Word(address), _) => self.asm.emit(Mov_r32_imm32, &[R(EAX), Imm32(address & PC_MASK)]),
            (_, place) => {
                let address = self.operand_at(place, Type::Word);
                self.asm.emit(Mov_r32_rm32, &[R(EAX), address]);
                self.asm.emit(And_rm32_imm32, &[R(EAX), Imm32(PC_MASK)]);
            }
        }
        let moves = (0..)
            .zip(&args[1..])
            .map(|(reg, &arg)| Move { to: Place::Reg(reg), from: self.place(arg), ty: Type::Vector })
            .collect();
        self.move_all(moves);
        self.set_precision(false);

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
