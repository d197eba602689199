#![no_std]
#![no_main]

use core::hint::black_box;

use spu_std::vector::F32x4;

struct Point {
    x: i32,
    y: i32,
}

#[inline(always)]
fn length(point: &Point) -> i32 {
    black_box(point.x).abs() + point.y.abs() // inner
}

#[inline(never)]
fn measure(name: &str, points: &[Point], limit: Option<u16>, scale: F32x4) -> i32 {
    let mut total = 0;
    for point in points {
        total += length(point); // outer
    }
    black_box((name, points, limit, scale));
    total
}

#[spu_std::entry]
fn main() -> u8 {
    let points = [Point { x: 3, y: -4 }, Point { x: -10, y: 20 }];
    let scale = F32x4::from([1.0, 2.5, 3.0, 4.0]);
    measure(black_box("path"), black_box(&points), black_box(Some(9)), black_box(scale)) as u8 // call
}
