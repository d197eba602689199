//! `spe run` and `spe info` as a user meets them, on assembly files.

use crate::{Folder, failure};

/// Sets up a transfer of 16 bytes between local store 0x4000 and argp plus `$10`.
const ARGP_TRANSFER: &str = "rotqbyi $5, $4, 4; a $5, $5, $10; wrch $MFC_EAL, $5; il $5, 0x4000; wrch $MFC_LSA, $5; \
                             il $5, 16; wrch $MFC_Size, $5";

#[test]
fn the_program_owns_standard_output_and_the_exit_status() {
    let folder = Folder::with(
        "stop 0x2100\n.int 25 << 24 | 16\nstop 0x2007\n.org 16\n.int text, 0, 0, 0\ntext: .asciz \"hello\"",
    );
    assert_eq!(folder.run(""), (7, "hello\n".into(), String::new()));
    assert!(folder.spe("run p.s --stats").2.starts_with("SPE 0: 2 instructions, 0 DMA commands"));
}

#[test]
fn the_mailbox_is_fed_beyond_its_depth_and_outbound_words_are_shown() {
    let folder = Folder::with(
        ".rept 6\nrdch $5, $SPU_RdInMbox; a $6, $6, $5\n.endr\nwrch $ch28, $6; wrch $ch30, $5; stop 0x2000",
    );
    let shown = "SPE 0 mailbox: 0x00000019 (25)\nSPE 0 interrupt mailbox: 0xffffffff (4294967295)\n";
    assert_eq!(folder.run("--mbox 1 --mbox 2 --mbox 3 --mbox 4 --mbox 0x10 --mbox -1").2, shown);
    let message = "deadlock on SPE 0
  --> p.s:2  SPE 0 waits for a word in its inbound mailbox
  note: no host thread is left to act
  help: give the mailbox its words with --mbox WORD";
    assert_eq!(folder.run("--mbox 1"), failure(125, message));
}

#[test]
fn several_spes_share_the_argp_buffer_and_it_is_saved() {
    let folder = Folder::with(&format!(
        "rotqbyi $6, $3, 4; shli $10, $6, 4; {ARGP_TRANSFER}
         ai $6, $6, 'a'; rotqbyi $7, $6, 0; ilh $8, 0x0303; shufb $6, $7, $7, $8; stqa $6, 0x4000
         il $5, 0x20; wrch $MFC_Cmd, $5; stop 0x2000"
    ));
    folder.write("in", &".".repeat(35));
    assert_eq!(folder.run("--spes 2 --argp in --argp-out out").0, 0);
    assert_eq!(folder.read("out"), format!("{}{}...", "a".repeat(16), "b".repeat(16)));
}

#[test]
fn a_dma_fault_gives_the_line_rule_and_values_and_saves_nothing() {
    let folder = Folder::with(&format!(
        "il $10, 8; {ARGP_TRANSFER}; il $5, 0x40\nfetch: wrch $MFC_Cmd, $5\nstop 0x2000"
    ));
    folder.write("data", "kept");
    let message = "DMA alignment error on SPE 0
  --> p.s:2 in fetch  get of 16 bytes from EA 0x10000008 to local store 0x4000 (tag 0)
  note: the low 4 bits of both addresses must be equal, but local store ends in 0x0 and the EA in 0x8
  help: align both buffers, for example with __attribute__((aligned(16)))";
    assert_eq!(folder.run("--argp p.s --argp-out data"), failure(125, message));
    assert_eq!(folder.read("data"), "kept");
}

#[test]
fn every_stop_but_an_exit_is_explained() {
    for (source, words) in [
        ("nop", "ran into a zero word"),
        ("stop 0x1234", "signal code 0x1234"),
        ("stop 0x2110", "host handler 0x10"),
        ("stop 0x3fff", "breakpoint"),
        ("heqi $7, 0", "the condition of `heqi` held"),
        (".int 0x00800000", "0x00800000 is no instruction"),
        ("dfceq $3, $3, $3", "--cpu edp"),
    ] {
        let (status, _, message) = Folder::with(source).run("");
        assert!(status == 125 && message.contains(words), "{source}: {status} {message}");
    }
    assert_eq!(Folder::with("dfceq $3, $3, $3; stop 0x2000").run("--cpu edp").0, 0);
}

#[test]
fn a_fault_on_one_spe_stops_the_others() {
    let (status, _, message) = Folder::with("rotqbyi $3, $3, 4; heqi $3, 2\nloop: br loop").run("--spes 4");
    assert!(status == 125 && message.starts_with("error: SPE 2 halted"), "{message}");
}

#[test]
fn a_seed_reproduces_the_order_of_output() {
    let folder =
        Folder::with("il $6, 200\nagain: wrch $ch28, $6; ai $6, $6, -1; brnz $6, again; stop 0x2000");
    assert_ne!(folder.run("--spes 6 --seed 1"), folder.run("--spes 6 --seed 2"));
}

#[test]
fn a_timeout_ends_a_loop_and_a_read_of_standard_input() {
    let message = "timed out after 0.05 s\n  --> p.s:1 in loop  SPE 0 was here";
    assert_eq!(Folder::with("loop: br loop").run("--timeout 0.05"), failure(124, message));
    let getchar = "stop 0x2100\n.int 20 << 24 | 0x4000\nstop 0x2000";
    assert_eq!(Folder::with(getchar).run("--timeout 0.05").0, 124);
}

#[test]
fn an_unusable_file_is_named_with_the_next_step() {
    let folder = Folder::with("frob $3");
    folder.write("p.c", "void f(void);");
    folder.write("empty.s", "");
    folder.write("good.s", "stop 0x2000");
    for (arguments, words) in [
        ("run missing", "cannot use missing: No such file"),
        ("run .", "it is a directory"),
        ("run empty.s", "it is empty"),
        ("info p.c", "help: compile it first: spu-elf-gcc"),
        ("run p.s", "p.s:1"),
        ("run good.s --argp missing", "cannot use missing"),
        ("run good.s --argp p.c --argp-out no/where", "cannot write no/where"),
    ] {
        let (status, _, message) = folder.spe(arguments);
        assert!(status == 126 && message.contains(words), "{arguments}: {status} {message}");
    }
}

#[test]
fn options_that_the_program_cannot_take_are_refused() {
    let folder = Folder::with("stop 0x2000");
    for options in ["-- a", "--start argv --argp p.s", "--spes 0", "--timeout nan", "--mbox 0x100000000"] {
        assert_eq!(folder.run(options).0, 2, "{options}");
    }
    assert_eq!(folder.run("--start argv -- a").0, 0);
}

#[test]
fn info_accounts_for_all_of_local_store() {
    let (status, text, _) = Folder::with("_start: stop 0x2000\n.section .bss\n.space 131072").spe("info p.s");
    assert!(status == 0 && text.contains("0x00000 (_start)") && text.contains("131072  50.0%"), "{text}");
    let rows = text.lines().filter(|line| line.ends_with('%'));
    let total: u32 =
        rows.map(|row| row.split_whitespace().nth_back(1).unwrap().parse::<u32>().unwrap()).sum();
    assert_eq!(total, 262_144);
}

#[test]
fn each_spe_is_sent_the_signals_one_after_another() {
    let echo = |channel| format!("rdch $3, $ch{channel}; wrch $SPU_WrOutMbox, $3;");
    let folder = Folder::with(&format!("{} {} {} stop 0x2000", echo(4), echo(3), echo(3)));
    let (status, _, shown) = folder.run("--spes 2 --seed 1 --signal1 1 --signal2 0x2 --signal1 -1");
    assert_eq!(status, 0);
    for spe in ["SPE 0", "SPE 1"] {
        let words =
            shown.lines().filter(|line| line.starts_with(spe)).filter_map(|line| line.split(' ').nth(3));
        assert_eq!(words.collect::<Vec<_>>(), ["0x00000002", "0x00000001", "0xffffffff"]);
    }
}
