//! Translates floating point.

use spe_isa::{Class, Format, Instruction, Op as Spu};

use super::Translator;
use super::fpscr::FlagMode;
use super::loops::Loop;
use super::reg_set::{RegSet, members};
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::builder::Builder;
use crate::cpu::jit::ir::permute::{ZERO, byte_map, word_map};
use crate::cpu::jit::ir::{Estimate, Float, Lanes, Op, Shift, Signedness, Value};
use crate::cpu::jit::speculation::Speculation;

const SIGN: u32 = 0x8000_0000;
const EXPONENT: u32 = 0x7F80_0000;

/// The speculated bounds on the exponents of singles, in the order tried. The smaller the inputs, the longer
/// the chain of products that needs no further check.
const RANGES: [i16; 2] = [16, 42];

/// How single precision is translated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FloatMode {
    /// With the host's instructions, and guards that a later pass inserts for this speculation.
    Speculative(Speculation),
    /// With a check and a slow path for each operation.
    Checked,
    /// As doubles.
    Wide,
}

/// The bits of the single 2<sup>`power`</sup>.
const fn power_of_two(power: i32) -> u32 {
    ((127 + power) as u32) << 23
}

pub(super) fn is_float(op: Spu) -> bool {
    use Spu::*;
    matches!(op.spec().class, Class::Single | Class::Double | Class::DoubleCompare)
        || matches!(op, Fceq | Fcmeq | Fcgt | Fcmgt | Frest | Frsqest | Fi | Csflt | Cuflt | Cflts | Cfltu)
        || matches!(op, Fscrrd | Fscrwr)
}

/// The power of two by which a conversion scales, if the host's single precision can represent it.
fn conversion_scale(instruction: Instruction) -> Option<i32> {
    match instruction.op() {
        Spu::Csflt | Spu::Cuflt => {
            Some(instruction.i8() as i32 - 155).filter(|power| (-126..=0).contains(power))
        }
        _ => Some(173 - instruction.i8() as i32).filter(|power| (0..=127).contains(power)),
    }
}

/// Whether the instruction's code changes the MXCSR, and so clears its flags, or uses the FPSCR.
pub(super) fn resets_flags(instruction: Instruction) -> bool {
    let spec = instruction.op().spec();
    matches!(spec.class, Class::Double | Class::DoubleCompare)
        || matches!(instruction.op(), Spu::Fscrrd | Spu::Fscrwr)
        || (spec.format == Format::Ri8 && conversion_scale(instruction).is_none())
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

    pub(super) fn negate_doubles(&mut self, a: Value) -> Value {
        let signs = self.bytes(byte_map(|byte| if byte % 8 == 7 { 0x80 } else { 0 }));
        self.lanes(Lanes::Xor, a, signs)
    }

    fn unsigned_to_float(&mut self, a: Value) -> Value {
        let halves = [self.shift(Shift::Shr32, a, 16), self.lanes_imm(Lanes::And, a, 0xFFFF)];
        let [high, low] = halves.map(|half| self.host(Float::Widen, &[half]));
        let weight = self.splat(power_of_two(16));
        self.host(Float::MulAdd, &[high, weight, low])
    }

    fn float_to_integer(&mut self, a: Value, power: i32, signedness: Signedness) -> Value {
        let signed = signedness == Signedness::Signed;
        // The host would read the largest exponent as infinity or NaN.
        let a = self.lanes_imm(Lanes::Min32, a, power_of_two(127));
        let a = if signed {
            self.lanes_imm(Lanes::MinU32, a, SIGN | power_of_two(127))
        } else {
            self.lanes_imm(Lanes::Max32, a, 0)
        };
        let scaled = self.scale(a, power);
        // Out of range, the host gives 0x80000000.
        let low = self.host(Float::Narrow, &[scaled]);
        let too_large = self.lanes_imm(Lanes::Gt32, scaled, power_of_two(if signed { 31 } else { 32 }) - 1);
        if signed {
            return self.lanes(Lanes::Xor, low, too_large);
        }
        let excess = self.host_with(Float::Sub, scaled, power_of_two(31));
        let (excess, overflowed) = (self.host(Float::Narrow, &[excess]), self.shift(Shift::Sar32, low, 31));
        self.chain(excess, [(Lanes::And, overflowed), (Lanes::Or, low), (Lanes::Or, too_large)])
    }

    /// `fi`. It interpolates near 1.0 and adds the exponent as an integer, so every exponent is right.
    fn interpolate(&mut self, a: Value, b: Value) -> Value {
        let [one, base_field, exponent_field, sign] =
            [power_of_two(0), 0x007F_FC00, EXPONENT, SIGN].map(|word| self.splat(word));
        let [position, step] = [(a, 0x7FFFF), (b, 0x3FF)].map(|(value, field)| {
            let bits = self.lanes_imm(Lanes::And, value, field);
            self.host(Float::Widen, &[bits])
        });
        let position = self.scale(position, -32);
        let base = self.chain(b, [(Lanes::And, base_field), (Lanes::Or, one)]);
        let fraction = self.host(Float::NegMulAdd, &[step, position, base]);
        let magnitude =
            self.chain(b, [(Lanes::And, exponent_field), (Lanes::Sub32, one), (Lanes::Add32, fraction)]);
        // A reciprocal square root estimate is positive and cannot underflow, so it needs no sign or flush.
        if self.func[b].op == Op::Estimate(Estimate::ReciprocalRoot) {
            return magnitude;
        }
        let normal = self.lanes_imm(Lanes::Gt32, magnitude, 0x007F_FFFF);
        self.chain(b, [(Lanes::And, sign), (Lanes::Or, magnitude), (Lanes::And, normal)])
    }
}

impl Translator<'_> {
    /// Chooses the fastest [`FloatMode`] that has not failed for the loop around guest block `id`.
    pub(super) fn choose_float_mode(&mut self, id: usize) {
        let (config, header) = (self.request.config, self.graph.header[id]);
        let pc = self.graph.blocks[header.unwrap_or(0)].start;
        self.flag_mode = self.choose_flag_mode(pc);
        let ranges = RANGES.map(|exponent| (Pass::FloatRanges, Speculation::FloatRange { pc, exponent }));
        let mut speculations = ranges.into_iter().chain([(Pass::FloatFlag, Speculation::NoOverflow { pc })]);
        let rare_overflow = self.rare_overflow(id).unwrap_or(Speculation::RareOverflowOutsideLoops);
        let is_wide = config.runs(Pass::WideFloats) && !self.request.blocklist.allows(rare_overflow);
        self.float_mode = match speculations
            .find(|&(pass, speculation)| config.runs(pass) && self.request.blocklist.allows(speculation))
        {
            _ if self.flag_mode == FlagMode::Interpreted => FloatMode::Checked,
            _ if is_wide => FloatMode::Wide,
            Some((_, speculation)) => FloatMode::Speculative(speculation),
            None => FloatMode::Checked,
        };
        self.widened = header
            .and_then(|header| self.open_loops[header].as_ref())
            .map_or(Vec::new(), |open| open.widened.clone());
    }

    /// The speculation whose failure makes the loop around guest block `id` use doubles.
    pub(super) fn rare_overflow(&self, id: usize) -> Option<Speculation> {
        let header = self.graph.header[id].filter(|_| self.request.config.runs(Pass::WideFloats))?;
        Some(Speculation::RareOverflow { pc: self.graph.blocks[header].start })
    }

    /// Emits a checkpoint: the state to roll back to if a guard on the following singles fails.
    pub(super) fn checkpoint(&mut self) {
        if let (FloatMode::Speculative(speculation), false, None) =
            (self.float_mode, self.has_checkpoint, &self.restart)
        {
            let exit = self.rollback_exit(Some(speculation));
            self.ir.append(Op::Checkpoint(exit), &[]);
            self.has_checkpoint = true;
        }
    }

    pub(super) fn widen(&mut self, value: Value) -> Value {
        let value = self.ir.func.strip(Op::PositiveZero, value);
        let known = self.widened.iter().find(|(narrow, _)| *narrow == value).map(|&(_, wide)| wide);
        known
            .or(self.ir.func.match_op(value, Op::Narrow).map(|[wide, ..]| wide))
            .unwrap_or_else(|| self.ir.pure(Op::Widen, &[value]))
    }

    /// Widens a loop's invariants in its preheader, and returns the registers that it should carry as
    /// doubles.
    pub(super) fn prepare_wide_loop(&mut self, summary: &Loop, invariant: RegSet, carried: RegSet) -> RegSet {
        self.widened.clear();
        if self.float_mode != FloatMode::Wide {
            return 0;
        }
        let extremes = self.extremes().into_iter().filter(|_| !summary.calls);
        for value in members(invariant).map(|reg| self.state.regs[reg]).chain(extremes).collect::<Vec<_>>() {
            let value = self.ir.func.strip(Op::PositiveZero, value);
            let wide = self.widen(value);
            self.widened.push((value, wide));
        }
        carried & self.convertible()
    }

    /// The registers that a loop may carry widened or halved, which turns their negative zeros and denormals into
    /// zeros. Only arithmetic may read them, and no flag may tell that it met a denormal.
    pub(super) fn convertible(&self) -> RegSet {
        if self.flag_mode == FlagMode::Skipped { !self.demand.exact_zeros } else { 0 }
    }

    /// The largest positive and negative singles.
    fn extremes(&mut self) -> [Value; 2] {
        [!SIGN, u32::MAX].map(|word| self.ir.splat(word))
    }

    fn single(&mut self, kind: Float, args: [Value; 3]) -> Value {
        if let Some(result) = self.halved_single(kind, args) {
            return result;
        }
        self.checkpoint();
        let result = if self.float_mode == FloatMode::Wide {
            let mut args = args.map(|arg| if arg == Value::NONE { arg } else { self.widen(arg) });
            if kind.multiplies() {
                args[0] = self.ir.pure(Op::Unscale, &args[..1]);
            }
            let wide = self.ir.pure(Op::Wide(kind), &args);
            if kind.is_compare() {
                return wide;
            }
            let [most, least] = self.extremes().map(|extreme| self.widen(extreme));
            let cut = self.ir.pure(Op::RoundToSingle, &[wide, most, least]);
            self.ir.pure(Op::Narrow, &[cut])
        } else {
            let speculate = matches!(self.float_mode, FloatMode::Speculative(_));
            self.ir.pure(
                Op::Single { kind, speculate },
                &args.map(|arg| self.ir.func.strip(Op::PositiveZero, arg)),
            )
        };
        if kind.is_compare() { result } else { self.ir.pure(Op::PositiveZero, &[result]) }
    }

    fn double(&mut self, kind: Float, args: [Value; 3]) -> Value {
        let result = self.rounded(kind, args.map(|arg| self.ir.func.strip(Op::DefaultNan, arg)));
        self.ir.pure(Op::DefaultNan, &[result])
    }

    fn negated_double(&mut self, kind: Float, args: [Value; 3]) -> Value {
        let result = self.rounded(kind, args.map(|arg| self.ir.func.strip(Op::DefaultNan, arg)));
        let negated = self.ir.negate_doubles(result);
        self.ir.pure(Op::DefaultNan, &[negated])
    }

    /// The host's double operation in the FPSCR's rounding modes. Its result may be any NaN.
    fn rounded(&mut self, kind: Float, args: [Value; 3]) -> Value {
        let mut result = self.ir.pure(Op::Double(kind), &args);
        if let Some(rounding) = self.request.config.right_rounding {
            let right = self.ir.pure(Op::RightDouble(kind, rounding), &args);
            let size = if kind == Float::Narrow { 4 } else { 8 };
            result =
                self.ir.permute(result, right, byte_map(|byte| if byte < size { 16 + byte } else { byte }));
        }
        self.test_for_inexact(kind, args, result);
        result
    }

    /// Translates the instruction as a call to the interpreter.
    fn interpreted(&mut self, instruction: Instruction) -> Value {
        let args =
            self.operands(instruction).map(|arg| if arg == Value::NONE { self.ir.splat(0) } else { arg });
        self.effect(Op::Interpret(instruction.word()), &args)
    }

    pub(super) fn float(&mut self, instruction: Instruction) -> Option<Value> {
        use Spu::*;
        let op = instruction.op();
        if !is_float(op) {
            return None;
        }
        if matches!(op, Fscrrd | Fscrwr) {
            return Some(self.access_fpscr(instruction));
        } else if self.flag_mode == FlagMode::Interpreted {
            return Some(self.interpreted(instruction));
        }
        let args @ [a, b, _] = self.operands(instruction);
        let scale = conversion_scale(instruction);
        let ir = &mut self.ir;
        let result = match op {
            Fa => self.single(Float::Add, args),
            Fs => self.single(Float::Sub, args),
            Fm => self.single(Float::Mul, args),
            Fma => self.single(Float::MulAdd, args),
            Fms => self.single(Float::MulSub, args),
            Fnms => self.single(Float::NegMulAdd, args),
            Fceq => self.single(Float::Eq, args),
            Fcgt => self.single(Float::Gt, args),
            Fcmeq | Fcmgt => {
                let [a, b] = [a, b]
                    .map(|value| ir.lanes_imm(Lanes::And, ir.func.strip(Op::PositiveZero, value), !SIGN));
                self.single(if op == Fcmeq { Float::Eq } else { Float::Gt }, [a, b, Value::NONE])
            }
            Frest => ir.pure(Op::Estimate(Estimate::Reciprocal), &[a]),
            Frsqest => ir.pure(Op::Estimate(Estimate::ReciprocalRoot), &[ir.func.strip(Op::PositiveZero, a)]),
            Fi => ir.interpolate(ir.func.strip(Op::PositiveZero, a), b),
            Csflt | Cuflt if let Some(scale) = scale => {
                let whole = if op == Csflt { ir.host(Float::Widen, &[a]) } else { ir.unsigned_to_float(a) };
                ir.scale(whole, scale)
            }
            Cflts | Cfltu if let Some(scale) = scale => {
                let signedness = if op == Cflts { Signedness::Signed } else { Signedness::Unsigned };
                ir.float_to_integer(ir.func.strip(Op::PositiveZero, a), scale, signedness)
            }
            Dfa => self.double(Float::Add, args),
            Dfs => self.double(Float::Sub, args),
            Dfm => self.double(Float::Mul, args),
            Dfma => self.double(Float::MulAdd, args),
            Dfms => self.double(Float::MulSub, args),
            Dfnma => self.negated_double(Float::MulAdd, args),
            Dfnms => self.negated_double(Float::MulSub, args),
            Fesd => {
                let singles = ir.permute(a, a, word_map([1, 3, 1, 3]));
                let doubles = ir.pure(Op::Double(Float::Widen), &[singles]);
                ir.pure(Op::DefaultNan, &[doubles])
            }
            Frds => {
                let canonical = ir.pure(Op::DefaultNan, &[ir.func.strip(Op::DefaultNan, a)]);
                let singles = self.rounded(Float::Narrow, [canonical, Value::NONE, Value::NONE]);
                self.ir.permute(
                    singles,
                    singles,
                    byte_map(|byte| if byte % 8 < 4 { ZERO } else { byte / 8 * 4 + byte % 4 }),
                )
            }
            _ => return Some(self.interpreted(instruction)),
        };
        self.test_for_flags(op, args, result);
        Some(result)
    }
}
