//! Chapter 7, first part: integer compares. An immediate is sign-extended or cut to the element's width.

use spe_isa::internal::lanes::{compare, splat};

use super::table::definitions;

definitions! {
    <H>(i, a, b, c, fpscr);
    Ceqb   => compare(a, b, |a: u8, b| a == b),
    Ceqbi  => compare(a, splat(i.i10() as u8), |a: u8, b| a == b),
    Ceqh   => compare(a, b, |a: u16, b| a == b),
    Ceqhi  => compare(a, splat(i.i10() as u16), |a: u16, b| a == b),
    Ceq    => compare(a, b, |a: u32, b| a == b),
    Ceqi   => compare(a, splat(i.i10()), |a: u32, b| a == b),
    Cgtb   => compare(a, b, |a: i8, b| a > b),
    Cgtbi  => compare(a, splat(i.i10() as i8), |a: i8, b| a > b),
    Cgth   => compare(a, b, |a: i16, b| a > b),
    Cgthi  => compare(a, splat(i.i10() as i16), |a: i16, b| a > b),
    Cgt    => compare(a, b, |a: i32, b| a > b),
    Cgti   => compare(a, splat(i.i10()), |a: i32, b| a > b),
    Clgtb  => compare(a, b, |a: u8, b| a > b),
    Clgtbi => compare(a, splat(i.i10() as u8), |a: u8, b| a > b),
    Clgth  => compare(a, b, |a: u16, b| a > b),
    Clgthi => compare(a, splat(i.i10() as u16), |a: u16, b| a > b),
    Clgt   => compare(a, b, |a: u32, b| a > b),
    Clgti  => compare(a, splat(i.i10()), |a: u32, b| a > b),
}
