//! The Rust of `docs/testing.md`.

use ppu_host::{Machine, Program, Result, be};

ppu_host::plain! {
    struct Job {
        values: [be::F32; 7],
        factor: be::F32,
    }
}

pub fn scale(cell: &Machine, values: [f32; 7], factor: f32) -> Result<[f32; 7]> {
    let program = Program::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/scale.elf")))?;
    let job = cell.buffer_from(&[Job { values: values.map(be::F32::new), factor: factor.into() }])?;
    cell.load(&program)?.run(&job)?.success()?;
    Ok(job.get(0)?.values.map(be::F32::get))
}

#[test]
fn every_value_is_scaled() -> Result<()> {
    let cell = ppu_host::Simulator::builder().report_deadlocks(1).build()?;
    assert_eq!(scale(&cell, [1.5; 7], 4.0)?, [6.0; 7]);
    Ok(())
}

#[test]
fn the_job_keeps_to_its_cycle_budget() -> Result<()> {
    use ppu_host::Simulator;

    let program = Program::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/scale.elf")))?;
let cell = Simulator::builder().count_cycles().build()?;
let job = cell.buffer::<Job>(1)?;
let spe = cell.load(&program)?;
spe.run(&job)?.success()?;
assert!(cell.stats(&spe)?.cycles.unwrap() < 5_000);
Ok(())
}
