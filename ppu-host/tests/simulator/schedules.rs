//! Running a test under many schedules, and replaying one.

use std::collections::HashSet;

use ppu_host::{Context, Error, Machine, Result, Simulator, be, wait_all};

use crate::in_child;
use crate::support::{assert_fails, program};

/// Starts SPEs that draw a ticket from the counter at $3 for each word of mail, answer with it, and exit on 0.
fn ticket_takers(cell: &Machine) -> Result<Vec<Context>> {
    let taker = program(
        "2: rdch $9, $SPU_RdInMbox; brz $9, 3f
         1: dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $5, 0x4000; ai $6, $5, 1; stqa $6, 0x4000
            dma PUTLLC, 0x4000, 0; rdch $6, $ch27; brnz $6, 1b
            out $5; br 2b
         3:",
    );
    let counter = cell.buffer::<be::U32>(32)?;
    let start = |_| cell.load(&taker).and_then(|spe| spe.start(&counter).map(|()| spe));
    (0..3).map(start).collect()
}

fn stop(spes: &[Context]) -> Result<()> {
    spes.iter().try_for_each(|spe| spe.inbound().send(0))?;
    wait_all(spes, None).map(drop)
}

/// Who got which ticket, for a host that waits for each SPE in turn.
fn tickets_by_waiting(cell: &Machine) -> Result<Vec<u32>> {
    let (spes, mut tickets) = (ticket_takers(cell)?, Vec::new());
    spes.iter().try_for_each(|spe| spe.inbound().send(1))?;
    for spe in spes.iter().cycle().take(12) {
        tickets.push(spe.outbound().recv()?);
        spe.inbound().send(1)?;
    }
    stop(&spes).map(|()| tickets)
}

/// The order of the answers, for a host that polls and gives more work to whichever SPE has answered.
fn answers_by_polling(cell: &Machine) -> Result<Vec<u32>> {
    let (spes, mut answers) = (ticket_takers(cell)?, Vec::new());
    spes.iter().try_for_each(|spe| spe.inbound().send(1))?;
    for spe in spes.iter().cycle() {
        if let Some(ticket) = spe.outbound().try_recv()? {
            answers.extend([spe.id(), ticket]);
            spe.inbound().send(1)?;
        }
        if answers.len() == 24 {
            break;
        }
    }
    stop(&spes).map(|()| answers)
}

#[test]
fn a_seed_replays_a_host_that_exchanges_mail() -> Result<()> {
    for host in [tickets_by_waiting, answers_by_polling] {
        let explore = || {
            let mut results = Vec::new();
            Simulator::builder()
                .for_each_schedule(5, |cell| host(cell).map(|result| results.push(result)))?;
            Ok::<_, Error>(results)
        };
        let results = explore()?;
        assert_eq!(explore()?, results);
        assert!(results.len() == 5 && HashSet::<_>::from_iter(&results).len() > 1, "{results:?}");
    }
    Ok(())
}

#[test]
fn a_host_that_spins_on_a_flag_lets_seeded_spes_run() -> Result<()> {
    let cell = Simulator::builder().seed(1).build()?;
    let spe = cell.load(&program("il $9, 1; stqa $9, 0x8000; dma PUT, 0x8000, 0, 16; wait"))?;
    let flag = cell.buffer::<be::U32>(4)?;
    spe.start(&flag)?;
    while flag.atomic(0)?.load() == 0 {}
    spe.wait()?.success()
}

/// Checks that the calling test fails with `failure`, and again, in the same way, with the command that it prints.
fn assert_replays(failure: &str) -> bool {
    let Some((status, output)) = in_child("--dma late") else { return false };
    let line = |output: &str, mark: &str| output.lines().find(|line| line.contains(mark)).map(String::from);
    let hint = line(&output, "to replay it").unwrap_or_else(|| panic!("{output}"));
    let [_, options, command] = hint.split('\'').collect::<Vec<_>>()[..] else { panic!("{hint}") };
    assert!(status == 101 && options.starts_with("--dma late --seed "), "{output}");
    assert_eq!(command, format!(" cargo test {}", std::thread::current().name().unwrap()));
    let (status, replay) = in_child(options).unwrap();
    assert_eq!((status, line(&replay, "to replay it")), (101, Some(hint)));
    assert_eq!(line(&replay, failure).unwrap(), line(&output, failure).unwrap());
    assert_eq!(replay.matches("tickets:").count(), 1, "{replay}");
    true
}

#[test]
fn a_panic_prints_the_command_that_replays_it() -> Result<()> {
    if assert_replays("SPE 2 was first") {
        return Ok(());
    }
    Simulator::builder().for_each_schedule(100, |cell| {
        let tickets = tickets_by_waiting(cell)?;
        println!("tickets: {tickets:?}");
        assert!(tickets[2] != 0, "SPE 2 was first: {tickets:?}");
        Ok(())
    })
}

#[test]
fn an_error_prints_the_command_that_replays_it() -> Result<(), Box<dyn std::error::Error>> {
    if assert_replays("SPE 1 was first") {
        return Ok(());
    }
    Simulator::builder().for_each_schedule(100, |cell| {
        let tickets = tickets_by_waiting(cell)?;
        println!("tickets: {tickets:?}");
        if tickets[1] == 0 { Err(format!("SPE 1 was first: {tickets:?}").into()) } else { Ok(()) }
    })
}

#[test]
fn no_schedules_at_all_is_an_error() {
    assert_fails(Simulator::builder().for_each_schedule(0, |_| Ok(())), &["at least 1 schedule"]);
}
