//! Every SPE and the host add to one counter at once, and no addition is lost.

mod common;

use std::process::ExitCode;

use ppu_host::{Machine, Program, be, wait_all};

const ADDITIONS: u32 = if cfg!(test) { 10_000 } else { 100_000 };

fn count(cell: &Machine) -> common::Outcome {
    let program = Program::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/counter.elf")))?;
    let line = cell.buffer::<be::U32>(1)?;
    let counter = line.atomic(0)?;

    let spes = (0..cell.spe_count()?).map(|_| cell.load(&program)).collect::<Result<Vec<_>, _>>()?;
    for spe in &spes {
        spe.start((&line, u64::from(ADDITIONS)))?;
    }
    for _ in 0..ADDITIONS {
        counter.fetch_add(1);
    }
    wait_all(&spes, None)?;

    for spe in &spes {
        println!("SPE {} lost its reservation {} times", spe.id(), spe.outbound().recv()?);
    }
    let (total, expected) = (counter.load(), (spes.len() as u32 + 1) * ADDITIONS);
    println!("{} SPEs and the host counted to {total}", spes.len());
    if total == expected { Ok(()) } else { Err(format!("the total should be {expected}").into()) }
}

fn main() -> ExitCode {
    common::main(count)
}

#[test]
fn no_addition_is_lost() -> common::Outcome {
    count(&*common::simulator()?)
}
