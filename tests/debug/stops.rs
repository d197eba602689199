//! Where the program stops, and what is said, when several things meet at one instruction or it is rebuilt.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use crate::{assert_in_order, debugger, transcript};

#[test]
fn a_breakpoint_in_optimised_code_stops_at_the_line_that_it_names() {
    let commands: String = (26..=53).map(|line| format!("tbreak {line}\nrun\n")).collect();
    let session = transcript("particles-O2.elf", &commands);
    for stop in session.split("(spe) tbreak ").skip(1) {
        let line = stop.split_once(", line ").expect(stop).1.split_once('.').unwrap().0;
        assert!(stop.contains(&format!(" at particles.c:{line}\n{line}\t")), "{stop}");
    }
}

#[test]
fn lines_that_share_an_instruction_are_reached_and_left_in_turn() {
    let session = transcript("particles-O2.elf", "start\nadvance 32\nprint $pc\nnext\nprint $pc == $1");
    assert_in_order(&session, &["particles.c:32\n", "next\n33\t", "$2 = 1\n"]);
    let session = transcript("particles-O2.elf", "dprintf 32,\"entered\"\nbreak 33\nrun");
    assert_in_order(&session, &["entered\nBreakpoint 2, move (", "particles.c:33\n"]);
}

#[test]
fn each_line_at_one_instruction_has_its_own_breakpoint_stop() {
    let session = transcript("particles-O2.elf", "break 32\nbreak 33\nrun\ncontinue\ncontinue\nnext");
    let [first, second] = ["Breakpoint 1, move", "Breakpoint 2, move"];
    assert_in_order(&session, &[first, ":32\n", second, ":33\n", first, ":32\n", second, ":33\n"]);
}

#[test]
fn a_watchpoint_through_a_pointer_says_that_it_is_on_a_location() {
    let session = transcript("particles-O0.elf", "tbreak 33\nrun\nwatch p->mass\nwatch cloud[1].mass");
    assert_in_order(&session, &["watchpoint 2: -location p->mass\n", "watchpoint 3: cloud[1].mass\n"]);
}

#[test]
fn main_storage_is_not_shown_as_if_it_were_of_the_past() {
    let read = "print/c *(__ea char *) 0x10000000";
    let commands = format!("tbreak work\nrun\n{read}\nreverse-stepi\n{read}\nstepi\n{read}");
    let session = transcript("workers-O0.elf --mbox 1 --argp input.txt", &commands);
    assert_in_order(&session, &["$1 = 48 '0'", "Main storage has no history", "$2 = 48 '0'"]);
}

#[test]
fn the_fpscr_is_unavailable_while_the_jit_has_not_kept_its_flags() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("overflow.s");
    let source = "_start: ila $3, 200000; ilhu $4, 0x7f00
        1: fm $5, $4, $4; a $6, $6, $5; ai $3, $3, -1; brnz $3, 1b
        done: stop 0x2000";
    std::fs::write(&path, source).unwrap();
    let commands =
        "break done\nrun\nprint $fpscr != 0\ninfo registers\nset var $fpscr = 0\nprint $fpscr == 0";
    let session = |engine| transcript(&format!("--engine {engine} {}", path.display()), commands);
    assert_in_order(&session("interp"), &["$1 = 1\n", "$2 = 1\n"]);
    assert_in_order(
        &session("jit"),
        &["--engine interp", "fpscr          <unavailable>", "srr0", "$1 = 1\n"],
    );
}

#[test]
fn a_dprintf_neither_ends_a_motion_nor_prolongs_it() {
    let commands =
        "dprintf weigh,\"w\"\ndprintf 51,\"at 51\\n\"\nstart\nadvance 51\nnext\nreverse-next\nnext";
    let parts = ["at 51\nmain () at particles.c:51\n", "\nwwww52\t", "\nwwwwat 51\n51\t", "\nwwww"];
    assert_in_order(&transcript("particles-O0.elf", commands), &parts);
    let commands = "tbreak 50\nrun\nnext\ndprintf 50,\"%d \", i\nuntil";
    assert_in_order(&transcript("particles-O0.elf", commands), &["until\n1 2 51\t"]);
}

#[test]
fn all_watchpoints_of_a_frame_end_with_it_and_hide_no_breakpoint() {
    let commands = "tbreak 42\nrun\nwatch rest\nwatch p\nup\nbreak\ncontinue\ncontinue\ninfo watchpoints";
    let parts = ["Watchpoint 2 deleted", "Watchpoint 3 deleted", "Breakpoint 4, ", "No watchpoints."];
    assert_in_order(&transcript("particles-O0.elf", commands), &parts);
}

#[test]
fn a_watchpoint_hides_only_a_breakpoint_that_is_set_after_its_stop() {
    let early =
        transcript("particles-O0.elf", "watch total\ndprintf 43,\"%d,\", total\nrun\ndelete 1\ncontinue");
    assert_in_order(&early, &["0,", "New value = 25", "\n43\t", "Continuing.\n25,41,"]);
    let late = transcript("particles-O0.elf", "watch total\nrun\ndelete\nbreak\ncontinue\nprint total");
    assert_in_order(&late, &["New value = 25", "Breakpoint 2, ", "$1 = 41"]);
}

#[test]
fn a_jump_stops_at_a_breakpoint_where_it_lands() {
    let session = transcript("particles-O0.elf", "start\ntbreak 51\njump 51");
    assert_in_order(&session, &["Continuing at", "Temporary breakpoint 2, main () at particles.c:51"]);
}

#[test]
fn continuing_past_a_stack_overflow_ends_the_program_with_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deep.s");
    std::fs::write(&path, "_start: ila $1, 0x2000\nagain: stqd $1, -496($1); ai $1, $1, -496\nbr again")
        .unwrap();
    let session = transcript(&format!("--check {}", path.display()), "run\ncontinue");
    let ending = "Continuing.\nerror: stack overflow on SPE 0\n[Inferior 1 (deep.s) exited with code 0175]\n";
    assert!(session.ends_with(ending), "{session}");
}

#[test]
fn a_rebuilt_program_is_shown_with_its_new_source_and_without_the_old_watchpoints() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("p.s");
    let source = |first: &str| format!("_start: {first}\nstop 0x2000\n.data\nword: .long 0");
    std::fs::write(&path, source("il $3, 1")).unwrap();
    let mut child = debugger().arg(&path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    input.write_all(b"watch (int) word\nstarti\n").unwrap();
    assert!(output.by_ref().lines().any(|line| line.unwrap() == "1\t_start: il $3, 1"));

    std::fs::write(&path, source("il $3, 2")).unwrap();
    input.write_all(b"starti\ninfo watchpoints\n").unwrap();
    drop(input);
    let mut session = String::new();
    output.read_to_string(&mut session).unwrap();
    let parts =
        ["Watchpoint 1 deleted because the program's file has changed.", "il $3, 2", "No watchpoints."];
    assert_in_order(&session, &parts);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_callers_of_printf_are_known_at_each_of_its_instructions() {
    let commands = format!("break printf\nrun\n{}", "stepi\nframe function main\n".repeat(90));
    let session = transcript("particles-O2.elf", &commands);
    assert!(!session.contains("No frame"), "{session}");
    let commands = "break printf\nrun\nnexti 6\nbacktrace\nrun\nstepi 6\nfinish\nfinish";
    let parts = ["#0  ", "in printf ()\n#1  ", "__stack_reg_va ()\n", "in printf ()\n", "main () at"];
    assert_in_order(&transcript("particles-O2.elf", commands), &parts);
    let session = transcript("particles-O2.elf", "break __send_to_ppe\nrun\nbacktrace");
    assert_in_order(&session, &["#1  ", "in printf ()\n#2  ", "in main () at particles.c:52\n"]);
}

#[test]
fn steps_through_optimised_code_show_each_line_once_and_none_of_the_compilers_headers() {
    let lines = |arguments, commands: &str| {
        let session = transcript(arguments, commands);
        Vec::from_iter(session.lines().filter_map(|line| line.split_once('\t')?.0.parse::<u32>().ok()))
    };
    let commands = "tbreak fetch\nrun\nstep\nreverse-step 2";
    assert_eq!(lines("workers-O2.elf --mbox 1 --argp input.txt", commands), [11, 24, 11, 23]);
    assert_eq!(lines("particles-O2.elf", "tbreak 53\nrun\nreverse-next 4"), [53, 52, 51, 50, 47]);
}

/// The short loop is stepped through, and the long one is searched at full speed.
#[test]
fn going_back_over_a_loop_stops_where_it_began_however_long_it_is() {
    for program in ["slices-O0.elf", "slices-O2.elf"] {
        let [short, long] = [3, 2_000_000].map(|passes| {
            let commands = "break done\nrun\nreverse-finish\nreverse-next\ninfo program\nprint table[0]@256";
            crate::several_spes::session(&format!("{program} --mbox {passes}"), commands)
        });
        assert_in_order(&long, &["reverse-next\n49\t", "{0 <repeats 256 times>}"]);
        assert_eq!(short, long);
    }
}
