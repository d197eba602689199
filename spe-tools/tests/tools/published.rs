//! Loops of the same shape as those whose timing has been published.

use crate::pipeline::issue_cycles;
use crate::{looping, per_pass, run_all};

/// The operations and dependencies of the particle loop in IBM's Cell BE Programming Tutorial, with the cycles
/// that its spu_timing gives.
#[test]
fn the_tutorials_loop_issues_as_ibm_says() {
    let source = "
        a      $20, $10, $11;      lqx    $21, $10, $12
        ila    $22, 0x10203;       lqx    $23, $10, $13
        ai     $24, $14, 0;        fma    $25, $21, $15, $23
        stqx   $25, $1, $10;       lqx    $26, $10, $11
        ai     $27, $16, 4;        lqa    $28, 0x8000
        lqx    $29, $10, $12;      rotqby $30, $26, $20
        shufb  $31, $30, $30, $22; fm     $32, $31, $15
        fma    $33, $32, $28, $29; stqx   $33, $1, $10
        ai     $34, $17, 16;       brnz   $24, _start";
    let published = [0, 0, 1, 1, 2, 7, 13, 14, 15, 15, 16, 20, 24, 28, 34, 40, 41, 41];
    assert_eq!(issue_cycles("", source), published);
}

#[test]
fn a_short_loop_is_within_a_cycle_of_a_ps3_with_and_without_a_hint() {
    for (hint, measured) in [("", 30), ("hbrr branch, again", 17)] {
        let five = ".rept 5; lnop; .endr";
        let body = format!("{hint}; {five}; ai $9, $9, -1; {five}; branch: brnz $9, again");
        let predicted = per_pass(|passes| format!("il $9, {passes}; .balign 16; again: {body}"));
        assert!(predicted.abs_diff(measured) <= 1, "{predicted} for {measured}");
    }
}

fn assert_within_a_tenth(predicted: f64, measured: f64) {
    assert!((predicted / measured - 1.0).abs() <= 0.1, "{predicted} for {measured}");
}

/// cellmark's figures are billions of operations a second on six SPEs.
#[test]
fn throughput_loops_are_within_a_tenth_of_a_ps3() {
    let loops = [
        ("fma $X, $X, $8, $9; lnop", 6, 64, 8, 134.8),
        ("mpya $X, $X, $8, $9; lnop", 7, 32, 8, 130.1),
        ("nop; shufb $X, $X, $8, $9", 9, 64, 4, 68.4),
        ("dfma $X, $8, $9; lnop", 13, 16, 4, 8.7),
    ];
    for (pair, chains, repeats, operations, measured) in loops {
        let round: Vec<_> = (0..chains).map(|chain| pair.replace('X', &(20 + chain).to_string())).collect();
        let cycles =
            per_pass(|passes| looping(passes, &format!(".rept {repeats}; {}; .endr", round.join(";"))));
        assert_within_a_tenth(6.0 * 3.2 * f64::from(chains * repeats * operations) / cycles as f64, measured);
    }
}

#[test]
fn bandwidth_is_within_a_tenth_of_a_ps3() {
    let stream =
        |command: &str, ea: &str| looping(200, &format!("transfer {command}, 16384, 0, {ea}")) + "; await";
    let [get, put, read_spe] = [stream("GET", "$3"), stream("PUT", "$3"), stream("GET", "$4")];
    let five_readers = ["nop", &read_spe, &read_spe, &read_spe, &read_spe, &read_spe];
    let cases =
        [(&[&*get; 6][..], 22.83), (&[&*put; 6], 22.13), (&five_readers[..2], 23.58), (&five_readers, 23.72)];
    for (sources, measured) in cases {
        let profile = run_all("", sources).json();
        assert_within_a_tenth(
            profile["dma_bytes"].as_f64().unwrap() / profile["seconds"].as_f64().unwrap() / 1e9,
            measured,
        );
    }
}
