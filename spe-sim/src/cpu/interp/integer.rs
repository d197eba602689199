//! Chapter 5: integer and logical instructions.

use spe_isa::Quad;
use spe_isa::internal::lanes::{Lane, compare, map, splat, zip, zip3};

use super::table::definitions;

definitions! {
    <H>(i, a, b, c, fpscr);
    Ah      => zip(a, b, u16::wrapping_add),
    Ahi     => map(a, |a: i16| a.wrapping_add(i.i10() as i16)),
    A       => zip(a, b, u32::wrapping_add),
    Ai      => map(a, |a: i32| a.wrapping_add(i.i10())),
    Sfh     => zip(b, a, u16::wrapping_sub),
    Sfhi    => map(a, |a| (i.i10() as i16).wrapping_sub(a)),
    Sf      => zip(b, a, u32::wrapping_sub),
    Sfi     => map(a, |a| i.i10().wrapping_sub(a)),

    // The carry is the lowest bit of RT. In a subtraction, 1 means that there was no borrow.
    Addx    => zip3(a, b, c, |a: u32, b, t| a.wrapping_add(b).wrapping_add(t & 1)),
    Cg      => zip(a, b, |a, b| carry(a, b, 0)),
    Cgx     => zip3(a, b, c, |a, b, t| carry(a, b, t & 1)),
    Sfx     => zip3(a, b, c, |a: u32, b, t| (!a).wrapping_add(b).wrapping_add(t & 1)),
    Bg      => zip(a, b, |a: u32, b| carry(!a, b, 1)),
    Bgx     => zip3(a, b, c, |a: u32, b, t| carry(!a, b, t & 1)),

    Mpy     => zip(a, b, |a, b| low(a) * low(b)),
    Mpyu    => zip(a, b, |a: u32, b| (a & 0xffff) * (b & 0xffff)),
    Mpyi    => map(a, |a| low(a) * i.i10()),
    Mpyui   => map(a, |a: u32| (a & 0xffff) * (i.i10() as u32 & 0xffff)),
    Mpya    => zip3(a, b, c, |a, b, c| (low(a) * low(b)).wrapping_add(c)),
    Mpyh    => zip(a, b, |a: i32, b| ((a >> 16) * low(b)) << 16),
    Mpys    => zip(a, b, |a, b| (low(a) * low(b)) >> 16),
    Mpyhh   => zip(a, b, |a: i32, b| (a >> 16) * (b >> 16)),
    Mpyhha  => zip3(a, b, c, |a: i32, b, t| ((a >> 16) * (b >> 16)).wrapping_add(t)),
    Mpyhhu  => zip(a, b, |a: u32, b| (a >> 16) * (b >> 16)),
    Mpyhhau => zip3(a, b, c, |a: u32, b, t| ((a >> 16) * (b >> 16)).wrapping_add(t)),

    Clz     => map(a, u32::leading_zeros),
    Cntb    => map(a, |a: u8| a.count_ones() as u8),
    Fsmb    => byte_mask(a.preferred()),
    Fsmh    => compare(splat(a.preferred() as u16), HALFWORD_BITS, |bits: u16, own| bits & own != 0),
    Fsm     => compare(splat(a.preferred()), WORD_BITS, |bits: u32, own| bits & own != 0),
    Gbb     => gather::<u8>(a),
    Gbh     => gather::<u16>(a),
    Gb      => gather::<u32>(a),
    Avgb    => zip(a, b, |a: u8, b| (u16::from(a) + u16::from(b)).div_ceil(2) as u8),
    Absdb   => zip(a, b, u8::abs_diff),
    Sumb    => zip(a, b, |a, b| byte_sum(b) << 16 | byte_sum(a)),
    Xsbh    => map(a, |a: i16| (a as i8).into()),
    Xshw    => map(a, low),
    Xswd    => map(a, |a: i64| (a as i32).into()),

    And     => zip(a, b, |a: u32, b| a & b),
    Andc    => zip(a, b, |a: u32, b| a & !b),
    Andbi   => map(a, |a: i8| a & i.i10() as i8),
    Andhi   => map(a, |a: i16| a & i.i10() as i16),
    Andi    => map(a, |a: i32| a & i.i10()),
    Or      => zip(a, b, |a: u32, b| a | b),
    Orc     => zip(a, b, |a: u32, b| a | !b),
    Orbi    => map(a, |a: i8| a | i.i10() as i8),
    Orhi    => map(a, |a: i16| a | i.i10() as i16),
    Ori     => map(a, |a: i32| a | i.i10()),
    Orx     => Quad::from_preferred(a.words().into_iter().fold(0, |all, word| all | word)),
    Xor     => zip(a, b, |a: u32, b| a ^ b),
    Xorbi   => map(a, |a: i8| a ^ i.i10() as i8),
    Xorhi   => map(a, |a: i16| a ^ i.i10() as i16),
    Xori    => map(a, |a: i32| a ^ i.i10()),
    Nand    => zip(a, b, |a: u32, b| !(a & b)),
    Nor     => zip(a, b, |a: u32, b| !(a | b)),
    Eqv     => zip(a, b, |a: u32, b| !(a ^ b)),
    Selb    => zip3(a, b, c, |a: u32, b, c| a & !c | b & c),
    Shufb   => H::shuffle(a, b, c),
}

// For each element, the bit of the operand of `fsmh` or `fsm` that selects it.
const HALFWORD_BITS: Quad = Quad::from_bits(0x0080_0040_0020_0010_0008_0004_0002_0001);
const WORD_BITS: Quad = Quad::from_words([8, 4, 2, 1]);

/// A byte of ones for each of the low 16 bits of `bits` that is set.
#[inline(always)]
pub(super) fn byte_mask(bits: u32) -> Quad {
    let shifts = Quad::from_words([12, 8, 4, 0]);
    let digits = map(shifts, |shift: u32| (bits >> shift & 15) * 0x0101_0101);
    compare(digits, splat(0x0804_0201u32), |digit: u8, own| digit & own != 0)
}

/// The lowest bit of every element, side by side in the preferred slot.
#[inline(always)]
fn gather<T: Lane>(a: Quad) -> Quad {
    let lowest_bit = |n| (a.bits() >> (n * 128 / T::COUNT)) as u32 & 1;
    Quad::from_preferred((0..T::COUNT).map(|n| lowest_bit(n) << n).sum())
}

/// The carry out of `a + b + carry_in`.
#[inline(always)]
fn carry(a: u32, b: u32, carry_in: u32) -> u32 {
    ((u64::from(a) + u64::from(b) + u64::from(carry_in)) >> 32) as u32
}

/// The low halfword, sign-extended.
#[inline(always)]
fn low(word: i32) -> i32 {
    (word as i16).into()
}

#[inline(always)]
fn byte_sum(word: u32) -> u32 {
    word.to_ne_bytes().into_iter().map(u32::from).sum()
}
