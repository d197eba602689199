//! Order, batches, capacity and the end of a device.

use std::thread;

use spe_rt::{Device, Error, Result, Status, Uint};

use crate::{LONG, SHORT, assert_fails, device, ints, kernel, machine};

#[test]
fn only_an_out_of_order_queue_lets_a_command_overtake() -> Result<()> {
    let device = device()?;
    let (ordered, free) = (device.queue(), device.queue_builder().out_of_order().build());
    let (gate, buffer) = (device.user_event(), ints(&free, [0])?);
    ordered.after([&gate]).marker();
    free.after([&gate]).marker();
    let (behind, ahead) = (ordered.fill(&buffer, 1)?, free.fill(&buffer, 2)?);
    ahead.wait_timeout(LONG)?;
    assert_eq!(behind.status(), Status::Queued);
    gate.complete();
    ordered.finish()?;
    assert_eq!(buffer.to_vec(), [1]);
    Ok(())
}

#[test]
fn a_marker_waits_for_earlier_commands_and_a_barrier_also_holds_later_ones() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue_builder().out_of_order().build(), device.user_event());
    let buffer = ints(&queue, [0])?;
    queue.after([&gate]).fill(&buffer, 1)?;
    let marker = queue.marker();
    assert_eq!(queue.read(&buffer)?.wait()?, [0]);
    let (barrier, read) = (queue.barrier(), queue.read(&buffer)?);
    assert_eq!([marker.status(), barrier.status(), read.event().status()], [Status::Queued; 3]);
    gate.complete();
    assert_eq!(read.wait()?, [1]);
    marker.wait()
}

#[test]
fn a_failure_propagates_down_a_queue_until_it_is_reported_to_the_host() -> Result<()> {
    let device = device()?;
    for queue in [device.queue(), device.queue_builder().out_of_order().build()] {
        let (gate, buffer) = (device.user_event(), ints(&queue, [0])?);
        queue.after([&gate]).fill(&buffer, 1)?;
        gate.fail("broken");
        // Enough commands for the queue to prune those that have ended.
        let skipped: Vec<_> = (0..100).map(|_| queue.barrier()).collect();
        queue.fill(&buffer, 2)?;
        assert_fails(queue.finish(), &["broken"]);
        assert!(skipped.iter().all(|event| event.status() == Status::Failed));
        assert_eq!(queue.read(&buffer)?.wait()?, [0]);
        queue.barrier();
        queue.finish()?;
    }
    Ok(())
}

#[test]
fn a_very_long_chain_ends_without_recursion() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue_builder().capacity(usize::MAX).build(), device.user_event());
    queue.after([&gate]).marker();
    (0..20_000).for_each(|_| _ = queue.marker());
    let last = queue.marker();
    gate.complete();
    assert_eq!(last.status(), Status::Complete);
    Ok(())
}

#[test]
fn a_batch_is_held_until_something_flushes_it() -> Result<()> {
    let device = device()?;
    let queue = device.queue_builder().batched().capacity(2).build();
    let held = [queue.marker(), queue.marker()];
    assert_eq!(held.each_ref().map(|event| event.status()), [Status::Queued; 2]);
    queue.flush();
    assert_eq!(held.each_ref().map(|event| event.status()), [Status::Complete; 2]);

    queue.marker().wait_timeout(LONG)?;
    device.queue().after([queue.marker()]).marker().wait_timeout(LONG)?;
    let overflowing = [(); 3].map(|()| queue.marker());
    assert_eq!(
        overflowing.each_ref().map(|event| event.status()),
        [Status::Complete, Status::Complete, Status::Queued]
    );
    drop(queue);
    assert_eq!(overflowing[2].status(), Status::Complete);
    Ok(())
}

#[test]
fn an_enqueue_waits_while_the_queue_is_full() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue_builder().capacity(2).build(), device.user_event());
    queue.after([&gate]).marker();
    assert_eq!(queue.room(), 1);
    queue.marker();
    thread::scope(|scope| {
        let third = scope.spawn(|| queue.marker());
        thread::sleep(SHORT);
        assert!(!third.is_finished());
        gate.complete();
    });
    queue.finish()?;
    assert_eq!(queue.room(), 2);
    Ok(())
}

#[test]
fn threads_share_a_small_queue_and_lose_nothing() -> Result<()> {
    let queue = device()?.queue_builder().capacity(3).batched().build();
    let (buffer, add) = (ints(&queue, [0; 6])?, kernel("add"));
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..40).for_each(|_| _ = queue.launch(&add, 6, (&buffer, 1)).unwrap()));
        }
    });
    assert_eq!(queue.read(&buffer)?.wait()?, [120; 6]);
    Ok(())
}

#[test]
fn dropping_the_device_stops_an_endless_kernel_and_fails_what_is_left() -> Result<()> {
    let queue = device()?.queue();
    let (counter, gate) = (ints(&queue, [0])?.cast::<Uint>()?, queue.device().user_event());
    let endless = queue.launch(&kernel("await_count"), 1, (&counter, 1u32))?;
    let (behind, later) = (queue.marker(), queue.device().queue().after([&gate]).fill(&counter, 1)?);
    assert_fails(endless.wait_timeout(SHORT), &["timed out waiting for `await_count`"]);
    drop(queue);
    gate.complete();
    assert!(matches!([endless.wait(), later.wait()], [Err(Error::Abandoned), Err(Error::Abandoned)]));
    assert_eq!(behind.status(), Status::Failed);
    Ok(())
}

#[test]
fn a_device_has_a_sensible_number_of_spes() -> Result<()> {
    let cell = machine()?;
    assert_eq!(Device::new(&cell)?.spe_count(), cell.spe_count()?);
    assert_fails(Device::with_spes(&cell, 0), &["from 1 to 256, not 0"]);
    assert_fails(Device::with_spes(&cell, 257), &["not 257"]);
    Ok(())
}
