//! Events, wait lists, user events, callbacks and profiles.

use std::sync::mpsc;
use std::thread;

use spe_rt::{CommandType, Error, Profile, Result, Status, WaitList};

use crate::{LONG, SHORT, assert_fails, device, ints, kernel};

#[test]
fn every_command_has_a_type_a_name_and_four_times_in_order() -> Result<()> {
    use CommandType::{Barrier, Copy, Fill, Launch, Marker, Read, Write};
    let queue = device()?.queue_builder().record().build();
    let buffer = ints(&queue, [0; 4])?;
    queue.write(&buffer, 0..4)?;
    drop(queue.read(&buffer)?);
    queue.copy(&buffer, &buffer)?;
    queue.fill(&buffer, 1)?.named("ones");
    queue.launch(&kernel("add"), 4, (&buffer, 1))?;
    queue.marker();
    queue.barrier();
    queue.finish()?;

    let events = queue.take_events();
    let types = Vec::from_iter(events.iter().map(|event| event.command_type()));
    assert_eq!(types, [Write, Read, Copy, Fill, Launch, Marker, Barrier]);
    let names = Vec::from_iter(events.iter().map(|event| event.name()));
    assert_eq!(names, ["write", "read", "copy", "ones", "add", "marker", "barrier"]);
    let mut last_end = None;
    for event in events {
        let times = event.times();
        assert_eq!(event.status(), Status::Complete);
        assert!([Some(times.queued), times.submitted, times.started, times.ended].is_sorted(), "{times:?}");
        assert!(last_end <= times.submitted);
        last_end = times.ended;
    }
    assert!(queue.take_events().is_empty());
    Ok(())
}

#[test]
fn a_command_waits_for_its_whole_wait_list() -> Result<()> {
    let device = device()?;
    let (queue, gates) = (device.queue(), [(); 3].map(|()| device.user_event()));
    let buffer = ints(&queue, [0])?;
    let mut list = WaitList::new();
    list.push(&gates[0]);
    list.extend(&gates[1..]);
    let filled = queue.after(&list).fill(&buffer, 7)?;
    for gate in gates {
        assert!(matches!(filled.wait_timeout(SHORT), Err(Error::TimedOut(_))));
        assert_eq!((filled.status(), gate.event().status()), (Status::Queued, Status::Submitted));
        thread::spawn(|| gate.complete());
    }
    list.wait()?;
    filled.wait_timeout(LONG)?;
    assert_eq!(buffer.to_vec(), [7]);
    list.clear();
    assert!(list.is_empty());
    Ok(())
}

#[test]
fn a_failure_passes_through_wait_lists_and_the_commands_do_not_run() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue_builder().out_of_order().build(), device.user_event());
    let buffer = ints(&queue, [0])?;
    let first = queue.after([gate.event().named("camera")]).fill(&buffer, 1)?;
    let second = device.queue().after([&first]).fill(&buffer, 2)?;
    let unrelated = queue.after([queue.read(&buffer)?]).marker();
    gate.fail("no signal");
    assert_fails(second.wait(), &["depends on `camera`", "no signal"]);
    assert_fails(queue.after([&first]).marker().wait(), &["no signal"]);
    assert_fails(WaitList::from_iter([&unrelated, &first]).wait(), &["no signal"]);
    assert_eq!((second.status(), second.times().started), (Status::Failed, None));
    assert_eq!((unrelated.status(), buffer.get(0)?.get()), (Status::Complete, 0));
    Ok(())
}

#[test]
fn a_dropped_user_event_fails_what_waits_for_it() -> Result<()> {
    let device = device()?;
    let gate = device.user_event();
    let (event, marker) = (gate.event(), device.queue().after([&gate]).marker());
    drop(gate);
    assert!(matches!(event.error(), Some(Error::Abandoned)));
    assert_fails(marker.wait(), &["`user event`", "dropped"]);
    Ok(())
}

#[test]
fn callbacks_are_called_once_for_each_status_that_is_reached() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue(), device.user_event());
    let event = queue.after([&gate]).launch(&kernel("nothing"), 1, ())?;
    let (sender, calls) = mpsc::channel();
    let listen = |wanted| {
        let sender = sender.clone();
        event.on(wanted, move |event| sender.send((wanted, event.status() >= wanted)).unwrap());
    };
    event.on(Status::Queued, |_| std::panic::resume_unwind(Box::new("this must not stop the others")));
    [Status::Failed, Status::Complete, Status::Running, Status::Submitted].into_iter().for_each(listen);
    assert!(calls.recv_timeout(SHORT).is_err());
    gate.complete();
    event.wait()?;
    listen(Status::Queued);
    drop(sender);
    let mut calls = Vec::from_iter(calls);
    calls[2..].sort();
    assert_eq!(
        calls,
        [Status::Submitted, Status::Running, Status::Queued, Status::Complete].map(|at| (at, true))
    );
    Ok(())
}

#[test]
fn a_callback_sees_a_failure_and_may_enqueue_wait_and_drop_the_device() -> Result<()> {
    let device = device()?;
    let (queue, gate) = (device.queue(), device.user_event());
    let buffer = ints(&queue, [1])?;
    let (sender, answer) = mpsc::channel();
    queue.after([&gate]).marker().on(Status::Complete, move |event| {
        let error = event.error();
        queue.launch(&kernel("add"), 1, (&buffer, 41)).unwrap();
        let values = queue.read(&buffer).unwrap().wait();
        drop(queue);
        sender.send((error, values)).unwrap();
    });
    drop(device);
    gate.fail("unplugged");
    let (error, values) = answer.recv_timeout(LONG).unwrap();
    assert!(matches!(error, Some(Error::Dependency { .. })));
    assert_eq!(values?, [42]);
    Ok(())
}

#[test]
fn a_profile_sees_a_transfer_overlap_a_launch() -> Result<()> {
    let queue = device()?.queue_builder().name("both").out_of_order().record().build();
    let counter = ints(&queue, [0])?.cast::<spe_rt::Uint>()?;
    let (waiting, running) =
        (queue.launch(&kernel("await_count"), 1, (&counter, 1u32))?, queue.device().user_event());
    let started = running.event();
    waiting.on(Status::Running, |_| running.complete());
    let other = queue.after([started]).fill(&ints(&queue, [0; 10_000])?, 1)?;
    queue.after([other]).fill(&counter, 1)?.named("release");

    let events = queue.take_events();
    let profile = Profile::new(events.iter().chain([&waiting]));
    let mut totals = Vec::from_iter(profile.totals().iter().map(|total| (&*total.name, total.count)));
    totals.sort();
    assert_eq!(totals, [("await_count", 1), ("fill", 1), ("release", 1)]);
    let overlap = profile.overlaps().iter().find(|overlap| overlap.names == ["await_count", "fill"]);
    assert_eq!(overlap.map(|overlap| overlap.time), events[1].times().duration());
    assert!(profile.timeline().contains(r#""name":"both""#));
    Ok(())
}
