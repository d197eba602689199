//! Transfers that run past the end of a variable.

use crate::{assert_clean, assert_finds};

const OVERRUN: &str = "a transfer runs past the end of a variable";

/// Adds objects of the given names and sizes to `section`. They follow one another from the start of a line.
fn with_objects(code: &str, section: &str, objects: &[(&str, u32)]) -> String {
    let define = |(name, size): &(&str, u32)| {
        format!("; .type {name}, @object; .size {name}, {size}; {name}: .space {size}")
    };
    format!(
        "{code}; wait; {section}; .space 16; .balign 128{}",
        objects.iter().map(define).collect::<String>()
    )
}

#[test]
fn a_transfer_may_not_run_from_one_variable_into_the_next() {
    let source = |code| with_objects(code, ".data", &[("x", 256), ("y", 256)]);
    assert_finds(
        &source("dma GET, x + 192, 0, 128"),
        &[OVERRUN, "byte 192 of `x`", "64 bytes past", "overwrites `y`"],
    );
    assert_finds(&source("dma GET, x, 0, 512"), &[OVERRUN]);
    assert_finds(&source("dma PUT, x, 0, 272"), &[OVERRUN, "sends `y`"]);
    assert_clean(&source("dma GET, x, 0, 256; dma GET, y + 128, 0, 128"));
}

#[test]
fn a_size_may_be_rounded_up_unless_a_get_then_overwrites_a_neighbour() {
    let crowded = |code| with_objects(code, ".data", &[("x", 48), ("y", 256)]);
    assert_clean(&crowded("dma PUT, x, 0, 128"));
    assert_finds(&crowded("dma GET, x, 0, 128"), &[OVERRUN, "overwrites `y`"]);
    assert_clean(&with_objects("dma GET, x, 0, 128", ".data", &[("x", 48)]));
    assert_finds(&with_objects("dma GET, x, 0, 144", ".data", &[("x", 48)]), &[OVERRUN]);
}

#[test]
fn a_program_may_move_its_own_section_or_a_range_of_local_store_as_a_whole() {
    let objects = [("x", 256), ("y", 256)];
    assert_clean(&with_objects("dma GET, x, 0, 512", ".section .state, \"aw\"", &objects));
    assert_clean(&with_objects("dma PUT, x - 16, 0, 144; dma PUT, x + 128, 256, 256", ".data", &objects));
}
