//! Every operation on floats. The SPU's own arithmetic is that of `spe-isa`; the rest must be exact.

use std::cmp::Ordering;

use num_bigint::BigInt;
use spe_isa::Quad;
use spe_isa::internal::{Fpscr, double, single};

use crate::integer_operations::{WIDTHS, bitcast};
use crate::operations::{Operation, check};
use crate::seeds;
use crate::values::{Type, power, small};

type Rounding = fn(f64) -> f64;

fn quad(of: Type, lane: &BigInt) -> Quad {
    Quad::from_bits(u128::from(small(lane)) << (128 - of.bits))
}

fn first_lane(of: Type, quad: Quad) -> BigInt {
    (quad.bits() >> (128 - of.bits)).into()
}

/// The number that a float stands for. A double holds every single.
fn number(of: Type, lane: &BigInt) -> f64 {
    let bits = small(lane);
    match (of.bits, bits >> 23 & 0xff) {
        (64, _) => f64::from_bits(bits),
        (_, 0) => f64::from_bits(bits >> 31 << 63),
        _ => f64::from_bits((bits >> 31 << 63) | (((bits & 0x7fff_ffff) << 29) + ((1023 - 127) << 52))),
    }
}

/// A double for which the result is exact or nearly so, as the type has it. A single is truncated and saturates.
fn encode(of: Type, number: f64) -> BigInt {
    let bits = number.to_bits();
    match ((bits << 1 >> 30) as i64 - ((1023 - 127) << 23)).min(0x7fff_ffff) {
        _ if of.bits == 64 => bits.into(),
        ..0x80_0000 => 0.into(),
        magnitude => (bits >> 63 << 31 | magnitude as u64).into(),
    }
}

fn integer_part(number: f64) -> BigInt {
    format!("{:.0}", number.trunc()).parse().unwrap()
}

fn instructions(of: Type) -> Vec<Operation> {
    let (is_single, mut all) = (of.bits == 32, Vec::new());
    let [add, multiply] =
        if is_single { [single::add, single::multiply] } else { [double::add, double::multiply] };
    let fused = if is_single { single::multiply_add } else { double::multiply_add };
    let flip = move |lane: &BigInt| lane ^ power(of.bits - 1);
    for (name, operation, negates) in [("fadd", add, false), ("fsub", add, true), ("fmul", multiply, false)] {
        all.push(Operation::by_lanes(&[of, of], of, format!("%r = {name} {of} %a, %b"), move |v| {
            let b = if negates { flip(&v[1]) } else { v[1].clone() };
            first_lane(of, operation(quad(of, &v[0]), quad(of, &b), &mut Fpscr::default()))
        }));
    }
    for (negated, name) in ["%a", "%b", "%c", "none"].into_iter().enumerate() {
        let call = format!("%r = call {of} @llvm.fma({of} %a, {of} %b, {of} %c)");
        let ir =
            if negated < 3 { format!("%n = fneg {of} {name}\n{}", call.replace(name, "%n")) } else { call };
        all.push(Operation::by_lanes(&[of; 3], of, ir, move |v| {
            let [a, b, c] = [0, 1, 2]
                .map(|index| quad(of, &if index == negated { flip(&v[index]) } else { v[index].clone() }));
            first_lane(of, fused(a, b, c, &mut Fpscr::default()))
        }));
    }
    let other = Type { bits: 96 - of.bits, ..of };
    let (name, convert) = if is_single {
        ("fpext", double::extend_single as fn(_, &mut _) -> _)
    } else {
        ("fptrunc", double::round_to_single as _)
    };
    let ir = format!("%r = {name} {of} %a to {other}");
    all.push(Operation::by_lanes(&[of], other, ir, move |v| {
        first_lane(other, convert(quad(of, &v[0]), &mut Fpscr::default()))
    }));
    all.push(Operation::by_lanes(&[of], of, format!("%r = call {of} @llvm.fabs({of} %a)"), move |v| {
        &v[0] % power(of.bits - 1)
    }));
    let copy_sign = move |v: &[BigInt]| (&v[0] % power(of.bits - 1)) | (&v[1] & power(of.bits - 1));
    all.push(Operation::by_lanes(
        &[of, of],
        of,
        format!("%r = call {of} @llvm.copysign({of} %a, {of} %b)"),
        copy_sign,
    ));
    all.push(bitcast(of, of.with_bits(of.bits)));
    all
}

/// A quotient or root of singles is never so near a single that rounding it to a double would reach that.
fn division_and_root(of: Type) -> Vec<Operation> {
    let is_single = of.bits == 32;
    let divide = move |v: &[BigInt]| match [0, 1].map(|index| number(of, &v[index])) {
        [0.0, _] if is_single => encode(of, 0.0),
        [a, b] => encode(of, a / b),
    };
    let root = move |v: &[BigInt]| {
        encode(of, if is_single { number(of, &v[0]).abs().sqrt() } else { number(of, &v[0]).sqrt() })
    };
    vec![
        Operation::by_lanes(&[of, of], of, format!("%r = fdiv {of} %a, %b"), divide),
        Operation::by_lanes(&[of], of, format!("%r = call {of} @llvm.sqrt({of} %a)"), root),
    ]
}

fn functions(of: Type) -> Vec<Operation> {
    let mut all = division_and_root(of);
    // The runtime passes singles through doubles, whose conversions have zeros with a sign and no extended range.
    let via_double = move |operands: &[f64], result: f64| match of.bits {
        32 => operands.iter().chain([&result]).all(|&it| (it as f32).is_normal()).then(|| encode(of, result)),
        _ => Some(encode(of, result)),
    };
    let roundings: [(_, Rounding); 5] = [
        ("floor", f64::floor),
        ("ceil", f64::ceil),
        ("trunc", f64::trunc),
        ("round", f64::round),
        ("roundeven", f64::round_ties_even),
    ];
    for (name, round) in roundings {
        let evaluate = move |v: &[BigInt]| via_double(&[number(of, &v[0])], round(number(of, &v[0])));
        all.push(Operation::by_lanes(&[of], of, format!("%r = call {of} @llvm.{name}({of} %a)"), evaluate));
    }
    all.push(Operation::by_lanes(&[of, of], of, format!("%r = frem {of} %a, %b"), move |v| {
        let [a, b] = [0, 1].map(|index| number(of, &v[index]));
        via_double(&[a, b], a % b)
    }));
    for (name, wanted, nan_wins) in [
        ("minnum", Ordering::Less, false),
        ("maxnum", Ordering::Greater, false),
        ("minimum", Ordering::Less, true),
        ("maximum", Ordering::Greater, true),
    ] {
        all.push(Operation::by_lanes(
            &[of, of],
            of,
            format!("%r = call {of} @llvm.{name}({of} %a, {of} %b)"),
            move |v| {
                let [a, b] = [0, 1].map(|index| number(of, &v[index]));
                let is_first =
                    if a.is_nan() || b.is_nan() { a.is_nan() == nan_wins } else { a.total_cmp(&b) == wanted };
                (of.bits == 64 || a != 0.0 || b != 0.0).then(|| v[usize::from(!is_first)].clone())
            },
        ));
    }
    all
}

fn comparisons(of: Type) -> Vec<Operation> {
    let (mut all, mask) = (Vec::new(), of.with_bits(1));
    let names = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
        "une", "true",
    ];
    for (outcomes, name) in names.into_iter().enumerate() {
        all.push(Operation::by_lanes(&[of, of], mask, format!("%r = fcmp {name} {of} %a, %b"), move |v| {
            let order = number(of, &v[0]).partial_cmp(&number(of, &v[1]));
            BigInt::from(outcomes >> order.map_or(3, |order| (order as i8).rem_euclid(3)))
        }));
    }
    for class in 0..10 {
        all.push(Operation::by_lanes(
            &[of],
            mask,
            format!("%r = call {mask} @llvm.is.fpclass({of} %a, i32 {})", 1 << class),
            move |v| {
                let a = number(of, &v[0]);
                let size = [a.is_infinite(), a.is_normal(), a.is_subnormal(), true]
                    .iter()
                    .position(|&it| it)
                    .unwrap();
                let actual = if a.is_nan() {
                    v[0].bit(51).into()
                } else if a.is_sign_negative() {
                    2 + size
                } else {
                    9 - size
                };
                BigInt::from(actual == class)
            },
        ));
    }
    all
}

fn conversions(of: Type) -> Vec<Operation> {
    let mut all = Vec::new();
    for (integer, (sign, is_signed)) in
        WIDTHS.into_iter().flat_map(|bits| [("u", false), ("s", true)].map(|it| (of.with_bits(bits), it)))
    {
        all.push(Operation::by_lanes(
            &[of],
            integer,
            format!("%r = fpto{sign}i {of} %a to {integer}"),
            move |v| {
                let whole = Some(number(of, &v[0])).filter(|it| it.is_finite()).map(integer_part);
                whole.filter(|whole| integer.saturate(whole.clone(), is_signed) == *whole)
            },
        ));
        all.push(Operation::by_lanes(
            &[of],
            integer,
            format!("%r = call {integer} @llvm.fpto{sign}i.sat({of} %a)"),
            move |v| {
                let a = number(of, &v[0]);
                integer.saturate(
                    if a.is_nan() { 0.into() } else { integer_part(a.clamp(f64::MIN, f64::MAX)) },
                    is_signed,
                )
            },
        ));
        all.push(Operation::by_lanes(
            &[integer],
            of,
            format!("%r = {sign}itofp {integer} %a to {of}"),
            move |v| {
                let a = integer.number(&v[0], is_signed);
                let dropped =
                    if of.bits == 32 { power(a.bits().saturating_sub(24) as u32) } else { 1.into() };
                encode(of, (&a / &dropped * dropped).to_string().parse().unwrap())
            },
        ));
    }
    all
}

fn check_shapes(bits: u32, counts: [u32; 3]) {
    for (seed, count) in seeds(0..1).flat_map(|seed| counts.map(|count| (seed, count))) {
        let of = Type { bits, count, is_float: true };
        check(&[instructions(of), functions(of), comparisons(of), conversions(of)].concat(), seed);
    }
}

#[test]
fn singles() {
    check_shapes(32, [1, 4, 5]);
}

#[test]
fn doubles() {
    check_shapes(64, [1, 2, 3]);
}

#[test]
fn quotients_and_roots_are_exact() {
    for (seed, bits) in seeds(0..6).flat_map(|seed| [(seed, 32), (seed, 64)]) {
        check(&division_and_root(Type { bits, count: 1024 / bits, is_float: true }), seed);
    }
}
