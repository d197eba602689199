//! The stack, rewritten code, unwritten memory and channels.

use spe_sim::Stop;

use crate::{Machine, assert_clean, assert_finds, assert_one};

#[test]
fn runaway_recursion_stops_before_it_damages_anything() {
    let mut machine = Machine::new("", &["f: stqd $1, -64($1); ai $1, $1, -64\nbrsl $0, f"]);
    assert!(matches!(machine.spes[0].run(), Stop::Observer));
    assert_one(
        &machine.findings(),
        &["stack overflow on SPE 0", "runs into data", "input.s:2 in", "(12 times)"],
    );
    let spe = machine.spes[0].view();
    let b = spe.image().unwrap().symbol("b").unwrap().address;
    assert!((b..b + 512).step_by(4).all(|address| spe.word(address) == 0));
}

#[test]
fn one_large_frame_is_caught_whatever_it_hits() {
    assert_finds("ila $9, 0x3fff0; sf $1, $9, $1", &["runs into code"]);
    assert_finds("const $9, -0x50000; a $1, $1, $9", &["wraps round local store"]);
    let with_room = "il $9, 4096; fsmbi $10, 0x0f00; selb $1, $1, $9, $10";
    assert_clean(&format!("{with_room}; il $9, -4096; a $1, $1, $9"));
    assert_finds(
        &format!("{with_room}; il $9, -4112; a $1, $1, $9"),
        &["runs into the heap", "4096 are left"],
    );
}

#[test]
fn alloca_is_caught_and_a_change_of_stacks_is_not_taken_for_it() {
    let with_room = "il $9, 4096; fsmbi $10, 0x0f00; selb $1, $1, $9, $10; lr $8, $1";
    for lower in ["sf $8, $9, $8; lr $1, $8", "sf $1, $9, $8"] {
        assert_clean(&format!("{with_room}; il $9, 4096; {lower}"));
        assert_finds(&format!("{with_room}; il $9, 4112; {lower}"), &["runs into the heap", "4112 more"]);
    }
    assert_clean(&format!("{with_room}; ila $8, b; lr $1, $8"));
}

#[test]
fn a_program_may_keep_a_stack_in_its_data_or_count_in_register_1() {
    assert_clean("ila $1, b; stqd $1, -64($1); ai $1, $1, -64; ai $1, $1, 64");
    assert_clean("ila $1, 5000; 1: ai $1, $1, -1; brnz $1, 1b; ai $1, $1, -16");
}

#[test]
fn rewritten_code_needs_sync() {
    let program = |after| {
        format!(
            "lqa $8, new\nstqa $8, old\n{after}; br old; .balign 16; new: il $9, 1; lnop; nop; lnop\nold: nop; lnop; nop; lnop"
        )
    };
    assert_clean(&program("sync"));
    assert_clean(&program("syncc"));
    for after in ["", "dsync"] {
        assert_finds(
            &program(after),
            &["no `sync`", "--> input.s:4 in old  runs", "--> input.s:2 in _start  stored"],
        );
    }
}

#[test]
fn code_written_to_the_stack_needs_sync_too() {
    let program =
        |after| format!("const $8, 0x35000000; stqd $8, -32($1); {after}; ai $9, $1, -32; bisl $0, $9");
    assert_clean(&program("sync"));
    assert_finds(&program(""), &["no `sync`"]);
}

#[test]
fn a_variable_may_share_a_quadword_with_code() {
    assert_clean(
        "lqa $8, 1f; cwd $9, 4($1); shufb $8, $3, $8, $9; stqa $8, 1f; br 1f; .balign 16; 1: br 2f; .long 0; 2:",
    );
}

#[test]
fn a_put_of_memory_that_nothing_wrote_is_flagged() {
    let parts = ["DMA from uninitialised memory", "nothing has written local store 0x8000..0x8010"];
    assert_finds("dma PUT, 0x8000, 0, 16; wait", &parts);
    assert_finds("stqa $3, 0x8000; dma PUT, 0x8000, 0, 256; wait", &["0x8010..0x8100"]);
}

#[test]
fn padding_and_whatever_a_get_or_the_host_wrote_may_be_put() {
    assert_clean("stqa $3, 0x8000; dma PUT, 0x8000, 0, 128; wait");
    assert_clean("dma GET, 0x8000, 0, 512; dma PUT + FENCE, 0x8000, 512, 512; wait");
    let mut machine = Machine::new("", &["dma PUT, 0x8000, 0, 512; wait"]);
    machine.spes[0].handle().write_ls(0x8000, &[0; 512]);
    assert_eq!(machine.run_together(), [""; 0]);
}

#[test]
fn a_new_frame_does_not_inherit_the_values_of_an_old_one() {
    let program =
        |between| format!("ai $1, $1, -64; stqd $3, 32($1); {between}; dma PUT, 0x3ffd0, 0, 16; wait");
    assert_clean(&program(""));
    assert_finds(&program("ai $1, $1, 64; ai $1, $1, -64"), &["uninitialised"]);
}

#[test]
fn what_the_chip_ignores_on_its_channels_is_flagged() {
    for (source, part) in [
        ("rdch $9, $SPU_WrOutMbox", "reads SPU_WrOutMbox, which can only be written"),
        ("rdch $9, $MFC_LSA", "reads MFC_LSA"),
        ("wrch $SPU_RdInMbox, $9", "writes SPU_RdInMbox, which can only be read"),
        ("wrch $ch5, $9", "writes channel 5, which is reserved"),
        ("rchcnt $9, $ch100", "counts channel 100"),
        ("set $MFC_WrTagUpdate, 8", "that requests nothing"),
        ("set $MFC_WrListStallAck, 1", "no list with that tag is stalled"),
        ("dma GET, 0x48000, 0; wait", "wraps round to 0"),
        ("dma GETLLAR, a + 16, 0", "drops the low 7 bits"),
        ("dma PUTLLUC, a, 0; dma GETLLAR, b, 0", "has not had its status read"),
    ] {
        assert_finds(source, &["channel misuse on SPE 0", part]);
    }
    assert_clean("wrch $ch69, $9; rdch $9, $SPU_RdDec; rdch $9, $MFC_RdTagMask; set $SPU_WrEventAck, -1");
}
