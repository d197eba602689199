//! What the runtime costs on the simulator, against its targets.

#[path = "../../ppu-host/benches/measure/mod.rs"]
mod measure;

use std::process::ExitCode;

use spe_rt::{Device, Float, Kernel, Machine, Program, Result, Simulator, Uint, Workers};

use self::measure::Target::{AtLeast, Under};
use self::measure::{best, report};

/// Microseconds to enqueue a kernel that does nothing, with one group for each of the `spes`, and wait for it.
fn empty_launch(cell: &Machine, program: &Program, spes: usize) -> Result<f64> {
    const LAUNCHES: u32 = 200;
    let (queue, empty) = (Device::with_spes(cell, spes)?.queue(), Kernel::new(program, "empty")?);
    let [seconds] = best([&mut || (0..LAUNCHES).try_for_each(|_| queue.launch(&empty, spes, ())?.wait())])?;
    Ok(seconds * 1e6 / f64::from(LAUNCHES))
}

/// The time of saxpy as a parallel loop, in percent of the same double-buffered by hand, on one SPE each.
fn parallel_loop(cell: &Machine) -> Result<f64> {
    const TILES: u32 = 256;
    const LEN: usize = TILES as usize * 4096;
    // Both use the same memory, since where its pages happen to lie changes the time.
    let (x, y) = (cell.buffer_from(&vec![Float::new(0.5); LEN])?, cell.buffer::<Float>(LEN)?);
    let mut workers =
        Workers::new(cell, &Program::from_bytes(include_bytes!("../examples/spu/saxpy.elf"))?, 1)?;
    let spe = cell.load(&Program::from_bytes(include_bytes!("spu/by_hand.elf"))?)?;
    spe.start((&x, &y))?;
    let mut rounds = 0.0;
    let mut by_hand = || {
        rounds += 1.0;
        Ok(spe.inbound().send(TILES).and_then(|()| spe.outbound().recv()).map(drop)?)
    };
    let [ours, theirs] = best([&mut || workers.run_loop("saxpy", &Float::new(2.0), (&x, &y)), &mut by_hand])?;
    assert!(y.to_vec().iter().all(|&sum| sum == 2.0 * rounds), "each run must add 1 to every element");
    Ok(100.0 * ours / theirs)
}

/// The speed of a launch on two SPEs, in that of one.
fn scaling(cell: &Machine, program: &Program) -> Result<f64> {
    const ITEMS: usize = 4096;
    let (churn, states) = (Kernel::new(program, "churn")?, cell.buffer_from(&[Uint::new(1); ITEMS])?);
    let (one, two) = (Device::with_spes(cell, 1)?.queue(), Device::with_spes(cell, 2)?.queue());
    let run = |queue: &spe_rt::Queue| queue.launch(&churn, ITEMS, (&states, 2000u32))?.wait();
    let [one, two] = best([&mut || run(&one), &mut || run(&two)])?;
    Ok(one / two)
}

fn main() -> Result<ExitCode> {
    let (cell, program) =
        (Simulator::builder().unchecked().build()?, Program::from_bytes(include_bytes!("spu/runtime.elf"))?);
    Ok(report(&[
        ("Empty launch on one SPE", empty_launch(&cell, &program, 1)?, "µs", Under(50.0)),
        ("Empty launch on six SPEs", empty_launch(&cell, &program, 6)?, "µs", Under(50.0)),
        ("Parallel loop", parallel_loop(&cell)?, "% of by hand", Under(120.0)),
        ("A kernel on two SPEs", scaling(&cell, &program)?, "times one", AtLeast(1.8)),
    ]))
}
