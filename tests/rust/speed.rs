//! The code's speed in modelled cycles, which are the same on every run.

use ppu_host::{Ea, Program, Simulator, be, plain};
use spe_build::Build;

use crate::{compile, folder, program};

#[path = "../../examples/spu/mandelbrot_job.rs"]
mod job;

fn simulator() -> Simulator {
    Simulator::builder().count_cycles().build().unwrap()
}

#[test]
fn a_matrix_multiply_in_safe_rust_reaches_90_percent_of_the_peak() {
    let (program, cell) = (program("matmul"), simulator());
    let element = |index: usize| (index * index % 13) as f32;
    let [few, many] = [1, 11].map(|rounds: u64| {
        let matrices = cell
            .buffer_from(&Vec::from_iter((0..3 * 4096).map(|index| be::F32::new(element(index)))))
            .unwrap();
        let spe = cell.load(&program).unwrap();
        spe.run((&matrices, rounds)).unwrap().success().unwrap();
        for (index, actual) in matrices.to_vec().into_iter().enumerate().skip(2 * 4096) {
            let (row, column) = (index / 64 % 64, index % 64);
            let product: f32 = (0..64).map(|k| element(64 * row + k) * element(4096 + 64 * k + column)).sum();
            assert_eq!(actual, element(index) + rounds as f32 * product);
        }
        cell.stats(&spe).unwrap().cycles.unwrap()
    });
    // Each cycle can do four multiply-adds.
    let share = (10 * 64 * 64 * 64 / 4) as f64 / (many - few) as f64;
    println!("{:.1}% of the peak", 100.0 * share);
    assert!(share >= 0.9);
}

#[test]
fn the_mandelbrot_example_draws_what_its_c_does_within_a_tenth_of_the_cycles() {
    let from_source = |file: &str| {
        compile(Build::new("mandelbrot.elf").folder(folder()).file(file)).unwrap().bytes().to_vec()
    };
    let checked_in = include_bytes!("../../examples/spu/mandelbrot.elf").to_vec();
    let [in_c, in_rust, checked_in] =
        [from_source("mandelbrot.c"), from_source("../../examples/spu/mandelbrot"), checked_in].map(
            |image| {
                let cell = simulator();
                let (spe, counts) = (
                    cell.load(&Program::from_bytes(&image).unwrap()).unwrap(),
                    cell.buffer::<be::U32>(1600 * 1200).unwrap(),
                );
                let [width, height, first_row, row_step, limit] = [1600, 1200, 0, 50, 256].map(be::U32::new);
                let [left, top, pixel] = [-2.25, 600.0 / 512.0, 1.0 / 512.0].map(be::F32::new);
                let job = job::Job {
                    counts: spe.share(&counts).unwrap(),
                    width,
                    height,
                    first_row,
                    row_step,
                    limit,
                    left,
                    top,
                    pixel,
                    padding: [0; 8],
                };
                spe.run(&cell.buffer_from(&[job]).unwrap()).unwrap().success().unwrap();
                (cell.stats(&spe).unwrap().cycles.unwrap(), counts.to_vec())
            },
        );
    println!("{} cycles in Rust, and {} in C", in_rust.0, in_c.0);
    assert!(in_rust.1 == in_c.1 && checked_in.1 == in_c.1);
    assert!(in_rust.0.max(checked_in.0) * 10 <= in_c.0 * 11);
}
