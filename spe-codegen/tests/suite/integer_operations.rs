//! Every operation on integers, at widths and counts of lanes on each side of every change in how they are held.

use fastrand::Rng;
use num_bigint::BigInt;

use crate::operations::{Operation, check};
use crate::seeds;
use crate::values::{Type, Value, power, small};

pub(crate) const WIDTHS: [u32; 18] = [1, 2, 7, 8, 9, 16, 24, 31, 32, 33, 48, 64, 65, 96, 128, 129, 200, 256];

type Binary = fn(BigInt, BigInt) -> BigInt;

fn each_sign() -> [(&'static str, bool); 2] {
    [("u", false), ("s", true)]
}

/// `%r = {text}`, for an operation on two numbers of one type.
fn binary(
    of: Type,
    result: Type,
    ir: String,
    is_signed: bool,
    evaluate: impl Fn(BigInt, BigInt) -> BigInt + 'static,
) -> Operation {
    Operation::by_lanes(&[of, of], result, ir, move |v| {
        evaluate(of.number(&v[0], is_signed), of.number(&v[1], is_signed))
    })
}

fn arithmetic(of: Type, rng: &mut Rng) -> Vec<Operation> {
    let (mut all, mask, bits) = (Vec::new(), of.with_bits(1), of.bits);
    let plain: [(_, _, Binary); 13] = [
        ("add", false, |a, b| a + b),
        ("sub", false, |a, b| a - b),
        ("mul", false, |a, b| a * b),
        ("and", false, |a, b| a & b),
        ("or", false, |a, b| a | b),
        ("xor", false, |a, b| a ^ b),
        ("udiv", false, |a, b| a / b),
        ("sdiv", true, |a, b| a / b),
        ("urem", false, |a, b| a % b),
        ("srem", true, |a, b| a % b),
        ("shl", false, |a, b| a << small(&b)),
        ("lshr", false, |a, b| a >> small(&b)),
        ("ashr", true, |a, b| a >> small(&b)),
    ];
    for (name, is_signed, evaluate) in plain.into_iter().filter(|it| bits > 2 || !it.1) {
        // The second operand is first made one for which the operation is defined.
        let (one, two) = (of.splat(1), of.splat(2));
        let (guard, tame): (_, fn(Type, BigInt) -> BigInt) = match name {
            "shl" | "lshr" | "ashr" => {
                (format!("%d = urem {of} %b, {}", of.splat(bits)), |of, b| b % of.bits)
            }
            "udiv" | "urem" => {
                (format!("%d = call {of} @llvm.umax({of} %b, {of} {one})"), |_, b| b.max(1.into()))
            }
            "sdiv" | "srem" => (
                format!(
                    "%e = add {of} %b, {one}\n%f = icmp ult {of} %e, {two}\n%d = select {mask} %f, {of} {two}, {of} %b"
                ),
                |of, b| if of.wrap(&b + 1) < 2.into() { 2.into() } else { b },
            ),
            _ => (format!("%d = freeze {of} %b"), |_, b| b),
        };
        let apply = move |a: &BigInt, b: BigInt| {
            evaluate(of.number(a, is_signed), of.number(&tame(of, b), is_signed))
        };
        all.push(Operation::by_lanes(&[of, of], of, format!("{guard}\n%r = {name} {of} %a, %d"), move |v| {
            apply(&v[0], v[1].clone())
        }));
        for _ in 0..2 {
            let constant = tame(of, of.random(rng).remove(0));
            let ir = format!("%r = {name} {of} %a, {}", of.splat(constant.clone()));
            all.push(Operation::by_lanes(&[of], of, ir, move |v| apply(&v[0], constant.clone())));
        }
    }
    all
}

fn comparisons(of: Type) -> Vec<Operation> {
    let (mut all, mask) = (Vec::new(), of.with_bits(1));
    let mut compare = |name: String, is_signed, test: fn(&BigInt, &BigInt) -> bool| {
        all.push(binary(of, mask, format!("%r = icmp {name} {of} %a, %b"), is_signed, move |a, b| {
            test(&a, &b).into()
        }));
    };
    compare("eq".into(), false, BigInt::eq);
    compare("ne".into(), false, BigInt::ne);
    for (sign, is_signed) in each_sign() {
        compare(format!("{sign}lt"), is_signed, BigInt::lt);
        compare(format!("{sign}le"), is_signed, BigInt::le);
        compare(format!("{sign}gt"), is_signed, BigInt::gt);
        compare(format!("{sign}ge"), is_signed, BigInt::ge);
    }
    for condition in [mask, Type::int(1)] {
        let ir = format!("%r = select {condition} %a, {of} %b, {of} %c");
        all.push(Operation::by_lanes(&[condition, of, of], of, ir, |v| v[2 - small(&v[0]) as usize].clone()));
    }
    all
}

fn intrinsics(of: Type, rng: &mut Rng) -> Vec<Operation> {
    let (mut all, mask, bits) = (Vec::new(), of.with_bits(1), of.bits);
    let call = |result: Type, name: &str| format!("%r = call {result} @llvm.{name}({of} %a, {of} %b)");
    for (sign, is_signed) in each_sign() {
        all.push(binary(of, of, call(of, &format!("{sign}min")), is_signed, BigInt::min));
        all.push(binary(of, of, call(of, &format!("{sign}max")), is_signed, BigInt::max));
        let order = of.with_bits(8);
        all.push(binary(of, order, call(order, &format!("{sign}cmp")), is_signed, |a, b| {
            (a.cmp(&b) as i8).into()
        }));
        let exact: [(_, Binary); 3] = [("add", |a, b| a + b), ("sub", |a, b| a - b), ("mul", |a, b| a * b)];
        for (name, exact) in exact {
            let pair = format!("{{{of}, {mask}}}");
            let ir = format!(
                "%p = call {pair} @llvm.{sign}{name}.with.overflow({of} %a, {of} %b)\n%r = extractvalue {pair} %p,"
            );
            all.push(binary(of, of, format!("{ir} 0"), is_signed, exact));
            let wraps = move |a, b| {
                of.saturate(exact(BigInt::clone(&a), BigInt::clone(&b)), is_signed) != exact(a, b)
            };
            all.push(binary(of, mask, format!("{ir} 1"), is_signed, move |a, b| wraps(a, b).into()));
            if name != "mul" {
                all.push(binary(of, of, call(of, &format!("{sign}{name}.sat")), is_signed, move |a, b| {
                    of.saturate(exact(a, b), is_signed)
                }));
            }
        }
        let ir = format!(
            "%d = urem {of} %b, {}\n%r = call {of} @llvm.{sign}shl.sat({of} %a, {of} %d)",
            of.splat(bits)
        );
        all.push(binary(of, of, ir, is_signed, move |a, b| {
            of.saturate(a << small(&(of.wrap(b) % bits)), is_signed)
        }));
    }

    let mut unary = |name: &str, flag: &str, evaluate: fn(Type, &BigInt) -> BigInt| {
        all.push(Operation::by_lanes(
            &[of],
            of,
            format!("%r = call {of} @llvm.{name}({of} %a{flag})"),
            move |v| evaluate(of, &v[0]),
        ));
    };
    unary("abs", ", i1 0", |of, a| of.number(a, true).magnitude().clone().into());
    unary("ctpop", "", |_, a| a.magnitude().count_ones().into());
    unary("ctlz", ", i1 0", |of, a| (u64::from(of.bits) - a.bits()).into());
    unary("cttz", ", i1 0", |of, a| a.trailing_zeros().unwrap_or(of.bits.into()).into());
    fn reversed(of: Type, a: &BigInt, unit: u32) -> BigInt {
        let units = Type::int(unit).with_count(of.bits / unit);
        units.join(&units.split(a).into_iter().rev().collect())
    }
    unary("bitreverse", "", |of, a| reversed(of, a, 1));
    if bits.is_multiple_of(16) {
        unary("bswap", "", |of, a| reversed(of, a, 8));
    }

    for name in ["fshl", "fshr"] {
        let shift = move |high: &BigInt, low: &BigInt, count: &BigInt| {
            let count = small(&(count % bits)) as u32;
            (high << bits | low) >> if name == "fshl" { bits - count } else { count }
        };
        let (call, constant) = (
            |a, b, c: &str| format!("%r = call {of} @llvm.{name}({of} {a}, {of} {b}, {of} {c})"),
            of.random(rng).remove(0),
        );
        all.push(Operation::by_lanes(&[of; 3], of, call("%a", "%b", "%c"), move |v| {
            shift(&v[0], &v[1], &v[2])
        }));
        all.push(Operation::by_lanes(&[of; 2], of, call("%a", "%a", "%b"), move |v| {
            shift(&v[0], &v[0], &v[1])
        }));
        all.push(Operation::by_lanes(
            &[of; 2],
            of,
            call("%a", "%b", &of.splat(constant.clone())),
            move |v| shift(&v[0], &v[1], &constant),
        ));
    }
    all
}

pub(crate) fn resize(of: Type, bits: u32, is_signed: bool) -> Operation {
    let to = of.with_bits(bits);
    let name = [["trunc"; 2], ["bitcast"; 2], ["zext", "sext"]][(bits.cmp(&of.bits) as i8 + 1) as usize]
        [usize::from(is_signed)];
    Operation::by_lanes(&[of], to, format!("%r = {name} {of} %a to {to}"), move |v| {
        of.number(&v[0], is_signed)
    })
}

pub(crate) fn bitcast(of: Type, to: Type) -> Operation {
    Operation::new(&[of], to, format!("%r = bitcast {of} %a to {to}"), move |v| to.split(&of.join(&v[0])))
}

fn casts(of: Type) -> Vec<Operation> {
    let widths = WIDTHS.into_iter().filter(|&bits| bits * of.count <= 1024);
    let total = of.bits * of.count;
    let shapes = (1..=total)
        .filter(|bits| total.is_multiple_of(*bits) && total / bits <= 32)
        .map(|bits| Type::int(bits).with_count(total / bits));
    let resized = widths.flat_map(|bits| [false, true].map(|is_signed| resize(of, bits, is_signed)));
    resized.chain(shapes.map(|to| bitcast(of, to))).collect()
}

fn lane_moves(of: Type, rng: &mut Rng) -> Vec<Operation> {
    let (mut all, element, count, index) = (Vec::new(), of.with_count(1), of.count, Type::int(8));
    for constant in [None, Some(rng.u32(..count))] {
        let choose = constant.map_or(format!("%i = urem i8 %a, {count}"), |_| String::new());
        let name = constant.map_or("%i".into(), |it| it.to_string());
        let lane = move |v: &[Value]| constant.unwrap_or(small(&v[0][0]) as u32 % count) as usize;
        let ir = format!("{choose}\n%r = extractelement {of} %b, i8 {name}");
        all.push(Operation::new(&[index, of], element, ir, move |v| vec![v[1][lane(v)].clone()]));
        let ir = format!("{choose}\n%r = insertelement {of} %b, {element} %c, i8 {name}");
        all.push(Operation::new(&[index, of, element], of, ir, move |v| {
            [&v[1][..lane(v)], &v[2], &v[1][lane(v) + 1..]].concat()
        }));
    }
    for length in [2, count, count, 2 * count] {
        let (picks, mask): (Value, _) =
            ((0..length).map(|_| rng.u32(..2 * count).into()).collect(), Type::int(32).with_count(length));
        let ir = format!("%r = shufflevector {of} %a, {of} %b, {mask} {}", mask.literal(&picks));
        let evaluate =
            move |v: &[Value]| picks.iter().map(|pick| v.concat()[small(pick) as usize].clone()).collect();
        all.push(Operation::new(&[of, of], of.with_count(length), ir, evaluate));
    }
    let reductions: [(_, _, Binary); 7] = [
        ("add", false, |a, b| a + b),
        ("mul", false, |a, b| a * b),
        ("and", false, |a, b| a & b),
        ("or", false, |a, b| a | b),
        ("xor", false, |a, b| a ^ b),
        ("umin", false, BigInt::min),
        ("smax", true, BigInt::max),
    ];
    for (name, is_signed, combine) in reductions {
        let evaluate = move |v: &[Value]| {
            v[0].iter().map(|lane| of.number(lane, is_signed)).reduce(combine).into_iter().collect()
        };
        all.push(Operation::new(
            &[of],
            element,
            format!("%r = call {element} @llvm.vector.reduce.{name}({of} %a)"),
            evaluate,
        ));
    }
    all
}

/// All the operations that take a type. Each is defined for any operands.
pub(crate) fn operations(of: Type, rng: &mut Rng) -> Vec<Operation> {
    let moves = if of.count > 1 { lane_moves(of, rng) } else { Vec::new() };
    [arithmetic(of, rng), comparisons(of), intrinsics(of, rng), casts(of), moves].concat()
}

fn check_types(types: impl Iterator<Item = Type> + Clone) {
    for seed in seeds(0..1) {
        types.clone().for_each(|of| check(&operations(of, &mut Rng::with_seed(seed)), seed));
    }
}

#[test]
fn scalars_of_every_width() {
    check_types(WIDTHS.into_iter().map(Type::int));
}

#[test]
fn vectors_that_fill_a_register() {
    check_types([8, 16, 32, 64].into_iter().map(|bits| Type::int(bits).with_count(128 / bits)));
}

#[test]
fn vectors_of_other_shapes() {
    let shapes = [
        (1, 2),
        (1, 4),
        (1, 8),
        (1, 19),
        (5, 3),
        (8, 4),
        (8, 19),
        (16, 3),
        (24, 5),
        (32, 8),
        (40, 3),
        (128, 2),
        (130, 2),
    ];
    check_types(shapes.into_iter().map(|(bits, count)| Type::int(bits).with_count(count)));
}

/// The division of words starts from an estimate in floats.
#[test]
fn words_divide_exactly_next_to_every_multiple() {
    let of = Type::int(32).with_count(32);
    let ir = format!(
        "%d = or {of} %b, {}\n%e = urem {of} %a, %d\n%m = sub {of} %a, %e\n%n = add {of} %m, {}\n%r = udiv {of} %n, %d",
        of.splat(1),
        "STEP"
    );
    let near = |step: i32| {
        Operation::by_lanes(&[of, of], of, ir.replace("STEP", &of.splat(step)), move |v| {
            let divisor = &v[1] | power(0);
            of.wrap(&v[0] - &v[0] % &divisor + step) / divisor
        })
    };
    seeds(0..4).for_each(|seed| check(&[near(-1), near(0)], seed));
}
