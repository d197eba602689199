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

/// The sums for 4 rows and 32 columns, which stay in registers.
type Block = [[F32x4; 8]; 4];

/// Adds the terms of one column of `a`, which is a lane of these vectors, and one row of `b`.
#[inline(always)]
fn add_terms(sums: &mut Block, a: [F32x4; 4], lane: u8, b: &[F32x4; 8]) {
    for (sums, a) in sums.iter_mut().zip(a) {
        let factor = a.splat_lane(lane);
        sums.iter_mut().zip(b).for_each(|(sum, &b)| *sum = factor.mul_add(b, *sum));
    }
}

#[inline(never)]
fn multiply(c: &mut Matrix, a: &Matrix, b: &Matrix) {
    for (c, a) in c.as_chunks_mut::<4>().0.iter_mut().zip(a.as_chunks::<4>().0) {
        for half in 0..2 {
            let mut sums: Block = from_fn(|row| c[row].as_chunks().0[half]);
            for (k, b) in b.as_chunks::<4>().0.iter().enumerate() {
                let (a, b) = (from_fn(|row| a[row][k]), |row: usize| &b[row].as_chunks().0[half]);
                add_terms(&mut sums, a, 0, b(0));
                add_terms(&mut sums, a, 1, b(1));
                add_terms(&mut sums, a, 2, b(2));
                add_terms(&mut sums, a, 3, b(3));
            }
            c.iter_mut().zip(sums).for_each(|(row, sums)| row.as_chunks_mut().0[half] = sums);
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
