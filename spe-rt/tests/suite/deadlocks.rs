//! This crate's waits count when the simulator looks for a deadlock.

use std::sync::mpsc;
use std::thread;

use spe_rt::{Device, Result, Simulator, Status};

use crate::{SHORT, assert_fails, ints, kernel};

/// One that reports after a delay, as by default, and one that reports at once.
fn simulators() -> Result<[Simulator; 2]> {
    Ok([
        Simulator::builder().deadlock_delay(SHORT).build()?,
        Simulator::builder().report_deadlocks(1).build()?,
    ])
}

#[test]
fn every_wait_for_a_forgotten_user_event_ends_in_the_report() -> Result<()> {
    for cell in simulators()? {
        let device = Device::with_spes(&cell, 2)?;
        let (queue, gate) = (device.queue_builder().capacity(1).build(), device.user_event());
        let buffer = ints(&queue, 0..64)?;
        queue.launch(&kernel("add"), 64, (&buffer, 1))?.wait()?;
        let held = queue.after([&gate]).launch(&kernel("add"), 64, (&buffer, 1))?;
        assert_fails(held.wait(), &["deadlock", "waits for `add`", "UserEvent"]);
        assert_fails(queue.finish(), &["deadlock"]);
        assert_fails(queue.marker().wait(), &["deadlock", "room in a full queue"]);
        gate.complete();
        held.wait()?;
        assert_eq!(buffer.get(0)?, 2);
    }
    Ok(())
}

#[test]
fn work_that_passes_between_the_devices_threads_is_no_deadlock() -> Result<()> {
    for cell in simulators()? {
        let device = Device::with_spes(&cell, 2)?;
        let (queue, gate) = (device.queue(), device.user_event());
        let (buffer, opened) = (ints(&queue, 0..64)?, gate.event());
        for _ in 0..20 {
            queue.launch(&kernel("add"), 64, (&buffer, 1))?;
            queue.copy(&buffer, &buffer)?;
        }
        queue.marker().on(Status::Complete, |_| {
            thread::sleep(3 * SHORT);
            gate.complete();
        });
        let elsewhere = Device::with_spes(&simulators()?[1], 1)?.queue();
        elsewhere.after([opened]).marker().wait()?;
        assert_eq!(queue.read(&buffer)?.wait()?[0], 20);
    }
    Ok(())
}

#[test]
fn dropping_a_device_whose_callback_waits_for_ever_does_not_hang() -> Result<()> {
    for cell in simulators()? {
        let device = Device::with_spes(&cell, 1)?;
        let ((sender, receiver), gate) = (mpsc::channel(), device.user_event());
        let never = gate.event();
        device.queue().marker().on(Status::Complete, move |_| sender.send(never.wait()).unwrap());
        drop(device);
        assert_fails(receiver.recv().unwrap(), &["deadlock"]);
    }
    Ok(())
}
