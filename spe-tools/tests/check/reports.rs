//! Folding, backtraces, JSON, and stopping at a finding.

use serde_json::{Value, json};
use spe_sim::Stop;
use spe_tools::internal::{Delivery, deliver_findings};

use crate::{Machine, assert_finds, assert_one};

const IN_CALLS: &str = "brsl $0, fetch
    il $9, 50; again: brsl $0, use; ai $9, $9, -1; brnz $9, again; wait; stop 0x2000
    fetch: dma GET, a, 0; bi $0
    use: lqa $8, a
    lqa $8, a + 16; bi $0";

#[test]
fn both_sides_have_backtraces() {
    let first = "input.s:4 in use  reads local store";
    assert_finds(
        IN_CALLS,
        &[first, "from input.s:2 in again\n  --> input.s:3 in fetch", "from input.s:1 in _start"],
    );
}

#[test]
fn json_has_each_finding_once_with_its_count() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("findings.json");
    let mut machine =
        Machine::new(&format!("--seed 9 --check-json {}", path.display()), &[IN_CALLS, IN_CALLS]);
    assert_eq!(machine.run_together().len(), 2);
    machine.session.finish().unwrap();
    let all: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let [finding] = &all["findings"].as_array().unwrap()[..] else { panic!("{all:#}") };
    assert_eq!(
        [&all["seed"], &finding["kind"], &finding["count"]],
        [&json!(9), &json!("load_race"), &json!(200)]
    );
    assert_eq!(finding["also_at"], json!(["input.s:5 in use"]));
    let caller = &finding["sides"][1]["backtrace"][1];
    assert_eq!(caller, &json!({ "address": 0, "function": "_start", "file": "input.s", "line": 1 }));
}

#[test]
fn a_debugger_stops_before_the_access_once_and_can_go_on() {
    let mut machine = Machine::new("", &[IN_CALLS]);
    deliver_findings(&mut machine.spes[0], Delivery::HoldAndStop);
    assert!(matches!(machine.spes[0].run(), Stop::Observer));
    let spe = machine.spes[0].view();
    assert_eq!(spe.site(spe.pc()).line().unwrap().line, 4);
    assert_one(&machine.findings(), &["a load"]);
    assert!(matches!(machine.spes[0].run(), Stop::Exit(0)));
    assert_eq!(machine.findings(), [""; 0]);
}

#[test]
fn a_long_jump_leaves_no_call_behind() {
    let found =
        crate::findings("", "ila $9, 1f; brsl $0, jump; nop; jump: lr $0, $9; bi $0; 1: rdch $8, $ch5");
    assert!(found.len() == 1 && !found[0].contains("called from"), "{found:?}");
}
