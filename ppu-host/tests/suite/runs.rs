//! Creating, loading, running, waiting and cancelling.

use std::thread;
use std::time::Duration;

use ppu_host::{Args, Context, Error, FaultKind, Program, Result, Stop, be, wait_all, wait_any};

use crate::support::{assert_fails, library_program, program};
use crate::{LONG, SHORT, loaded, machine, started, words};

#[test]
fn a_run_ends_with_the_exit_status_on_either_thread() -> Result<()> {
    let spe = loaded("stop 0x2007")?;
    assert_eq!(spe.run(())?, Stop::Exit(7));
    spe.start(())?;
    assert_eq!(spe.wait()?, Stop::Exit(7));
    assert!(!spe.is_running());
    assert_fails(spe.wait()?.success(), &["exited with status 7"]);
    Ok(())
}

#[test]
fn a_program_gets_its_arguments() -> Result<()> {
    let spe = loaded("out $3; rotqbyi $5, $5, 4; out $5")?;
    let buffer = spe.machine().buffer::<u8>(32)?;
    let address = spe.share(&buffer)?;
    let cases: [(Args, _); 5] = [
        (().into(), [0, 0]),
        (5.into(), [5, 0]),
        ((&buffer.slice(16..32)?).into(), [address.low() + 16, 0]),
        ((address, 9).into(), [address.low(), 9]),
        (Args::registers([[1; 16], [2; 16], [3; 16]]), [0x0202_0202, 0x0303_0303]),
    ];
    for (args, expected) in cases {
        spe.start(args)?;
        assert_eq!(words(&spe)?, expected);
        spe.wait()?.success()?;
    }
    Ok(())
}

#[test]
fn a_program_resumes_after_a_signal_with_its_registers() -> Result<()> {
    let spe = loaded("il $9, 77; stop 0x123; out $9")?;
    assert_eq!(spe.run(())?, Stop::Signal(0x123));
    spe.resume()?;
    assert_eq!(spe.wait()?, Stop::Exit(0));
    assert_eq!(spe.outbound().try_recv()?, Some(77));
    Ok(())
}

#[test]
fn a_second_program_replaces_the_first_and_finds_the_rest_of_local_store() -> Result<()> {
    let spe = loaded("first: il $9, 5; stqa $9, 0x20000; stop 0x2001")?;
    assert_eq!(spe.run(())?, Stop::Exit(1));
    spe.load(&program("peek 0x20000; stop 0x2002"))?;
    assert!(matches!(spe.resume(), Err(Error::NotStarted(_))));
    assert!(matches!(spe.local_store().get::<u8>("first"), Err(Error::NoSymbol(_))));
    assert_eq!(spe.run(())?, Stop::Exit(2));
    assert_eq!(words(&spe)?, [5]);
    Ok(())
}

#[test]
fn steps_out_of_order_are_errors_that_change_nothing() -> Result<()> {
    let spe = machine()?.context().build()?;
    assert!(matches!(spe.run(()), Err(Error::NoProgram(_))));
    let echo = program("show $SPU_RdInMbox");
    spe.load(&echo)?;
    assert!(matches!(spe.wait(), Err(Error::NotStarted(_))));
    spe.cancel();
    spe.start(())?;
    for refused in [spe.start(()), spe.resume(), spe.load(&echo), spe.run(()).map(drop)] {
        assert!(matches!(refused, Err(Error::Running(_))));
    }
    assert_fails(spe.wait_timeout(SHORT), &["timed out waiting for SPE 0 to stop"]);
    spe.inbound().send(3)?;
    spe.wait_timeout(Duration::MAX)?.success()?;
    assert_eq!(words(&spe)?, [3]);
    Ok(())
}

#[test]
fn each_fault_has_its_kind_and_spares_the_process() -> Result<()> {
    for (body, expected) in [
        (".int 0x00a00000", FaultKind::InvalidInstruction),
        ("bra 0x30000", FaultKind::InvalidInstruction),
        ("heq $3, $3; 1: br 1b", FaultKind::Halt),
        ("dma GET, 0x8000, 0, 24; wait", FaultKind::DmaAlignment),
        ("dma GET, 0x8000, 0; wait", FaultKind::DmaAddress),
        ("dma 0x77, 0x8000, 0; wait", FaultKind::DmaCommand),
        ("stop 0x2150; .int 0", FaultKind::UnservedCall),
        ("stop 0x3ffe", FaultKind::Other),
    ] {
        let outcome = loaded(body)?.run(());
        assert!(
            matches!(outcome, Err(Error::Fault { kind, spe: 0, .. }) if kind == expected),
            "{body}: {outcome:?}"
        );
    }
    Ok(())
}

#[test]
fn cancelling_ends_a_busy_or_blocked_run_which_can_then_resume() -> Result<()> {
    for wait in ["rdch $9, $SPU_RdInMbox", "1: ai $8, $8, 1; rchcnt $9, $SPU_RdInMbox; brz $9, 1b"] {
        let spe = started(&format!("out $3; {wait}"))?;
        words::<1>(&spe)?;
        spe.cancel();
        assert_eq!(spe.wait_timeout(LONG)?, Stop::Cancelled);
        spe.inbound().send(1)?;
        spe.resume()?;
        spe.wait_timeout(LONG)?.success()?;
        assert_eq!(spe.outbound().try_recv()?, None, "it started again");
    }
    Ok(())
}

#[test]
fn a_cancellation_straight_after_the_start_is_never_lost() -> Result<()> {
    let spe = loaded("1: br 1b")?;
    for _ in 0..50 {
        spe.start(())?;
        spe.cancel();
        assert_eq!(spe.wait_timeout(LONG)?, Stop::Cancelled);
    }
    Ok(())
}

#[test]
fn another_thread_can_cancel_a_blocking_run() -> Result<()> {
    let spe = loaded("out $3; 1: br 1b")?;
    thread::scope(|scope| {
        scope.spawn(|| words::<1>(&spe).map(|_| spe.cancel()));
        assert_eq!(spe.run(())?, Stop::Cancelled);
        Ok(())
    })
}

#[test]
fn dropping_a_running_context_stops_its_spe() -> Result<()> {
    let spe = loaded("1: ai $9, $9, 1; stqa $9, 0x8000; dma PUT, 0x8000, 0; wait; br 1b")?;
    let count = spe.machine().buffer::<be::U32>(32)?;
    spe.start(&count)?;
    while count.get(0)? == 0 {
        assert!(spe.is_running());
        thread::yield_now();
    }
    drop(spe);
    let last = count.get(0)?;
    thread::sleep(SHORT);
    assert_eq!(count.get(0)?, last);
    Ok(())
}

fn readers(count: usize) -> Result<Vec<Context>> {
    let (machine, reader) = (machine()?, program("rdch $9, $SPU_RdInMbox; heqi $9, 0; out $9"));
    (0..count).map(|_| machine.load(&reader).and_then(|spe| spe.start(()).map(|()| spe))).collect()
}

#[test]
fn wait_any_reports_each_stop_once_as_it_comes() -> Result<()> {
    let spes = readers(3)?;
    assert_fails(wait_any(&spes, Some(SHORT)), &["SPE 0, SPE 1, SPE 2 to stop"]);
    for index in [2, 0, 1] {
        spes[index].inbound().send(1)?;
        assert_eq!(wait_any(&spes, None)?, Some(index));
        spes[index].wait()?.success()?;
    }
    assert_eq!(wait_any(&spes, None)?, None);
    Ok(())
}

#[test]
fn wait_all_waits_for_sixteen_spes() -> Result<()> {
    let spes = readers(16)?;
    for spe in &spes[1..] {
        spe.inbound().send(spe.id())?;
        assert_eq!(words(spe)?, [spe.id()]);
    }
    assert_fails(wait_all(&spes, Some(SHORT)), &["SPE 0"]);
    spes[0].inbound().send(1)?;
    assert_eq!(wait_all(&spes, None)?, [Stop::Exit(0); 16]);
    Ok(())
}

#[test]
fn wait_all_fails_as_soon_as_one_spe_does() -> Result<()> {
    let spes = readers(3)?;
    spes[1].inbound().send(0)?;
    assert!(matches!(wait_all(&spes, None), Err(Error::Fault { spe: 1, kind: FaultKind::Halt, .. })));
    assert!(spes[0].is_running());
    Ok(())
}

#[test]
fn a_gang_outlives_its_handle_and_keeps_the_rules_of_affinity() -> Result<()> {
    let machine = machine()?;
    assert!(machine.spe_count()? >= 1);
    let (gang, other) = (machine.gang()?, machine.gang()?);
    let member = machine.context().gang(&gang).load(&program(""))?;
    assert_fails(machine.context().near(&member).build(), &["needs a gang"]);
    assert_fails(machine.context().near_memory().build(), &["needs a gang"]);
    assert_fails(machine.context().gang(&other).near(&member).build(), &["same gang"]);
    member.run(())?.success()?;
    assert_fails(
        machine.context().gang(&gang).near(&member).build(),
        &["before any context of the gang runs"],
    );
    drop(gang);
    member.run(())?.success()
}

#[test]
fn nothing_crosses_between_machines() -> Result<()> {
    let (spe, stranger) = (loaded("")?, loaded("")?);
    let (buffer, gang) = (stranger.machine().buffer::<u8>(16)?, stranger.machine().gang()?);
    assert_fails(spe.share(&buffer), &["buffer belongs to another machine"]);
    assert_fails(spe.run(&buffer), &["buffer belongs to another machine"]);
    assert_fails(spe.local_store().dma_get(0x8000, &buffer), &["buffer belongs to another machine"]);
    assert_fails(spe.connect(&stranger), &["context belongs to another machine"]);
    assert_fails(wait_all([&spe, &stranger], None), &["context belongs to another machine"]);
    assert_fails(spe.machine().context().gang(&gang).build(), &["gang belongs to another machine"]);
    spe.run(())?.success()
}

#[test]
fn a_compiled_program_from_a_file_uses_the_c_library() -> Result<()> {
    let spe = machine()?.load(&Program::open("tests/spu/library.elf")?)?;
    assert_eq!(spe.run((0, 42))?, Stop::Exit(7));
    assert_eq!(&spe.local_store().get::<[u8; 8]>("text")?, b"42 0.50\0");
    Ok(())
}

#[test]
fn the_contexts_of_a_machine_share_a_programs_variables_in_main_storage() -> Result<()> {
    let (first, program) = (machine()?, library_program());
    assert_eq!(first.load(&program)?.run(3)?, Stop::Exit(1));
    assert_eq!(first.load(&program)?.run(3)?, Stop::Exit(2));
    assert_eq!(machine()?.load(&program)?.run(3)?, Stop::Exit(1));
    Ok(())
}
