//! The runtime under the simulator's checker, which must find the user's bugs and none of ours.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use spe_rt::{Device, Int, Local, NdRange, Result, Simulator, Status};

use crate::offload::{Slots, check_mix, slots, workers};
use crate::{assert_fails, ints, kernel};

#[test]
fn launches_give_no_finding() -> Result<()> {
    let cell = Simulator::new()?;
    let queue = Device::with_spes(&cell, 2)?.queue();
    let buffer = ints(&queue, 0..100)?;
    queue.launch(&kernel("reverse_groups"), NdRange::new(100).group(10), (&buffer, Local::<Int>::new(10)))?;
    queue.launch(&kernel("add"), 100, (&buffer, 1))?;
    assert_eq!(queue.read(&buffer.slice(9..11)?)?.wait()?, [1, 20]);
    Ok(())
}

#[test]
fn workers_give_no_finding_until_a_function_has_a_race() -> Result<()> {
    let cell = Simulator::new()?;
    let mut workers = workers(&cell)?;
    check_mix(&cell, &mut workers, 40_003)?;
    slots(&cell, &mut workers, "rotate", 3)?;
    assert_fails(slots(&cell, &mut workers, "race", 0), &["`race` failed", "DMA race", "offload.c:"]);
    Ok(())
}

#[track_caller]
fn assert_drop_panics<T>(owner: T, finding: &str) {
    let panic = catch_unwind(AssertUnwindSafe(|| drop(owner))).expect_err("the finding was lost");
    let message = panic.downcast::<String>().unwrap();
    assert!(message.contains(finding), "{message}");
}

#[test]
fn dropping_workers_panics_with_the_finding_of_a_run_that_was_not_waited_for() -> Result<()> {
    let cell = Simulator::new()?;
    let (mut workers, mut params) = (workers(&cell)?, Slots::default());
    params.address = workers.share(&cell.buffer::<u8>(128)?)?;
    let run = workers.start("race", &params)?;
    while !run.has_ended() {
        thread::yield_now();
    }
    drop(run);
    assert_drop_panics(workers, "DMA race");
    Ok(())
}

#[test]
fn dropping_a_device_panics_with_the_finding_of_a_launch_unless_that_was_reported() -> Result<()> {
    for is_reported in [true, false] {
        let queue = Device::with_spes(&*Simulator::new()?, 3)?.queue();
        let launch = queue.launch(&kernel("misuse_channel"), NdRange::new(3).group(1), ())?;
        while launch.status() < Status::Complete {
            thread::yield_now();
        }
        if is_reported {
            assert_fails(queue.finish(), &["`misuse_channel` failed", "channel misuse"]);
        } else {
            assert_drop_panics(queue, "channel misuse");
        }
    }
    Ok(())
}
