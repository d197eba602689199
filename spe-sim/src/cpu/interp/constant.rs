//! Chapter 4: instructions that form constants.

use spe_isa::internal::lanes::{map, splat};

use super::integer::byte_mask;
use super::table::definitions;

definitions! {
    <H>(i, a, b, c, fpscr);
    Ilh   => splat(i.i16() as i16),
    Ilhu  => splat(i.i16() << 16),
    Il    => splat(i.i16()),
    Ila   => splat(i.i18()),
    Iohl  => map(c, |t: i32| t | i.i16() & 0xffff),
    Fsmbi => byte_mask(i.i16() as u32),
    // Cell defines no special-purpose register.
    Mfspr => Quad::ZERO,
}
