//! Calls `with_c.c`, which calls back.

#![no_std]
#![no_main]

use spu_std::println;

unsafe extern "C" {
    safe fn describe(
        small: i8,
        wide: u64,
        single: f32,
        double: f64,
        callback: extern "C" fn(u32) -> u32,
    ) -> u64;
}

extern "C" fn triple(number: u32) -> u32 {
    3 * number
}

#[spu_std::entry]
fn main() {
    println!("{:#x}", describe(-5, 1 << 40, 1.5, 2.25, triple));
}
