//! One double-buffered filter on six SPEs, with one common mistake at a time. With every default, each mistake
//! fails for its own reason.

use ppu_host::{Awaited, Error, Result, Rule, Simulator, Stop, be, wait_all};

use crate::support::program;

const ROWS: u32 = 48;
const ROW_BYTES: u32 = 256;
const ROW_WORDS: usize = ROW_BYTES as usize / 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mistake {
    MissingTagWait,
    BufferReusedDuringPut,
    ExitWithPutOutstanding,
    HostReadsTooEarly,
    IgnoredPutllc,
    CounterNotAtomic,
    SpeNeverTold,
}

/// The SPEs claim rows from the counter in the buffer's first line, and add 1 to each word of the rows that follow.
fn source(mistake: Option<Mistake>) -> String {
    let unless = |wrong, line| if mistake == Some(wrong) { "" } else { line };
    let increment = "lqa $20, 0x4000; ai $5, $20, 1; stqa $5, 0x4000";
    let claim = match mistake {
        Some(Mistake::CounterNotAtomic) => {
            format!("dma GET, 0x4000, 0, 16, 4; wait 16; {increment}; dma PUT, 0x4000, 0, 16, 4; wait 16")
        }
        _ => format!(
            "1: dma GETLLAR, 0x4000, 0; rdch $5, $MFC_RdAtomicStat; {increment}
             dma PUTLLC, 0x4000, 0; rdch $5, $MFC_RdAtomicStat; {}",
            unless(Mistake::IgnoredPutllc, "brnz $5, 1b")
        ),
    };
    let get_wait = unless(Mistake::MissingTagWait, r"wait 1 << \side");
    let put_wait = unless(Mistake::BufferReusedDuringPut, r"wait 4 << \side");
    let last_wait = unless(Mistake::ExitWithPutOutstanding, "wait 12");
    format!(
        r"  .macro filter side
            {put_wait}
            .irp quad, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            lqa $9, 0x8000 + 0x100 * \side + 16 * \quad; ai $9, $9, 1; stqa $9, 0x9000 + 0x100 * \side + 16 * \quad
            .endr
            dma PUT, (0x9000 + 0x100 * \side), 128, {ROW_BYTES}, (2 + \side), $21
            .endm
            .macro row side
            brsl $0, claim
            dma GET, (0x8000 + 0x100 * \side), 128, {ROW_BYTES}, \side, $21
            {get_wait}
            filter \side
            .endm
            rdch $9, $SPU_RdInMbox
         2: row 0
            row 1
            br 2b
         claim: {claim}
            clgti $5, $20, {ROWS} - 1; brnz $5, done
            mpyi $21, $20, {ROW_BYTES}; a $21, $21, $3; bi $0
         done: {last_wait}"
    )
}

fn filter(cell: &Simulator, mistake: Option<Mistake>) -> Result<()> {
    let picture = Vec::from_iter((0..ROWS * ROW_WORDS as u32).map(be::U32::new));
    let buffer = cell.buffer::<be::U32>(32 + picture.len())?;
    let rows = buffer.slice(32..buffer.len())?;
    rows.write(0, &picture)?;
    let program = program(&source(mistake));
    let start = |_| cell.load(&program).and_then(|spe| spe.start(&buffer).map(|()| spe));
    let spes = (0..6).map(start).collect::<Result<Vec<_>>>()?;
    let untold = usize::from(mistake == Some(Mistake::SpeNeverTold));
    spes[untold..].iter().try_for_each(|spe| spe.inbound().send(1))?;
    let early = (mistake == Some(Mistake::HostReadsTooEarly)).then(|| rows.to_vec());
    wait_all(&spes, None)?.into_iter().try_for_each(Stop::success)?;
    let filtered = early.unwrap_or_else(|| rows.to_vec());
    assert!(filtered.iter().zip(picture).all(|(after, before)| after.get() == before.get() + 1));
    Ok(())
}

#[test]
fn the_right_program_passes_under_any_schedule() -> Result<()> {
    filter(&Simulator::new()?, None)?;
    Simulator::builder().for_each_schedule(3, |cell| filter(cell, None))
}

#[test]
fn each_race_is_a_finding_of_its_own_rule() -> Result<()> {
    for (mistake, rule) in [
        (Mistake::MissingTagWait, Rule::LoadRace),
        (Mistake::BufferReusedDuringPut, Rule::StoreRace),
        (Mistake::ExitWithPutOutstanding, Rule::PutAtExit),
        (Mistake::HostReadsTooEarly, Rule::HostRace),
        (Mistake::IgnoredPutllc, Rule::IgnoredPutllc),
        (Mistake::CounterNotAtomic, Rule::LostUpdate),
    ] {
        let outcome = filter(&Simulator::new()?, Some(mistake));
        let Err(Error::Finding(run)) = outcome else { panic!("{mistake:?}: {outcome:?}") };
        assert!(run.findings.iter().any(|finding| finding.rule == rule), "{mistake:?}: {run}");
    }
    Ok(())
}

/// The one test that waits out the default delay.
#[test]
fn a_deadlock_is_reported_with_no_setting() -> Result<()> {
    let outcome = filter(&Simulator::new()?, Some(Mistake::SpeNeverTold));
    let Err(Error::Deadlock(deadlock)) = outcome else { panic!("{outcome:?}") };
    let waiters = deadlock.waiters.iter().map(|waiter| (waiter.location.spe, waiter.awaited));
    assert_eq!(Vec::from_iter(waiters), [(0, Awaited::InboundWord)]);
    assert!(deadlock.to_string().contains("has waited for 10 s"), "{deadlock}");
    Ok(())
}
