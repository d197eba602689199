//! Compares each operation on vectors with the same on their lanes, for values that the compiler cannot foresee.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::array::from_fn;
use core::hint::black_box;

use spu_std::intrinsics::{self, Quad};
use spu_std::vector::*;

macro_rules! check {
    ($vector:expr, $lane:ident => $scalar:expr) => {
        assert!($vector.to_array() == from_fn(|$lane| $scalar), stringify!($vector))
    };
}

macro_rules! common {
    ($name:ident, $a:ident, $b:ident, $x:ident, $y:ident) => {
        check!($a.greater($b), i => if $x[i] > $y[i] { !0 } else { 0 });
        check!($a.less($b), i => if $x[i] < $y[i] { !0 } else { 0 });
        check!($a.min($b), i => $x[i].min($y[i]));
        check!($a.max($b), i => $x[i].max($y[i]));
        check!($name::splat($x[1]), _i => $x[1]);
        check!($a.splat_lane(1), _i => $x[1]);
        check!($a.shuffle($b, from_fn(|i| 2 * i as u8 + 1)), i => *[$x, $y].as_flattened().get(2 * i + 1).unwrap());
        assert!($a == $a && $a != $b && $a.equal($a).all() && !$a.greater($a).any());
    };
}

macro_rules! integers {
    ($($name:ident)*) => {$({
        #[inline(never)]
        fn test(a: $name, b: $name) {
            let (x, y) = (a.to_array(), b.to_array());
            common!($name, a, b, x, y);
            check!(a + b, i => x[i].wrapping_add(y[i]));
            check!(a - b, i => x[i].wrapping_sub(y[i]));
            check!(a * b, i => x[i].wrapping_mul(y[i]));
            check!(-a & b | !a ^ b, i => x[i].wrapping_neg() & y[i] | !x[i] ^ y[i]);
            check!(a << b, i => x[i].wrapping_shl(y[i] as u32));
            check!(a >> b, i => x[i].wrapping_shr(y[i] as u32));
            check!(a >> 3, i => x[i] >> 3);
            check!(a.rotate_left(y[0] as u32), i => x[i].rotate_left(y[0] as u32));
        }
        test(black_box(FIRST).into(), black_box(SECOND).into());
    })*};
}

macro_rules! floats {
    ($($name:ident $x:tt $y:tt)*) => {$({
        let (x, y) = black_box(($x, $y));
        let (a, b) = ($name::from(x), $name::from(y));
        common!($name, a, b, x, y);
        check!(a * b + a - b / a, i => x[i] * y[i] + x[i] - y[i] / x[i]);
        check!((-a).mul_add(b, a.abs()), i => -x[i] * y[i] + x[i].abs());
        check!((b * b).sqrt(), i => y[i].abs());
    })*};
}

const FIRST: Quad = Quad(0x8f3a_01ff_7c55_e210_0b9d_4680_fe27_13c9);
const SECOND: Quad = Quad(0x1705_a3ff_8061_2bde_f40c_9972_3e88_d5b1);

#[spu_std::entry]
fn main() {
    integers!(U8x16 I8x16 U16x8 I16x8 U32x4 I32x4 U64x2 I64x2);
    floats!(F32x4 [1.5f32, -2.0, 8.0, 0.25] [3.0f32, 5.5, -1.0, 7.0] F64x2 [1.5f64, -2.0] [3.0f64, -5.5]);
    check!(black_box(F32x4::from([1.9, -2.5, 3e10, 0.0])).to_i32(), i => [1, -2, i32::MAX, 0][i]);
    check!(black_box(U32x4::splat(3)).to_f32(), _i => 3.0);
    assert!((black_box(F32x4::splat(4.0)).reciprocal_sqrt_estimate().to_array()[2] - 0.5).abs() < 1e-3);

    let a = black_box(FIRST);
    assert!(intrinsics::shlqbyi::<3>(a).0 == a.0 << 24);
    assert!(intrinsics::addx(Quad(1), a, Quad(0)).0 == a.0 + 1);
    assert!(intrinsics::cwd::<4>(Quad(0)).0 == 0x1011_1213_0001_0203_1819_1a1b_1c1d_1e1f);
    assert!(intrinsics::rchcnt::<29>().0 == 0);
}
