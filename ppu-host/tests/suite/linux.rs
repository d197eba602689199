//! Ordinary programs that Linux or libspe2 would hang or kill, if the back end did not take care.

use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use ppu_host::{Error, FaultKind, Program, Result, Signal, Stop, be};

use crate::support::{assert_fails, program};
use crate::{LONG, Needs, SHORT, loaded, machine, machine_with, words};

/// Under Linux the tests share their SPEs, so two that pinned some at once would wait for each other.
static PINNING: Mutex<()> = Mutex::new(());

#[test]
fn a_context_with_mapped_registers_takes_mail_before_it_has_an_spe() -> Result<()> {
    let reader = program("show $SPU_RdInMbox; show $SPU_RdSigNotify1; show $SPU_RdSigNotify2");
    let spe = machine()?.context().map_registers().load(&reader)?;
    assert_fails(spe.outbound().recv_timeout(SHORT), &["timed out"]);
    spe.inbound().send(1)?;
    spe.signal(Signal::One, 2)?;
    spe.signal(Signal::Two, 3)?;
    assert_eq!(spe.inbound().room()?, 3);
    spe.start(())?;
    assert_eq!(words(&spe)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn only_spes_are_counted_as_spes() -> Result<()> {
    // Where Linux lists none they are simulated: a whole chip by the drop-in, and otherwise a PS3.
    let simulated = if env::var_os("PPU_HOST_BACKEND").is_some_and(|name| name == "libspe2") { 8 } else { 6 };
    let expected = fs::read_dir("/sys/devices/system/spu").map_or(simulated, |entries| {
        entries.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"spu")).count()
    });
    assert_eq!(machine()?.spe_count()?, expected);
    Ok(())
}

#[test]
fn a_context_can_stop_more_often_than_a_pipe_holds_records_of_it() -> Result<()> {
    let spe = loaded("il $9, 3000; 1: stop 1; ai $9, $9, -1; brnz $9, 1b")?;
    spe.on_stop(1, |_| Ok(()))?;
    spe.start(())?;
    spe.wait_timeout(LONG)?.success()
}

#[test]
fn local_store_and_registers_lie_below_4_gib() -> Result<()> {
    let spe = machine()?.context().map_registers().load(&program("out $6; rotqbyi $6, $6, 4; out $6"))?;
    let peer = spe.connect(&spe)?;
    for address in [peer.local_store(0x3FFF0)?, peer.inbound()?, peer.signal(Signal::Two)?] {
        assert_eq!(address.get() >> 32, 0);
    }
    spe.start(())?;
    assert_eq!(words(&spe)?, [0, peer.local_store(0)?.low()], "register 6 has the address of local store");
    Ok(())
}

#[test]
fn a_gang_goes_on_without_one_of_its_members() -> Result<()> {
    let (machine, echo) = (machine()?, program("show $SPU_RdSigNotify1"));
    let gang = machine.gang()?;
    let member = || machine.context().gang(&gang).load(&echo);
    let (leaver, stayer) = (member()?, member()?);
    drop(leaver);
    for spe in [stayer, member()?] {
        spe.signal(Signal::One, 7)?;
        spe.start(())?;
        assert_eq!(words(&spe)?, [7]);
    }
    Ok(())
}

#[test]
fn proxy_dma_finishes_while_the_spu_keeps_stopping_for_a_callback() -> Result<()> {
    let spe = machine_with(Needs::NoChecker)?.load(&program("out $3; 1: stop 1; br 1b"))?;
    spe.on_stop(1, |call| Ok(call.local_store.get::<u8>(0).map(drop)?))?;
    spe.local_store().write(0x8000, &[5u8; 0x1_0000])?;
    spe.start(())?;
    words::<1>(&spe)?;
    for _ in 0..50 {
        // Each page of a new buffer faults, and only a thread that is running the SPU serves such a fault.
        let target = spe.machine().buffer::<be::U32>(0x4000)?;
        spe.local_store().dma_put(0x8000, &target)?;
        assert_eq!(target.get(0x3FFF)?, 0x0505_0505);
    }
    Ok(())
}

#[test]
fn a_run_is_refused_while_pinned_contexts_hold_every_spe() -> Result<()> {
    let _alone = PINNING.lock().unwrap_or_else(PoisonError::into_inner);
    let (machine, exit) = (machine()?, program(""));
    let pinned = || machine.context().pinned().load(&exit);
    let mut holders = (0..machine.spe_count()?).map(|_| pinned()).collect::<Result<Vec<_>>>()?;
    let (late, ordinary) = (pinned()?, machine.load(&exit)?);
    holders.iter().try_for_each(|spe| spe.run(())?.success())?;
    for spe in [&late, &ordinary] {
        assert_fails(spe.start(()), &["pinned contexts hold", "help:"]);
    }
    holders[0].run(())?.success()?;
    holders.pop();
    ordinary.run(())?.success()?;
    late.run(())?.success()
}

#[test]
fn the_last_spe_cannot_be_pinned_while_another_context_is_running() -> Result<()> {
    let _alone = PINNING.lock().unwrap_or_else(PoisonError::into_inner);
    let (machine, exit) = (machine()?, program(""));
    let pinned = || machine.context().pinned().load(&exit);
    let holders = (1..machine.spe_count()?).map(|_| pinned()).collect::<Result<Vec<_>>>()?;
    holders.iter().try_for_each(|spe| spe.run(())?.success())?;
    let (last, ordinary) = (pinned()?, machine.load(&program("rdch $9, $SPU_RdInMbox"))?);
    ordinary.start(())?;
    assert_fails(last.start(()), &["would pin the last", "help:"]);
    ordinary.inbound().send(0)?;
    ordinary.wait_timeout(LONG)?.success()?;
    last.run(())?.success()
}

#[test]
fn a_context_does_not_run_again_after_a_dma_fault() -> Result<()> {
    let spe = loaded("dma GET, 0x8000, 0; wait")?;
    assert!(matches!(spe.run(()), Err(Error::Fault { kind: FaultKind::DmaAddress, .. })));
    assert_fails(spe.resume(), &["after its DMA fault"]);
    spe.load(&program(""))?;
    assert_fails(spe.run(()), &["after its DMA fault", "help:"]);
    Ok(())
}

#[test]
fn a_breakpoint_is_a_fault_and_spares_the_process() -> Result<()> {
    for body in ["stopd $0, $0, $0", "stop 0x3fff"] {
        let outcome = loaded(body)?.run(());
        assert!(matches!(outcome, Err(Error::Fault { kind: FaultKind::Other, .. })), "{body}: {outcome:?}");
    }
    Ok(())
}

#[test]
fn a_run_that_resumes_at_the_entry_point_keeps_its_registers() -> Result<()> {
    let spe = machine()?.load(&Program::from_assembly(
        "_start: rdch $9, $SPU_RdInMbox; wrch $SPU_WrOutMbox, $4; il $4, 7; br _start",
    )?)?;
    spe.start(())?;
    spe.inbound().send(0)?;
    assert_eq!(words(&spe)?, [0]);
    assert_fails(spe.wait_timeout(SHORT), &["timed out"]);
    spe.cancel();
    assert_eq!(spe.wait_timeout(LONG)?, Stop::Cancelled);
    spe.resume()?;
    spe.inbound().send(0)?;
    assert_eq!(words(&spe)?, [7]);
    Ok(())
}
