//! Many SPEs on few cores, and cancellation at any moment, lose nothing.

#[allow(dead_code, reason = "other test programs use the rest")]
mod support;

use std::thread;
use std::time::{Duration, Instant};

use ppu_host::{Buffer, Context, Result, Simulator, Stop, be, wait_all};
use support::{program, under_load};

const SPES: u32 = 16;
const LONG: Duration = Duration::from_secs(600);

/// Adds one to the word at $3.
const INCREMENT: &str =
    "1: dma GETLLAR, 0x4000, 0; rdch $5, $ch27; lqa $5, 0x4000; il $6, 1; rotqmbyi $6, $6, -12
                         shlqbyi $6, $6, 12; a $5, $5, $6; stqa $5, 0x4000
                         dma PUTLLC, 0x4000, 0; rdch $5, $ch27; brnz $5, 1b";

/// Each SPE's share of the ten million operations of a full-length test.
fn rounds() -> u32 {
    under_load(10_000_000, 32_000) / SPES
}

/// Starts SPEs that find their number in $10, and repeat `body` while $11 counts down to 1.
fn start_all(cell: &Simulator, body: &str, memory: &Buffer<be::U32>, rounds: u32) -> Result<Vec<Context>> {
    let source = format!(
        "rdch $10, $SPU_RdInMbox; const $11, {rounds}\nagain: {body}\nai $11, $11, -1; brnz $11, again"
    );
    let start = |number| {
        let spe = cell.load(&program(&source))?;
        spe.inbound().send(number)?;
        spe.start(memory).map(|()| spe)
    };
    (0..SPES).map(start).collect()
}

fn all_succeed(spes: &[Context]) -> Result<()> {
    wait_all(spes, Some(LONG))?.into_iter().try_for_each(Stop::success)
}

#[test]
fn no_atomic_update_is_lost() -> Result<()> {
    let cell = Simulator::new()?;
    let line = cell.buffer(32)?;
    let (spes, counter) = (start_all(&cell, INCREMENT, &line, rounds())?, line.atomic(0)?);
    (0..rounds()).for_each(|_| _ = counter.fetch_add(1));
    all_succeed(&spes)?;
    assert_eq!(counter.load(), (SPES + 1) * rounds());
    Ok(())
}

#[test]
fn every_mailbox_word_arrives_once_and_in_order() -> Result<()> {
    let cell = Simulator::new()?;
    let words = rounds() / 2;
    let spes = start_all(&cell, "rdch $5, $SPU_RdInMbox; a $5, $5, $10; out $5", &cell.buffer(32)?, words)?;
    let converse = |number: u32, spe: &Context| -> Result<()> {
        // The host stays several words ahead, so that both mailboxes fill and empty.
        for word in 0..words + 3 {
            if word < words {
                spe.inbound().send_timeout(word << 4, LONG)?;
            }
            if let Some(earlier) = word.checked_sub(3) {
                assert_eq!(spe.outbound().recv_timeout(LONG)?, earlier << 4 | number);
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let hosts: Vec<_> = (0..).zip(&spes).map(|(n, spe)| scope.spawn(move || converse(n, spe))).collect();
        hosts.into_iter().try_for_each(|host| host.join().unwrap())
    })?;
    all_succeed(&spes)
}

#[test]
fn transfers_into_shared_lines_keep_each_others_bytes() -> Result<()> {
    let cell = Simulator::new()?;
    let (quadwords, updates) = (cell.buffer::<be::U32>(4 * SPES as usize)?, rounds() / 2);
    let update = "shli $12, $10, 4; a $12, $12, $3
                  dma GET, 0x4000, 0, 16, 0, $12; wait; lqa $5, 0x4000; ai $5, $5, 1; stqa $5, 0x4000
                  dma PUT, 0x4000, 0, 16, 0, $12; wait";
    all_succeed(&start_all(&cell, update, &quadwords, updates)?)?;
    assert_eq!(quadwords.to_vec(), [be::U32::new(updates); 4 * SPES as usize]);
    Ok(())
}

#[test]
fn a_run_that_is_cancelled_at_random_moments_resumes_to_the_right_result() -> Result<()> {
    let (cell, rounds) = (Simulator::new()?, under_load(20_000, 150));
    let line = cell.buffer(32)?;
    // Each round computes, waits for the host and waits for a line, so cancellation finds the SPE in each of
    // those states.
    let body = format!(
        "ila $7, 3000\n2: ai $8, $8, 1; ai $7, $7, -1; brnz $7, 2b
         rdch $5, $SPU_RdInMbox; {INCREMENT}; out $8"
    );
    let spes = start_all(&cell, &body, &line, rounds + 1)?;
    let mut random = 1u32;
    for round in 1..=rounds {
        for spe in &spes {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            spe.inbound().send_timeout(0, LONG)?;
            let moment = Instant::now() + Duration::from_nanos((random >> 17).into());
            while Instant::now() < moment {}
            spe.cancel();
            assert_eq!(spe.wait_timeout(LONG)?, Stop::Cancelled);
            spe.resume()?;
            assert_eq!(spe.outbound().recv_timeout(LONG)?, 3000 * round);
        }
    }
    assert_eq!(line.atomic(0)?.load(), SPES * rounds);
    Ok(())
}
