//! Translates floating point.

use spe_isa::{Class, Instruction, Op as Spu};

use super::Translator;
use crate::jit::ir::builder::Builder;
use crate::jit::ir::permute::{ZERO, byte_map, word_map};
use crate::jit::ir::{Float, Lanes, Op, Shift, Value};

const SIGN: u32 = 0x8000_0000;
const EXPONENT: u32 = 0x7F80_0000;

/// The bits of the single 2<sup>`power`</sup>.
const fn power_of_two(power: i32) -> u32 {
    ((127 + power) as u32) << 23
}

pub(super) fn is_float(op: Spu) -> bool {
    use Spu::*;
    matches!(op.spec().class, Class::Single | Class::Double | Class::DoubleCompare)
        || matches!(op, Fceq | Fcmeq | Fcgt | Fcmgt | Frest | Frsqest | Fi | Csflt | Cuflt | Cflts | Cfltu)
}

impl Builder {
    fn host(&mut self, kind: Float, args: &[Value]) -> Value {
        self.pure(Op::HostSingle(kind), args)
    }

    fn host_with(&mut self, kind: Float, a: Value, bits: u32) -> Value {
        let b = self.splat(bits);
        self.host(kind, &[a, b])
    }

    fn scale(&mut self, a: Value, power: i32) -> Value {
        if power == 0 { a } else { self.host_with(Float::Mul, a, power_of_two(power)) }
    }

    /// Skips a step that the operation about to use `value` makes pointless.
    fn before(&self, tidying: Op, value: Value) -> Value {
        if value == Value::NONE {
            value
        } else {
            self.func.made_by(value, tidying).map_or(value, |[raw, ..]| raw)
        }
    }

    fn double(&mut self, kind: Float, args: [Value; 3], negate: bool) -> Value {
        let args = args.map(|arg| self.before(Op::DefaultNan, arg));
        let mut result = self.pure(Op::Double(kind), &args);
        if negate {
            let signs = self.bytes(byte_map(|byte| if byte % 8 == 7 { 0x80 } else { 0 }));
            result = self.lanes(Lanes::Xor, result, signs);
        }
        self.pure(Op::DefaultNan, &[result])
    }

    fn unsigned_to_float(&mut self, a: Value) -> Value {
        let halves = [self.shift(Shift::Shr32, a, 16), self.lanes_with(Lanes::And, a, 0xFFFF)];
        let [high, low] = halves.map(|half| self.host(Float::Widen, &[half]));
        let weight = self.splat(power_of_two(16));
        self.host(Float::MulAdd, &[high, weight, low])
    }

    fn float_to_integer(&mut self, a: Value, power: i32, signed: bool) -> Value {
        // The host would read the largest exponent as infinity or NaN.
        let a = self.lanes_with(Lanes::Min32, a, power_of_two(127));
        let a = if signed {
            self.lanes_with(Lanes::MinU32, a, SIGN | power_of_two(127))
        } else {
            self.lanes_with(Lanes::Max32, a, 0)
        };
        let scaled = self.scale(a, power);
        // Out of range, the host gives 0x80000000.
        let low = self.host(Float::Narrow, &[scaled]);
        let too_large = self.lanes_with(Lanes::Gt32, scaled, power_of_two(if signed { 31 } else { 32 }) - 1);
        if signed {
            return self.lanes(Lanes::Xor, low, too_large);
        }
        let excess = self.host_with(Float::Sub, scaled, power_of_two(31));
        let (excess, overflowed) = (self.host(Float::Narrow, &[excess]), self.shift(Shift::Sar32, low, 31));
        self.chain(excess, [(Lanes::And, overflowed), (Lanes::Or, low), (Lanes::Or, too_large)])
    }

    fn estimate(&mut self, a: Value, square_root: bool) -> Value {
        let row = self.shift(Shift::Shr32, a, 18);
        let exponent = self.lanes_with(Lanes::And, a, EXPONENT);
        let [zero, sign, field] = [0, SIGN, EXPONENT].map(|word| self.splat(word));
        let largest = self.chain(exponent, [(Lanes::Eq32, zero), (Lanes::And, field)]);
        let (row, top) = if square_root {
            let [rows, first, one, bias] = [63, 32, 1 << 23, 190 << 23].map(|word| self.splat(word));
            let rounded = self.lanes(Lanes::Add32, exponent, one);
            let halved = self.shift(Shift::Shr32, rounded, 1);
            let halved = self.lanes(Lanes::And, halved, field);
            (
                self.chain(row, [(Lanes::And, rows), (Lanes::Add32, first)]),
                self.lanes(Lanes::Sub32, bias, halved),
            )
        } else {
            let (bias, sign) = (self.splat(253 << 23), self.lanes(Lanes::And, a, sign));
            let top = self.chain(bias, [(Lanes::Sub32, exponent), (Lanes::Max32, zero), (Lanes::Or, sign)]);
            (self.lanes_with(Lanes::And, row, 31), top)
        };
        let fraction = self.pure(Op::Estimate, &[row]);
        self.chain(top, [(Lanes::Or, largest), (Lanes::Or, fraction)])
    }

    /// `fi`. It interpolates near 1.0 and adds the exponent as an integer, so every exponent is right.
    fn interpolate(&mut self, a: Value, b: Value) -> Value {
        let [one, base_field, exponent_field, sign] =
            [power_of_two(0), 0x007F_FC00, EXPONENT, SIGN].map(|word| self.splat(word));
        let [position, step] = [(a, 0x7FFFF), (b, 0x3FF)].map(|(value, field)| {
            let bits = self.lanes_with(Lanes::And, value, field);
            self.host(Float::Widen, &[bits])
        });
        let position = self.scale(position, -32);
        let base = self.chain(b, [(Lanes::And, base_field), (Lanes::Or, one)]);
        let fraction = self.host(Float::NegMulAdd, &[step, position, base]);
        let magnitude =
            self.chain(b, [(Lanes::And, exponent_field), (Lanes::Sub32, one), (Lanes::Add32, fraction)]);
        let normal = self.lanes_with(Lanes::Gt32, magnitude, 0x007F_FFFF);
        self.chain(b, [(Lanes::And, sign), (Lanes::Or, magnitude), (Lanes::And, normal)])
    }
}

impl Translator<'_> {
    /// Marks a state to go back to if the singles that follow turn out to be too large.
    pub(super) fn checkpoint(&mut self) {
        if !self.has_checkpoint {
            let exit = self.side_exit(self.float_guess);
            self.ir.append(Op::Checkpoint(exit), &[]);
            self.has_checkpoint = true;
        }
    }

    fn single(&mut self, kind: Float, args: [Value; 3]) -> Value {
        let speculate = self.float_guess.is_some();
        if speculate {
            self.checkpoint();
        }
        let args = args.map(|arg| self.ir.before(Op::PositiveZero, arg));
        let result = self.ir.pure(Op::Single { kind, speculate }, &args);
        if matches!(kind, Float::Eq | Float::Gt) { result } else { self.ir.pure(Op::PositiveZero, &[result]) }
    }

    /// Has the interpreter's own definition do the work.
    fn interpreted(&mut self, instruction: Instruction) -> Value {
        let args =
            self.operands(instruction).map(|arg| if arg == Value::NONE { self.ir.splat(0) } else { arg });
        self.effect(Op::Compute(instruction.word()), &args)
    }

    pub(super) fn float(&mut self, instruction: Instruction) -> Option<Value> {
        use Spu::*;
        let op = instruction.op();
        if !is_float(op) {
            return None;
        }
        if self.request.config.track_fpscr {
            return Some(self.interpreted(instruction));
        }
        let args @ [a, b, _] = self.operands(instruction);
        let (to_float, to_integer) = (155 - instruction.i8() as i32, 173 - instruction.i8() as i32);
        let ir = &mut self.ir;
        Some(match op {
            Fa => self.single(Float::Add, args),
            Fs => self.single(Float::Sub, args),
            Fm => self.single(Float::Mul, args),
            Fma => self.single(Float::MulAdd, args),
            Fms => self.single(Float::MulSub, args),
            Fnms => self.single(Float::NegMulAdd, args),
            Fceq => self.single(Float::Eq, args),
            Fcgt => self.single(Float::Gt, args),
            Fcmeq | Fcmgt => {
                let [a, b] =
                    [a, b].map(|value| ir.lanes_with(Lanes::And, ir.before(Op::PositiveZero, value), !SIGN));
                self.single(if op == Fcmeq { Float::Eq } else { Float::Gt }, [a, b, Value::NONE])
            }
            Frest => ir.estimate(a, false),
            Frsqest => ir.estimate(ir.before(Op::PositiveZero, a), true),
            Fi => ir.interpolate(ir.before(Op::PositiveZero, a), b),
            Csflt | Cuflt if (0..=126).contains(&to_float) => {
                let whole = if op == Csflt { ir.host(Float::Widen, &[a]) } else { ir.unsigned_to_float(a) };
                ir.scale(whole, -to_float)
            }
            Cflts | Cfltu if (0..=127).contains(&to_integer) => {
                ir.float_to_integer(ir.before(Op::PositiveZero, a), to_integer, op == Cflts)
            }
            Dfa => ir.double(Float::Add, args, false),
            Dfs => ir.double(Float::Sub, args, false),
            Dfm => ir.double(Float::Mul, args, false),
            Dfma | Dfnma => ir.double(Float::MulAdd, args, op == Dfnma),
            Dfms | Dfnms => ir.double(Float::MulSub, args, op == Dfnms),
            Fesd => {
                let singles = ir.permute(a, a, word_map([1, 3, 1, 3]));
                let doubles = ir.pure(Op::Double(Float::Widen), &[singles]);
                ir.pure(Op::DefaultNan, &[doubles])
            }
            Frds => {
                let tidy = ir.pure(Op::DefaultNan, &[ir.before(Op::DefaultNan, a)]);
                let singles = ir.pure(Op::Double(Float::Narrow), &[tidy]);
                ir.permute(
                    singles,
                    singles,
                    byte_map(|byte| if byte % 8 < 4 { ZERO } else { byte / 8 * 4 + byte % 4 }),
                )
            }
            _ => self.interpreted(instruction),
        })
    }
}
