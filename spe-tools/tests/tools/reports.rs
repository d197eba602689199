//! What a profile says.

use spe_tools::internal::Format;

use crate::{Run, looping, run, run_all};

/// The cycles in 100 ms.
const SLICE: u64 = 320_000_000;

/// `outer` calls `inner` twice, and leaves through `last`.
const CALLS: &str = "
    brsl $0, outer
    brsl $0, inner
    br done
outer: ori $20, $0, 0
    brsl $0, inner
    brsl $0, inner
    ori $0, $20, 0
    br last
inner: fma $9, $8, $8, $8
    bi $0
last: bi $0
done:";

#[test]
fn every_cycle_is_accounted_for_in_every_view() {
    // Padding has no line, so this loop is not aligned.
    let body = "transfer GET, 256; dfa $9, $9, $9; await; sync; ai $30, $30, -1";
    let source = format!("{CALLS} il $30, 3000; again: {body}; brnz $30, again");
    let run = run_all("", &[&source, &source]);
    let profile = run.json();
    let number = |value: &serde_json::Value| value.as_u64().unwrap();
    let total = number(&profile["spe_cycles"]);
    for view in ["spes", "functions", "lines"] {
        assert_eq!(
            profile[view].as_array().unwrap().iter().map(|row| number(&row["cycles"])).sum::<u64>(),
            total,
            "{view}"
        );
    }
    let stalls: u64 = profile["stalls"].as_object().unwrap().values().map(number).sum();
    assert_eq!(
        stalls + number(&profile["single_issue_cycles"]) + number(&profile["dual_issue_cycles"]),
        total
    );
    let folded = run.report(Format::Folded);
    assert_eq!(
        folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>(),
        total
    );
    assert_eq!(profile["cycles"], profile["spes"][1]["cycles"]);
    assert_eq!(profile["flops"], 2 * (3 * 8 + 3000 * 2));
}

#[test]
fn the_cost_of_time_slices_is_given_only_when_more_contexts_run_than_a_ps3_has_spes() {
    let source = looping(1000, "");
    let six = run_all("", &[source.as_str(); 6]);
    assert!(six.json()["time_slices"].is_null() && !six.report(Format::Text).contains("Time slices"));

    let run = run_all("", &[source.as_str(); 15]);
    let slices = &run.json()["time_slices"];
    assert_eq!((&slices["contexts"], &slices["longest_wait_cycles"]), (&15.into(), &(2 * SLICE).into()));
    assert!((slices["cycles"].as_f64().unwrap() / run.cycles() as f64 - 2.5).abs() < 0.01);
    for format in [Format::Text, Format::Html] {
        assert!(
            ["15 contexts ran at once", "can add 200.00 ms"]
                .iter()
                .all(|part| run.report(format).contains(part))
        );
    }
}

fn stacks(run: &Run) -> Vec<String> {
    run.report(Format::Folded).lines().map(|line| line.rsplit_once(' ').unwrap().0.into()).collect()
}

#[test]
fn stacks_follow_calls_returns_and_tail_calls() {
    let run = run(CALLS);
    assert_eq!(
        stacks(&run),
        ["_start", "_start;inner", "_start;last", "_start;outer", "_start;outer;inner", "done"]
    );
    let functions = run.json()["functions"].take();
    assert_eq!(
        functions.as_array().unwrap().iter().find(|function| function["name"] == "inner").unwrap()["calls"],
        3
    );
}

#[test]
fn calls_that_never_return_do_not_make_stacks_grow_for_ever() {
    let run = run("ila $9, 50000; again: ai $9, $9, -1; brz $9, done; brsl $0, again; done:");
    assert!(stacks(&run).len() <= 131);
}

#[test]
fn a_function_below_the_deepest_stack_keeps_its_own_cycles() {
    let source = "ila $9, 200; br again
        .type again, @function; again: ai $9, $9, -1; brz $9, 1f; brsl $0, again; 1: brsl $0, leaf; br done
        .size again, . - again
        .type leaf, @function; leaf: bi $0; .size leaf, 4; done:";
    let stacks = stacks(&run(source));
    assert!(stacks.iter().any(|stack| stack == "[truncated];leaf"), "{stacks:?}");
}

#[test]
fn different_programs_are_kept_apart() {
    assert_eq!(stacks(&run_all("", &["nop", "lnop", "nop"])), ["program 1;_start", "program 2;_start"]);
}

#[test]
fn rewritten_code_is_counted_as_what_it_was_at_the_time() {
    let patch = "lqr $9, new; stqr $9, again; sync; br over; .balign 16; new: fm $9, $8, $8; .rept 3; lnop; .endr; over:";
    assert_eq!(run(&looping(5, &format!(".rept 4; nop; .endr; {patch}"))).json()["flops"], 4 * 4);
}

#[test]
fn a_local_store_address_may_have_bits_that_wrap_away() {
    let get = "il $9, -16; wrch $MFC_LSA, $9; wrch $MFC_EAL, $3; channel $MFC_Size, 16; channel $MFC_Cmd, GET; await";
    assert_eq!(run(&looping(2, get)).json()["dma_bytes"], 32);
}

/// Its kinds, but for `operand_stall`, which the counter of every loop here earns.
fn advice(source: &str) -> Vec<String> {
    let advice = run(source).json()["advice"].take();
    advice
        .as_array()
        .unwrap()
        .iter()
        .map(|advice| advice["kind"].as_str().unwrap().into())
        .filter(|it| it != "operand_stall")
        .collect()
}

#[test]
fn advice_is_given_where_it_applies_and_goes_once_it_is_taken() {
    let pair = "il $9, 1; fsmbi $10, 1";
    assert_eq!(advice(&looping(1000, pair)), ["unhinted_branch"]);
    assert_eq!(advice(&hinted_loop(&format!("lnop; {pair}; lnop"))), ["misaligned_pair"]);
    assert_eq!(advice(&hinted_loop("hbrr branch, again; lnop")), ["late_hint"]);
    assert_eq!(advice("transfer GET, 16384; await"), ["dma_wait"]);
    assert!(advice(&hinted_loop(pair)).is_empty());
}

/// A hinted loop of 1,000 passes around `body`.
fn hinted_loop(body: &str) -> String {
    format!("hbrr branch, again; {}", looping(1000, body).replace("brnz", "branch: brnz"))
}

#[test]
fn scalars_wide_multiplies_and_waits_for_operands_each_get_their_advice() {
    let cases = [
        ("lqd $9, 0($1); rotqby $10, $9, $1", Some("scalar_access")),
        ("lqd $9, 0($1); cwd $10, 4($1); shufb $11, $8, $9, $10; stqd $11, 0($1)", Some("scalar_access")),
        (
            "mpyh $9, $7, $8; mpyh $10, $8, $7; mpyu $11, $7, $8; a $12, $9, $10; a $13, $12, $11",
            Some("multiply_32"),
        ),
        ("lqd $9, 0($1); lqd $10, 16($1); shufb $11, $9, $10, $8; mpyu $12, $11, $11; a $13, $12, $12", None),
    ];
    for (body, idiom) in cases {
        let kinds = advice(&hinted_loop(body));
        assert_eq!(
            kinds.iter().find(|it| ["scalar_access", "multiply_32"].contains(&&it[..])).map(|it| &it[..]),
            idiom,
            "{body}"
        );
    }
    let stalled = run(&hinted_loop("fm $9, $8, $8; fa $10, $9, $9")).json()["advice"][0].take();
    assert_eq!((&stalled["kind"], &stalled["cycles"]), (&"operand_stall".into(), &5000.into()));
    assert!(
        stalled["finding"].as_str().unwrap().contains("5.0 cycles each time, for the fm at"),
        "{stalled}"
    );
}

#[test]
fn a_misaligned_transfer_gets_advice_only_if_the_spu_waits_for_transfers() {
    let get = |offset| format!("ai $3, $3, {offset}; transfer GET, 16384;");
    let has_advice = |source: String| advice(&source).contains(&"misaligned_dma".into());
    assert!(has_advice(get(16) + "await"));
    assert!(!has_advice(get(128) + "await"));
    assert!(!has_advice(format!("{} {}; await", get(16), looping(1000, "lnop"))));
}

#[test]
fn a_loop_is_given_its_three_bounds_and_the_one_that_binds() {
    let even = "il $9, 1; il $10, 1; il $11, 1; il $12, 1; il $13, 1";
    let odd = "fsmbi $9, 1; fsmbi $10, 1; fsmbi $11, 1; fsmbi $12, 1; fsmbi $13, 1";
    // The loop's own counter and branch add an instruction to each pipe, and a chain of three cycles.
    let cases = [
        (even, [6.0, 1.0, 3.0, 2.0], "even_pipe"),
        (odd, [1.0, 6.0, 3.0, 2.0], "odd_pipe"),
        ("fa $9, $9, $8; fm $9, $9, $8", [3.0, 1.0, 12.0, 12.0], "chain"),
        ("lqd $9, 0($1); fm $10, $9, $9; stqd $10, 0($1)", [2.0, 3.0, 13.0, 2.0], "chain"),
        ("fm $9, $11, $8; ori $11, $10, 0; ori $10, $9, 0", [4.0, 1.0, 7.0, 5.0], "chain"),
        ("dfa $9, $8, $8; dfa $10, $8, $8", [15.0, 1.0, 3.0, 2.0], "even_pipe"),
    ];
    for (body, bounds, binding) in cases {
        let found = run(&hinted_loop(body)).json()["loops"][0].take();
        let figures = [
            &found["bounds"]["even_pipe"],
            &found["bounds"]["odd_pipe"],
            &found["bounds"]["chain"],
            &found["carried_chain"],
        ];
        assert_eq!(
            (figures.map(|it| it.as_f64().unwrap()), found["bound_by"].as_str()),
            (bounds, Some(binding)),
            "{body}"
        );
        assert!(
            found["passes"] == 1000
                && found["cycles_per_pass"].as_f64() >= bounds.into_iter().reduce(f64::max),
            "{found}"
        );
    }
}

#[test]
fn an_outer_loop_leaves_out_its_inner_one_and_a_block_that_lies_apart_is_no_loop() {
    let inner = "il $9, 4; 1: andi $10, $9, 1; brnz $10, 3f; 2: ai $9, $9, -1; brnz $9, 1b";
    let profile = run(&format!("{}; br 4f; 3: il $11, 0; br 2b; 4:", looping(100, inner))).json();
    let figures = |it: &serde_json::Value| {
        (it["passes"].as_u64().unwrap(), it["bounds"]["odd_pipe"].as_f64().unwrap(), it["partial"] == true)
    };
    assert_eq!(
        Vec::from_iter(profile["loops"].as_array().unwrap().iter().map(figures)),
        [(400, 2.5, false), (100, 1.0, true)]
    );
}

#[test]
fn a_misplaced_pair_that_could_not_issue_together_anyway_gets_no_advice() {
    assert_eq!(advice(&looping(1000, "lnop; il $9, 1; fsm $10, $9; lnop")), ["unhinted_branch"]);
}

#[test]
fn coverage_counts_lines_and_includes_those_that_never_ran() {
    let first = include_str!("macros.s").lines().count() + 3;
    let lcov = run("il $9, 3\nagain: ai $9, $9, -1\nbrnz $9, again\nbr done\nil $9, 0\ndone: il $9, 1")
        .report(Format::Lcov);
    let lines: String =
        [1, 3, 3, 1, 0, 1, 1].iter().zip(first..).map(|(runs, line)| format!("DA:{line},{runs}\n")).collect();
    assert!(lcov.ends_with(&format!("{lines}LF:7\nLH:6\nend_of_record\n")), "{lcov}");
}
