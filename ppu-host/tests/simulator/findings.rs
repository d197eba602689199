//! The checker under the Rust API.

use ppu_host::{Error, FaultKind, Result, Rule, Simulator, be, wait_all};

use crate::support::{assert_fails, program};

#[test]
fn a_finding_is_an_error_of_every_run_that_has_it() -> Result<()> {
    let cell = Simulator::builder().seed(5).build()?;
    let (spe, buffer) =
        (cell.load(&program("dma GET, 0x8000, 0; stqa $3, 0x8000; wait"))?, cell.buffer::<u8>(128)?);
    assert!(matches!(spe.run(&buffer), Err(Error::Finding(_))));
    assert_fails(spe.run(&buffer), &["DMA race on SPE 0", "input.s:", "wait for tag 0", "seed 5 replays"]);
    spe.load(&program("dma GET, 0x8000, 0; wait; stqa $3, 0x8000"))?;
    spe.run(&buffer)?.success()
}

#[test]
fn six_careless_increments_lose_one_even_if_their_findings_are_allowed() -> Result<()> {
    let careless = program(
        "dma GET, 0x8000, 0; wait; lqa $9, 0x8000; ai $9, $9, 1; stqa $9, 0x8000; dma PUT, 0x8000, 0; wait",
    );
    let cell = Simulator::builder().options("--allow lost_update --allow spe_race").build()?;
    let line = cell.buffer::<be::U32>(32)?;
    let start = |_| cell.load(&careless).and_then(|spe| spe.start(&line).map(|()| spe));
    let spes = (0..6).map(start).collect::<Result<Vec<_>>>()?;
    wait_all(&spes, None)?;
    assert!(line.get(0)?.get() < 6);
    Ok(())
}

#[test]
fn a_finding_gives_its_rule_and_both_instructions_as_values() -> Result<()> {
    let cell = Simulator::builder().seed(5).build()?;
    let racy = program("dma GET, 0x8000, 0\nstore: stqa $3, 0x8000\nwait\nheq $3, $3");
    let (spe, buffer) = (cell.load(&racy)?, cell.buffer::<u8>(128)?);
    let Err(Error::Finding(run)) = spe.run(&buffer) else { panic!("there was no finding") };
    let [finding] = &run.findings[..] else { panic!("{run}") };
    let (store, get) = (&finding.location, finding.conflict.as_ref().unwrap());
    assert_eq!((run.spe, run.seed, finding.rule), (spe.id(), Some(5), Rule::StoreRace));
    assert_eq!((store.address, store.file.as_deref()), (racy.symbol("store")?.address, Some("input.s")));
    assert_eq!((get.spe, get.address), (spe.id(), store.address - 4));
    assert!(matches!(run.later_error.as_deref(), Some(Error::Fault { kind: FaultKind::Halt, .. })), "{run}");
    Ok(())
}

#[test]
fn a_finding_comes_before_the_fault_that_follows_it() -> Result<()> {
    let cell = Simulator::new()?;
    assert_fails(
        cell.load(&program("rdch $8, $MFC_LSA; heqi $8, 0"))?.run(()),
        &["channel misuse", "then: SPE 0 halted"],
    );
    assert_fails(cell.load(&program("1: ai $1, $1, -64; br 1b"))?.run(()), &["stack overflow on SPE 1"]);
    Ok(())
}

#[test]
fn contexts_may_share_a_buffer_in_turn_but_not_at_once() -> Result<()> {
    let cell = Simulator::builder().seed(1).build()?;
    let writer = program("stqa $3, 0x8000; dma PUT, 0x8000, 0; wait");
    let (spes, buffer) = ([cell.load(&writer)?, cell.load(&writer)?], cell.buffer::<u8>(128)?);
    spes.iter().try_for_each(|spe| spe.run(&buffer)?.success())?;
    spes.iter().try_for_each(|spe| spe.start(&buffer))?;
    assert_fails(wait_all(&spes, None), &["transfers of two SPEs"]);
    Ok(())
}
