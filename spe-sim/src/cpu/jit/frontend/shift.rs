//! Translates shifts, rotates and `shufb`.

use spe_isa::{Format, Instruction, Op as Spu};

use super::Translator;
use crate::cpu::jit::config::{Guess, Pass};
use crate::cpu::jit::ir::builder::Builder;
use crate::cpu::jit::ir::permute::{ZERO, byte_map, host_bytes};
use crate::cpu::jit::ir::{Lanes, Op, Shift, Table, Value};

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
            Lanes::Shr32 => self.lanes_with(Lanes::And, a, 0xFFFF),
            Lanes::Sar32 => self.extend_halves(a),
            _ => a,
        };
        let high = if op == Lanes::Shl32 { self.lanes_with(Lanes::And, a, 0xFFFF_0000) } else { a };
        let high_counts = self.shift(Shift::Shr32, counts, 16);
        let [low, high] = [(low, counts), (high, high_counts)].map(|(half, counts)| {
            let counts = self.lanes_with(Lanes::And, counts, 0x1F);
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
        self.lanes(Lanes::PickBytes, a, control)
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
            let count = self.lanes_with(Lanes::And, spread, 7);
            let width = self.bytes(byte_map(|byte| if byte % 8 == 0 { 64 } else { 0 }));
            let others = self.lanes(Lanes::Sub32, width, count);
            (self.lanes(ops[forward], a, count), self.lanes(ops[back], crossing, others))
        };
        self.lanes(Lanes::Or, main, rest)
    }

    fn shuffle(&mut self, a: Value, b: Value, control: Value, avx512: bool) -> Value {
        // What the controls 0x80 and up give, by their top four bits.
        let fills = byte_map(|top| [0, 0, 0, 0, 0, 0, 0xFF, 0x80][usize::from(top / 2)]);
        if let Some(control) = self.func.as_vector(control).map(host_bytes) {
            let picked =
                self.permute(a, b, control.map(|byte| if byte >= 0x80 { ZERO } else { (byte ^ 15) & 31 }));
            let filled = self.bytes(control.map(|byte| fills[usize::from(byte >> 4)]));
            return self.lanes(Lanes::Or, picked, filled);
        }
        if let (Op::Lookup(Table::InsertControl(size)), true) = (self.func[control].op, self.simplify) {
            // This is nearly always a scalar store, so work in memory order, and the reversals cancel.
            let old = self.reverse(b);
            let first = 15 - 4u8.saturating_sub(size);
            let new = self.permute(a, a, byte_map(|byte| first - byte % size));
            let mask = self.lookup(Table::ElementMask(size), self.func[control].args[0]);
            let merged = self.pure(Op::BlendBytes, &[old, new, mask]);
            return self.reverse(merged);
        }
        let never_has = |bit: u8| self.simplify && self.func.lacks_in_each_byte(control, bit);
        let (b, only_picks) = (if never_has(0x10) { a } else { b }, never_has(0x80));
        // The control numbers bytes in memory order, which is how loaded operands already are.
        let (a, b, numbers) = match (self.func.as_reversed(a), self.func.as_reversed(b)) {
            (Some(a), Some(b)) if self.simplify => (a, b, control),
            _ => (a, b, self.lanes_with(Lanes::Xor, control, 0x0F0F_0F0F)),
        };
        let picks_from_two = a != b && avx512;
        let mut picked = match picks_from_two {
            true => self.pure(Op::PickFromTwo, &[a, b, numbers]),
            false => self.lanes(Lanes::PickBytes, a, numbers),
        };
        if a != b && !avx512 {
            let from_b = self.lanes(Lanes::PickBytes, b, numbers);
            let wants_b = self.shift(Shift::Shl16, control, 3);
            picked = self.pure(Op::BlendBytes, &[picked, from_b, wants_b]);
        }
        if only_picks {
            return picked;
        }
        let (top, fills) = (self.shift(Shift::Shr16, control, 4), self.bytes(fills));
        let top = self.lanes_with(Lanes::And, top, 0x0F0F_0F0F);
        let filled = self.lanes(Lanes::PickBytes, fills, top);
        if picks_from_two {
            let zero = self.splat(0);
            let is_fill = self.lanes(Lanes::Gt8, zero, control);
            return self.select(picked, filled, is_fill);
        }
        self.lanes(Lanes::Or, picked, filled)
    }
}

impl Translator<'_> {
    pub(super) fn shift(&mut self, instruction: Instruction) -> Option<Value> {
        use Spu::*;
        let op = instruction.op();
        if op == Shufb {
            self.guess_control(instruction.rc());
        }
        let [a, b, c] = self.operands(instruction);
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
                let counts = ir.lanes_with(Lanes::And, b, 0x000F_000F);
                let others = ir.subtract_from(Lanes::Sub16, 0x0010_0010, counts);
                let (left, right) =
                    (ir.shift_halves(Lanes::Shl32, a, counts), ir.shift_halves(Lanes::Shr32, a, others));
                ir.lanes(Lanes::Or, left, right)
            }
            Shl => {
                let counts = ir.lanes_with(Lanes::And, b, 0x3F);
                ir.lanes(Lanes::Shl32, a, counts)
            }
            Rotm | Rotma => {
                let counts = ir.subtract_from(Lanes::Sub32, 0, b);
                let counts = ir.lanes_with(Lanes::And, counts, 0x3F);
                ir.lanes(if op == Rotm { Lanes::Shr32 } else { Lanes::Sar32 }, a, counts)
            }
            Rot if avx512 => ir.lanes(Lanes::Rotate32, a, b),
            Rot => {
                let counts = ir.lanes_with(Lanes::And, b, 0x1F);
                let others = ir.subtract_from(Lanes::Sub32, 32, counts);
                let (left, right) = (ir.lanes(Lanes::Shl32, a, counts), ir.lanes(Lanes::Shr32, a, others));
                ir.lanes(Lanes::Or, left, right)
            }
            Shufb => ir.shuffle(a, b, c, avx512),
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

    /// If `reg` comes from outside the unit, compiles for the value that it has now.
    pub(super) fn guess_control(&mut self, reg: usize) {
        let value = self.get(reg);
        if let Op::Get(source) = self.ir.func[value].op
            && let Some(constant) =
                self.guess_constant(reg, value, self.request.spu.regs[usize::from(source)])
        {
            self.state.regs[reg] = constant;
        }
    }

    /// The constant `expected`, behind a guard that `value` equals it, unless that has failed before.
    pub(super) fn guess_constant(
        &mut self,
        reg: usize,
        value: Value,
        expected: spe_isa::Quad,
    ) -> Option<Value> {
        let guess = Guess::Control { pc: self.pc, reg: reg as u8 };
        let allowed =
            self.may_guess && self.request.config.runs(Pass::Controls) && self.request.refuted.allows(guess);
        allowed.then(|| {
            let expected = self.ir.func.vector(expected);
            let difference = self.ir.lanes(Lanes::Xor, value, expected);
            let exit = self.side_exit(Some(guess));
            self.effect(Op::LeaveIfOverlap(exit), &[difference, difference]);
            expected
        })
    }
}
