//! `frest` and `frsqest`, from the tables of the PS3's Cell.
//!
//! An estimate's fraction holds a 13-bit base and a 10-bit step, between which `fi` interpolates.

use super::Fpscr;
use super::single::{EXPONENT, SIGN};
use crate::Quad;
use crate::quad::lanes::{compare, map};

/// The fraction of `frest` of `x`, by `(x >> 18) & 31`.
pub static RECIPROCAL: [u32; 32] = [
    0x7ffbe0, 0x7f87a6, 0x70ef72, 0x708b40, 0x638b12, 0x633aea, 0x5792c4, 0x574aa0, 0x4cca7e, 0x4c9262,
    0x430a44, 0x42d62a, 0x3a2e12, 0x39fdfa, 0x3215e4, 0x31f1d2, 0x2aa9be, 0x2a85ac, 0x23d59a, 0x23bd8e,
    0x1d8576, 0x1d8576, 0x17ad5a, 0x17ad5a, 0x124543, 0x124543, 0x0d392d, 0x0d392d, 0x08851a, 0x08851a,
    0x041d07, 0x041d07,
];

/// The fraction of `frsqest` of `x`, by `(x >> 18) & 63`.
pub static RECIPROCAL_ROOT: [u32; 64] = [
    0x350160, 0x34e954, 0x2f993d, 0x2f993d, 0x2aa523, 0x2aa523, 0x26190d, 0x26190d, 0x21e4f9, 0x21e4f9,
    0x1e00e9, 0x1e00e9, 0x1a5cd9, 0x1a5cd9, 0x16f8cb, 0x16f8cb, 0x13ccc0, 0x13ccc0, 0x10ccb3, 0x10ccb3,
    0x0e00aa, 0x0e00aa, 0x0b58a1, 0x0b58a1, 0x08d498, 0x08d498, 0x067491, 0x067491, 0x043089, 0x043089,
    0x020c83, 0x020c83, 0x7ffdf4, 0x7fd1de, 0x7859c8, 0x783dba, 0x71559c, 0x71559c, 0x6ae57c, 0x6ae57c,
    0x64f561, 0x64f561, 0x5f7149, 0x5f7149, 0x5a4d33, 0x5a4d33, 0x55811f, 0x55811f, 0x51050f, 0x51050f,
    0x4cc8fe, 0x4cc8fe, 0x48d0f0, 0x48d0f0, 0x4510e4, 0x4510e4, 0x4180d7, 0x4180d7, 0x3e24cc, 0x3e24cc,
    0x3af4c3, 0x3af4c3, 0x37e8ba, 0x37e8ba,
];

/// `frest`.
#[inline]
pub fn reciprocal(a: Quad, fpscr: &mut Fpscr) -> Quad {
    estimate(a, fpscr, |e| 253u32.saturating_sub(e), |x| x & SIGN | RECIPROCAL[x as usize >> 18 & 31])
}

/// `frsqest`.
#[inline]
pub fn reciprocal_root(a: Quad, fpscr: &mut Fpscr) -> Quad {
    estimate(a, fpscr, |e| 190 - e.div_ceil(2), |x| RECIPROCAL_ROOT[x as usize >> 18 & 63])
}

/// Joins the `exponent` for each operand's exponent field to the `rest` of its estimate.
#[inline(always)]
fn estimate(a: Quad, fpscr: &mut Fpscr, exponent: impl Fn(u32) -> u32, rest: impl Fn(u32) -> u32) -> Quad {
    fpscr.raise_divide_by_zero(compare(a, a, |x: u32, _| x & EXPONENT == 0));
    map(a, |x| match (x & EXPONENT) >> 23 {
        0 => rest(x) | EXPONENT,
        field => rest(x) | exponent(field) << 23,
    })
}
