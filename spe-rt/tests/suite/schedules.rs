//! A seed replays a device's work.

use std::collections::HashSet;

use spe_rt::{Device, Error, Machine, NdRange, Result, Simulator};

use crate::{ints, kernel};

/// Launches kernels that run at once. Every other one divides by zero in one group, so that its error names an SPE.
fn placement(cell: &Machine) -> Result<Vec<String>> {
    let (queue, mut launches) =
        (Device::with_spes(cell, 3)?.queue_builder().out_of_order().build(), Vec::new());
    for (index, groups) in [1, 2, 1, 5, 1, 1, 3, 4].into_iter().enumerate() {
        let divisors = ints(&queue, (0..32 * groups).rev().map(|item| item + 1 - index as i32 % 2))?;
        launches.push(queue.launch(
            &kernel("divide"),
            NdRange::new(divisors.len()).group(32),
            (&divisors,),
        )?);
    }
    Ok(launches.iter().filter_map(|launch| Some(launch.wait().err()?.to_string())).collect())
}

#[test]
fn a_seed_replays_which_spe_gets_a_launch() -> Result<()> {
    let explore = || {
        let mut results = Vec::new();
        Simulator::builder()
            .for_each_schedule(3, |cell| placement(cell).map(|result| results.push(result)))?;
        Ok::<_, Error>(results)
    };
    let results = explore()?;
    assert_eq!(explore()?, results);
    assert!(HashSet::<_>::from_iter(&results).len() > 1, "{results:?}");
    Ok(())
}
