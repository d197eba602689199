//! `spe run --gameos`.

use crate::{Folder, failure};

/// Ends the thread with `$3` as its status.
const EXIT: &str = "wrch $SPU_WrOutMbox, $3; stop 0x102";

/// Sends `$3` with the request `word`.
fn ask(word: u32) -> String {
    format!("wrch $SPU_WrOutMbox, $3; ilhu $9, {}; iohl $9, {}; wrch $ch30, $9", word >> 16, word & 0xFFFF)
}

/// Prints registers 3 to 6 as doublewords, and exits with the count of characters.
fn print_arguments() -> String {
    format!(
        "stqa $3, slots + 16; stqa $4, slots + 32; stqa $5, slots + 48; stqa $6, slots + 64
         ila $3, slots; {}; rdch $4, $SPU_RdInMbox; rdch $3, $SPU_RdInMbox; a $3, $3, $4; {EXIT}
         .balign 16; slots: .int format; .space 252; format: .asciz \"%lld %llx %lld %lld\\n\"",
        ask(0x0100_0000)
    )
}

#[test]
fn four_arguments_reach_spu_printf_which_replies_with_its_count() {
    let printed = "1 ffffffff00000020 -3 4\n";
    let outcome = Folder::with(&print_arguments()).run("--gameos -- 1 0xffffffff00000020 -3 4");
    assert_eq!(outcome, (printed.len() as i32, printed.into(), String::new()));
}

#[test]
fn a_thread_can_be_given_its_number() {
    let printed = Folder::with(&print_arguments()).run("--gameos --spes 2 --seed 1 -- 0 0 0 id").1;
    let mut lines: Vec<_> = printed.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["0 0 0 0", "0 0 0 1"]);
}

#[test]
fn bad_arguments_are_named() {
    let folder = Folder::with(EXIT);
    assert_eq!(folder.run("--gameos -- 1 2 3 4 5"), failure(2, "a thread takes four arguments, not 5"));
    assert!(folder.run("--gameos -- 18446744073709551616").2.contains("not \"18446744073709551616\""));
}

#[test]
fn a_yield_resumes_and_means_nothing_outside_gameos() {
    let folder = Folder::with(&format!("stop 0x100; il $3, 9; {EXIT}"));
    assert_eq!(folder.run("--gameos"), (9, String::new(), String::new()));
    assert_eq!(folder.run("").0, 125);
}

#[test]
fn a_thread_that_is_run_as_a_linux_program_is_told_the_option() {
    for source in [EXIT.into(), "stop 0x100".into(), print_arguments(), format!("rdch $3, $ch3; {EXIT}")] {
        let (status, _, message) = Folder::with(&source).run("");
        assert!(status == 125 && message.contains("run it with --gameos"), "{message}");
    }
    assert!(!Folder::with("stop 0x55; .long 0x102").run("").2.contains("--gameos"));
}

#[test]
fn a_thread_reads_the_signal_that_it_is_sent() {
    let folder = Folder::with(&format!("rdch $3, $SPU_RdSigNotify1; {EXIT}"));
    assert_eq!(folder.run("--gameos --signal1 42").0, 42);
    let message = folder.run("--gameos").2;
    assert!(message.contains("--signal1 WORD") && !message.contains("--gameos"), "{message}");
}

#[test]
fn a_group_exit_ends_threads_that_wait_or_spin() {
    let folder = Folder::with(
        "rotqbyi $3, $3, 4; ceqi $4, $3, 1; spin: brnz $4, spin; brz $3, leave; rdch $3, $SPU_RdInMbox
         leave: il $3, 5; wrch $SPU_WrOutMbox, $3; stop 0x101",
    );
    assert_eq!(folder.run("--gameos --spes 3 --timeout 60"), (5, String::new(), String::new()));
}

#[test]
fn an_exit_without_a_status_is_reported() {
    for code in ["0x101", "0x102"] {
        let (status, _, message) = Folder::with(&format!("stop {code}")).run("--gameos");
        assert!(status == 125 && message.contains(code), "{message}");
    }
}

#[test]
fn events_and_flags_are_shown_and_only_those_that_ask_get_a_reply() {
    let requests = [0x0200_0007, 0x4300_0008, 0x8000_0005, 0xC000_0006].map(ask).join("\n");
    let folder = Folder::with(&format!("il $3, 1\n{requests}\nstop 0x100; rchcnt $3, $SPU_RdInMbox; {EXIT}"));
    let shown = "SPE 0 event on port 2: 0x000007, 0x00000001\nSPE 0 event on port 3: 0x000008, 0x00000001\n\
                 SPE 0 set bit 5 of event flag 0x1\nSPE 0 set bit 6 of event flag 0x1\n";
    assert_eq!(folder.run("--gameos"), (2, String::new(), shown.into()));
}

#[test]
fn an_event_queue_is_always_empty() {
    for (code, error) in [(0x110, 0x02), (0x111, 0x0A)] {
        let source = format!("wrch $SPU_WrOutMbox, $3; stop {code}; rdch $3, $SPU_RdInMbox; {EXIT}");
        assert_eq!(Folder::with(&source).run("--gameos").0, error);
    }
}

#[test]
fn the_decrementer_is_already_running() {
    let folder = Folder::with(&format!(
        "rdch $3, $SPU_RdDec; wait: rdch $4, $SPU_RdDec; ceq $5, $3, $4; brnz $5, wait; rotmi $3, $3, -28; {EXIT}"
    ));
    assert_eq!(folder.run("--gameos --seed 1 --timeout 60").0, 0xF);
}

#[test]
fn threads_reach_each_others_local_store_and_signals() {
    let put = |high: u32, low: u32| {
        format!(
            "ilhu $5, {high}; iohl $5, {low}; wrch $MFC_EAL, $5; il $5, 0x400c; wrch $MFC_LSA, $5
                 il $5, 4; wrch $MFC_Size, $5; il $5, 0x22; wrch $MFC_Cmd, $5"
        )
    };
    let folder = Folder::with(&format!(
        "rotqbyi $3, $3, 4; brnz $3, second; il $4, 20; stqa $4, 0x4000; {}; {}; {EXIT}
         second: rdch $3, $SPU_RdSigNotify1; lqa $4, 0x5000; rotqbyi $4, $4, 12; a $3, $3, $4; {EXIT}",
        put(0xF010, 0x500C),
        put(0xF015, 0x400C),
    ));
    assert_eq!(folder.run("--gameos --spes 2"), (40, String::new(), String::new()));
}

#[test]
fn endless_printing_ends_when_the_reader_leaves() {
    let folder = Folder::with(&format!(
        "again: {}",
        print_arguments().replace("stop 0x102", "stop 0x111; rdch $3, $SPU_RdInMbox; br again")
    ));
    let script = "{ $SPE run p.s --gameos --timeout 60 || echo $? >&2; } | head -n 1 >/dev/null";
    assert_eq!(folder.shell(script).2, "141\n");
}
