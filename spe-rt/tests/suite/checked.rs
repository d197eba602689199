//! The runtime under the simulator's checker, which must find the user's bugs and none of ours.

use spe_rt::{Device, Int, Local, NdRange, Result, Simulator};

use crate::offload::{check_mix, slots, workers};
use crate::{assert_fails, ints, kernel};

fn checked() -> Result<Simulator> {
    Ok(Simulator::builder().check().build()?)
}

#[test]
fn launches_give_no_finding() -> Result<()> {
    let cell = checked()?;
    let queue = Device::with_spes(&cell, 2)?.queue();
    let buffer = ints(&queue, 0..100)?;
    queue.launch(&kernel("reverse_groups"), NdRange::new(100).group(10), (&buffer, Local::<Int>::new(10)))?;
    queue.launch(&kernel("add"), 100, (&buffer, 1))?;
    assert_eq!(queue.read(&buffer.slice(9..11)?)?.wait()?, [1, 20]);
    Ok(())
}

#[test]
fn workers_give_no_finding_until_a_function_has_a_race() -> Result<()> {
    let cell = checked()?;
    let mut workers = workers(&cell)?;
    check_mix(&cell, &mut workers, 40_003)?;
    slots(&cell, &mut workers, "rotate", 3)?;
    assert_fails(slots(&cell, &mut workers, "race", 0), &["`race` failed", "DMA race", "offload.c:"]);
    Ok(())
}
