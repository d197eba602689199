//! Four SPEs in a row. Blocks go from one local store to the next, paced by signals, without the host.

mod common;

use std::process::ExitCode;

use ppu_host::{Ea, Machine, Program, Signal, be, wait_all};

/// Each stage multiplies by its factor, and adds 1.
const FACTORS: [u32; 4] = [3, 5, 7, 11];
const BLOCKS: u32 = 256;
const WORDS_IN_BLOCK: u32 = 1024;

ppu_host::plain! {
    /// `stage` in spu/pipeline.c.
    #[derive(Default)]
    struct Stage {
        source: Ea,
        target: Ea,
        data_signal: Ea,
        room_signal: Ea,
        blocks: be::U32,
        factor: be::U32,
    }
}

fn pipeline(cell: &Machine) -> common::Outcome {
    let program = Program::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/pipeline.elf")))?;
    let input = cell.buffer_from(&(0..BLOCKS * WORDS_IN_BLOCK).map(be::U32::new).collect::<Vec<_>>())?;
    let output = cell.buffer::<be::U32>(input.len())?;

    let gang = cell.gang()?;
    let create = |_| cell.context().gang(&gang).map_registers().load(&program);
    let spes = FACTORS.iter().map(create).collect::<Result<Vec<_>, _>>()?;
    for (index, spe) in spes.iter().enumerate() {
        let mut stage = Stage { blocks: BLOCKS.into(), factor: FACTORS[index].into(), ..Stage::default() };
        match spes[..index].last() {
            Some(previous) => stage.room_signal = spe.connect(previous)?.signal(Signal::Two)?,
            None => stage.source = spe.share(&input)?,
        }
        match spes.get(index + 1) {
            Some(next) => {
                let next = spe.connect(next)?;
                (stage.target, stage.data_signal) = (next.local_store("inbox")?, next.signal(Signal::One)?);
            }
            None => stage.target = spe.share(&output)?,
        }
        spe.local_store().set("stage", stage)?;
    }
    spes.iter().try_for_each(|spe| spe.start(()))?;
    wait_all(&spes, None)?;

    for (number, found) in (0..).zip(output.to_vec()) {
        let expected = FACTORS.iter().fold(number, |value, factor| value * factor + 1);
        if found != expected {
            return Err(format!("word {number} is {found}, not {expected}").into());
        }
    }
    println!("{} words went through {} SPEs, and all are right", output.len(), spes.len());
    Ok(())
}

fn main() -> ExitCode {
    common::main(pipeline)
}

#[test]
fn every_word_passes_every_stage_whenever_dma_finishes() -> common::Outcome {
    pipeline(&*common::simulator()?)?;
    pipeline(&*ppu_host::Simulator::builder().options("--dma late").report_deadlocks(1).build()?)?;
    pipeline(&*ppu_host::Simulator::builder().seed(1).report_deadlocks(1).build()?)
}
