//! Chapter 6: shifts and rotates. The "rotate and mask" forms shift right by the negated count.

use spe_isa::internal::lanes::{map, zip};

use super::table::definitions;

definitions! {
    <H>(i, a, b, c, fpscr);
    Shlh      => zip(a, b, shlh),
    Shlhi     => map(a, |a| shlh(a, i.i7() as u16)),
    Shl       => zip(a, b, shl),
    Shli      => map(a, |a| shl(a, i.i7() as u32)),
    Shlqbi    => Quad::from_bits(a.bits() << (b.preferred() & 7)),
    Shlqbii   => Quad::from_bits(a.bits() << (i.i7() & 7)),
    Shlqby    => H::shift_bytes_left(a, b.preferred()),
    Shlqbyi   => H::shift_bytes_left(a, i.i7() as u32),
    Shlqbybi  => H::shift_bytes_left(a, b.preferred() >> 3),

    Roth      => zip(a, b, |a: u16, b| a.rotate_left(b.into())),
    Rothi     => map(a, |a: u16| a.rotate_left(i.i7() as u32)),
    Rot       => zip(a, b, u32::rotate_left),
    Roti      => map(a, |a: u32| a.rotate_left(i.i7() as u32)),
    Rotqby    => H::rotate_bytes(a, b.preferred()),
    Rotqbyi   => H::rotate_bytes(a, i.i7() as u32),
    Rotqbybi  => H::rotate_bytes(a, b.preferred() >> 3),
    Rotqbi    => Quad::from_bits(a.bits().rotate_left(b.preferred() & 7)),
    Rotqbii   => Quad::from_bits(a.bits().rotate_left(i.i7() as u32 & 7)),

    Rothm     => zip(a, b, rothm),
    Rothmi    => map(a, |a| rothm(a, i.i7() as u16)),
    Rotm      => zip(a, b, rotm),
    Rotmi     => map(a, |a| rotm(a, i.i7() as u32)),
    Rotqmby   => H::shift_bytes_right(a, b.preferred().wrapping_neg()),
    Rotqmbyi  => H::shift_bytes_right(a, -i.i7() as u32),
    Rotqmbybi => H::shift_bytes_right(a, (b.preferred() >> 3).wrapping_neg()),
    Rotqmbi   => Quad::from_bits(a.bits() >> (b.preferred().wrapping_neg() & 7)),
    Rotqmbii  => Quad::from_bits(a.bits() >> (-i.i7() & 7)),
    Rotmah    => zip(a, b, rotmah),
    Rotmahi   => map(a, |a| rotmah(a, i.i7() as i16)),
    Rotma     => zip(a, b, rotma),
    Rotmai    => map(a, |a| rotma(a, i.i7())),
}

// A count has one bit more than its element needs, so it can shift everything out.

#[inline(always)]
fn shlh(a: u16, count: u16) -> u16 {
    a.unbounded_shl((count & 31).into())
}

#[inline(always)]
fn shl(a: u32, count: u32) -> u32 {
    a.unbounded_shl(count & 63)
}

#[inline(always)]
fn rothm(a: u16, count: u16) -> u16 {
    a.unbounded_shr((count.wrapping_neg() & 31).into())
}

#[inline(always)]
fn rotm(a: u32, count: u32) -> u32 {
    a.unbounded_shr(count.wrapping_neg() & 63)
}

#[inline(always)]
fn rotmah(a: i16, count: i16) -> i16 {
    a >> (count.wrapping_neg() & 31).min(15)
}

#[inline(always)]
fn rotma(a: i32, count: i32) -> i32 {
    a >> (count.wrapping_neg() & 63).min(31)
}
