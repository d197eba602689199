//! Translates shifts and rotates.

use spe_isa::{Format, Instruction, Op as Spu};

use super::Translator;
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::builder::Builder;
use crate::cpu::jit::ir::permute::{ZERO, byte_map};
use crate::cpu::jit::ir::{Lanes, Shift, Table, Value};

impl Builder {
    /// Sign-extends the low halfword of each word.
    pub(super) fn extend_halves(&mut self, a: Value) -> Value {
        let on_top = self.shift(Shift::Shl32, a, 16);
        self.shift(Shift::Sar32, on_top, 16)
    }

    fn subtract_from(&mut self, op: Lanes, word: u32, a: Value) -> Value {
        let whole = self.splat(word);
        self.lanes(op, whole, a)
    }

    /// Shifts each halfword by its own count, which the host can do only for words.
    fn shift_halves(&mut self, op: Lanes, a: Value, counts: Value) -> Value {
        let low = match op {
            Lanes::Shr32 => self.lanes_imm(Lanes::And, a, 0xFFFF),
            Lanes::Sar32 => self.extend_halves(a),
            _ => a,
        };
        let high = if op == Lanes::Shl32 { self.lanes_imm(Lanes::And, a, 0xFFFF_0000) } else { a };
        let high_counts = self.shift(Shift::Shr32, counts, 16);
        let [low, high] = [(low, counts), (high, high_counts)].map(|(half, counts)| {
            let counts = self.lanes_imm(Lanes::And, counts, 0x1F);
            self.lanes(op, half, counts)
        });
        let mask = self.splat(0xFFFF_0000);
        self.select(low, high, mask)
    }

    fn move_bytes(&mut self, table: Table, a: Value, count: Value) -> Value {
        let loaded = self.func.as_reversed(a).filter(|_| table == Table::Rotate && self.simplify);
        let index = self.preferred(count);
        let (table, a) = match loaded {
            Some(raw) if self.func.as_word(index).is_none() => (Table::RotateLoaded, raw),
            _ => (table, a),
        };
        let control = self.lookup(table, index);
        self.lanes(Lanes::ShuffleBytes, a, control)
    }

    /// Moves the whole quadword by the low three bits of the preferred slot of `count`.
    fn move_bits(&mut self, table: Table, a: Value, count: Value) -> Value {
        let crossing = self.permute(a, a, table.row(8));
        let (forward, back) = if table == Table::ShiftRight { (1, 0) } else { (0, 1) };
        let (main, rest) = if let Some(count) = self.func.as_vector(count) {
            let (ops, count) = ([Shift::Shl64, Shift::Shr64], count.preferred() & 7);
            (self.shift(ops[forward], a, count), self.shift(ops[back], crossing, 64 - count))
        } else {
            let ops = [Lanes::Shl64, Lanes::Shr64];
            let spread = self.permute(count, count, byte_map(|byte| if byte % 8 == 0 { 12 } else { ZERO }));
            let count = self.lanes_imm(Lanes::And, spread, 7);
            let width = self.bytes(byte_map(|byte| if byte % 8 == 0 { 64 } else { 0 }));
            let others = self.lanes(Lanes::Sub32, width, count);
            (self.lanes(ops[forward], a, count), self.lanes(ops[back], crossing, others))
        };
        self.lanes(Lanes::Or, main, rest)
    }
}

impl Translator<'_> {
    pub(super) fn shift(&mut self, instruction: Instruction) -> Option<Value> {
        use Spu::*;
        let op = instruction.op();
        let [a, b, _] = self.operands(instruction);
        let avx512 = self.request.config.runs(Pass::Avx512);
        let (ir, i7) = (&mut self.ir, instruction.i7() as u32);
        let negated = i7.wrapping_neg();
        Some(match op {
            Shlhi => ir.shift(Shift::Shl16, a, i7 & 0x1F),
            Rothmi => ir.shift(Shift::Shr16, a, negated & 0x1F),
            Rotmahi => ir.shift(Shift::Sar16, a, negated & 0x1F),
            Rothi => {
                let (left, right) =
                    (ir.shift(Shift::Shl16, a, i7 & 15), ir.shift(Shift::Shr16, a, 16 - (i7 & 15)));
                ir.lanes(Lanes::Or, left, right)
            }
            Shli => ir.shift(Shift::Shl32, a, i7 & 0x3F),
            Rotmi => ir.shift(Shift::Shr32, a, negated & 0x3F),
            Rotmai => ir.shift(Shift::Sar32, a, negated & 0x3F),
            Roti => ir.shift(Shift::Rotate32, a, i7),
            Shlh => ir.shift_halves(Lanes::Shl32, a, b),
            Rothm | Rotmah => {
                let counts = ir.subtract_from(Lanes::Sub16, 0, b);
                ir.shift_halves(if op == Rothm { Lanes::Shr32 } else { Lanes::Sar32 }, a, counts)
            }
            Roth => {
                let counts = ir.lanes_imm(Lanes::And, b, 0x000F_000F);
                let others = ir.subtract_from(Lanes::Sub16, 0x0010_0010, counts);
                let (left, right) =
                    (ir.shift_halves(Lanes::Shl32, a, counts), ir.shift_halves(Lanes::Shr32, a, others));
                ir.lanes(Lanes::Or, left, right)
            }
            Shl => {
                let counts = ir.lanes_imm(Lanes::And, b, 0x3F);
                ir.lanes(Lanes::Shl32, a, counts)
            }
            Rotm | Rotma => {
                let counts = ir.subtract_from(Lanes::Sub32, 0, b);
                let counts = ir.lanes_imm(Lanes::And, counts, 0x3F);
                ir.lanes(if op == Rotm { Lanes::Shr32 } else { Lanes::Sar32 }, a, counts)
            }
            Rot if avx512 => ir.lanes(Lanes::Rotate32, a, b),
            Rot => {
                let counts = ir.lanes_imm(Lanes::And, b, 0x1F);
                let others = ir.subtract_from(Lanes::Sub32, 32, counts);
                let (left, right) = (ir.lanes(Lanes::Shl32, a, counts), ir.lanes(Lanes::Shr32, a, others));
                ir.lanes(Lanes::Or, left, right)
            }
            _ => {
                let table = match op {
                    Shlqby | Shlqbyi | Shlqbybi | Shlqbi | Shlqbii => Table::ShiftLeft,
                    Rotqby | Rotqbyi | Rotqbybi | Rotqbi | Rotqbii => Table::Rotate,
                    Rotqmby | Rotqmbyi | Rotqmbybi | Rotqmbi | Rotqmbii => Table::ShiftRight,
                    _ => return None,
                };
                let mut count = if op.spec().format == Format::Ri7 { ir.splat(i7) } else { b };
                if matches!(op, Shlqbybi | Rotqbybi | Rotqmbybi) {
                    count = ir.shift(Shift::Shr32, count, 3);
                }
                if table == Table::ShiftRight {
                    count = ir.subtract_from(Lanes::Sub32, 0, count);
                }
                match op {
                    Shlqbi | Shlqbii | Rotqbi | Rotqbii | Rotqmbi | Rotqmbii => ir.move_bits(table, a, count),
                    _ => ir.move_bytes(table, a, count),
                }
            }
        })
    }
}
