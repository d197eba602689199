//! Loops that the SPU times with its decrementer: one for each rule of the timing model.

use spe_isa::CYCLES_PER_TICK;

use super::program;
use crate::case::{CYCLES, Case, Observation, Standard, Tolerance};

/// The pipeline is deterministic. This still notices one cycle more in the longest latency, which is 13.
const PIPELINE: Tolerance = Tolerance { cycles: 2.0, percent: 5.0 };
/// The bus and main memory also serve the PPE and the screen.
const BUS: Tolerance = Tolerance { cycles: 40.0, percent: 20.0 };

const PASSES: u32 = 256;
/// The fastest of these is reported, which leaves out page faults and other people's use of the bus.
const REPEATS: u32 = 4;

pub(super) fn cases() -> Vec<Case> {
    [latencies(), issue(), branches(), transfers()].concat()
}

/// A loop to time. Its `body` begins a line of 128 bytes, and is followed by a decrement of the count in `$122` and by
/// the branch `.Lback` to `.Lpass`.
struct Loop<'a> {
    setup: &'a str,
    body: &'a str,
    peer: Option<&'static str>,
}

impl Loop<'_> {
    fn case(self, name: &str, tolerance: Tolerance) -> Case {
        let Loop { setup, body, peer } = self;
        let source = format!(
            r#"      il $120, -1
                     il $121, {REPEATS}
                     write $SPU_WrDec, 0x7fffffff
                     {setup}
            .Lrepeat: il $122, {PASSES}
                     rdch $123, $SPU_RdDec
                     .balign 128
            .Lpass:  {body}
                     ai $122, $122, -1
            .Lback:  brnz $122, .Lpass
                     rdch $124, $SPU_RdDec
                     sf $124, $124, $123
                     clgt $126, $120, $124
                     selb $120, $120, $124, $126
                     ai $121, $121, -1
            .Lagain: brnz $121, .Lrepeat
                     observe "ticks", $120"#
        );
        // Two SPEs begin at no fixed distance, which can move the total by a tick.
        let decimals = if peer.is_some() { 0 } else { 1 };
        let case = Case::new(format!("timing/{name}"), move |target| {
            let log = program::run(target, &source, peer)?;
            let cycles = log.entries.iter().map(|(_, ticks)| {
                let cycles = f64::from(ticks.preferred()) * CYCLES_PER_TICK as f64 / f64::from(PASSES);
                Observation::new(CYCLES, format_args!("{cycles:.decimals$}"))
            });
            Ok(cycles.chain([log.end]).collect())
        });
        Case { standard: Standard::Timed(tolerance), ..case }
    }
}

/// A loop of `count` copies of the `instructions`.
fn repeated(name: &str, count: u32, instructions: &str) -> Case {
    let body = &format!(".rept {count}; {instructions}; .endr");
    Loop { setup: "il $3, 0; ila $4, DATA; il $5, 0", body, peer: None }.case(name, PIPELINE)
}

fn latencies() -> Vec<Case> {
    let chains = [
        ("fixed", "a $3, $3, $4"),
        ("shift", "shl $3, $3, $4"),
        ("byte", "absdb $3, $3, $4"),
        ("single", "fa $3, $3, $5"),
        ("multiply", "mpy $3, $3, $4"),
        ("conversion", "csflt $3, $3, 0"),
        ("double", "dfa $3, $3, $5"),
        ("shuffle", "rotqby $3, $3, $4"),
        ("estimate", "frest $3, $3"),
        ("load", "lqx $3, $3, $4"),
        ("channel", "rchcnt $3, $SPU_RdDec; a $3, $3, $4"),
        // IBM's `spu_timing` does not wait for the old value of a target, and the model does.
        ("of_addx_target", "addx $3, $4, $5"),
        ("of_dfma_target", "dfma $3, $5, $5"),
    ];
    chains.map(|(name, link)| repeated(&format!("latency_{name}"), 64, link)).into()
}

/// None of these has a hint: the Cell BE can hang in a long straight run after a hinted branch.
fn issue() -> Vec<Case> {
    vec![
        repeated("dual_issue", 64, "a $6, $4, $5; rotqby $7, $4, $5"),
        repeated("pairs_in_the_wrong_order", 64, "rotqby $7, $4, $5; a $6, $4, $5"),
        repeated("double_precision_stalls", 32, "dfa $6, $5, $5; rotqby $7, $4, $5"),
        // GCC schedules as if these two shared a unit.
        repeated("single_after_multiply", 64, "mpy $6, $4, $5; fa $7, $5, $5"),
        repeated("sync", 8, "sync"),
        repeated("syncc", 8, "syncc"),
        repeated("dsync", 8, "dsync"),
        repeated("loads_starve_fetch", 256, "lqd $6, 0($4)"),
        repeated("paired_loads_starve_fetch", 128, "a $7, $4, $5; lqd $6, 0($4)"),
        repeated(
            "fetch_in_the_gaps_between_loads",
            16,
            ".rept 7; a $7, $4, $5; lqd $6, 0($4); .endr; nop; lnop",
        ),
    ]
}

fn branches() -> Vec<Case> {
    let timed = |name: &str, setup: &str, body: &str| Loop { setup, body, peer: None }.case(name, PIPELINE);
    let (hint, filler) = ("hbrr .Lback, .Lpass", ".rept 10; lnop; .endr");
    let mut cases = vec![
        timed("branch_without_hint", "", filler),
        timed("branch_not_taken", "il $3, 0", ".rept 32; brnz $3, .Lpass; .endr"),
        timed("hint_before_the_loop", hint, filler),
        timed("hint_to_the_wrong_target", "hbrr .Lback, .Lrepeat", filler),
        timed("hint_lost_at_sync", hint, &format!("sync; {filler}")),
    ];
    // The first hint displaces that of the last pass, so that only the second can serve the branch.
    cases.extend([4, 7, 8, 9, 12, 20].map(|distance| {
        let body = format!("hbrr .Lagain, .Lagain; {filler}; {hint}; .rept {distance} - 2; lnop; .endr");
        timed(&format!("hint_{distance}_instructions_ahead"), "", &body)
    }));
    cases
}

fn transfers() -> Vec<Case> {
    let timed = |name: &str, body: &str| {
        // Each pass begins at a new line, since the atomic unit has a cache.
        let body = &format!("andi $4, $122, 63; shli $4, $4, 7; a $80, $5, $4; {body}");
        let setup = "touch_buffer; lr $5, $80
            .irp pair, 0, 1, 2, 3, 4, 5, 6, 7; elements \\pair, 128, 512*\\pair, 128, 512*\\pair+256; .endr";
        Loop { setup, body, peer: None }.case(name, BUS)
    };
    let with_peer = |name, body, peer| Loop { setup: "", body, peer: Some(peer) }.case(name, BUS);
    let eight = |command| {
        format!(".irp n, 0, 1, 2, 3, 4, 5, 6, 7; dma {command}, DATA+128*\\n, 128*\\n, 128; .endr; wait")
    };
    vec![
        timed("get_128", "dma GET, DATA, 0, 128; wait"),
        timed("put_128", "dma PUT, DATA, 0, 128; wait"),
        timed("get_16k", "dma GET, DATA, 0, 0x4000; wait"),
        timed("put_16k", "dma PUT, DATA, 0, 0x4000; wait"),
        timed("get_16k_at_unequal_alignment", "dma GET, DATA+16, 0, 0x4000; wait"),
        timed("eight_gets_overlap", &eight("GET")),
        timed("eight_fenced_gets", &eight("GET|WITH_FENCE")),
        timed("list_of_16_lines", "dma_list GET, DATA, 16; wait"),
        timed("getllar", "atomic GETLLAR, DATA, 0"),
        timed("getllar_of_one_line", "lr $80, $5; atomic GETLLAR, DATA, 0"),
        timed("getllar_and_putllc", "atomic GETLLAR, DATA, 0; atomic PUTLLC, DATA, 0"),
        timed("putlluc", "atomic PUTLLUC, DATA, 0"),
        with_peer("get_128_from_a_peer", "dma_peer GET, DATA, DATA, 128; wait", ""),
        with_peer("get_16k_from_a_peer", "dma_peer GET, DATA, DATA, 0x4000; wait", ""),
        with_peer(
            "signal_to_a_peer_and_back",
            "signal_peer; rdch $3, $SPU_RdSigNotify1",
            "1: rdch $3, $SPU_RdSigNotify1; signal_peer; br 1b",
        ),
    ]
}
