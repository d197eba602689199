#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use spu_std::offload::{self, Out};
use spu_std::{Ea, atomic, println};

#[spu_std::offload]
fn saxpy(factor: &f32, x: &[f32], y: &mut [f32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

#[spu_std::offload]
fn number(_: &(), bytes: &[u8], mut numbers: Out<u32>) {
    for (index, (number, &byte)) in numbers.iter_mut().zip(bytes).enumerate() {
        *number = (offload::first_index() + index) as u32 * 256 + u32::from(byte);
    }
}

#[spu_std::offload]
fn count(counter: &Ea) {
    atomic::update(*counter, |count: &mut u32| *count += 1);
    offload::barrier();
    if offload::worker_index() == 0 {
        println!("{} of {}", atomic::load::<u32>(*counter), offload::worker_count());
    }
}

#[spu_std::offload]
fn fail(_: &()) {
    assert!(offload::worker_index() != 1, "the second fails");
}

spu_std::worker_main!();
