//! Two transfers of one SPE, and what orders them.

use crate::{assert_clean, assert_finds};

const LOCAL: &str = "unordered transfers overlap in local store";
const MAIN: &str = "unordered transfers overlap in main storage";

#[test]
fn transfers_collide_unless_both_only_read() {
    assert_clean("dma PUT, a, 0; dma PUT, a, 128; dma GET, b, 256; dma GET, b + 128, 256; wait");
    for (first, second) in [("GET", "GET"), ("GET", "PUT"), ("PUT", "GET")] {
        assert_finds(&format!("dma {first}, a, 0; dma {second}, a + 112, 512; wait"), &[LOCAL, "any order"]);
    }
    for (first, second) in [("PUT", "PUT"), ("GET", "PUT"), ("PUT", "GET")] {
        assert_finds(&format!("dma {first}, a, 0; dma {second}, b, 112; wait"), &[MAIN]);
    }
    assert_finds("dma GET, a, 0; dma 0x89, 0, 0; wait", &[MAIN, "sdcrz"]);
}

#[test]
fn small_transfers_share_a_quadword_freely() {
    assert_clean("dma GET, a, 0, 4; dma GET, a + 4, 4, 4; dma PUT, a + 8, 8, 8; wait");
    assert_finds("dma GET, a, 0, 4, 0; dma GET, a + 4, 4, 4, 1; wait 2; stqa $3, a", &["(tag 0)"]);
}

#[test]
fn a_fence_or_barrier_orders_only_its_own_tag() {
    for modifier in ["FENCE", "BARRIER"] {
        assert_clean(&format!("dma GET, a, 0; dma PUT + {modifier}, a, 512; wait"));
        let parts = [LOCAL, "only commands with the same tag"];
        assert_finds(&format!("dma GET, a, 0; dma PUT + {modifier}, a, 512, 128, 1; wait 3"), &parts);
    }
}

#[test]
fn a_barrier_holds_back_later_commands_and_a_fence_does_not() {
    let program = |between| format!("dma GET, a, 0; dma {between}, b, 256; dma PUT, a, 512; wait");
    for barrier in ["PUT + BARRIER", "0xc0", "0xc8", "0xcc"] {
        assert_clean(&program(barrier));
    }
    assert_finds(&program("PUT + FENCE"), &[LOCAL, "a fence holds back no later command"]);
}

#[test]
fn a_barrier_does_not_order_later_commands_against_itself() {
    assert_finds("dma GET + BARRIER, a, 0; dma PUT, a, 512; wait", &[LOCAL]);
}

#[test]
fn the_barrier_command_orders_every_tag_and_mfcsync_does_not() {
    let program = |between| {
        format!("dma GET, a, 0, 128, 1; dma {between}, 0, 0, 0, 2; dma PUT, a, 512, 128, 3; wait 8")
    };
    assert_clean(&(program("0xc0") + "; stqa $3, a"));
    assert_finds(&program("0xcc"), &[LOCAL]);
}

#[test]
fn no_fence_orders_an_atomic_command() {
    assert_finds(
        "dma PUT + FENCE, a, 512; dma GETLLAR, a, 0; rdch $9, $MFC_RdAtomicStat; wait",
        &[LOCAL, "bypass"],
    );
    assert_clean("dma PUTQLLUC, a, 0; dma GETLLAR, b, 0; rdch $9, $MFC_RdAtomicStat; wait");
}

#[test]
fn signals_to_one_register_need_no_order() {
    assert_clean("dma SNDSIG, a + 12, 0x1400c, 4, 0, $5; dma SNDSIG, b + 12, 0x1400c, 4, 0, $5; wait");
}

#[test]
fn a_program_that_never_waits_for_a_tag_is_still_checked() {
    let puts = "il $9, 300; 1: dma PUT, a, 0, 16, 1; ai $3, $3, 16; ai $9, $9, -1; brnz $9, 1b";
    assert_finds(&format!("{puts}; dma GET, b, 0; lqa $8, b; wait 3"), &["a load"]);
}
