//! Adds the product of two 64 by 64 matrices to a third, `envp` times. `argp` has the three, one after another.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::array::from_fn;

use spu_std::vector::F32x4;
use spu_std::{Ea, dma};

const SIZE: usize = 64;

type Row = [F32x4; SIZE / 4];
type Matrix = [Row; SIZE];

/// Each block of 8 rows and 32 columns keeps its sums in registers.
#[inline(never)]
fn multiply(c: &mut Matrix, a: &Matrix, b: &Matrix) {
    for (c, a) in c.as_chunks_mut::<4>().0.iter_mut().zip(a.as_chunks::<4>().0) {
        for column in [0, 8] {
            let mut sums: [[F32x4; 8]; 4] = from_fn(|i| from_fn(|j| c[i][column + j]));
            for (k, b) in b.as_chunks::<4>().0.iter().enumerate() {
                let mut add_terms = |lane: usize| {
                    for (sums, a) in sums.iter_mut().zip(a) {
                        let factor = a[k].splat_lane(lane as u8);
                        for (j, sum) in sums.iter_mut().enumerate() {
                            *sum = factor.mul_add(b[lane][column + j], *sum);
                        }
                    }
                };
                (0..4).for_each(&mut add_terms);
            }
            for (c, sums) in c.iter_mut().zip(sums) {
                c[column..][..8].copy_from_slice(&sums);
            }
        }
    }
}

#[spu_std::entry]
fn main(address: Ea, rounds: u64) {
    let mut matrices = [[[F32x4::default(); SIZE / 4]; SIZE]; 3];
    dma::get(&mut matrices, address);
    let [a, b, c] = &mut matrices;
    (0..rounds).for_each(|_| multiply(c, a, b));
    dma::put(&matrices, address);
}
