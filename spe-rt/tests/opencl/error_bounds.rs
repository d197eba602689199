//! The maths functions keep the error bounds of OpenCL 1.2: the embedded profile's for `float`, and those for `double`.
//! The reference is the host's `f64`, whose own error adds up to two units to a `double`'s.

use std::f64::consts::PI;
use std::fs;

use spe_rt::{Device, Double, Float, Kernel, Simulator};

use crate::case::{build, noise};

const COUNT: usize = 4096;

/// A call with x and y, the reference, the range of x, and the bounds for `float` and for `double` in units in the last
/// place. y is from -4 to 4. A range that is positive is sampled by its logarithm.
type Function = (&'static str, fn(f64, f64) -> f64, [f64; 2], [f64; 2]);

const WIDE: [f64; 2] = [1e-30, 1e30];

/// Takes away whole half turns first, which is exact.
fn sin_pi(x: f64) -> f64 {
    ((x - x.round()) * PI).sin() * if x.round() % 2.0 == 0.0 { 1.0 } else { -1.0 }
}

fn cos_pi(x: f64) -> f64 {
    sin_pi(0.5 - (x - x.round()).abs()) * if x.round() % 2.0 == 0.0 { 1.0 } else { -1.0 }
}

const FUNCTIONS: [Function; 48] = [
    ("acos(x)", |x, _| x.acos(), [-1.0, 1.0], [4.0, 4.0]),
    ("acosh(x)", |x, _| x.acosh(), [1.1, 1e30], [4.0, 4.0]),
    ("acospi(x)", |x, _| x.acos() / PI, [-1.0, 1.0], [5.0, 5.0]),
    ("asin(x)", |x, _| x.asin(), [-1.0, 1.0], [4.0, 4.0]),
    ("asinh(x)", |x, _| x.asinh(), WIDE, [4.0, 4.0]),
    ("asinpi(x)", |x, _| x.asin() / PI, [-1.0, 1.0], [5.0, 5.0]),
    ("atan(x)", |x, _| x.atan(), WIDE, [5.0, 5.0]),
    ("atan2(y, x)", |x, y| y.atan2(x), [-9.0, 9.0], [6.0, 6.0]),
    ("atan2pi(y, x)", |x, y| y.atan2(x) / PI, [-9.0, 9.0], [6.0, 6.0]),
    ("atanh(x)", |x, _| x.abs().atanh().copysign(x), [-0.999, 0.999], [5.0, 5.0]),
    ("atanpi(x)", |x, _| x.atan() / PI, [-9.0, 9.0], [5.0, 5.0]),
    ("cbrt(x)", |x, _| x.cbrt(), WIDE, [4.0, 2.0]),
    ("cos(x)", |x, _| x.cos(), WIDE, [4.0, 4.0]),
    ("cosh(x)", |x, _| x.cosh(), [-80.0, 80.0], [4.0, 4.0]),
    ("cospi(x)", |x, _| cos_pi(x), [-99.0, 99.0], [4.0, 4.0]),
    ("exp(x)", |x, _| x.exp(), [-80.0, 80.0], [4.0, 3.0]),
    ("exp2(x)", |x, _| x.exp2(), [-120.0, 120.0], [4.0, 3.0]),
    ("exp10(x)", |x, _| 10f64.powf(x), [-35.0, 35.0], [4.0, 3.0]),
    ("expm1(x)", |x, _| x.exp_m1(), [-3.0, 3.0], [4.0, 3.0]),
    ("hypot(x, y)", |x, y| x.hypot(y), WIDE, [4.0, 4.0]),
    ("log(x)", |x, _| x.ln(), WIDE, [4.0, 3.0]),
    ("log2(x)", |x, _| x.log2(), [0.1, 10.0], [4.0, 3.0]),
    ("log10(x)", |x, _| x.log10(), WIDE, [4.0, 3.0]),
    ("log1p(x)", |x, _| x.ln_1p(), [-0.9, 3.0], [4.0, 2.0]),
    ("pow(x, y)", |x, y| x.powf(y), [1e-8, 1e8], [16.0, 16.0]),
    ("powr(x, y)", |x, y| x.powf(y), [1e-8, 1e8], [16.0, 16.0]),
    ("pown(x, -5)", |x, _| x.powf(-5.0), [-9.0, 9.0], [16.0, 16.0]),
    ("rootn(x, 3)", |x, _| x.cbrt(), [-1e20, 1e20], [16.0, 16.0]),
    ("rootn(x, -4)", |x, _| 1.0 / x.sqrt().sqrt(), WIDE, [16.0, 16.0]),
    ("rsqrt(x)", |x, _| 1.0 / x.sqrt(), WIDE, [4.0, 2.0]),
    ("sin(x)", |x, _| x.sin(), [-99.0, 99.0], [4.0, 4.0]),
    ("sinh(x)", |x, _| x.sinh(), [-9.0, 9.0], [4.0, 4.0]),
    ("sinpi(x)", |x, _| sin_pi(x), [-99.0, 99.0], [4.0, 4.0]),
    ("sqrt(x)", |x, _| x.sqrt(), WIDE, [4.0, 0.0]),
    ("tan(x)", |x, _| x.tan(), [-99.0, 99.0], [5.0, 5.0]),
    ("tanh(x)", |x, _| x.tanh(), [-9.0, 9.0], [5.0, 5.0]),
    ("tanpi(x)", |x, _| sin_pi(x) / cos_pi(x), [-9.0, 9.0], [6.0, 6.0]),
    ("x / y", |x, y| x / y, WIDE, [3.0, 0.0]),
    ("fmod(x, y)", |x, y| x % y, WIDE, [0.0, 0.0]),
    ("rint(x * 2)", |x, _| (x * 2.0).round_ties_even(), [2e4, 9e6], [0.0, 0.0]),
    ("round(x)", |x, _| x.round(), [-9e5, 9e5], [0.0, 0.0]),
    ("ceil(x)", |x, _| x.ceil(), [-9.0, 9.0], [0.0, 0.0]),
    ("floor(x)", |x, _| x.floor(), [-9.0, 9.0], [0.0, 0.0]),
    ("logb(x)", |x, _| x.log2().floor(), WIDE, [0.0, 0.0]),
    ("maxmag(x, y)", |x, y| if x.abs() > y.abs() { x } else { y }, [-9.0, 9.0], [0.0, 0.0]),
    ("length((T2)(x, x * 0.5f))", |x, _| x.hypot(x / 2.0), WIDE, [3.0, 3.0]),
    ("normalize((T2)(x, y)).y", |x, y| y / x.hypot(y), WIDE, [4.0, 4.0]),
    ("degrees(x)", |x, _| x.to_degrees(), WIDE, [2.0, 2.0]),
];

/// The same for the forms that only `float` has. They may be 8,192 units off.
const HALF: [Function; 6] = [
    ("half_exp10(x)", |x, _| 10f64.powf(x), [-35.0, 35.0], [8192.0; 2]),
    ("half_powr(x, y)", |x, y| x.powf(y), [1e-8, 1e8], [8192.0; 2]),
    ("half_divide(y, x)", |x, y| y / x, WIDE, [8192.0; 2]),
    ("half_recip(x)", |x, _| 1.0 / x, WIDE, [8192.0; 2]),
    ("native_sqrt(x)", |x, _| x.sqrt(), WIDE, [8192.0; 2]),
    ("native_tan(x)", |x, _| x.tan(), [-9.0, 9.0], [8192.0; 2]),
];

fn samples(seed: u64, [low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
    let fractions = noise(seed, COUNT).map(|bits| (bits >> 11) as f64 / (1u64 << 53) as f64);
    fractions.map(move |it| if low > 0.0 { low * (high / low).powf(it) } else { low + (high - low) * it })
}

/// `precision` is 0 for `float` and 1 for `double`. Gives each function that is further off than its bound.
fn check(functions: &[Function], precision: usize) -> Vec<String> {
    let (name, digits) = [("float", 24), ("double", 53)][precision];
    let cases: String = functions
        .iter()
        .enumerate()
        .map(|(index, it)| format!("if (which == {index}) *out = {};\n", it.0))
        .collect();
    let source = format!(
        "typedef {name} T; typedef {name}2 T2;\nkernel void apply(global T *out, global const T *xs, global const T *ys, int which) {{\n\
         T x = xs[get_global_id(0)], y = ys[get_global_id(0)];\nout += get_global_id(0);\n{cases}}}"
    );
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    let kernel = Kernel::new(&build(&[file.path().to_str().unwrap()]), "apply").unwrap();
    let cell = Simulator::builder().unchecked().build().unwrap();
    let queue = Device::with_spes(&cell, 1).unwrap().queue();
    let worst = |(which, (call, reference, range, bounds)): (i32, &Function)| {
        let round = |it: f64| if precision == 0 { f64::from(it as f32) } else { it };
        let [xs, ys] =
            [samples(1, *range), samples(2, [-4.0, 4.0])].map(|it| it.map(round).collect::<Vec<_>>());
        let results: Vec<f64> = if precision == 0 {
            let [out, xs, ys] = [&xs, &xs, &ys].map(|it| {
                cell.buffer_from(&it.iter().map(|&it| Float::new(it as f32)).collect::<Vec<_>>()).unwrap()
            });
            queue.launch(&kernel, COUNT, (&out, &xs, &ys, which)).unwrap().wait().unwrap();
            out.to_vec().into_iter().map(|it| it.get().into()).collect()
        } else {
            let [out, xs, ys] = [&xs, &xs, &ys].map(|it| {
                cell.buffer_from(&it.iter().map(|&it| Double::new(it)).collect::<Vec<_>>()).unwrap()
            });
            queue.launch(&kernel, COUNT, (&out, &xs, &ys, which)).unwrap().wait().unwrap();
            out.to_vec().into_iter().map(Double::get).collect()
        };
        let bound = bounds[precision] + if precision == 1 && bounds[1] != 0.0 { 2.0 } else { 0.0 };
        (0..COUNT).find_map(|index| {
            let (exact, result) = (reference(xs[index], ys[index]), results[index]);
            let error = if exact == result {
                0.0
            } else {
                (result - exact).abs() / 2f64.powi(exact.abs().log2().floor() as i32 + 1 - digits)
            };
            (error > bound || error.is_nan())
                .then(|| format!("{call} is {error:.1} units off at {:e}, {:e}", xs[index], ys[index]))
        })
    };
    (0..).zip(functions).filter_map(worst).collect()
}

#[test]
fn functions_of_floats_keep_the_embedded_profiles_bounds() {
    assert_eq!(check(&[&FUNCTIONS[..], &HALF].concat(), 0), [""; 0]);
}

#[test]
fn functions_of_doubles_keep_their_bounds() {
    assert_eq!(check(&FUNCTIONS, 1), [""; 0]);
}
