//! Main storage, which the SPEs share, and what the others do while one steps.

use crate::{assert_in_order, transcript};

/// A session on `slices.c`, whose buffer is all zeros.
pub(crate) fn session(arguments: &str, commands: &str) -> String {
    let buffer = tempfile::NamedTempFile::new().unwrap();
    buffer.as_file().set_len(256).unwrap();
    transcript(&format!("{arguments} --argp {}", buffer.path().display()), commands)
}

fn hit(spe: u32, old: u8, new: u8) -> [String; 4] {
    let put = "put of 16 bytes from local store";
    [format!("(SPE {spe}) hit"), format!("Old value = {old} "), format!("New value = {new} "), put.into()]
}

#[track_caller]
fn assert_hits(session: &str, hits: &[[String; 4]]) {
    assert_in_order(session, &Vec::from_iter(hits.iter().flatten().map(|it| &it[..])));
    assert_eq!(session.matches(" by SPE 1 at slices.c:16 in send\n").count(), hits.len(), "{session}");
}

#[test]
fn a_watchpoint_on_main_storage_stops_at_each_put_there() {
    for options in ["", " --check", " --seed 5", " --dma late --engine interp"] {
        let commands = "watch -ea 0x10000011\nrun\ncontinue\ncontinue";
        let session = session(&format!("slices-O2.elf --spes 3 --mbox 1{options}"), commands);
        assert_hits(&session, &[hit(1, 0, 11), hit(1, 11, 21)]);
        assert!(session.contains("exited normally"), "{session}");
    }
}

#[test]
fn going_back_finds_the_put_of_an_spe_that_has_exited() {
    for options in ["", " --check", " --seed 5"] {
        let commands = "break done if $id == 2\nrun\nwatch -ea 0x10000011\nrc\nprint value\nrc\nprint value\ncontinue\ncontinue";
        let session = session(&format!("slices-O0.elf --spes 3 --mbox 1{options}"), commands);
        assert_hits(&session, &[hit(1, 21, 11), hit(1, 11, 0), hit(1, 0, 11), hit(1, 11, 21)]);
        assert_in_order(&session, &["16\t    mfc_put(", "$1 = 21\n", "$2 = 11\n"]);
    }
}

#[test]
fn a_watched_value_may_span_two_spes_puts_and_have_a_condition() {
    let commands = "break done if $id == 2\nrun\nwatch *(__ea unsigned short *) 0x1000000f if $id == 0\nrc\nrwatch -ea 0x10000000";
    let session = session("slices-O0.elf --spes 3 --mbox 1", commands);
    assert_in_order(
        &session,
        &["(SPE 0) hit", "Old value = 5120\nNew value = 2560\n", "only writes can be watched"],
    );
}

#[test]
fn an_atomic_command_counts_only_for_the_bytes_that_it_changes() {
    let session = session(
        "slices-O2.elf --spes 2 --mbox 1",
        "watch -ea 0x10000090\nwatch -ea 0x10000083\nrun\ncontinue\ncontinue",
    );
    assert_in_order(&session, &["New value = 1 ", "putlluc", "New value = 2 ", "exited normally"]);
    assert!(!session.contains("hit Hardware watchpoint 1"), "{session}");
}

#[test]
fn the_others_stay_where_they_are_while_one_steps() {
    let others = "thread apply 1 3 info program";
    let commands =
        format!("starti\nthread 2\nadvance main\nbreak main\n{others}\nnext\nnext\nstep\nfinish\n{others}");
    let session = session("slices-O0.elf --spes 3 --mbox 1000000000", &commands);
    let parts: Vec<_> = session.split(others).map(|part| part.split("(spe)").next().unwrap()).collect();
    assert!(parts[1].contains("has run") && parts[1] == parts[2], "{session}");
}

#[test]
fn a_step_that_waits_for_another_spe_lets_that_one_run() {
    // Thread 1 is held at its first instruction, and thread 2 needs it to finish.
    let start = "starti\nthread 2\nadvance 46\n";
    let alone = session("slices-O0.elf --spes 2 --mbox 1", &format!("{start}next"));
    assert_in_order(&alone, &["next\n", "47\t"]);
    let needed = session("slices-O0.elf --spes 2 --mbox 1", &format!("{start}break send\nnext"));
    assert_in_order(&needed, &["next\n", "(SPE 0) hit Breakpoint 1, send"]);
}

#[test]
fn scheduler_locking_holds_the_others_during_continue_or_not_even_during_a_step() {
    let commands = "starti\nbreak done\nset scheduler-locking on\nshow scheduler-locking\nthread 2\ncontinue\nthread apply 1 print $pc";
    assert_in_order(
        &session("slices-O0.elf --spes 2 --mbox 900", commands),
        &[": on.", "(SPE 1) hit", "<_start>"],
    );
    let commands = "starti\nbreak send thread 1\nset scheduler-locking off\nthread 2\nadvance done";
    assert_in_order(
        &session("slices-O0.elf --spes 2 --mbox 1000000000", commands),
        &["(SPE 0) hit Breakpoint 1"],
    );
}
