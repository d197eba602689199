//! The same source gives the same results on the SPEs as on PoCL.

use std::time::Duration;

use spe_rt::{Device, Double, Float, Float4, Int, Long, Program, Queue, Simulator, Uchar};

use crate::case::{Case, Pocl, buffer, build, fractions, noise};
use crate::{on_both_simulators, workloads};

/// Builds `file` by default, and also with each of `flags`.
fn compare(file: &str, cases: &[Case], flags: &[&str]) {
    let pocl = Pocl::build(file);
    let references: Vec<_> = cases.iter().map(|case| case.run_on_pocl(&pocl, Duration::ZERO)).collect();
    let check = |queue: &Queue, program: &Program, build: &str| {
        let run = |(case, reference): (&Case, _)| {
            case.disagreement(&case.run_on_spes(queue, program, Duration::ZERO), reference)
        };
        let disagreements: Vec<_> = cases.iter().zip(&references).filter_map(run).collect();
        assert!(disagreements.is_empty(), "{build}: {disagreements:#?}");
    };
    let program = build(&[file]);
    on_both_simulators(|queue| check(queue, &program, file));
    for flag in flags {
        check(
            &Device::with_spes(&Simulator::new().unwrap(), 2).unwrap().queue(),
            &build(&[file, flag]),
            flag,
        );
    }
}

#[test]
fn the_workloads_give_the_results_of_pocl() {
    for (file, cases) in workloads::cases(128) {
        compare(file, &cases, &["-O0", "-Os"]);
    }
}

#[test]
fn the_syntax_and_built_in_functions_give_the_results_of_pocl() {
    const ITEMS: usize = 256;
    const RESULTS: usize = 128 * ITEMS;
    let integers = |count| buffer::<Int, _>(noise(1, count).map(|bits| bits as i32));
    let bytes = |seed, count| buffer::<Uchar, _>(noise(seed, count).map(|bits| bits as u8));
    let longs = |count| buffer::<Long, _>(noise(1, count).map(|bits| bits as i64));
    let floats = || buffer::<Float, _>(vec![0f32; RESULTS]);
    let cases = [
        Case::line("singles", ITEMS, 1, vec![floats()]),
        Case::line("doubles", ITEMS, 1, vec![buffer::<Double, _>(vec![0f64; RESULTS])]),
        Case::line("integers", ITEMS, 1, vec![longs(RESULTS), longs(ITEMS)]),
        Case::line("vectors", ITEMS, 1, vec![floats(), buffer::<Float4, _>(fractions(1, 4 * ITEMS))]),
        Case::line("unaligned", ITEMS, 1, vec![integers(RESULTS), bytes(1, RESULTS)]),
        Case::line("members", ITEMS, 1, vec![integers(RESULTS), longs(RESULTS)]),
        Case::line("atomics", ITEMS, 16, vec![integers(16), integers(ITEMS), integers(ITEMS)]),
        Case::line("copies", 64 * 16, 16, vec![bytes(1, 64 * 20000), bytes(2, 20000)]),
    ];
    compare("dialect.cl", &cases, &["-O0"]);
    let cases = [
        Case::line("single_pairs", ITEMS, 1, vec![floats()]),
        Case::line("double_pairs", ITEMS, 1, vec![buffer::<Double, _>(vec![0f64; RESULTS])]),
        Case::line("exact", ITEMS, 1, vec![longs(RESULTS), longs(ITEMS)]),
    ];
    compare("builtins.cl", &cases, &[]);
}
