//! The host-float arithmetic against plain definitions, and the flags and modes case by case.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed};
use rustc_apfloat::Round;

use super::fpscr::{
    DENORMAL, DIFFERENT, Fpscr, INEXACT, INVALID, NAN, OVERFLOW, SINGLE_OVERFLOW, SINGLE_UNDERFLOW, Slice,
    UNDERFLOW,
};
use super::{double, estimate, single, soft};
use crate::Quad;
use crate::quad::lanes::splat;

/// Single precision as the manual defines it: an exact number, truncated to 24 bits.
mod plain {
    use super::{DIFFERENT, SINGLE_OVERFLOW, SINGLE_UNDERFLOW};

    /// An integer, and the power of two that it is multiplied by.
    pub(super) type Exact = (i128, i32);

    pub(super) fn value(x: u32) -> Exact {
        let field = (x >> 23 & 255) as i32;
        let digits = if field == 0 { 0 } else { i128::from(x & 0x7f_ffff | 1 << 23) };
        (if x >> 31 == 1 { -digits } else { digits }, field - 150)
    }

    pub(super) fn product(a: Exact, b: Exact) -> Exact {
        (a.0 * b.0, a.1 + b.1)
    }

    pub(super) fn sum(a: Exact, b: Exact) -> Exact {
        let (high, low) = if b.0 == 0 || (a.0 != 0 && a.1 >= b.1) { (a, b) } else { (b, a) };
        // A term of 48 bits that lies 76 places down is below every bit kept, however much lower it is.
        let gap = (high.1 - low.1).clamp(0, 76);
        ((high.0 << gap) + low.0, high.1 - gap)
    }

    pub(super) fn truncate((digits, power): Exact, operands: &[u32]) -> (u32, u32) {
        let differs_from_ieee = |&x: &u32| x << 1 != 0 && matches!(x >> 23 & 255, 0 | 255);
        let flags = if operands.iter().any(differs_from_ieee) { DIFFERENT } else { 0 };
        let (sign, magnitude) = (u32::from(digits < 0) << 31, digits.unsigned_abs());
        let Some(top) = magnitude.checked_ilog2() else { return (0, flags) };
        let fraction = (magnitude << (127 - top) >> 104) as u32 & 0x7f_ffff;
        match top as i32 + power + 127 {
            ..=0 => (0, SINGLE_UNDERFLOW | DIFFERENT),
            256.. => (sign | 0x7fff_ffff, SINGLE_OVERFLOW | DIFFERENT),
            field => (sign | (field as u32) << 23 | fraction, flags | u32::from(field == 255)),
        }
    }
}

/// Numbers of a format, mostly with few or many bits set and with exponents that meet or are extreme.
fn numbers(exponent_bits: u32, fraction_bits: u32) -> impl Strategy<Value = u64> + Clone {
    let (top, ones) = ((1u64 << exponent_bits) - 1, (1u64 << fraction_bits) - 1);
    let near = |centre: u64, reach: u64| centre - reach..=centre + reach;
    let exponent = prop_oneof![
        near(top / 2, 2),
        near(top / 2, fraction_bits.into()),
        near(top / 4, 2),
        near(top / 4 * 3, 2),
        0..3u64,
        near(top - 1, 1),
        0..=top
    ];
    let digits = prop_oneof![0..=ones, Just(ones), 0..4u64];
    (any::<bool>(), exponent, digits, 0..=2 * fraction_bits).prop_map(
        move |(negative, exponent, digits, shift)| {
            let fraction = digits << shift.saturating_sub(fraction_bits) & ones;
            (u64::from(negative) << exponent_bits | exponent) << fraction_bits | fraction
        },
    )
}

fn singles() -> impl Strategy<Value = [u32; 4]> {
    prop::array::uniform4(numbers(8, 23).prop_map(|bits| bits as u32))
}

/// The result of `operation` and the FPSCR afterwards, from one that holds `before`.
fn with_fpscr(before: [u32; 4], operation: impl FnOnce(&mut Fpscr) -> Quad) -> (Quad, [u32; 4]) {
    let mut fpscr = Fpscr::new(Quad::from_words(before));
    (operation(&mut fpscr), fpscr.value().words())
}

#[track_caller]
fn assert_singles(operation: impl FnOnce(&mut Fpscr) -> Quad, expected: impl Fn(usize) -> (u32, u32)) {
    let slots: [_; 4] = std::array::from_fn(expected);
    assert_eq!(with_fpscr([0; 4], operation), (Quad::from_words(slots.map(|s| s.0)), slots.map(|s| s.1)));
}

fn assert_arithmetic(a: [u32; 4], b: [u32; 4], c: [u32; 4]) {
    use plain::{product, sum, truncate, value};
    let [qa, qb] = [a, b].map(Quad::from_words);
    let ab = |n: usize| product(value(a[n]), value(b[n]));
    assert_singles(|f| single::add(qa, qb, f), |n| truncate(sum(value(a[n]), value(b[n])), &[a[n], b[n]]));
    assert_singles(|f| single::multiply(qa, qb, f), |n| truncate(ab(n), &[a[n], b[n]]));
    let cancelling = std::array::from_fn(|n| truncate(ab(n), &[]).0 ^ c[n] & 1 ^ single::SIGN);
    for c in [c, cancelling] {
        let expected = |n| truncate(sum(ab(n), value(c[n])), &[a[n], b[n], c[n]]);
        assert_singles(|f| single::multiply_add(qa, qb, Quad::from_words(c), f), expected);
    }
}

/// The left double and its flags, which the right one must equal.
#[track_caller]
fn both_doubles(mode: u32, flags: u32, operation: impl FnOnce(&mut Fpscr) -> Quad) -> (u64, u32) {
    let (result, [_, left, right, _]) = with_fpscr([mode * 0x500, flags, flags, 0], operation);
    assert_eq!((result, left), (splat(result.bits() as u64), right));
    (result.bits() as u64, left)
}

proptest! {
    #![proptest_config(Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        // The default, ChaCha, is slow when not optimised.
        rng_algorithm: RngAlgorithm::XorShift,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn single_arithmetic_is_the_exact_result_truncated(a in singles(), b in singles(), c in singles()) {
        assert_arithmetic(a, b, c);
        // One slot that differs from IEEE sends all four down the slow path, so each slot is also tried alone.
        for n in 0..4 {
            assert_arithmetic([a[n]; 4], [b[n]; 4], [c[n]; 4]);
        }
    }

    #[test]
    fn conversions_and_interpolation_are_cut_alike(a in any::<[u32; 4]>(), b in singles(), scale in 0..128i32) {
        let (qa, qb, i8) = (Quad::from_words(a), Quad::from_words(b), (155 - scale) as u32);
        assert_singles(|f| single::from_unsigned(qa, i8, f), |n| plain::truncate((a[n].into(), -scale), &[]));
        assert_singles(|f| single::from_signed(qb, i8, f), |n| plain::truncate(((b[n] as i32).into(), -scale), &[]));
        assert_singles(|f| single::interpolate(qa, qb, f), |n| {
            let (digits, power) = plain::value(b[n]);
            let magnitude = (digits.abs() >> 10 << 19) - (digits.abs() & 0x3ff) * i128::from(a[n] & 0x7ffff);
            plain::truncate((magnitude * digits.signum(), power - 9), &[b[n]])
        });
    }

    #[test]
    fn host_doubles_agree_with_software(
        operands in prop::array::uniform3(numbers(11, 52).prop_map(f64::from_bits)),
        cancel in any::<bool>(),
        flags in prop_oneof![Just(0), Just(INEXACT)],
    ) {
        let ordinary = |x: f64| if x.is_nan() || x.is_subnormal() { 0f64.copysign(x) } else { x };
        let [a, b, c] = operands.map(ordinary);
        let c = if cancel { ordinary(-a * b) } else { c };
        let software = |a, b, c| {
            let mut slice = Slice { rounding: Round::NearestTiesToEven, flags };
            let result = soft::multiply_add(a, b, c, &mut slice);
            (if result.is_nan() { DEFAULT_NAN } else { result.to_bits() }, slice.flags)
        };
        let [qa, qb, qc] = [a, b, c].map(|x| splat(x.to_bits()));
        assert_eq!(both_doubles(0, flags, |f| double::multiply_add(qa, qb, qc, f)), software(a, b, c));
        assert_eq!(both_doubles(0, flags, |f| double::add(qa, qc, f)), software(a, 1.0, c));
        assert_eq!(both_doubles(0, flags, |f| double::multiply(qa, qb, f)), software(a, b, -0.0));

        let mut slice = Slice { rounding: Round::NearestTiesToEven, flags };
        let single = u64::from(soft::to_single(a, &mut slice)) << 32;
        assert_eq!(both_doubles(0, flags, |f| double::round_to_single(qa, f)), (single, slice.flags));
    }
}

const DEFAULT_NAN: u64 = 0x7ff8 << 48;

/// `dfma` rounded to nearest, to zero, upward and downward.
#[track_caller]
fn assert_modes(operands: [f64; 3], expected: [(f64, u32); 4]) {
    let [a, b, c] = operands.map(|x| splat(x.to_bits()));
    let results = [0, 1, 2, 3].map(|mode| both_doubles(mode, 0, |f| double::multiply_add(a, b, c, f)));
    assert_eq!(results, expected.map(|(x, flags)| (x.to_bits(), flags)));
}

#[test]
fn singles_at_the_ends_of_the_range_are_cut_and_flagged() {
    let product =
        |a: u32, b: u32, expected| assert_singles(|f| single::multiply(splat(a), splat(b), f), |_| expected);
    product(0x0080_0000, 0x3f80_0000, (0x0080_0000, 0));
    product(0x0080_0000, 0x3f7f_ffff, (0, SINGLE_UNDERFLOW | DIFFERENT));
    product(0x7f00_0000, 0x4000_0000, (0x7f80_0000, DIFFERENT));
    product(0x7fff_ffff, 0x3f80_0000, (0x7fff_ffff, DIFFERENT));
    product(0xff00_0000, 0x4080_0000, (0xffff_ffff, SINGLE_OVERFLOW | DIFFERENT));
    product(0xbf80_0000, 0, (0, 0));
}

#[test]
fn doubles_round_in_each_mode() {
    let (above, below) = (1f64.next_up(), 1f64.next_down());
    assert_modes([1.0, 1.0, 1e-300], [1.0, 1.0, above, 1.0].map(|x| (x, INEXACT)));
    assert_modes([-1.0, 1.0, 1e-300], [-1.0, -below, -below, -1.0].map(|x| (x, INEXACT)));
    assert_modes([1.0, 1.0, -1.0], [0.0, 0.0, 0.0, -0.0].map(|x| (x, 0)));
    // Halfway between two doubles but for an addend far below even the wide format's last bit.
    let (tie_low, tie_high) = (1.5f64.next_up(), 1.5f64.next_up().next_up());
    assert_modes([1.5, above, -1e-300], [tie_low, tie_low, tie_high, tie_low].map(|x| (x, INEXACT)));
}

#[test]
fn overflow_is_flagged_even_when_the_result_is_finite() {
    let (max, infinity, both) = (f64::MAX, f64::INFINITY, OVERFLOW | INEXACT);
    assert_modes([max, 2.0, 0.0], [infinity, max, infinity, max].map(|x| (x, both)));
    assert_modes([max, 1.0, 1.0], [(max, INEXACT), (max, INEXACT), (infinity, both), (max, INEXACT)]);
    assert_modes([infinity, 1.0, 1.0], [(infinity, 0); 4]);
}

#[test]
fn underflow_is_inexact_and_tiny_before_rounding() {
    let (least, denormal) = (f64::MIN_POSITIVE, f64::MIN_POSITIVE.next_down());
    assert_modes([least, 0.5, 0.0], [(least / 2.0, 0); 4]);
    assert_modes(
        [least, -least, least],
        [least, denormal, least, denormal].map(|x| (x, UNDERFLOW | INEXACT)),
    );
}

#[test]
fn nans_and_denormal_operands_raise_their_flags() {
    let [quiet, signalling, nan] = [0xfff8 << 48 | 5, 0x7ff0 << 48 | 5, DEFAULT_NAN].map(f64::from_bits);
    let (infinity, denormal) = (f64::INFINITY, 1e-310);
    assert_modes([quiet, 1.0, 1.0], [(nan, NAN); 4]);
    assert_modes([1.0, 1.0, signalling], [(nan, NAN | INVALID); 4]);
    assert_modes([0.0, infinity, quiet], [(nan, NAN | INVALID); 4]);
    assert_modes([infinity, 1.0, -infinity], [(nan, INVALID); 4]);
    assert_modes([infinity, denormal, 1.0], [(nan, INVALID | DENORMAL); 4]);
    assert_modes([-denormal, 1e300, -0.0], [(-0.0, DENORMAL); 4]);
}

#[test]
fn each_double_has_its_own_mode_and_flags() {
    let (one, upward_left) = (splat(1f64.to_bits()), [0x800, 0, 0, 0]);
    let pair = |left: f64, right: f64| {
        Quad::from_bits(u128::from(left.to_bits()) << 64 | u128::from(right.to_bits()))
    };
    let sum = |addend| with_fpscr(upward_left, |f| double::add(one, addend, f));
    assert_eq!(sum(pair(1e-30, 1e-30)), (pair(1f64.next_up(), 1.0), [0x800, INEXACT, INEXACT, 0]));
    assert_eq!(sum(pair(1.0, 1e-310)), (pair(2.0, 1.0), [0x800, 0, DENORMAL, 0]));
}

#[test]
fn conversions_between_the_precisions_treat_singles_as_ieee() {
    let frds = |mode, x: f64| {
        let (result, flags) = both_doubles(mode, 0, |f| double::round_to_single(splat(x.to_bits()), f));
        (result.rotate_left(32), flags)
    };
    assert_eq!([frds(0, 0.1), frds(1, 0.1)], [(0x3dcc_cccd, INEXACT), (0x3dcc_cccc, INEXACT)]);
    assert_eq!([frds(0, 1e39), frds(3, 1e39)], [0x7f80_0000, 0x7f7f_ffff].map(|x| (x, OVERFLOW | INEXACT)));
    assert_eq!([frds(0, 1e-60), frds(2, 1e-60)], [0, 1].map(|x| (x, UNDERFLOW | INEXACT)));
    assert_eq!(frds(0, -1e-310), (0x8000_0000, DENORMAL));

    let fesd = |x: u32| both_doubles(0, 0, |f| double::extend_single(splat(x), f));
    assert_eq!(fesd(0x8000_0001), (1 << 63, DENORMAL));
    assert_eq!([fesd(0xffc0_0001), fesd(0x7f80_0001)], [(DEFAULT_NAN, NAN), (DEFAULT_NAN, NAN | INVALID)]);
}

#[test]
fn estimates_flag_only_division_by_zero() {
    let operands = Quad::from_words([0, 0x7fff_ffff, 0x8000_0001, 0x3f80_0000]);
    assert_eq!(with_fpscr([0; 4], |f| estimate::reciprocal(operands, f)).1, [0, 0, 0, 0xa00]);
    let operands = Quad::from_words([0xbf80_0000, 0, 0x0080_0000, 0]);
    assert_eq!(with_fpscr([0; 4], |f| estimate::reciprocal_root(operands, f)).1, [0, 0, 0, 0x500]);
}
