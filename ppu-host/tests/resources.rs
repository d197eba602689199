//! Dropping leaks nothing. This test counts the whole process's resources, so it has a test binary to itself.

#[allow(dead_code, reason = "other test programs use the rest")]
mod support;

use std::time::{Duration, Instant};
use std::{fs, thread};

use ppu_host::{Program, Result, Simulator, be};
use support::{program, under_load};

/// The numbers of threads and of open descriptors.
fn holdings() -> [usize; 2] {
    ["/proc/self/task", "/proc/self/fd"].map(|folder| fs::read_dir(folder).unwrap().count())
}

/// The pages that are mapped, and those that are resident.
fn pages() -> [usize; 2] {
    let figures = fs::read_to_string("/proc/self/statm").unwrap();
    [0, 1].map(|n| figures.split(' ').nth(n).unwrap().parse().unwrap())
}

#[track_caller]
fn assert_holdings_return_to(before: [usize; 2]) {
    // The kernel lists a thread for a moment after it has been joined.
    let began = Instant::now();
    while holdings() != before && began.elapsed() < Duration::from_secs(10) {
        thread::yield_now();
    }
    assert_eq!(holdings(), before);
}

fn drop_running_contexts() -> Result<()> {
    let before = holdings();
    for source in ["1: br 1b", "rdch $3, $SPU_RdInMbox", "1: wrch $SPU_WrOutIntrMbox, $3; br 1b"] {
        let cell = Simulator::builder().options("--timeout 1000").directory(".").build()?;
        let program = Program::from_assembly(source)?;
        let ring = [cell.load(&program)?, cell.load(&program)?];
        for (spe, other) in ring.iter().zip(ring.iter().rev()) {
            spe.connect(other)?;
            spe.events()?;
            spe.start(())?;
        }
        assert!(holdings()[0] >= before[0] + 2 && holdings()[1] > before[1]);
    }
    assert_holdings_return_to(before);
    Ok(())
}

/// Each context runs on a thread, reserves a line, and gets hot enough to use compiled code.
fn make_and_drop_many_contexts() -> Result<()> {
    let cell = Simulator::new()?;
    let program =
        program("dma GETLLAR, 0x4000, 0; rdch $5, $ch27; il $5, 9000; 1: ai $5, $5, -1; brnz $5, 1b");
    let cycle = |count: u32| {
        (0..count).try_for_each(|_| {
            let spe = cell.load(&program)?;
            spe.start(&cell.buffer::<be::U32>(32)?)?;
            spe.wait()?.success()
        })
    };
    let before = holdings();
    cycle(1000)?;
    let (warm, count) = (pages(), under_load(100_000, 3000));
    cycle(count)?;
    assert_holdings_return_to(before);
    let after = pages();
    println!("mapped and resident pages: {warm:?}, and {after:?} after {count} more contexts");
    assert!(after[0] < warm[0] + 1000 && after[1] < warm[1] + 200, "from {warm:?} to {after:?}");
    Ok(())
}

#[test]
fn dropped_contexts_leave_no_memory_thread_or_descriptor() -> Result<()> {
    make_and_drop_many_contexts()?;
    drop_running_contexts()
}
