//! The rules of issue, one at a time.

use spe_tools::internal::Format;

use crate::{looping, per_pass, run, run_all};

/// The cycle in which each instruction of straight-line code issues.
pub(crate) fn issue_cycles(options: &str, source: &str) -> Vec<u64> {
    let listing = run_all(options, &[source]).report(Format::Listing);
    let rows = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let rows = rows.filter(|row| row.len() > 5 && row[2].starts_with("0x"));
    let mut cycles: Vec<_> = rows.map(|row| row[3].parse().unwrap()).collect();
    cycles.pop();
    cycles
}

fn on_cell(source: &str) -> Vec<u64> {
    issue_cycles("", source)
}

#[test]
fn a_result_is_ready_after_the_latency_of_its_class() {
    let classes = [
        ("a $9, $8, $8", 2),
        ("shli $9, $8, 1", 4),
        ("cntb $9, $8", 4),
        ("fsmbi $9, 1", 4),
        ("fm $9, $8, $8", 6),
        ("lqa $9, 0", 6),
        ("rdch $9, $SPU_RdDec", 6),
        ("mpy $9, $8, $8", 7),
        ("dfa $9, $8, $8", 13),
    ];
    for (producer, latency) in classes {
        assert_eq!(on_cell(&format!("{producer}; ai $10, $9, 1")), [0, latency], "{producer}");
    }
}

#[test]
fn every_kind_of_operand_is_waited_for() {
    let readers =
        ["a $10, $8, $9", "selb $10, $8, $8, $9", "stqa $9, 0x8000", "lqd $10, 0($9)", "wrch $MFC_LSA, $9"];
    let accumulators = ["iohl $9, 1", "addx $9, $8, $8", "mpyhha $9, $8, $8", "dfma $9, $8, $8"];
    for reader in readers.into_iter().chain(accumulators) {
        assert_eq!(on_cell(&format!("mpy $9, $8, $8; {reader}")), [0, 7], "{reader}");
    }
}

#[test]
fn overwriting_a_result_in_flight_costs_nothing() {
    for writer in ["il $9, 1", "selb $9, $8, $8, $8", "brsl $9, .+4", "nop $9"] {
        assert_eq!(on_cell(&format!("mpy $9, $8, $8; lnop; {writer}")), [0, 0, 1], "{writer}");
    }
}

#[test]
fn only_an_aligned_even_then_odd_pair_issues_together() {
    assert_eq!(on_cell("il $9, 1; fsmbi $10, 1"), [0, 0]);
    assert_eq!(on_cell("fsmbi $10, 1; il $9, 1; fsmbi $10, 1"), [0, 1, 2]);
    assert_eq!(on_cell("il $9, 1; il $10, 1"), [0, 1]);
}

#[test]
fn a_pair_waits_together_for_its_first_but_not_for_its_second() {
    assert_eq!(on_cell("fm $9, $8, $8; lnop; a $10, $9, $9; rotqbyi $11, $9, 1"), [0, 0, 6, 6]);
    assert_eq!(on_cell("fm $9, $8, $8; lnop; a $10, $8, $8; rotqbyi $11, $9, 1"), [0, 0, 1, 6]);
}

#[test]
fn double_precision_stops_both_pipes_only_on_the_cell() {
    let source = "dfa $9, $8, $8; lnop; dfm $10, $8, $8; dfa $11, $9, $9";
    assert_eq!(on_cell(source), [0, 7, 8, 15]);
    assert_eq!(issue_cycles("--cpu edp", source), [0, 0, 1, 9]);
}

#[test]
fn a_branch_costs_18_cycles_only_when_it_is_taken_without_a_hint() {
    assert_eq!(run("brz $9, over; lnop; over:").stall("branch_no_hint"), 18);
    assert_eq!(run("brnz $9, over; lnop; over:").stall("branch_no_hint"), 0);
}

#[test]
fn a_branch_to_the_second_word_of_a_pair_issues_it_alone() {
    assert_eq!(run("br second; lnop; nop; second: lnop").json()["dual_issue_cycles"], 0);
}

const PADDING: &str = ".rept 16; lnop; .endr";

#[test]
fn one_hint_serves_every_pass_and_is_wrong_for_the_last() {
    for hint in ["hbrr branch, again", "hbra branch, again", "ila $9, again; hbr branch, $9"] {
        let run = run(&format!(
            "il $100, 50; {hint}; {PADDING}; again: ai $100, $100, -1; branch: brnz $100, again"
        ));
        assert_eq!([run.stall("branch_no_hint"), run.stall("branch_wrong_hint")], [0, 18], "{hint}");
    }
}

#[test]
fn a_later_hint_or_sync_replaces_a_hint_but_a_prefetch_does_not() {
    let misses = |between: &str| {
        run(&format!("hbrr branch, over; {between}; {PADDING}; branch: br over; lnop; over:"))
            .stall("branch_no_hint")
    };
    assert_eq!(["hbrp", "dsync", "hbrr over, over", "sync"].map(misses), [0, 0, 18, 18]);
}

#[test]
fn a_hint_needs_8_instructions_and_15_cycles() {
    let after = |count: u32| {
        let run =
            run(&format!("hbrr branch, over; .rept {count} - 1; lnop; .endr; branch: br over; lnop; over:"));
        (run.stall("branch_late_hint"), run.stall("hint_wait"))
    };
    assert_eq!([7, 8, 14, 15].map(after), [(18, 0), (0, 7), (0, 1), (0, 0)]);
}

#[test]
fn loads_in_every_cycle_starve_fetch_unless_a_prefetch_leaves_it_room() {
    let loads = |eighth: &str| format!(".rept 32; .rept 7; nop; lqa $9, 0; .endr; nop; {eighth}; .endr");
    assert!(run(&loads("lqa $9, 0")).stall("fetch") >= 64);
    assert_eq!(run(&loads("hbrp")).stall("fetch"), 0);
}

#[test]
fn the_decrementer_ticks_once_in_40_cycles() {
    let body = ".rept 10; fm $9, $9, $9; .endr";
    let work = looping(400, body);
    let run =
        run(&format!("il $8, -1; wrch $SPU_WrDec, $8; {work}; rdch $8, $SPU_RdDec; wrch $SPU_WrOutMbox, $8"));
    let ticks = u64::from(!run.handles[0].read_outbound().unwrap());
    assert!(ticks.abs_diff(per_pass(|passes| looping(passes, body)) * 400 / 40) <= 1, "{ticks}");
}

#[test]
fn sleeping_on_the_decrementer_takes_simulated_time() {
    let run = run("channel $SPU_WrEventMask, 0x20; channel $SPU_WrDec, 200000; rdch $9, $SPU_RdEventStat");
    assert!(run.stall("channel").abs_diff(200_000 * 40) <= 40);
}
