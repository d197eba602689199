//! A finding fails its test however the host treats the run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{mem, thread};

use ppu_host::{Context, Error, Event, Machine, Result, Simulator, wait_all, wait_any};

use crate::in_child;
use crate::support::{assert_fails, program};

const RACE: &str = "a store meets an unfinished transfer";

/// Starts a program that has a race, then writes its outbound mailbox, and then does `rest`.
fn racer(cell: &Machine, rest: &str) -> Result<Context> {
    let spe = cell.load(&program(&format!("dma GET, 0x8000, 0; stqa $3, 0x8000; wait; out $3; {rest}")))?;
    spe.start(&cell.buffer::<u8>(128)?).map(|()| spe)
}

#[track_caller]
fn assert_drop_panics(spe: Context) {
    let panic = catch_unwind(AssertUnwindSafe(|| drop(spe))).expect_err("the finding was lost");
    let message = panic.downcast::<String>().unwrap();
    assert!(message.contains(RACE) && message.contains("never asked"), "{message}");
}

#[test]
fn only_an_unchecked_simulator_lets_a_race_pass() -> Result<()> {
    assert_fails(racer(&*Simulator::new()?, "")?.wait(), &[RACE]);
    assert_fails(racer(&*Simulator::builder().options("--dma late").build()?, "")?.wait(), &[RACE]);
    assert_fails(racer(&*Simulator::builder().unchecked().check().build()?, "")?.wait(), &[RACE]);
    racer(&*Simulator::builder().unchecked().build()?, "")?.wait()?.success()
}

#[test]
fn the_builder_overrides_what_spe_sim_says_about_checking() -> Result<()> {
    if let Some((status, output)) = in_child("--no-check") {
        assert!(status == 0 && output.contains("1 passed"), "{output}");
        return Ok(());
    }
    assert_fails(racer(&*Simulator::builder().check().build()?, "")?.wait(), &[RACE]);
    racer(&*Simulator::new()?, "")?.wait()?.success()
}

#[test]
fn dropping_a_context_panics_with_the_finding_that_nobody_asked_for() -> Result<()> {
    for rest in ["", "rdch $9, $SPU_RdInMbox", "1: br 1b"] {
        let spe = racer(&*Simulator::new()?, rest)?;
        spe.outbound().recv()?;
        assert_drop_panics(spe);
    }
    for options in ["", "--seed 1"] {
        assert_drop_panics(racer(&*Simulator::builder().options(options).build()?, "")?);
    }
    let spe = racer(&*Simulator::new()?, "")?;
    assert_eq!(wait_any([&spe], None)?, Some(0));
    assert_drop_panics(spe);
    Ok(())
}

#[test]
fn a_loop_over_mail_or_events_does_not_swallow_a_finding() -> Result<()> {
    let spe = racer(&*Simulator::new()?, "")?;
    while spe.outbound().recv().is_ok() {}
    assert_drop_panics(spe);

    for reads_events in [true, false] {
        let spe = racer(&*Simulator::new()?, "rdch $9, $SPU_RdInMbox")?;
        let events = spe.events()?;
        spe.outbound().recv()?;
        spe.inbound().send(0)?;
        while reads_events && !matches!(events.recv(), Ok(Event::Stopped(_))) {}
        assert_drop_panics(spe);
    }
    Ok(())
}

#[test]
fn a_finding_that_a_mailbox_gives_can_be_returned_past_its_context() -> Result<()> {
    let read_twice = |cell: &Machine| {
        let spe = racer(cell, "")?;
        Ok([spe.outbound().recv()?, spe.outbound().recv()?])
    };
    assert!(matches!(read_twice(&*Simulator::new()?), Err(Error::Finding(_))));
    Ok(())
}

#[test]
fn the_next_start_or_load_fails_once_with_an_ignored_finding() -> Result<()> {
    let cell = Simulator::new()?;
    let spe = racer(&cell, "")?;
    wait_any([&spe], None)?;
    assert_fails(spe.start(()), &[RACE]);
    let spe = racer(&cell, "")?;
    wait_any([&spe], None)?;
    assert_fails(spe.load(&program("")), &[RACE]);
    spe.load(&program(""))?;
    spe.run(())?.success()
}

#[test]
fn one_finding_answers_for_the_runs_beside_it_but_not_for_later_ones() -> Result<()> {
    let cell = Simulator::new()?;
    let spes = [racer(&cell, "")?, racer(&cell, "1: br 1b")?, racer(&cell, "")?];
    spes.iter().try_for_each(|spe| spe.outbound().recv().map(drop))?;
    assert!(matches!(wait_all(&spes, None), Err(Error::Finding(_))));
    drop(spes);
    let later = racer(&cell, "")?;
    later.outbound().recv()?;
    assert_drop_panics(later);
    Ok(())
}

#[test]
fn a_run_that_never_ends_is_ended_for_its_finding() -> Result<()> {
    let cell = Simulator::builder().deadlock_delay(Duration::from_millis(20)).build()?;
    assert_fails(racer(&cell, "1: br 1b")?.wait(), &[RACE]);
    Ok(())
}

#[test]
fn a_test_that_fails_its_own_assertion_still_shows_the_finding() -> Result<()> {
    if let Some((status, output)) = in_child("") {
        assert!(status == 101 && output.contains("a wrong answer"), "{output}");
        assert_eq!(output.matches(RACE).count(), 1, "{output}");
        return Ok(());
    }
    let cell = Simulator::new()?;
    let spes = [racer(&cell, "")?, racer(&cell, "")?];
    assert_eq!([spes[0].outbound().recv()?, spes[1].outbound().recv()?], [0, 0], "a wrong answer");
    Ok(())
}

#[test]
fn a_finding_that_no_test_can_fail_with_fails_the_process() -> Result<()> {
    if let Some((status, output)) = in_child("") {
        assert!(status == 125 && output.contains("1 passed"), "{output}");
        assert_eq!(output.matches(RACE).count(), 3, "{output}");
        return Ok(());
    }
    let (ended, running) =
        (racer(&*Simulator::new()?, "")?, racer(&*Simulator::new()?, "rdch $9, $SPU_RdInMbox")?);
    let detached = racer(&*Simulator::new()?, "")?;
    wait_any([&ended], None)?;
    running.outbound().recv()?;
    detached.outbound().recv()?;
    mem::forget((ended, running));
    assert!(thread::spawn(|| drop(detached)).join().is_err());
    Ok(())
}

#[test]
fn a_stack_overflow_comes_with_the_findings_before_it_even_under_a_debugger() -> Result<()> {
    let commands = " --debug-ex continue".repeat(5);
    if let Some((status, output)) = in_child(&format!("--debug-batch --debug-ex run{commands}")) {
        assert!(status == 125 && output.contains("1 passed"), "{output}");
    }
    let cell = Simulator::new()?;
    let (spe, buffer) = (racer(&cell, "1: ai $1, $1, -64; br 1b")?, cell.buffer::<u8>(128)?);
    assert_fails(spe.wait(), &[RACE, "stack overflow on SPE 0"]);
    spe.outbound().recv()?;
    assert_fails(spe.run(&buffer), &[RACE, "stack overflow on SPE 0"]);
    Ok(())
}
