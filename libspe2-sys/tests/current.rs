//! The checked-in bindings are what bindgen makes of `include/libspe2.h`.

use std::{env, fs};

#[test]
fn the_checked_in_bindings_are_current() {
    let generated = concat!(env!("OUT_DIR"), "/bundled.rs");
    // Versions of rustfmt differ, and its settings depend on where the target folder is.
    let tokens = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',', "");
    assert!(
        tokens(&fs::read_to_string(generated).unwrap()) == tokens(include_str!("../src/bindings.rs")),
        "the bindings are out of date: cp {generated} libspe2-sys/src/bindings.rs"
    );
}
