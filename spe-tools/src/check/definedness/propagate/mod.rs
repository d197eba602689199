//! The shadow of each instruction's result.
//!
//! Scalars travel with junk in their other lanes, and are stored by shuffling them into a quadword of memory. So
//! every rule keeps the lanes apart, and those that move or mask bits are exact.

use spe_isa::Op::*;
use spe_isa::{Format, Instruction, Op, Quad};

use super::bits::{
    Bits, any, between, equal, greater, lanewise, ones, product, sign_extended, splat, sum, upward,
};
use super::shadow::{Shadow, byte_mask, word};

const PREFERRED: u128 = (u32::MAX as u128) << 96;

/// A register or an immediate.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) bits: Bits,
    pub(super) shadow: Shadow,
}

impl Operand {
    pub(super) fn new(value: Quad, shadow: Shadow) -> Operand {
        Operand { bits: Bits { value: value.bits(), undefined: shadow.undefined }, shadow }
    }

    fn constant(value: u128) -> Operand {
        Operand { bits: Bits::constant(value), shadow: Shadow::DEFINED }
    }

    fn inverted(self) -> Operand {
        Operand { bits: self.bits.flipped(u128::MAX), ..self }
    }

    pub(super) fn preferred(self) -> Bits {
        self.bits.field(96, 32)
    }

    /// The shadow of a result whose `undefined` bits were computed from the preferred word.
    fn controlling(self, undefined: u128) -> Shadow {
        self.shadow.masked(PREFERRED).computed(undefined)
    }
}

/// The width in bits of the lanes that `op` works on.
fn lane_width(op: Op) -> u32 {
    match op {
        Andbi | Orbi | Xorbi | Ceqb | Ceqbi | Cgtb | Cgtbi | Clgtb | Clgtbi | Cntb | Avgb | Absdb | Fsmb
        | Gbb => 8,
        Ah | Ahi | Sfh | Sfhi | Andhi | Orhi | Xorhi | Ceqh | Ceqhi | Cgth | Cgthi | Clgth | Clgthi
        | Xsbh | Fsmh | Gbh | Shlh | Shlhi | Roth | Rothi | Rothm | Rothmi | Rotmah | Rotmahi => 16,
        Dfa | Dfs | Dfm | Dfma | Dfms | Dfnms | Dfnma | Dfceq | Dfcmeq | Dfcgt | Dfcmgt | Dftsv | Frds
        | Fesd | Xswd => 64,
        _ => 32,
    }
}

/// The shadow of what `instruction` gives, unless it is a load. For a halt, that is its condition. `register`
/// gives each operand.
pub(super) fn result(instruction: Instruction, register: impl Fn(usize) -> Operand) -> Shadow {
    let (op, width) = (instruction.op(), lane_width(instruction.op()));
    let a = register(instruction.ra());
    let b = match op.spec().format {
        Format::Ri10 => Operand::constant(splat(instruction.i10() as u128, width)),
        Format::Ri7 => Operand::constant(splat(instruction.i7() as u128, width)),
        _ => register(instruction.rb()),
    };
    // The third operand, of those instructions that have one.
    let c = register(if op.spec().format == Format::Rrr { instruction.rc() } else { instruction.rt() });
    let unary = |rule: &dyn Fn(Bits) -> u128| a.shadow.computed(lanewise(width, [a.bits], |[a]| rule(a)));
    let binary = |rule: &dyn Fn(Bits, Bits) -> u128| {
        (a.shadow | b.shadow).computed(lanewise(width, [a.bits, b.bits], |[a, b]| rule(a, b)))
    };
    let ternary = |rule: &dyn Fn(Bits, Bits, Bits) -> u128| {
        let undefined = lanewise(width, [a.bits, b.bits, c.bits], |[a, b, c]| rule(a, b, c));
        (a.shadow | b.shadow | c.shadow).computed(undefined)
    };
    let (lane, sign, zero, one) = (ones(width), 1 << (width - 1), Bits::constant(0), Bits::constant(1));
    let (low, high) = (|x: Bits| x.field(0, 16), |x: Bits| x.field(16, 16));
    let is_one_register = op.spec().format == Format::Rr && instruction.ra() == instruction.rb();

    match op {
        // These give a constant whatever the register holds.
        Xor | Eqv | Andc | Orc | Sf | Sfh | Ceq | Ceqh | Ceqb if is_one_register => Shadow::DEFINED,

        And | Andbi | Andhi | Andi | Nand => and(a, b),
        Andc => and(a, b.inverted()),
        Or | Orbi | Orhi | Ori | Nor => and(a.inverted(), b.inverted()),
        Orc => and(a.inverted(), b),
        Iohl => c.shadow.masked(!splat(instruction.i16() as u128 & 0xffff, 32)),
        Xor | Xorbi | Xorhi | Xori => xor(a, b),
        Eqv => xor(a, b.inverted()),
        Selb => {
            let may_differ = (a.bits.value ^ b.bits.value) | a.bits.undefined | b.bits.undefined;
            let chosen = c.shadow.computed(c.bits.undefined & may_differ);
            chosen | a.shadow.masked(!c.bits.min()) | b.shadow.masked(c.bits.max())
        }
        Shufb => shuffle(a, b, c),
        Xsbh | Xshw | Xswd => {
            let extended = lanewise(width, [a.bits], |[a]| sign_extended(a.undefined, width / 2));
            a.shadow.masked(splat(ones(width / 2), width)).moved(extended)
        }
        Shlh | Shlhi | Shl | Shli | Roth | Rothi | Rot | Roti | Rothm | Rothmi | Rotm | Rotmi | Rotmah
        | Rotmahi | Rotma | Rotmai => shift_lanes(op, width, a, b),
        Shlqbi | Shlqbii | Rotqbi | Rotqbii | Rotqmbi | Rotqmbii => shift_bits(op, a, b),
        Shlqby | Shlqbyi | Shlqbybi | Rotqby | Rotqbyi | Rotqbybi | Rotqmby | Rotqmbyi | Rotqmbybi => {
            shift_bytes(op, a, b)
        }

        // The bits below an addend's lowest 1 are only copied. Compilers add to a bit-field so, beside padding.
        A | Ai | Ah | Ahi => {
            let all = binary(&|a, b| sum(a, b, zero));
            all.masked(lanewise(width, [a.bits, b.bits], |[a, b]| upward(a.max()) & upward(b.max())))
                | (a.shadow | b.shadow).masked(all.undefined)
        }
        Sf | Sfi | Sfh | Sfhi => binary(&|a, b| sum(a.flipped(lane), b, one)),
        Cg => binary(&|a, b| sum(a, b, zero) >> 32),
        Bg => binary(&|a, b| sum(a.flipped(lane), b, one) >> 32),
        Addx => ternary(&|a, b, c| sum(a, b, c.field(0, 1))),
        Sfx => ternary(&|a, b, c| sum(a.flipped(lane), b, c.field(0, 1))),
        Cgx => ternary(&|a, b, c| sum(a, b, c.field(0, 1)) >> 32),
        Bgx => ternary(&|a, b, c| sum(a.flipped(lane), b, c.field(0, 1)) >> 32),
        Mpy | Mpyu | Mpyi | Mpyui => binary(&|a, b| product(low(a), low(b))),
        Mpyh => binary(&|a, b| product(high(a), low(b)) << 16),
        Mpys => binary(&|a, b| any(product(low(a), low(b)))),
        Mpyhh | Mpyhhu => binary(&|a, b| product(high(a), high(b))),
        Mpya => ternary(&|a, b, c| product(low(a), low(b)) | upward(c.undefined)),
        Mpyhha | Mpyhhau => ternary(&|a, b, c| product(high(a), high(b)) | upward(c.undefined)),
        Clz => unary(&|a| between((a.max() as u32).leading_zeros(), (a.min() as u32).leading_zeros())),
        Cntb => unary(&|a| between(a.min().count_ones(), a.max().count_ones())),
        Sumb => binary(&|a, b| any(b.undefined) << 16 | any(a.undefined) & 0xffff),

        Ceq | Ceqi | Ceqh | Ceqhi | Ceqb | Ceqbi | Heq | Heqi => binary(&equal),
        Clgt | Clgti | Clgth | Clgthi | Clgtb | Clgtbi | Hlgt | Hlgti => binary(&greater),
        Cgt | Cgti | Cgth | Cgthi | Cgtb | Cgtbi | Hgt | Hgti => {
            binary(&|a, b| greater(a.flipped(sign), b.flipped(sign)))
        }

        Fsm | Fsmh | Fsmb => {
            let expand = |bit: u32| (any(a.preferred().undefined >> bit & 1) & lane) << (bit * width);
            a.controlling((0..128 / width).map(expand).sum())
        }
        Gb | Gbh | Gbb => {
            let gather = |bit: u32| (a.bits.undefined >> (bit * width) & 1) << bit;
            a.shadow.computed((0..128 / width).map(gather).sum::<u128>() << 96)
        }
        Orx => {
            let or_words = |bits| u128::from((0..4).fold(0, |all, index| all | word(bits, index)));
            a.shadow.computed((or_words(a.bits.undefined) & !or_words(a.bits.min())) << 96)
        }
        Cbd | Chd | Cwd | Cdd | Cbx | Chx | Cwx | Cdx => {
            let offset = |x: Operand| x.controlling(any(x.preferred().undefined & 15));
            offset(a) | offset(b)
        }

        // Single precision has no NaN, so zero times anything is zero.
        Fm => binary(&float_product),
        Fma | Fms | Fnms => ternary(&|a, b, c| float_product(a, b) | any(c.undefined)),
        Dfma | Dfms | Dfnms | Dfnma => ternary(&|_, _, _| u128::MAX),
        Fa | Fs | Fi | Fceq | Fcmeq | Fcgt | Fcmgt | Dfa | Dfs | Dfm | Dfceq | Dfcmeq | Dfcgt | Dfcmgt
        | Avgb | Absdb => binary(&|_, _| u128::MAX),
        Frest | Frsqest | Csflt | Cflts | Cuflt | Cfltu | Dftsv => unary(&|_| u128::MAX),
        Frds => unary(&|_| u128::MAX << 32),
        Fesd => unary(&|a| any(a.undefined >> 32)),

        // Constants, links, and what channels give.
        _ => Shadow::DEFINED,
    }
}

/// A defined 0 hides the other operand's bit.
fn and(a: Operand, b: Operand) -> Shadow {
    a.shadow.masked(b.bits.max()) | b.shadow.masked(a.bits.max())
}

/// A defined 0 copies the other operand's bit.
fn xor(a: Operand, b: Operand) -> Shadow {
    let flipped = and(a, b);
    flipped.computed(flipped.undefined) | a.shadow | b.shadow
}

fn float_product(a: Bits, b: Bits) -> u128 {
    any(a.undefined | b.undefined) & any(a.max()) & any(b.max())
}

fn shuffle(a: Operand, b: Operand, control: Operand) -> Shadow {
    let selectors = control.bits.value.to_be_bytes();
    let copied = Shadow::gathered(|index| {
        let selector = usize::from(selectors[index]);
        let is_copy = selector & 0x80 == 0 && control.bits.undefined & byte_mask(index) == 0;
        is_copy.then_some((if selector & 16 == 0 { &a.shadow } else { &b.shadow }, selector & 15))
    });
    copied | control.shadow.computed(lanewise(8, [control.bits], |_| u128::MAX))
}

fn shift_lanes(op: Op, width: u32, a: Operand, counts: Operand) -> Shadow {
    let is_rotation = matches!(op, Roth | Rothi | Rot | Roti);
    let count_mask = if is_rotation { width - 1 } else { 2 * width - 1 };
    let shifted = lanewise(width, [a.bits, counts.bits], |[Bits { undefined, .. }, count]| {
        let (left, right) =
            (count.value as u32 & count_mask, (count.value as u32).wrapping_neg() & count_mask);
        match op {
            Shlh | Shlhi | Shl | Shli => undefined << left,
            Rothm | Rothmi | Rotm | Rotmi => undefined >> right,
            _ if is_rotation => undefined << left | undefined >> (width - left),
            _ => sign_extended(undefined, width) >> right,
        }
    });
    let unknown = lanewise(width, [counts.bits], |[count]| any(count.undefined & u128::from(count_mask)));
    counts.shadow.computed(unknown) | a.shadow.moved(shifted)
}

fn shift_bits(op: Op, a: Operand, count: Operand) -> Shadow {
    let (bits, undefined) = (count.preferred().value as u32, a.bits.undefined);
    let shifted = match op {
        Shlqbi | Shlqbii => undefined << (bits & 7),
        Rotqbi | Rotqbii => undefined.rotate_left(bits & 7),
        _ => undefined >> (bits.wrapping_neg() & 7),
    };
    count.controlling(any(count.preferred().undefined & 7)) | a.shadow.moved(shifted)
}

fn shift_bytes(op: Op, a: Operand, count: Operand) -> Shadow {
    let is_rotation = matches!(op, Rotqby | Rotqbyi | Rotqbybi);
    let counts_bits = matches!(op, Shlqbybi | Rotqbybi | Rotqmbybi);
    let bytes = count.preferred().field(if counts_bits { 3 } else { 0 }, if is_rotation { 4 } else { 5 });
    if bytes.undefined != 0 {
        return count.controlling(u128::MAX);
    }
    let bytes = bytes.value as usize;
    Shadow::gathered(|index| {
        let from = match op {
            Shlqby | Shlqbyi | Shlqbybi => index + bytes,
            _ if is_rotation => (index + bytes) % 16,
            _ => index.wrapping_sub(bytes.wrapping_neg() % 32),
        };
        (from < 16).then_some((&a.shadow, from))
    })
}

#[cfg(test)]
mod tests;
