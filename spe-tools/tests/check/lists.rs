//! DMA lists: their elements, their data and their stalls.

use crate::{assert_clean, assert_finds};

const CHANGED: &str = "a list changes while it is in use";

/// Four elements of 16 bytes at `b`, 256 bytes apart in main storage; the second may stall. `list OPCODE, DATA`
/// issues them.
fn with_list(stalls: bool, rest: &str) -> String {
    let second = if stalls { "0x80000010" } else { "16" };
    format!(
        ".macro pair at, head0, offset0, head1, offset1; lqa $20, 1f; a $20, $20, $21; stqa $20, \\at; \
         .data; .balign 16; 1: .long \\head0, \\offset0, \\head1, \\offset1; .text; .endm; \
         .macro list opcode, data; il $11, 0; dma \\opcode + LIST, \\data, b, 32, 0, $11; .endm; \
         rotqbyi $21, $3, 12; rotqbyi $22, $3, 4; or $21, $21, $22; \
         pair b, 16, 0, {second}, 256; pair b + 16, 16, 512, 16, 768; {rest}"
    )
}

#[test]
fn a_list_may_be_read_but_not_written_until_it_is_over() {
    assert_clean(&with_list(false, "list GET, a; lqa $8, b; stqa $8, b + 32; wait; stqa $8, b"));
    assert_finds(&with_list(false, "list GET, a; stqa $20, b + 16; wait"), &[CHANGED]);
    let refetch = "dma PUT, b, 0x800, 32; wait; list GET, a; dma GET, b, 0x800, 32; wait";
    assert_finds(&with_list(false, refetch), &[CHANGED]);
}

#[test]
fn the_data_of_each_element_is_in_use_and_the_gaps_are_not() {
    assert_clean(&with_list(false, "list PUT, a; stqa $8, a + 64; dma GET, a + 128, 16, 240; wait"));
    assert_finds(&with_list(false, "list GET, a; lqa $8, a + 48; wait"), &["a load", "getl"]);
    assert_finds(&with_list(false, "list PUT, a; dma GET, a + 128, 768, 16; wait"), &["in main storage"]);
}

#[test]
fn a_stall_frees_the_data_before_it_and_the_elements_after_it() {
    let (stalled, resume) = ("list GET, a; rdch $8, $MFC_RdListStallStat", "set $MFC_WrListStallAck, 0");
    assert_clean(&with_list(true, &format!("{stalled}; stqa $20, b + 16; {resume}; lqa $8, a + 16; wait")));
    assert_finds(&with_list(true, &format!("{stalled}; {resume}; stqa $20, b + 16; wait")), &[CHANGED]);
    assert_finds(&with_list(true, &format!("{stalled}; {resume}; lqa $8, a + 32; wait")), &["a load"]);
}

#[test]
fn a_list_that_a_get_brings_needs_a_fence() {
    let fetch = "dma PUT, b, 0x800, 32; wait; dma GET, b, 0x800, 32";
    assert_clean(&with_list(false, &format!("{fetch}; list GET + FENCE, a; wait; lqa $8, a")));
    assert_finds(&with_list(false, &format!("{fetch}; list GET, a; wait")), &[CHANGED]);
}

#[test]
fn a_get_may_overwrite_only_the_elements_that_it_has_passed() {
    assert_clean(&with_list(false, "list GET, b - 32; wait"));
    assert_finds(&with_list(false, "list GET, b + 16; wait"), &[CHANGED, "its own data"]);
}
