//! What the API costs on the simulator, against its five targets.

mod measure;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, thread};

use ppu_host::{Context, Machine, Program, Result, Simulator, wait_all};

use self::measure::Target::{AtLeast, Under};
use self::measure::{best, first_number, report};

/// Microseconds to create, load, start, wait for and drop a context.
fn lifetime(cell: &Machine) -> Result<f64> {
    const CONTEXTS: u32 = 10;
    let empty = Program::from_assembly("stop 0x2000")?;
    let once = |_| cell.load(&empty).and_then(|spe| spe.start(()).and(spe.wait())?.success());
    let [seconds] = best([&mut || (0..CONTEXTS).try_for_each(once)])?;
    Ok(seconds * 1e6 / f64::from(CONTEXTS))
}

/// Microseconds for a word to go to an SPE and back.
fn round_trip(cell: &Machine) -> Result<f64> {
    const TRIPS: u32 = 500;
    let spe =
        cell.load(&Program::from_assembly("1: rdch $3, $SPU_RdInMbox; wrch $SPU_WrOutMbox, $3; br 1b")?)?;
    spe.start(())?;
    let once = |word| {
        spe.inbound().send(word).and_then(|()| spe.outbound().recv()).map(|echo| assert_eq!(echo, word))
    };
    let [seconds] = best([&mut || (0..TRIPS).try_for_each(once)])?;
    Ok(seconds * 1e6 / f64::from(TRIPS))
}

/// The speed of an SPU's 16 KiB `command` and tag wait, in percent of memcpy's.
fn dma(cell: &Machine, command: u32) -> Result<f64> {
    const TRANSFERS: u32 = 4000;
    /// As well aligned as a buffer is, which makes memcpy faster.
    #[repr(align(4096))]
    struct Block([u8; 0x4000]);

    let spe = cell.load(&Program::from_assembly(&format!(
        "   rotqbyi $4, $4, 4; ila $5, 0x8000; il $6, 0x4000; il $7, {command}; il $8, 0; il $9, 1; il $10, 2
            il $11, {TRANSFERS}; wrch $MFC_WrTagMask, $9
         1: wrch $MFC_LSA, $5; wrch $MFC_EAL, $4; wrch $MFC_Size, $6; wrch $MFC_TagID, $8; wrch $MFC_Cmd, $7
            wrch $MFC_WrTagUpdate, $10; rdch $3, $MFC_RdTagStat
            ai $11, $11, -1; brnz $11, 1b
            stop 0x2000"
    ))?)?;
    let (from, mut to) = (Box::new(Block([1; 0x4000])), Box::new(Block([0; 0x4000])));
    let buffer = cell.buffer_from(&from.0)?;
    spe.local_store().write(0x8000, &from.0)?;
    let mut copy = || {
        (0..TRANSFERS).for_each(|_| black_box(&mut to.0[..]).copy_from_slice(black_box(&from.0[..])));
        Ok(())
    };
    let [memcpy, simulated] = best([&mut copy, &mut || spe.run(&buffer)?.success()])?;
    Ok(100.0 * memcpy / simulated)
}

/// The throughput of two busy SPEs, relative to that of one.
fn scaling(cell: &Machine) -> Result<f64> {
    let busy = Program::from_assembly(
        "ilhu $3, 64; 1: mpya $4, $4, $4, $3; ai $3, $3, -1; brnz $3, 1b; stop 0x2000",
    )?;
    let spes = [cell.load(&busy)?, cell.load(&busy)?];
    let run = |spes: &[Context]| {
        spes.iter().try_for_each(|spe| spe.start(()))?;
        wait_all(spes, None)?.into_iter().try_for_each(|stop| stop.success())
    };
    let [one, two] = best([&mut || run(&spes[..1]), &mut || run(&spes)])?;
    Ok(2.0 * one / two)
}

fn resident_mib() -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("this is Linux");
    first_number(status.split("VmRSS:").nth(1).unwrap_or_default()) / 1024.0
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// For a context that has used all of its local store and then waits for mail: its percentage of a core,
/// and its resident MiB.
fn idle(cell: &Machine) -> Result<(f64, f64)> {
    const CONTEXTS: u32 = 16;
    let sleeper = Program::from_assembly(
        "ila $3, 0x3fff0; 1: stqd $3, 0($3); ai $3, $3, -16; cgti $4, $3, 256; brnz $4, 1b
         wrch $SPU_WrOutMbox, $3; rdch $3, $SPU_RdInMbox",
    )?;
    let before = resident_mib();
    let spes = (0..CONTEXTS).map(|_| cell.load(&sleeper)).collect::<Result<Vec<_>>>()?;
    spes.iter().try_for_each(|spe| spe.start(()).and(spe.outbound().recv()).map(drop))?;
    thread::sleep(Duration::from_millis(200));
    let began = cpu_seconds();
    thread::sleep(Duration::from_secs(1));
    let each = |total: f64| total / f64::from(CONTEXTS);
    Ok((each(100.0 * (cpu_seconds() - began)), each(resident_mib() - before)))
}

fn main() -> Result<ExitCode> {
    let cell = Simulator::builder().unchecked().build()?;
    // This is measured first, while there is no freed memory for it to reuse.
    let (idle_cpu, idle_memory) = idle(&cell)?;
    Ok(report(&[
        ("Create, load, run and wait", lifetime(&cell)?, "µs", Under(200.0)),
        ("Mailbox round trip", round_trip(&cell)?, "µs", Under(2.0)),
        ("16 KiB get", dma(&cell, 0x40)?, "% of memcpy", AtLeast(70.0)),
        ("16 KiB put", dma(&cell, 0x20)?, "% of memcpy", AtLeast(70.0)),
        ("Two busy SPEs", scaling(&cell)?, "times one", AtLeast(1.8)),
        ("An idle context's time", idle_cpu, "% of a core", Under(0.01)),
        ("An idle context's memory", idle_memory, "MiB", Under(2.0)),
    ]))
}
