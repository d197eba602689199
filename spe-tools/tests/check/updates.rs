//! Updates of a value that SPEs share.

use spe_sim::Stop;
use spe_tools::internal::note_start;

use crate::{Machine, assert_clean, assert_finds, assert_one};

const LOST: &str = "a get and a put of a shared value are not atomic";
const IGNORED: &str = "the failure of a putllc is ignored";
const ADD: &str = "lqa $9, b; ai $9, $9, 1; stqa $9, b";
const RESERVE: &str = "dma GETLLAR, b, 0; rdch $8, $MFC_RdAtomicStat";
/// The reservation is on another line, so this always fails.
const FAIL: &str = "dma PUTLLC, b, 128";
const STATUS: &str = "rdch $8, $MFC_RdAtomicStat";

/// Starts the SPEs together, but lets each end before the next runs.
fn one_after_another(sources: &[&str]) -> Vec<String> {
    let mut machine = Machine::new("", sources);
    machine.spes.iter_mut().for_each(note_start);
    assert!(machine.spes.iter_mut().all(|spe| matches!(spe.run(), Stop::Exit(0))));
    machine.findings()
}

#[test]
fn a_counter_that_is_not_atomic_is_found_even_if_the_spes_never_overlap() {
    let counter = &format!(
        "dma GET, b, 0, 16; brsl $0, 2f; {ADD}; dma PUT, b, 0, 16; wait; stop 0x2000; 2: wait; bi $0"
    );
    assert_one(&one_after_another(&[counter, counter]), &[LOST, "on SPE 0", "with the get at", "getllar"]);
    for seed in 1..=8 {
        assert_one(&Machine::new(&format!("--seed {seed}"), &[counter, counter]).run_together(), &[LOST]);
    }
}

#[test]
fn a_counter_is_found_when_two_spes_get_it_before_either_puts_it() {
    // Each SPE puts only once both have got the counter.
    let meet = "dma SNDSIG, a + 12, 0x1400c, 4, 0, $5; wait; rdch $9, $SPU_RdSigNotify1";
    let counter = &format!("dma GET, b, 0, 16; wait; {meet}; {ADD}; dma PUT, b, 0, 16; wait");
    let found = Machine::new("--seed 1", &[counter, counter]).run_together();
    assert_one(&found, &[LOST]);
}

#[test]
fn a_token_may_be_polled_for_and_then_replaced() {
    let turn = |n: u32| {
        format!(
            "1: dma GET, b, 0, 16; wait; lqa $9, b; ceqi $9, $9, {n}; brz $9, 1b; {ADD}; dma PUT, b, 0, 16; wait"
        )
    };
    assert_eq!(one_after_another(&[&turn(0), &turn(1), &turn(2)]), [""; 0]);
}

#[test]
fn a_counter_may_be_updated_under_a_lock() {
    let lock = format!(
        "1: dma GETLLAR, a, 1024; {STATUS}; lqa $9, a; brnz $9, 1b; stqa $3, a; dma PUTLLC, a, 1024; {STATUS}; brnz $8, 1b"
    );
    let unlock = "il $9, 0; stqa $9, a; dma PUT, a, 1024, 4; wait";
    let counter = &format!("{lock}; dma GET, b, 0, 16; wait; {ADD}; dma PUT, b, 0, 16; wait; {unlock}");
    for seed in 1..=8 {
        assert_eq!(
            Machine::new(&format!("--seed {seed}"), &[counter, counter, counter]).run_together(),
            [""; 0]
        );
    }
}

#[test]
fn a_failed_putllc_is_found_if_nothing_uses_its_status() {
    let attempt = format!("{RESERVE}; {ADD}; {FAIL}");
    assert_finds(&format!("{attempt}; {STATUS}"), &[IGNORED, "nothing uses the value"]);
    assert_finds(&attempt, &[IGNORED, "without reading"]);
    assert_finds(&format!("il $20, 3; 1: {attempt}; {STATUS}; ai $20, $20, -1; brnz $20, 1b"), &[IGNORED]);
    let in_function =
        format!("brsl $0, 1f; il $4, 0; stop 0x2000; 1: {attempt}; {STATUS}; ori $4, $8, 0; bi $0");
    assert_finds(&in_function, &[IGNORED]);
}

#[test]
fn a_try_lock_may_give_up_or_store_back_what_it_read() {
    let attempt = format!("{RESERVE}; {ADD}; {FAIL}; {STATUS}");
    assert_clean(&format!("{attempt}; brz $8, 1f; nop; 1:"));
    assert_clean(&format!("brsl $0, 1f; stqa $4, a; stop 0x2000; 1: {attempt}; ori $4, $8, 0; bi $0"));
    assert_clean(&format!("{RESERVE}; {FAIL}; {STATUS}"));
    // It ignores the status, and reads the line again to see what happened.
    assert_clean(&format!("{attempt}; dma GETLLAR, b, 128; {STATUS}"));
}
