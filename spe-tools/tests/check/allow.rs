//! Allowing findings by kind and place.

use ppu_host::session::SimulatorArgs;

use crate::{assert_one, findings};

/// Two races, between lines 1 and 2 and between lines 3 and 4.
const RACES: &str = "dma GET, a, 0\nstqa $3, a; wait
    .type second, @function; second: dma PUT, a, 0\ndma GET, a, 512; wait; .size second, . - second";

fn count(options: &str) -> usize {
    findings(options, RACES).len()
}

#[test]
fn a_finding_is_allowed_only_by_its_own_kind_and_a_place_that_it_names() {
    assert_eq!(count(""), 2);
    for allowed in [
        "store_race",
        "store_race@*",
        "store_race@input.s",
        "store_race@input.s:2",
        "local_store_race@second",
    ] {
        assert_eq!(count(&format!("--allow {allowed}")), 1, "{allowed}");
    }
    for other in
        ["load_race", "store_race@put.s", "store_race@input.s:4", "store_race@second", "store_race@0x3fff0"]
    {
        assert_eq!(count(&format!("--allow {other}")), 2, "{other}");
    }
    assert_eq!(count("--allow store_race --allow local_store_race"), 0);
}

#[test]
fn a_report_gives_the_option_that_allows_it() {
    for report in findings("", RACES) {
        let option = report.rsplit('`').nth(1).unwrap();
        assert!(option.starts_with("--allow "), "{report}");
        let rest = findings(option, RACES);
        assert!(rest.len() == 1 && rest[0] != report, "{option}");
    }
}

#[test]
fn an_allowed_stack_overflow_does_not_end_the_run() {
    let source = "ila $1, 0x100; ai $1, $1, -512; rdch $8, $MFC_LSA";
    assert_one(&findings("", source), &["stack overflow"]);
    assert_one(&findings("--allow stack_overflow", source), &["channel misuse"]);
}

#[test]
fn an_unknown_kind_or_a_malformed_place_is_refused() {
    let error = |value: &str| format!("--allow {value}").parse::<SimulatorArgs>().unwrap_err().to_string();
    assert!(
        error("race").contains("no kind of finding is called `race`")
            && error("race").contains("put_at_exit")
    );
    for place in ["", "a.c:", "a.c:x", ":4", "0xg"] {
        assert!(error(&format!("spe_race@{place}")).contains("is no place"), "{place}");
    }
}
