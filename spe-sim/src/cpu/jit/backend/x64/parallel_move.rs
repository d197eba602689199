//! Turns a set of simultaneous moves into a sequence, breaking its cycles.

use iced_x86::Code::{Mov_r32_rm32, Mov_rm32_r32, VEX_Vmovdqu_ymm_ymmm256, VEX_Vmovdqu_ymmm256_ymm};

use super::Emitter;
use super::frame::field;
use super::regalloc::{Location, Reg, RegMask, members};
use crate::cpu::jit::ir::Type;

pub(super) struct Move {
    pub(super) to: Location,
    pub(super) from: Location,
    pub(super) ty: Type,
}

impl Emitter<'_> {
    /// Emits a parallel move: every source is read as it was before any destination is written.
    pub(super) fn parallel_move(&mut self, mut moves: Vec<Move>) {
        let mask = |location: Location| if let Location::Reg(reg) = location { 1 << reg } else { 0 };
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
                    let scratch =
                        members(self.class(ty) & !busy & !moves.iter().fold(0, |all, m| all | mask(m.to)))
                            .next()
                            .map_or(Location::Scratch, Location::Reg);
                    self.move_one(&Move { to: scratch, from, ty }, busy);
                    moves.iter_mut().filter(|m| m.from == from).for_each(|m| m.from = scratch);
                }
            }
        }
    }

    /// Emits one move. A copy from memory to memory uses a register that is not `busy`, or saves and restores
    /// one.
    fn move_one(&mut self, &Move { to, from, ty }: &Move, busy: RegMask) {
        if matches!(to, Location::Reg(_)) || matches!(from, Location::Reg(_)) {
            return self.copy(to, from, ty);
        }
        let spare = members(self.class(ty) & !busy).next();
        let through: Reg = spare.unwrap_or(self.class(ty).trailing_zeros() as Reg);
        let borrowed = [field!(vectors), super::wide::ymm(super::regalloc::arg(through))];
        let (save, restore) = match ty {
            Type::Vector | Type::Wide => (VEX_Vmovdqu_ymmm256_ymm, VEX_Vmovdqu_ymm_ymmm256),
            Type::Word => (Mov_rm32_r32, Mov_r32_rm32),
        };
        if spare.is_none() {
            self.asm.emit(save, &borrowed);
        }
        self.copy(Location::Reg(through), from, ty);
        self.copy(to, Location::Reg(through), ty);
        if spare.is_none() {
            self.asm.emit(restore, &[borrowed[1], borrowed[0]]);
        }
    }
}
