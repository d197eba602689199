//! Deadlock reports: always when nobody can act, and never before.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{env, thread};

use ppu_host::{Awaited, Error, Result, Signal, Simulator, wait_all};

use crate::support::{assert_fails, program};
use crate::this_test;

const A_WHILE: Duration = Duration::from_millis(30);

fn reporting(host_threads: usize) -> Result<Simulator> {
    Simulator::builder().report_deadlocks(host_threads).build()
}

#[test]
fn a_deadlock_says_who_waits_for_what_and_can_be_resolved() -> Result<()> {
    let cell = reporting(1)?;
    let spes =
        [cell.load(&program("rdch $9, $SPU_RdInMbox"))?, cell.load(&program("rdch $9, $SPU_RdSigNotify2"))?];
    spes.iter().try_for_each(|spe| spe.start(()))?;
    assert_fails(
        wait_all(&spes, None),
        &["SPE 0 waits for a word in its inbound mailbox", "SPE 1 waits for signal 2"],
    );
    spes[0].inbound().send(1)?;
    spes[1].signal(Signal::Two, 1)?;
    spes.iter().try_for_each(|spe| spe.resume())?;
    wait_all(&spes, None).map(drop)
}

#[test]
fn a_deadlock_gives_each_waiter_as_a_value() -> Result<()> {
    let cell = reporting(1)?;
    let cases = [
        ("here: rdch $9, $SPU_RdInMbox", Awaited::InboundWord),
        ("wrch $SPU_WrOutMbox, $9; here: wrch $SPU_WrOutMbox, $9", Awaited::OutboundRoom),
        ("here: rdch $9, $SPU_RdSigNotify2", Awaited::Signal(Signal::Two)),
        ("here: rdch $9, $SPU_RdEventStat", Awaited::Event(0)),
        ("here: rdch $9, $MFC_RdTagStat", Awaited::UnrequestedTagStatus),
    ];
    let (mut spes, mut expected) = (Vec::new(), Vec::new());
    for (body, awaited) in cases {
        let program = program(body);
        let spe = cell.load(&program)?;
        spe.start(())?;
        expected.push((spe.id(), program.symbol("here")?.address, awaited));
        spes.push(spe);
    }
    let Err(Error::Deadlock(deadlock)) = wait_all(&spes, None) else { panic!("there was no deadlock") };
    let waiters =
        deadlock.waiters.iter().map(|waiter| (waiter.location.spe, waiter.location.address, waiter.awaited));
    assert_eq!(waiters.collect::<Vec<_>>(), expected);
    Ok(())
}

#[test]
fn every_way_of_waiting_ends_in_the_report() -> Result<()> {
    let spe = reporting(1)?.load(&program("rdch $9, $SPU_RdSigNotify1"))?;
    assert_fails(spe.outbound().recv(), &["no SPE is running"]);
    assert!(matches!(spe.run(()), Err(Error::Deadlock(_))));
    spe.resume()?;
    assert!(matches!(spe.interrupt().recv(), Err(Error::Deadlock(_))));
    spe.resume()?;
    assert!(matches!((0..5).try_for_each(|word| spe.inbound().send(word)), Err(Error::Deadlock(_))));
    Ok(())
}

#[test]
fn a_host_thread_that_may_yet_act_is_no_deadlock() -> Result<()> {
    for cell in [reporting(2)?, Simulator::new()?] {
        let spe = cell.load(&program("rdch $9, $SPU_RdInMbox"))?;
        spe.start(())?;
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(A_WHILE);
                spe.inbound().send(1)
            });
            spe.wait()?.success()
        })?;
    }
    Ok(())
}

#[test]
fn neither_a_slow_callback_nor_a_wait_with_a_time_out_is_a_deadlock() -> Result<()> {
    let cell = reporting(1)?;
    let (waiter, caller) = (cell.load(&program("rdch $9, $SPU_RdInMbox"))?, cell.load(&program("stop 1"))?);
    waiter.start(())?;
    assert!(matches!(waiter.wait_timeout(A_WHILE), Err(Error::TimedOut(_))));
    caller.on_stop(1, |_| {
        thread::sleep(A_WHILE);
        Ok(())
    })?;
    caller.run(())?.success()?;
    caller.start(())?;
    caller.wait()?.success()?;
    waiter.inbound().send(1)?;
    waiter.wait()?.success()
}

/// A simulator as by default, but for its delay.
fn impatient() -> Result<Simulator> {
    Simulator::builder().deadlock_delay(A_WHILE).build()
}

#[test]
fn with_no_setting_every_way_of_waiting_ends_in_the_report() -> Result<()> {
    let cell = impatient()?;
    let (blocked, polling) = (
        cell.load(&program("rdch $9, $SPU_RdInMbox"))?,
        cell.load(&program("1: rchcnt $9, $SPU_RdInMbox; brz $9, 1b"))?,
    );
    assert_fails(
        blocked.outbound().recv(),
        &["no SPE is running", "waits for a word in the outbound mailbox"],
    );
    assert_fails(blocked.run(()), &["SPE 0 waits for a word in its inbound mailbox", "report_deadlocks"]);
    blocked.resume()?;
    polling.start(())?;
    assert_fails(
        wait_all([&blocked, &polling], None),
        &["SPE 0 waits for", "SPE 1 polls for", "report_deadlocks"],
    );
    Ok(())
}

#[test]
fn a_thread_that_has_used_the_machine_prevents_the_report_until_it_ends() -> Result<()> {
    for seed in ["", "--seed 1"] {
        let cell = Simulator::builder().options(seed).deadlock_delay(A_WHILE).build()?;
        let spe = cell.load(&program("rdch $9, $SPU_RdInMbox; out $9; rdch $9, $SPU_RdInMbox"))?;
        let (flag, has_used) = (cell.buffer::<u8>(1)?, Barrier::new(2));
        spe.start(())?;
        thread::scope(|scope| {
            scope.spawn(|| {
                flag.set(0, 1)?;
                has_used.wait();
                thread::sleep(5 * A_WHILE);
                spe.inbound().send(7)
            });
            has_used.wait();
            assert_eq!(spe.outbound().recv()?, 7);
            assert_fails(spe.wait(), &["deadlock on SPE 0"]);
            Ok::<_, Error>(())
        })?;
    }
    Ok(())
}

#[test]
fn neither_idle_spes_nor_busy_ones_nor_a_timed_wait_are_a_deadlock() -> Result<()> {
    let cell = thread::spawn(impatient).join().unwrap()?;
    let start = || cell.load(&program("rdch $9, $SPU_RdInMbox")).and_then(|spe| spe.start(()).map(|()| spe));
    let idle = thread::scope(|scope| scope.spawn(start).join().unwrap())?;
    thread::sleep(3 * A_WHILE);
    assert!(matches!(idle.wait_timeout(3 * A_WHILE), Err(Error::TimedOut(_))));
    let caller = cell.load(&program("stop 1"))?;
    caller.on_stop(1, |_| {
        thread::sleep(3 * A_WHILE);
        Ok(())
    })?;
    caller.start(())?;
    caller.wait()?.success()?;
    idle.inbound().send(1)?;
    idle.wait()?.success()
}

#[test]
fn dropping_a_context_whose_callback_waits_for_ever_does_not_hang() -> Result<()> {
    for cell in [impatient()?, reporting(1)?] {
        let (caller, silent) = (cell.load(&program("stop 1"))?, cell.load(&program(""))?);
        let (sender, receiver) = mpsc::channel();
        caller.on_stop(1, move |_| {
            sender.send(Ok(0))?;
            Ok(sender.send(silent.outbound().recv())?)
        })?;
        caller.start(())?;
        receiver.recv().unwrap()?;
        drop(caller);
        assert_fails(receiver.recv().unwrap(), &["deadlock"]);
    }
    Ok(())
}

#[test]
fn an_spe_that_a_debugger_holds_is_no_deadlock() -> Result<()> {
    if env::var_os("IS_CHILD").is_some() {
        let spe = impatient()?.load(&program("out $3"))?;
        spe.start(())?;
        spe.outbound().recv()?;
        return spe.wait()?.success();
    }
    let mut test = this_test("--debug");
    let mut child = test.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(|line| line.unwrap());
    assert!(lines.any(|line| line.contains("Program stopped")));
    thread::sleep(5 * A_WHILE);
    child.stdin.as_mut().unwrap().write_all(b"continue\n").unwrap();
    assert!(lines.any(|line| line.contains("1 passed")));
    assert!(child.wait().unwrap().success());
    Ok(())
}
