//! Resident workers and the parallel loop.

use spe_rt::{Buffer, Ea, Error, Machine, Program, Result, Uint, Uint4, Ushort, Workers};

use crate::{KERNELS, LONG, SHORT, assert_fails, is_simulated, line, machine};

spe_rt::cl_struct! {
    #[derive(Default)]
    pub(crate) struct Slots {
        pub(crate) address: Ea,
        value: Uint,
        worker: Uint,
    }
}

const COUNT: u32 = 3;
/// The ways to `misbehave`.
const HALT: u32 = 0;
const SKIP_BARRIER: u32 = 1;
const SPIN: u32 = 2;
const EXIT: u32 = 3;

pub(crate) fn workers(cell: &Machine) -> Result<Workers> {
    Workers::new(cell, &Program::from_bytes(include_bytes!("../spu/offload.elf"))?, COUNT as usize)
}

/// Runs a function that fills one slot for each worker, and gives those.
pub(crate) fn slots(cell: &Machine, workers: &mut Workers, name: &str, value: u32) -> Result<Vec<[u32; 4]>> {
    let slots = cell.buffer::<Uint4>(workers.count())?;
    let params = Slots { address: workers.share(&slots)?, value: value.into(), ..Slots::default() };
    workers.run(name, &params)?;
    workers.unshare(&slots)?;
    Ok(slots.to_vec().into_iter().map(Uint4::get).collect())
}

#[test]
fn an_image_in_another_format_is_refused_with_both_numbers() -> Result<()> {
    let mut image = include_bytes!("../spu/offload.elf").to_vec();
    let elf = goblin::elf::Elf::parse(&image).unwrap();
    let entry = Program::from_bytes(&image)?.symbol("spe_offload_misbehave")?.address as usize;
    let segment = elf.program_headers.iter().find(|segment| segment.vm_range().contains(&entry)).unwrap();
    let version = entry - segment.vm_range().start + segment.file_range().start;
    image[version + 3] = 2;
    let mut workers = Workers::new(&machine()?, &Program::from_bytes(&image)?, 1)?;
    assert_fails(workers.run("misbehave", &Slots::default()), &["in format 2", "formats up to 1"]);
    Ok(())
}

#[test]
fn workers_stay_loaded_and_their_transfers_finish_before_each_run_does() -> Result<()> {
    let cell = machine()?;
    let mut workers = workers(&cell)?;
    for run in 1..=50 {
        let expected = Vec::from_iter((0..COUNT).map(|worker| [7 * run, run, worker, COUNT]));
        assert_eq!(slots(&cell, &mut workers, "report", 7 * run)?, expected);
    }
    workers.stop()
}

#[test]
#[cfg(feature = "simulator")]
fn output_is_in_memory_once_the_sync_buffer_shows_completion_however_late_dma_is() -> Result<()> {
    let cell = spe_rt::Simulator::builder().options("--dma late").capture_output().build()?;
    let mut workers = workers(&cell)?;
    let slots = cell.buffer::<Uint4>(COUNT as usize)?;
    let params = Slots { address: workers.share(&slots)?, value: 9.into(), ..Slots::default() };
    let run = workers.start("report", &params)?;
    while !run.has_ended() {
        std::thread::yield_now();
    }
    assert!(slots.to_vec().iter().all(|slot| slot.x() == 9));
    drop(run);
    assert_eq!(self::slots(&cell, &mut workers, "report", 0)?[0][1], 2, "an ended run may be dropped");

    workers.run("greet", &())?;
    let mut printed = cell.take_stdout();
    printed.sort();
    assert_eq!(printed, b"012");
    check_mix(&cell, &mut workers, 30_001)
}

#[test]
fn the_cache_of_ea_pointers_is_written_back_and_forgotten_between_runs() -> Result<()> {
    let cell = machine()?;
    let (mut workers, words) = (workers(&cell)?, cell.buffer::<Uint>(32 * COUNT as usize)?);
    let params = Slots { address: workers.share(&words)?, value: 5.into(), ..Slots::default() };
    workers.run("increment_through_cache", &params)?;
    words.set(32, 100.into())?;
    workers.run("increment_through_cache", &params)?;
    assert_eq!([words.get(0)?, words.get(32)?, words.get(64)?], [10, 105, 10]);
    Ok(())
}

#[test]
fn a_barrier_keeps_workers_in_step() -> Result<()> {
    let cell = machine()?;
    let held = slots(&cell, &mut workers(&cell)?, "rotate", 20)?;
    assert_eq!(Vec::from_iter(held.iter().map(|slot| slot[0])), [2, 0, 1]);
    Ok(())
}

#[test]
fn a_worker_that_goes_wrong_fails_the_run_and_the_next_starts_afresh() -> Result<()> {
    let cell = machine()?;
    let mut workers = workers(&cell)?;
    let source = include_str!("../spu/offload.c");
    let halted =
        if is_simulated() { line("offload.c", source, "The halting line") } else { "in worker 1".into() };
    for (how, report) in
        [(HALT, &*halted), (SKIP_BARRIER, "another has returned"), (EXIT, "exited with status 3")]
    {
        let params = Slots { value: how.into(), worker: 1.into(), ..Slots::default() };
        assert_fails(workers.run("misbehave", &params), &["`misbehave` failed", report]);
        assert_eq!(slots(&cell, &mut workers, "report", 0)?[2], [0, 1, 2, COUNT]);
    }
    Ok(())
}

#[test]
fn an_endless_run_times_out_and_may_be_dropped_or_leaked() -> Result<()> {
    let cell = machine()?;
    let mut workers = workers(&cell)?;
    for leak in [false, true] {
        let mut run = workers.start("misbehave", &Slots { value: SPIN.into(), ..Slots::default() })?;
        assert!(matches!(run.wait_timeout(SHORT), Err(Error::TimedOut(_))) && !run.has_ended());
        if leak {
            std::mem::forget(run)
        } else {
            drop(run)
        }
        workers.start_loop("add_up", &(), (&cell.buffer::<Uint>(5)?,))?.wait_timeout(LONG)?;
    }
    Ok(())
}

/// Runs `mix` over the start of three buffers, whose other elements must stay as they are.
pub(crate) fn check_mix(cell: &Machine, workers: &mut Workers, len: usize) -> Result<()> {
    let all = 0..len + 40;
    let bytes = cell.buffer_from(&Vec::from_iter(all.clone().map(|index| (index % 251) as u8)))?;
    let halves = cell.buffer_from(&vec![Ushort::new(1000); all.end])?;
    let words = cell.buffer::<Uint>(all.end)?;
    let parts = (&bytes.slice(0..len)?, &halves.slice(0..len)?, &words.slice(0..len)?);
    workers.run_loop("mix", &Uint::new(5), parts)?;
    let expected = all
        .map(|index| if index < len { (1000 + (index % 251) as u16, index as u32 + 5) } else { (1000, 0) });
    let found = halves.to_vec().into_iter().zip(words.to_vec()).map(|(half, word)| (half.get(), word.get()));
    assert!(found.eq(expected), "{len} elements");
    Ok(())
}

#[test]
fn a_loop_covers_exactly_its_elements_at_any_length() -> Result<()> {
    let cell = machine()?;
    let mut workers = workers(&cell)?;
    let lengths = [0, 1, 2, 3, 7, 15, 16, 17, 127, 129, 384, 385, 3 * 4096, 3 * 4096 + 1, 40_003];
    lengths.into_iter().try_for_each(|len| check_mix(&cell, &mut workers, len))
}

#[test]
fn a_loop_may_work_in_place_on_a_slice() -> Result<()> {
    let cell = machine()?;
    let bytes = cell.buffer_from(&[0x0Fu8; 200_000])?;
    let part = bytes.slice(16..199_999)?;
    workers(&cell)?.run_loop("invert", &(), (&part, &part))?;
    assert!(bytes.to_vec() == [&[0x0F; 16][..], &[0xF0; 199_983], &[0x0F]].concat());
    Ok(())
}

#[test]
fn a_loop_takes_elements_of_awkward_sizes() -> Result<()> {
    let cell = machine()?;
    let rows = cell.buffer_from(&vec![[Uint::new(7); 1031]; 75])?;
    workers(&cell)?.run_loop("number_rows", &(), (&rows,))?;
    assert_eq!(Vec::from_iter(rows.to_vec().iter().map(|row| row[1030])), Vec::from_iter(7..82));
    Ok(())
}

#[test]
fn a_loop_and_then_a_function_make_a_reduction() -> Result<()> {
    let cell = machine()?;
    let mut workers = workers(&cell)?;
    workers.run_loop("add_up", &(), (&cell.buffer_from(&vec![Uint::new(u32::MAX); 30_001])?,))?;
    let totals = slots(&cell, &mut workers, "report_total", 0)?;
    let total: u64 = totals.iter().map(|slot| u64::from(slot[0]) << 32 | u64::from(slot[1])).sum();
    assert_eq!(total, 30_001 * u64::from(u32::MAX));
    Ok(())
}

#[test]
fn a_run_that_cannot_work_is_refused_with_the_numbers() -> Result<()> {
    let cell = machine()?;
    let (mut workers, bytes) = (workers(&cell)?, cell.buffer::<u8>(64)?);
    let mut refused = |from: &Buffer<u8>, to: &Buffer<u8>, part| {
        assert_fails(workers.run_loop("invert", &(), (from, to)), &[part])
    };
    refused(
        &bytes,
        &cell.buffer(65)?,
        "argument 1 of `invert(SPE_IN, SPE_OUT)` has 65 elements, but argument 0 has 64",
    );
    refused(&bytes.slice(4..8)?, &bytes, "starts 4 past");
    refused(&bytes.slice(0..32)?, &bytes.slice(16..48)?, "overlaps argument 0");
    refused(&machine()?.buffer(64)?, &bytes, "another machine");
    assert_fails(workers.run("absent", &()), &["no function `absent`"]);
    assert_fails(workers.run("report", &0u8), &["have 16 bytes, but it was given 1"]);
    assert_fails(workers.run("invert", &()), &["takes 2 arguments, but was given 0"]);
    assert_fails(workers.run_loop("add_up", &(), (&bytes,)), &["4-byte elements", "buffer of `uchar`"]);
    assert_fails(
        workers.run_loop("too_large", &(), (&cell.buffer::<[u8; 50_000]>(1)?,)),
        &["100096 bytes", "98304"],
    );
    assert_fails(Workers::new(&cell, &KERNELS, 1), &["spe_offload.h"]);
    workers.stop()
}
