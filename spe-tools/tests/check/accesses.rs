//! Loads, stores and fetches against unfinished transfers.

use crate::{assert_clean, assert_finds, assert_one, findings};

const LOAD: &str = "a load meets an unfinished get";
const STORE: &str = "a store meets an unfinished transfer";

#[test]
fn a_store_into_the_destination_of_a_get_is_flagged_with_both_lines() {
    let parts =
        [STORE, "--> input.s:2 in _start  writes", "--> input.s:1 in _start  get of 128", "wait for tag 3"];
    assert_finds("dma GET, a, 0, 128, 3\nstqa $3, a + 112\nwait 8", &parts);
}

#[test]
fn every_form_of_load_and_store_is_seen() {
    for (operands, suffix) in [("16($9)", "d"), ("$9, $10", "x"), ("a + 16", "a"), ("a + 16", "r")] {
        for (stem, title) in [("lq", LOAD), ("stq", STORE)] {
            let access = format!("{stem}{suffix} $8, {operands}");
            assert_finds(&format!("ila $9, a; il $10, 16; dma GET, a + 16, 0, 16; {access}; wait"), &[title]);
        }
    }
}

#[test]
fn a_put_may_be_read_but_not_written() {
    assert_clean("dma PUT, a, 0; lqa $8, a; wait; stqa $3, a");
    assert_finds("dma PUT, a, 0; stqa $3, a; wait", &[STORE, "may still be reading it"]);
}

#[test]
fn the_quadwords_on_either_side_are_free() {
    assert_clean("dma GET, a + 16, 0, 32; lqa $8, a; stqa $8, a; lqa $8, a + 48; stqa $8, a + 48; wait");
}

#[test]
fn a_wait_that_was_not_enough_is_named() {
    assert_finds("dma GET, a, 0, 16, 3\nwait 1\nlqa $8, a", &["the wait at input.s:2", "leaves out tag 3"]);
    assert_finds("dma GET, a, 0, 16, 3; wait 3; lqa $8, a", &["is 1 << 3"]);
}

#[test]
fn a_status_covers_only_the_commands_before_its_request() {
    let request = "set $MFC_WrTagMask, 1; set $MFC_WrTagUpdate, 2";
    let rest = "rdch $8, $MFC_RdTagStat; lqa $8, a";
    assert_clean(&format!("dma GET, a, 0; {request}; {rest}"));
    assert_finds(&format!("{request}; dma GET, a, 0; {rest}"), &[LOAD]);
    assert_finds(&format!("{request}; dma GET, a, 0; {request}; {rest}"), &[LOAD]);
}

#[test]
fn any_and_immediate_retire_only_the_tags_that_they_give() {
    for request in [0, 1] {
        let status =
            format!("set $MFC_WrTagMask, 3; set $MFC_WrTagUpdate, {request}; rdch $9, $MFC_RdTagStat");
        let gets = "dma GET, a, 0, 16, 0; dma GET, b, 0, 16, 1";
        assert_one(&findings("", &format!("{gets}; {status}; lqa $8, b")), &["did not include tag 1"]);
        assert_clean(&format!("{gets}; 1: {status}; ceqi $9, $9, 3; brz $9, 1b; lqa $8, a; lqa $8, b"));
    }
}

#[test]
fn a_count_or_an_event_can_also_show_that_transfers_are_over() {
    let request = "set $MFC_WrTagMask, 1; set $MFC_WrTagUpdate, 2";
    assert_clean("dma GET, a, 0; 1: rchcnt $9, $MFC_Cmd; ceqi $9, $9, 16; brz $9, 1b; lqa $8, a");
    assert_clean(&format!("dma GET, a, 0; {request}; 1: rchcnt $9, $MFC_RdTagStat; brz $9, 1b; lqa $8, a"));
    assert_clean(&format!(
        "set $SPU_WrEventMask, 1; dma GET, a, 0; {request}; rdch $9, $SPU_RdEventStat; lqa $8, a"
    ));
}

const SCALAR_STORE: &str = "lqa $8, a; cwd $9, 8($1); shufb $8, $3, $8, $9; stqa $8, a";

#[test]
fn a_store_to_the_neighbour_of_a_small_get_is_explained() {
    assert_finds(
        &format!("dma GET, a, 0, 4; {SCALAR_STORE}; wait"),
        &[STORE, "rewriting its whole quadword"],
    );
}

#[test]
fn a_scalar_store_is_one_finding_and_not_also_a_load() {
    assert_finds(&format!("dma GET, a, 0; {SCALAR_STORE}; wait"), &[STORE]);
}

#[test]
fn a_store_to_the_neighbour_of_a_small_put_is_harmless() {
    assert_clean(&format!("dma PUT, a, 0, 4; {SCALAR_STORE}; wait"));
    assert_finds(&format!("dma PUT, a + 8, 8, 4; {SCALAR_STORE}; wait"), &[STORE]);
}

#[test]
fn a_load_races_with_a_small_get_only_if_it_uses_those_bytes() {
    let program =
        |offset, using| format!("il $10, 8; dma GET, a + {offset}, {offset}, 4; lqa $8, a; {using}; wait");
    for using in ["rotqbyi $9, $8, 8", "rotqby $9, $8, $10"] {
        assert_clean(&program(0, using));
        assert_finds(&program(8, using), &[LOAD]);
    }
    assert_clean(&program(4, "ai $9, $8, 1"));
    assert_clean(&program(0, "lr $9, $8; stqd $8, -16($1); rotqbyi $9, $9, 8"));
    assert_finds(&program(0, "ai $9, $8, 1"), &[LOAD]);
}

#[test]
fn a_small_gets_value_is_also_used_if_it_is_stored_passed_or_returned() {
    let program = |offset, using| {
        format!("dma GET, a + {offset}, {offset}, 4; ila $0, 1f; lqa $2, a; {using}; f: bi $0; 1: wait")
    };
    let store = "lqa $8, b; cwd $9, 8($1); shufb $8, $2, $8, $9; stqa $8, b";
    for using in [store, "stqa $2, b", "lr $4, $2; brsl $0, f; br 1f", "lr $3, $2"] {
        assert_finds(&program(0, using), &[LOAD]);
        assert_clean(&program(4, using));
    }
    assert_clean(&program(0, "lr $4, $2; rotqbyi $4, $4, 4; brsl $0, f; br 1f"));
    assert_clean(&program(0, "lr $4, $2; brz $3, 1f; brsl $0, f; br 1f"));
}

#[test]
fn a_loop_may_load_ahead_into_the_next_buffer_if_it_drops_the_value() {
    let program = |after| format!("dma GET, b, 0; lqa $8, b - 16; lqa $9, b; {after}; wait");
    assert_clean(&program("a $10, $8, $8"));
    assert_clean(&program("ila $10, 0x10203; shufb $10, $8, $9, $10"));
    assert_finds(&program("ila $10, 0x11213; shufb $10, $8, $9, $10"), &[LOAD]);
    assert_finds(&program("a $10, $8, $9"), &[LOAD]);
}

#[test]
fn a_load_through_a_pointer_counts_if_its_value_is_passed_or_outlives_a_call() {
    let program = |register, after| {
        format!(
            "dma GET, b, 0; ila $7, b; lqd $8, -16($7); lqd ${register}, 0($7); brsl $0, f; {after}; wait; br 1f; f: bi $0; 1:"
        )
    };
    assert_finds(&program(4, ""), &[LOAD]);
    assert_finds(&program(80, "a $10, $80, $80"), &[LOAD]);
    assert_clean(&program(80, "il $80, 0"));
}

#[test]
fn code_may_not_run_before_its_get_is_over() {
    let program = |wait| {
        format!(
            "dma PUT, code, 0, 16; wait; dma GET, code, 0, 16; {wait}; br code; .balign 16; code: nop; lnop; nop; lnop"
        )
    };
    assert_clean(&program("wait; sync"));
    assert_finds(&program(""), &["code runs during an unfinished get"]);
}

#[test]
fn an_atomic_command_is_over_when_its_status_is_read() {
    assert_clean("dma GETLLAR, a, 0; rdch $9, $MFC_RdAtomicStat; lqa $8, a");
    assert_finds("dma GETLLAR, a, 0; wait -1; lqa $8, a", &[LOAD, "read MFC_RdAtomicStat first"]);
}

#[test]
fn an_exit_may_leave_a_get_but_not_a_put() {
    assert_clean("dma GET, a, 0");
    assert_finds("dma PUT, a, 0, 16, 5", &["exits with a put outstanding", "wait for tag 5"]);
}

#[test]
fn code_that_a_get_brings_to_free_space_is_checked_however_it_is_reached() {
    let fetch = "const $8, 0x2000; stqa $8, a; dma PUT, a, 0, 16; wait; dma GET, 0x8000, 0, 16; wait; dma GET, 0x8000, 0, 16";
    for jump in
        ["bra 0x8000", "brnz $3, _start + 0x8000", "ila $9, 0x8000; bi $9", "ila $9, 0x8000; bisl $0, $9"]
    {
        assert_finds(&format!("{fetch}; {jump}"), &["code runs during"]);
    }
}

#[test]
fn a_copy_may_end_by_merging_nothing_from_or_into_the_next_buffer() {
    // $20 holds the bytes 0 to 15, and $21 selects those that are merged.
    let setup = |mask: u16| {
        format!(
            "lqa $20, 1f; fsmbi $21, {mask}; br 2f; .balign 16; 1: .long 0x10203, 0x4050607, 0x8090a0b, 0xc0d0e0f; 2:"
        )
    };
    let from = |mask| {
        let tail = "lqa $8, b - 16; lqa $9, b; shufb $10, $9, $8, $20; selb $11, $8, $10, $21; stqa $11, a";
        format!("{} dma GET, b, 0; {tail}; wait", setup(mask))
    };
    assert_clean(&from(0));
    assert_finds(&from(0x0100), &["a load meets an unfinished get"]);
    let into =
        |mask| format!("{} dma PUT, b, 0; lqa $8, b; selb $11, $8, $20, $21; stqa $11, b; wait", setup(mask));
    assert_clean(&into(0));
    assert_finds(&into(0x0100), &["a store meets an unfinished transfer"]);
}

#[test]
fn a_race_that_is_repeated_without_end_hides_no_other() {
    let source = "ila $9, 5000
                  1: dma GET, a, 0; lqa $8, a; lqa $8, a + 16; wait; ai $9, $9, -1; brnz $9, 1b
                  dma PUT, b, 0; stqa $3, b; wait";
    let found = findings("", source);
    assert!(matches!(&found[..], [load, store] if load.contains(LOAD) && store.contains(STORE)), "{found:?}");
}

#[test]
fn a_scalar_store_is_one_race_even_after_a_load_from_just_before_the_buffer() {
    let source =
        "dma GET, b, 0; lqa $8, b - 16; lqa $9, b; cwd $10, 4($1); shufb $9, $3, $9, $10; stqa $9, b; wait";
    assert_finds(source, &[STORE]);
}
