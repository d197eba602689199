//! Dropping leaves nothing behind. This counts what the whole process holds, so it is alone in its program.

use std::time::{Duration, Instant};
use std::{fs, thread};

use ppu_host::{Program, Result, Simulator};

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn dropping_running_contexts_leaves_no_thread_or_descriptor() -> Result<()> {
    let holdings = || (entries("/proc/self/task"), entries("/proc/self/fd"));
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
        assert!(holdings().0 >= before.0 + 2 && holdings().1 > before.1);
    }
    // The kernel lists a thread for a moment after it has been joined.
    let began = Instant::now();
    while holdings() != before && began.elapsed() < Duration::from_secs(10) {
        thread::yield_now();
    }
    assert_eq!(holdings(), before);
    Ok(())
}
