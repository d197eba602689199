//! The self-test on simulators: one that it should agree with, and some that are wrong on purpose.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use ppu_host::Simulator;

use crate::case::{Case, END, Standard, TIMED_OUT, Target, Tolerance};
use crate::cases::{self, program, vectors};
use crate::recording::{self, Recording};
use crate::report::Report;
use crate::run::{self, Verdict};
use crate::{command, select};

/// The options under which the simulator is recorded.
const AS_A_PS3: &str = "--timing";

fn simulator(options: &str) -> Target {
    let machine = Simulator::builder().unchecked().options(options).build().unwrap().into();
    Target { machine, timeout: Duration::from_secs(120) }
}

fn named(prefixes: &[&str]) -> Vec<Case> {
    select(cases::all(), prefixes).unwrap()
}

struct Run {
    verdicts: Vec<Verdict>,
    has_passed: bool,
    printed: String,
    report: String,
}

fn run_against(recording: &Recording, target: &Target, cases: &[Case]) -> Run {
    let mut printed = Vec::new();
    let results = run::all(target, cases, recording, &mut printed).unwrap();
    let report = Report { system: &[], results: &results };
    Run {
        verdicts: results.iter().map(|result| result.verdict()).collect(),
        has_passed: report.has_passed(),
        printed: String::from_utf8(printed).unwrap(),
        report: report.to_string(),
    }
}

fn run(target: &Target, cases: &[Case]) -> Run {
    run_against(&Recording::built_in(), target, cases)
}

#[track_caller]
fn assert_fails_with(run: &Run, difference: &str) {
    assert!(!run.has_passed && run.report.contains("result: FAILED"), "{}", run.report);
    assert!(run.printed.contains(difference) && run.report.contains(difference), "{}", run.printed);
}

/// After a change to a case or to the simulator, run this with `INSTA_UPDATE=always` and read the difference.
#[test]
fn the_recording_is_what_the_simulator_observes() {
    let mut text = String::from("The simulator's observations. A test writes this file.\n");
    for case in cases::all().iter().filter(|case| case.expect.is_none()) {
        // On a machine that has been used, a case would begin at any point of a tick.
        let target = simulator(AS_A_PS3);
        let observations = (case.observe)(&target).unwrap_or_else(|error| panic!("{}: {error}", case.name));
        let names: HashSet<_> = observations.iter().map(|seen| &seen.name).collect();
        assert_eq!(names.len(), observations.len(), "{} repeats a name", case.name);
        let end = &observations.iter().find(|seen| seen.name == END).unwrap().value;
        assert!(
            end.starts_with(if case.group() == "faults" { "fault" } else { "exit" }),
            "{}: {end}",
            case.name
        );
        writeln!(text, "\n[{}]", case.name).unwrap();
        observations.iter().for_each(|seen| writeln!(text, "{} = {}", seen.name, seen.value).unwrap());
    }
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("simulator", text);
    });
}

#[test]
fn every_vector_passes() {
    let run = run(&simulator("--engine interp"), &named(&["vectors"]));
    assert!(run.has_passed && run.report.contains("result: PASSED"), "{}", run.report);
    // Each case also observes how it ended.
    assert!(run.report.contains(&format!("148{:8}   148", 18_208 + 148)), "{}", run.report);
}

/// These see which transfers finish while nothing waits for them.
const UNAWAITED: [&str; 4] =
    ["dma/no_order", "dma/fence_holds_only", "dma/barrier_form_holds", "dma/list_ignores_a_stall"];

/// A case that depended on when DMA finishes would cry wolf on a Cell.
#[test]
fn exact_cases_pass_however_soon_or_late_dma_finishes() {
    let mut cases = named(&["instructions", "channels", "dma", "atomics", "host", "faults"]);
    cases.retain(|case| case.standard == Standard::Exact);
    let soon = run(&simulator("--dma immediate"), &cases);
    assert!(soon.has_passed, "{}", soon.report);
    cases.retain(|case| !UNAWAITED.iter().any(|prefix| case.name.starts_with(prefix)));
    let late = run(&simulator("--dma late --engine interp"), &cases);
    assert!(late.has_passed, "{}", late.report);
}

#[test]
fn an_mfc_that_moves_only_what_is_awaited_fails() {
    let run = run(&simulator("--dma late"), &named(&UNAWAITED));
    assert_eq!(run.verdicts, [Verdict::Different; 4]);
    assert_fails_with(&run, "idle tags: simulator 0x6, here 0x2");
}

#[test]
fn a_wrong_instruction_fails() {
    // The first vector of `a` is given the opcode of `or`.
    let planted = vectors::TABLE.replacen("a\t1808fbed", "a\t0828fbed", 1).leak();
    let run = run(&simulator(""), &select(vectors::cases(planted), &["vectors/a"]).unwrap());
    assert_fails_with(
        &run,
        "vectors.tsv:2: simulator ffffffff_fffffffe_01ffffff_ad5a7137, here ffffffff_fffffffd_",
    );
    assert_eq!(run.verdicts.iter().filter(|&&verdict| verdict == Verdict::Different).count(), 1);
}

#[test]
fn another_chips_instructions_and_timings_fail() {
    let cases = named(&["timing/latency_single", "timing/latency_double", "faults/powerxcell_dfceq"]);
    let run = run(&simulator("--timing --cpu edp"), &cases);
    assert_eq!(run.verdicts, [Verdict::Same, Verdict::Different, Verdict::Different]);
    assert_fails_with(&run, "cycles a pass: simulator");
    assert_fails_with(&run, "end: simulator fault InvalidInstruction, here exit 0");
}

#[test]
fn a_lost_reservation_fails() {
    // Under a seed, the first `putllc` at each instruction fails.
    let run = run(&simulator("--seed 1"), &named(&["atomics/reservation_after_nothing"]));
    assert_fails_with(&run, "putllc: simulator 0x0, here 0x1");
}

#[test]
fn an_informative_difference_is_reported_and_passes() {
    let planted =
        recording::TEXT.replace("count straight after getllar = ", "count straight after getllar = not ");
    let run = run_against(
        &Recording::parse(&planted),
        &simulator(AS_A_PS3),
        &named(&["atomics/status_takes_time"]),
    );
    assert_eq!(run.verdicts, [Verdict::Noted]);
    assert!(run.has_passed && run.report.contains("after getllar: simulator not"), "{}", run.report);
}

#[test]
fn the_larger_of_the_two_tolerances_counts() {
    let tolerance = Tolerance { cycles: 2.0, percent: 5.0 };
    assert!(tolerance.allows(10.0, 12.0) && !tolerance.allows(10.0, 12.1) && !tolerance.allows(10.0, 7.9));
    assert!(tolerance.allows(200.0, 190.0) && !tolerance.allows(200.0, 189.0));
}

#[test]
fn hangs_and_panics_are_reported_and_three_time_outs_end_the_test() {
    let (_release, blocked) = mpsc::channel::<()>();
    let blocked = Mutex::new(blocked);
    let cases = [
        Case::new("test/panic", |_| panic!("on purpose")),
        program::case("test/spinning_spu", "1: br 1b"),
        program::case("test/blocked_spu", "rdch $3, $SPU_RdInMbox"),
        Case::new("test/blocked_host", move |_| {
            let _ = blocked.lock().unwrap().recv();
            Ok(Vec::new())
        }),
        program::case("test/next", ""),
    ];
    let run = run(&Target { timeout: Duration::from_millis(200), ..simulator("") }, &cases);
    // On a slow host the watchdog may come before a case's own time-out, and the panic.
    assert!(
        run.verdicts[..3] == [Verdict::Different; 3] && run.verdicts[4] == Verdict::NotRun,
        "{}",
        run.report
    );
    assert_fails_with(&run, TIMED_OUT);
}

#[test]
fn arguments_choose_cases_and_mistakes_are_refused() {
    let command = |words: &[&str]| {
        let mut out = Vec::new();
        let words: Vec<_> = words.iter().map(|&word| word.into()).collect();
        command(&words, &mut out).map(|_| String::from_utf8(out).unwrap()).map_err(|error| error.to_string())
    };
    assert_eq!(command(&["--list", "timing/sync"]).unwrap(), "timing/sync\ntiming/syncc\n");
    assert!(command(&["dma", "dmb"]).unwrap_err().contains("begins with \"dmb\""));
    assert!(command(&["--lsit"]).unwrap_err().contains("no option \"--lsit\""));
}
