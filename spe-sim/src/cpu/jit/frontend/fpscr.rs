//! Keeps the FPSCR's flags exact, for a program that may read them.
//!
//! The flags are sticky, so nearly every operation leaves them as they are. Compiled code tests whether any operand
//! or result lies in a *zone* of magnitudes where a flag could be raised. The tests between two side effects share
//! one guard, and if that fails the interpreter runs those instructions again, and raises what is due.

use std::ops::Range;

use rustc_hash::FxHashSet;
use spe_isa::internal::fpscr::{
    DENORMAL, DIFFERENT, DIVIDE_BY_ZERO, Fpscr, INEXACT, INVALID, NAN, OVERFLOW, ROUNDING, SINGLE_OVERFLOW,
    SINGLE_UNDERFLOW, UNDERFLOW,
};
use spe_isa::{Class, Instruction, Op as Spu, Quad};

use super::Translator;
use crate::cpu::jit::config::Pass;
use crate::cpu::jit::ir::permute::word_map;
use crate::cpu::jit::ir::{Float, Lanes, Op, Shift, Value};
use crate::cpu::jit::speculation::Speculation;

/// One more than the largest magnitude. A magnitude is a single's bits without the sign, or a double's first word.
const TOP: u32 = 1 << 31;

const fn single(power: i32) -> u32 {
    ((127 + power) as u32) << 23
}

const fn double(power: i32) -> u32 {
    ((1023 + power) as u32) << 20
}

/// Singles from here up are multiples of 2^-63. So their products, and all sums of those, are multiples of 2^-126,
/// and cannot underflow.
const SAFE_SINGLE: u32 = single(-40);
/// With operands in this range, no result of a double operation, nor its rounding error, can underflow or overflow.
const SAFE_DOUBLES: Range<u32> = double(-450)..double(500);
const DOUBLE_INFINITY: u32 = double(1024);
const SINGLE_INFINITY: u32 = single(128);

/// The bits of the right double's mode, just below those of the left.
const RIGHT_ROUNDING: u32 = ROUNDING & ROUNDING >> 2;

/// How floats treat the flags.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FlagMode {
    /// They leave them to the flag log.
    Skipped,
    /// A few wide zones cover every number that is not of ordinary size.
    Coarse(Speculation),
    /// Each flag has its own zones, which count only while it is clear. So a slot may hold anything.
    Fine(Speculation),
    /// Each calls the interpreter.
    Interpreted,
}

/// The flags that a number in a zone could raise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Raises {
    /// The guard fails whatever the FPSCR holds.
    Any,
    Single(u32),
    DivideByZero,
    /// Only the first word of each double is tested.
    Double(u32),
}

/// What has been tested in the current block.
#[derive(Default)]
pub(super) struct FlagTests {
    /// For each zone that no guard has tested yet, the value that sums up its magnitudes.
    zones: Vec<(Range<u32>, Raises, Value)>,
    /// Further masks of the slots that could raise flags.
    masks: Vec<(Raises, Value)>,
    /// A mask of the doubles that are inexact for certain, if the guard passes.
    inexact: Option<Value>,
    /// The magnitudes that have been tested since the FPSCR was last written, with their zones.
    tested: FxHashSet<(Value, Range<u32>, Raises)>,
    /// The results of single-precision arithmetic since then.
    results: FxHashSet<Value>,
}

impl Translator<'_> {
    /// The fastest mode that has not failed for the loop at `pc`.
    pub(super) fn choose_flag_mode(&self, pc: u32) -> FlagMode {
        let (coarse, fine) = (Speculation::OrdinaryFloats { pc }, Speculation::NoNewFlags { pc });
        match self.request.config {
            config if !config.track_fpscr => FlagMode::Skipped,
            config if !config.runs(Pass::Fpscr) => FlagMode::Interpreted,
            _ if self.request.blocklist.allows(coarse) => FlagMode::Coarse(coarse),
            _ if self.request.blocklist.allows(fine) => FlagMode::Fine(fine),
            _ => FlagMode::Interpreted,
        }
    }

    /// `fscrrd` and `fscrwr`. The interpreter makes any change of rounding modes that this unit cannot.
    pub(super) fn access_fpscr(&mut self, instruction: Instruction) -> Value {
        let old = self.effect(Op::ReadFpscr, &[]);
        if instruction.op() == Spu::Fscrrd {
            return old;
        }
        let is_double =
            |other: &Instruction| other.op().spec().class == Class::Double && other.op() != Spu::Fscrrd;
        let has_doubles = self.graph.blocks.iter().flat_map(|block| &block.code).any(is_double);
        let (written, defined) = (self.get(instruction.ra()), self.ir.func.vector(Fpscr::DEFINED));
        let new = self.ir.lanes(Lanes::And, written, defined);
        let (expected, modes) = match self.request.config.right_rounding {
            _ if has_doubles => (old, ROUNDING),
            Some(_) => (old, RIGHT_ROUNDING),
            None => (self.ir.shift(Shift::Shr32, new, 2), RIGHT_ROUNDING),
        };
        let args =
            [self.ir.lanes(Lanes::Xor, expected, new), self.ir.func.vector(Quad::from_preferred(modes))];
        let exit = self.side_exit(None);
        self.effect(Op::ExitIfAnyBit(exit), &args);
        self.probing.flags = FlagTests::default();
        let write = self.effect(Op::WriteFpscr, &[new]);
        if has_doubles { write } else { self.effect(Op::FollowRounding, &[]) }
    }

    /// Comes after a float instruction has been translated, and before its register is set.
    pub(super) fn test_for_flags(&mut self, op: Spu, args @ [a, b, _]: [Value; 3], result: Value) {
        use Spu::*;
        if self.flag_mode == FlagMode::Skipped {
            return;
        } else if self.probing.rollback.is_none() {
            self.probing.rollback = Some(self.exit_here());
        }
        let operands: Vec<Value> = args.into_iter().filter(|&arg| arg != Value::NONE).collect();
        match op {
            Fa | Fs => self.test_arithmetic(&[], &operands, result),
            Fm | Fma | Fms | Fnms => self.test_arithmetic(&operands[..2], &operands[2..], result),
            Fi => {
                let estimate = self.single_magnitude(b);
                self.test_zone(estimate, 1..single(-126), Raises::Single(DIFFERENT));
                self.test_zone(
                    estimate,
                    single(-126)..single(-125),
                    Raises::Single(SINGLE_UNDERFLOW | DIFFERENT),
                );
                self.test_zone(estimate, SINGLE_INFINITY..TOP, Raises::Single(DIFFERENT));
            }
            Frest | Frsqest => {
                let magnitude = self.single_magnitude(a);
                self.test_zone(magnitude, 0..single(-126), Raises::DivideByZero);
            }
            Dfa | Dfs | Dfm | Dfma | Dfms | Dfnma | Dfnms => {
                operands.iter().for_each(|&operand| self.test_double(operand, SAFE_DOUBLES))
            }
            Frds => self.test_double(a, double(-126)..double(127)),
            Fesd => {
                let magnitude = self.single_magnitude(a);
                self.test_zone(magnitude, 1..single(-126), Raises::Double(DENORMAL));
                self.test_zone(
                    magnitude,
                    SINGLE_INFINITY + 1..SINGLE_INFINITY + (1 << 22),
                    Raises::Double(INVALID),
                );
                self.test_zone(magnitude, SINGLE_INFINITY + 1..TOP, Raises::Double(NAN));
            }
            _ => {}
        }
    }

    fn single_magnitude(&mut self, value: Value) -> Value {
        let value = self.ir.func.strip(Op::PositiveZero, value);
        self.ir.lanes_imm(Lanes::And, value, TOP - 1)
    }

    /// Tests single-precision arithmetic that adds `terms` to the product of `factors`.
    fn test_arithmetic(&mut self, factors: &[Value], terms: &[Value], result: Value) {
        let result = self.single_magnitude(result);
        let operands: Vec<Value> =
            factors.iter().chain(terms).map(|&value| self.single_magnitude(value)).collect();
        let is_coarse = matches!(self.flag_mode, FlagMode::Coarse(_));
        let different = if is_coarse { Raises::Any } else { Raises::Single(DIFFERENT) };
        for (n, &operand) in operands.iter().enumerate() {
            // An earlier result is a multiple of 2^-126, which is enough for a term.
            if n < factors.len() && is_coarse || !self.probing.flags.results.contains(&operand) {
                self.test_zone(operand, 1..if is_coarse { SAFE_SINGLE } else { single(-126) }, different);
            }
            self.test_zone(operand, SINGLE_INFINITY..TOP, different);
        }
        self.test_zone(result, SINGLE_INFINITY..TOP, different);
        self.probing.flags.results.insert(result);
        if is_coarse {
            return;
        }
        // An overflow gives the largest number. So does adding a little to that, which is the integer -1 in a slot
        // that the program does not use. Magnitudes are close to logarithms, so a sum stands for a product.
        let (addition, large) = if factors.is_empty() {
            (self.ir.lanes(Lanes::Min32, operands[0], operands[1]), single(100))
        } else {
            let [a, b] = [0, 1].map(|n| self.ir.shift(Shift::Shr32, operands[n], 1));
            (self.ir.lanes(Lanes::Add32, a, b), single(100) / 2 + single(0) / 2)
        };
        let is_large = self.ir.lanes_imm(Lanes::Gt32, addition, large);
        let is_largest = self.ir.lanes_imm(Lanes::Eq32, result, TOP - 1);
        let may_overflow = self.ir.lanes(Lanes::And, is_large, is_largest);
        self.add_mask(Raises::Single(SINGLE_OVERFLOW), may_overflow);
        // An underflow gives zero, and needs a small operand and no factor that is zero.
        let has_small = self.any_in_zone(&operands, single(-126)..SAFE_SINGLE);
        let is_zero = self.ir.lanes_imm(Lanes::Eq32, result, 0);
        let mut mask = self.ir.lanes(Lanes::And, is_zero, has_small);
        if !factors.is_empty() {
            let least = self.ir.lanes(Lanes::Min32, operands[0], operands[1]);
            let has_product = self.ir.lanes_imm(Lanes::Gt32, least, single(-126) - 1);
            mask = self.ir.lanes(Lanes::And, mask, has_product);
        }
        self.add_mask(Raises::Single(SINGLE_UNDERFLOW | DIFFERENT), mask);
    }

    /// Tests an operand that can raise no flag but inexact while it is zero or in `safe`.
    fn test_double(&mut self, value: Value, safe: Range<u32>) {
        let value = self.ir.func.strip(Op::DefaultNan, value);
        // The second word shows in the lowest bit of the first, which tells a denormal from zero, and a NaN from
        // infinity.
        let are_set = self.ir.lanes_imm(Lanes::MinU32, value, 1);
        let (first, second) =
            (self.ir.lanes_imm(Lanes::And, value, TOP - 1), self.ir.shift(Shift::Shl64, are_set, 32));
        let magnitude = self.ir.lanes(Lanes::Or, first, second);
        let (nans, quiet_nans) = (DOUBLE_INFINITY + 1, DOUBLE_INFINITY + (1 << 19));
        let zones: &[(Range<u32>, u32)] = match self.flag_mode {
            FlagMode::Coarse(_) => &[
                (1..safe.start, DENORMAL | UNDERFLOW | INEXACT),
                (safe.end..TOP, OVERFLOW | INEXACT | INVALID | NAN),
            ],
            _ => &[
                (1..double(-1022), DENORMAL),
                (double(-1022)..safe.start, UNDERFLOW | INEXACT),
                (safe.end..DOUBLE_INFINITY, OVERFLOW | INEXACT),
                (DOUBLE_INFINITY..quiet_nans, INVALID),
                (nans..TOP, NAN),
            ],
        };
        zones
            .iter()
            .for_each(|(zone, flags)| self.test_zone(magnitude, zone.clone(), Raises::Double(*flags)));
    }

    /// Comes after a double operation that rounds.
    pub(super) fn test_for_inexact(&mut self, kind: Float, [a, b, c]: [Value; 3], result: Value) {
        let [_, left, right, _] = self.request.spu.fpscr.value().words();
        match self.flag_mode {
            FlagMode::Skipped => return,
            FlagMode::Coarse(_) if left & right & INEXACT != 0 => {
                let every = self.ir.splat(u32::MAX);
                return self.add_mask(Raises::Double(INEXACT), every);
            }
            _ => {}
        }
        let ir = &mut self.ir;
        let [b, c] = match kind {
            Float::Sub => [ir.negate_doubles(b), c],
            Float::MulSub => [b, ir.negate_doubles(c)],
            _ => [b, c],
        };
        // In any mode, taking the larger term from a rounded sum is exact. So each list of errors is all zeros if
        // nothing was rounded off.
        let mut op = |kind, args: &[Value]| ir.pure(Op::Double(kind), args);
        let inexact = match kind {
            Float::Add | Float::Sub => {
                let rests = [op(Float::Sub, &[result, a]), op(Float::Sub, &[result, b])];
                let errors = [op(Float::Sub, &[rests[0], b]), op(Float::Sub, &[rests[1], a])];
                self.any_error(errors)
            }
            Float::Mul => {
                let error = op(Float::MulSub, &[a, b, result]);
                self.any_error([error])
            }
            Float::Narrow => {
                let widened = op(Float::Widen, &[result]);
                let error = op(Float::Sub, &[widened, a]);
                self.any_error([error])
            }
            _ => {
                // If the result is exact, taking the product from it leaves the term. If taking the term from it is
                // exact, that leaves the product only if the result is exact. The interpreter decides what remains.
                let (negated_term, product) =
                    (op(Float::MulSub, &[a, b, result]), op(Float::Sub, &[result, c]));
                let (term, sum) = (op(Float::Sub, &[result, product]), op(Float::Add, &[product, c]));
                let subtraction = [op(Float::Sub, &[term, c]), op(Float::Sub, &[sum, result])];
                let errors = [op(Float::Add, &[negated_term, c]), op(Float::MulSub, &[a, b, product])];
                let [wrong_term, wrong_product] = errors.map(|error| self.any_error([error]));
                let is_rounded = self.any_error(subtraction);
                let undecided = self.ir.lanes(Lanes::AndNot, wrong_term, is_rounded);
                self.add_mask(Raises::Double(INEXACT), undecided);
                self.ir.chain(is_rounded, [(Lanes::AndNot, wrong_product), (Lanes::Or, wrong_term)])
            }
        };
        let so_far = self.probing.flags.inexact;
        self.probing.flags.inexact =
            Some(so_far.map_or(inexact, |so_far| self.ir.lanes(Lanes::Or, so_far, inexact)));
    }

    /// A mask of the doubles in which one of `errors` is finite and not zero.
    fn any_error<const N: usize>(&mut self, errors: [Value; N]) -> Value {
        let magnitudes = errors.map(|error| self.ir.lanes_imm(Lanes::And, error, TOP - 1));
        self.any_in_zone(&magnitudes, 1..DOUBLE_INFINITY)
    }

    fn any_in_zone(&mut self, magnitudes: &[Value], zone: Range<u32>) -> Value {
        let first = self.include(None, magnitudes[0], &zone);
        let summary =
            magnitudes[1..].iter().fold(first, |so_far, &next| self.include(Some(so_far), next, &zone));
        self.mask_of(summary, &zone)
    }

    fn test_zone(&mut self, magnitude: Value, zone: Range<u32>, raises: Raises) {
        let misses = |constant: Quad| !constant.words().iter().any(|word| zone.contains(word));
        if self.ir.func.as_vector(magnitude).is_some_and(misses)
            || !self.probing.flags.tested.insert((magnitude, zone.clone(), raises))
        {
            return;
        }
        let zones = &mut self.probing.flags.zones;
        let so_far =
            zones.iter().position(|other| (&other.0, other.1) == (&zone, raises)).map(|n| zones.remove(n).2);
        let summary = self.include(so_far, magnitude, &zone);
        self.probing.flags.zones.push((zone, raises, summary));
    }

    /// Adds a magnitude to a summary, from which [`Self::mask_of`] tells whether any was in the zone. That is their
    /// maximum, or else their minimum once the zone has been moved to the bottom of the signed range.
    fn include(&mut self, so_far: Option<Value>, magnitude: Value, zone: &Range<u32>) -> Value {
        let (combine, value) = match zone.end {
            TOP => (Lanes::Max32, magnitude),
            _ => (Lanes::Min32, self.ir.lanes_imm(Lanes::Add32, magnitude, TOP - zone.start)),
        };
        so_far.map_or(value, |so_far| self.ir.lanes(combine, so_far, value))
    }

    fn mask_of(&mut self, summary: Value, zone: &Range<u32>) -> Value {
        if zone.end == TOP {
            return self.ir.lanes_imm(Lanes::Gt32, summary, zone.start - 1);
        }
        let end = self.ir.splat(TOP + (zone.end - zone.start));
        self.ir.lanes(Lanes::Gt32, end, summary)
    }

    fn add_mask(&mut self, raises: Raises, mask: Value) {
        match self.probing.flags.masks.iter_mut().find(|(other, _)| *other == raises) {
            Some((_, so_far)) => *so_far = self.ir.lanes(Lanes::Or, *so_far, mask),
            None => self.probing.flags.masks.push((raises, mask)),
        }
    }

    /// Exits if the floats since the last side effect could have raised a flag that is clear.
    pub(super) fn guard_flags(&mut self) {
        let (FlagMode::Coarse(speculation) | FlagMode::Fine(speculation)) = self.flag_mode else { return };
        for (zone, raises, summary) in std::mem::take(&mut self.probing.flags.zones) {
            let mask = self.mask_of(summary, &zone);
            self.add_mask(raises, mask);
        }
        let (masks, inexact) =
            (std::mem::take(&mut self.probing.flags.masks), self.probing.flags.inexact.take());
        if masks.is_empty() && inexact.is_none() {
            return;
        }
        let needs_fpscr = inexact.is_some() || masks.iter().any(|&(raises, _)| raises != Raises::Any);
        let fpscr = if needs_fpscr { self.ir.append(Op::ReadFpscr, &[]) } else { Value::NONE };
        let mut new = self.ir.splat(0);
        for (raises, mask) in masks {
            // Each slot's flags, and the words of the FPSCR that hold them, numbered as the host does.
            let (flags, words) = match raises {
                Raises::Any => {
                    new = self.ir.lanes(Lanes::Or, new, mask);
                    continue;
                }
                Raises::Single(flags) => ([flags; 4], [0, 1, 2, 3]),
                Raises::DivideByZero => (DIVIDE_BY_ZERO, [0; 4]),
                Raises::Double(flags) => ([flags, 0, flags, 0], [0, 1, 2, 2]),
            };
            let (flags, set) = (
                self.ir.func.vector(Quad::from_words(flags)),
                self.ir.permute(fpscr, fpscr, word_map(words)),
            );
            let clear = self.ir.lanes(Lanes::AndNot, set, flags);
            let raised = self.ir.lanes(Lanes::And, clear, mask);
            new = self.ir.lanes(Lanes::Or, new, raised);
        }
        let exit = self.rollback_exit(Some(speculation));
        self.ir.append(Op::ExitIfAnyBit(exit), &[new, new]);
        if let Some(inexact) = inexact {
            let flags = self.ir.func.vector(Quad::from_words([0, INEXACT, INEXACT, 0]));
            let slices = self.ir.permute(inexact, inexact, word_map([0, 1, 3, 3]));
            let raised = self.ir.chain(slices, [(Lanes::And, flags), (Lanes::Or, fpscr)]);
            self.ir.append(Op::WriteFpscr, &[raised]);
        }
        self.has_checkpoint = false;
    }
}
