//! The checker under the Rust API.

use ppu_host::{Error, Result, Simulator, wait_all};

use crate::support::{assert_fails, program};

#[test]
fn a_finding_is_an_error_of_every_run_that_has_it() -> Result<()> {
    let cell = Simulator::builder().check().seed(5).build()?;
    let (spe, buffer) =
        (cell.load(&program("dma GET, 0x8000, 0; stqa $3, 0x8000; wait"))?, cell.buffer::<u8>(128)?);
    assert!(matches!(spe.run(&buffer), Err(Error::Finding(_))));
    assert_fails(spe.run(&buffer), &["DMA race on SPE 0", "input.s:", "wait for tag 0", "seed 5 replays"]);
    spe.load(&program("dma GET, 0x8000, 0; wait; stqa $3, 0x8000"))?;
    spe.run(&buffer)?.success()
}

#[test]
fn a_finding_comes_before_the_fault_that_follows_it() -> Result<()> {
    let cell = Simulator::builder().check().build()?;
    assert_fails(
        cell.load(&program("rdch $8, $MFC_LSA; heqi $8, 0"))?.run(()),
        &["channel misuse", "then: SPE 0 halted"],
    );
    assert_fails(cell.load(&program("1: ai $1, $1, -64; br 1b"))?.run(()), &["stack overflow on SPE 1"]);
    Ok(())
}

#[test]
fn contexts_may_share_a_buffer_in_turn_but_not_at_once() -> Result<()> {
    let cell = Simulator::builder().check().seed(1).build()?;
    let writer = program("stqa $3, 0x8000; dma PUT, 0x8000, 0; wait");
    let (spes, buffer) = ([cell.load(&writer)?, cell.load(&writer)?], cell.buffer::<u8>(128)?);
    spes.iter().try_for_each(|spe| spe.run(&buffer)?.success())?;
    spes.iter().try_for_each(|spe| spe.start(&buffer))?;
    assert_fails(wait_all(&spes, None), &["transfers of two SPEs"]);
    Ok(())
}
