//! Whole sessions, on unoptimised and on optimised code.

use insta::assert_snapshot;

use crate::transcript;

/// The session on the program at -O0 and at -O2. Both engines must give the same one.
fn at_both_levels(program: &str, options: &str, commands: &str) -> String {
    let session = |level| {
        let arguments = format!("{program}-{level}.elf {options}");
        let [jit, interp] = ["jit", "interp"]
            .map(|engine| transcript(&format!("--engine {engine} {}", arguments.trim()), commands));
        assert_eq!(jit, interp);
        format!("$ spe debug {}\n{jit}", arguments.trim())
    };
    ["O0", "O2"].map(session).join("\n")
}

#[test]
fn breakpoints_stop_by_function_line_and_address() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "break particles.c:52
         tbreak *move
         break weigh if p && p->mass > 3
         break square
         info breakpoints
         run
         continue
         condition 3
         ignore 4 1
         continue
         disable 3
         continue
         info breakpoints 3-4
         clear square
         enable once 3
         run
         continue
         info breakpoints
         delete
         continue"
    ));
}

#[test]
fn breakpoints_run_commands() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        r#"dprintf move,"mass %d at %.2f\n", p->mass, p->position[0]
           break weigh
           commands
           silent
           if p
           output p->kind
           echo \n
           else
           backtrace 1
           end
           continue
           echo not reached
           end
           info breakpoints
           run"#
    ));
}

#[test]
fn steps_follow_lines_calls_and_instructions() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "start
         advance move
         next
         finish
         until 51
         step
         step 2
         stepi
         nexti
         tbreak square
         continue
         backtrace
         finish
         next

         kill
         starti
         stepi 2
         info program"
    ));
}

#[test]
fn frames_show_their_own_variables() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "break weigh if p == 0
         run
         backtrace
         backtrace -1
         up 2
         info args
         info frame
         down
         frame function main
         info locals
         up
         frame 1
         finish
         backtrace full"
    ));
}

#[test]
fn values_print_in_every_format() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        r#"print cloud[1]
           break move
           run
           print *p
           print *$.next
           print $$2.position
           print by
           print/x steps
           print/c title[0]
           print/t cloud[2].mass
           print steps[2]@3
           print &cloud[1].mass
           print gravity * 2
           output title
           printf "\n%5d|%-4s|%#x|%.3f|%c|%lld%%\n", p->mass, "ab", 255, gravity, title[1], 1LL << 40
           printf "%s\n", title
           whatis p->next
           ptype struct particle
           ptype enum kind
           set var p->mass = 10
           set $twice = p->mass * 2
           print $twice
           set print pretty on
           print cloud[0]
           display p->mass
           display/2dh steps
           continue
           info display
           undisplay 1
           delete
           continue
           print $_exitcode"#
    ));
}

#[test]
fn memory_and_registers_show_in_any_lanes() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "break *move
         run
         x/4fw &cloud
         x/8dh steps

         x/6xb title
         x/3c title
         x/s title
         x/fg &gravity
         x/2xq cloud
         x/a &cloud[0].next
         x/2uh steps
         x/2tb steps
         x/-2dh &steps[2]
         x/3i $pc
         print $r4.v4_float
         print/x $r4.v8_int16
         set var $r4.v4_float[1] = 8
         info registers r4 r4.v4_float pc sp id
         finish"
    ));
}

#[test]
fn source_and_code_are_listed() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "list weigh

         list -
         list 26,29
         search noipa
         info line 42
         info symbol &cloud[1]
         info address weigh
         info functions ^(weigh|move|printf)$
         info variables ^(cloud|title|total)$
         info source
         disassemble /s move
         disassemble /r weigh,+8
         disassemble /m move"
    ));
}

#[test]
fn a_watchpoint_sees_a_store_and_names_a_transfer() {
    assert_snapshot!(at_both_levels(
        "workers",
        "--mbox 1 --argp input.txt --dma late",
        "watch block[0]
         run
         continue
         delete
         rwatch block[0]
         continue
         info watchpoints
         continue"
    ));
}

#[test]
fn watchpoints_take_conditions_and_end_with_their_frame() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "watch total if total > 30
         awatch cloud[2].position
         run
         continue
         delete 2
         continue
         up
         watch -location title[0]
         info watchpoints
         continue"
    ));
    let computed = transcript(
        "particles-O2.elf",
        "watch total + cloud[0].mass > 40\nrun\nprint total\nrun\nreverse-continue",
    );
    assert_eq!(computed.matches("Old value = 0\nNew value = 1\n").count(), 2, "{computed}");
    assert!(computed.contains("$1 = 41\n") && computed.contains("cannot go backward"), "{computed}");
    let session = transcript("particles-O0.elf", "break 42\nrun\ndelete\nwatch rest\ncontinue");
    assert!(session.contains("Watchpoint 2 deleted because the program has left the block"), "{session}");
}

#[test]
fn info_spu_shows_the_channels() {
    assert_snapshot!(at_both_levels(
        "workers",
        "--mbox 1 --mbox 0xabc --argp input.txt --dma late",
        "break await
         run
         info spu dma
         info spu proxydma
         set spu signal2 0x55
         info spu mailbox
         info spu signal
         info spu event
         finish
         info spu dma"
    ));
}

#[test]
fn assembly_code_deadlocks_on_a_stalled_list() {
    assert_snapshot!(transcript("list.s", "start\nnext\ncontinue\ninfo spu dma\ninfo spu event\nx/2i $pc"));
    let registers = transcript("list.s", "run\ninfo registers");
    assert!(registers.contains("\nr2             {0x00000002, 0x00000002, 0x00000002, 0x00000002}\n"));
    assert!(registers.contains("\nr127  ") && registers.contains("\ndecr_status  "), "{registers}");
}

#[test]
fn several_spes_are_threads() {
    assert_snapshot!(at_both_levels(
        "workers",
        "--spes 3 --seed 1 --argp input.txt",
        "run
         info threads
         thread apply all set spu mailbox 1
         break work thread 3
         continue
         thread
         thread apply 3 print $id
         thread 9
         continue"
    ));
}

#[test]
fn a_breakpoint_in_an_overlay_stops_only_there() {
    assert_snapshot!(at_both_levels(
        "overlays",
        "",
        "break negate
         start
         overlay list
         step
         overlay list
         x/2i negate
         continue
         overlay list
         backtrace
         finish
         continue"
    ));
}

#[test]
fn an_spe_runs_backward() {
    assert_snapshot!(at_both_levels(
        "particles",
        "",
        "break 52
         run
         watch total
         reverse-continue
         print total
         delete
         reverse-next
         reverse-step
         reverse-stepi
         reverse-nexti
         reverse-finish
         set var total = 1
         break move
         reverse-continue
         print cloud[2].position
         delete
         set exec-direction reverse
         continue
         set exec-direction forward
         continue
         continue"
    ));
}

#[test]
fn a_fault_stops_at_its_line() {
    assert_snapshot!(at_both_levels(
        "workers",
        "--mbox 2 --argp input.txt",
        "run\nbacktrace\nprint/x from\ncontinue"
    ));
}

#[test]
fn a_finding_stops_at_its_line() {
    assert_snapshot!(at_both_levels(
        "workers",
        "--mbox 3 --argp input.txt --check",
        "run\ninfo spu dma\ncontinue"
    ));
}

#[test]
fn wrong_commands_are_explained() {
    assert_snapshot!(transcript(
        "particles-O0.elf",
        r#"frobnicate
           co
           info nothing
           next
           backtrace
           info registers
           info spu dma
           break nowhere
           break other.c:3
           break 999
           break weigh if nothing
           delete 4
           delete x
           print nothing
           print/q 1
           print/y 1
           x
           printf "%d %d\n", 1
           printf "%n", 1
           set nothing on
           set print pretty maybe
           list 999
           run < input.txt
           end
           start
           watch 1 + 1
           rwatch total + 1
           finish
           frame 7
           info registers r200
           x/x 0x40000
           info functions (
           thread apply bt"#
    ));
}

#[test]
fn scripts_have_loops_and_commands_of_their_own() {
    assert_snapshot!(transcript(
        "particles-O2.elf",
        r#"set confirm off
           set width 0
           handle SIGINT nostop
           define masses
           set $i = 0
           while 1
           if $i == $arg0
           loop_break
           end
           print cloud[$i++].mass
           end
           end
           masses 2
           show values
           show listsize
           complete info s
           complete break we
           complete print cloud[0].m
           help until
           help info spu
           apropos overlay"#
    ));
}

#[test]
fn printf_reads_a_string_from_either_memory_or_says_why_it_cannot() {
    let commands = r#"start
        set var *(__ea char *) (argp + 3) = 0
        printf "%s %s\n", (__ea char *) argp, (char *) 0
        printf "%s\n", (char *) 0x50000"#;
    let session = transcript("workers-O0.elf --argp input.txt", commands);
    assert!(session.contains("\n012 (null)\n"), "{session}");
    assert!(session.ends_with("Cannot access memory at address 0x50000\n"), "{session}");
}
