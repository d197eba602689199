//! SPU programs and checks that the test programs share.

use std::fmt::Debug;

use ppu_host::{Program, Result};

/// Assembles `body` with the macros of the simulator's own tests. It starts with the low word of `argp` in
/// $3, and exits with status 0 when it runs off its end.
pub(crate) fn program(body: &str) -> Program {
    let macros = include_str!("macros.s");
    Program::from_assembly(&format!("{macros}\n_start: rotqbyi $3, $4, 4\n{body}\n.text\nstop 0x2000"))
        .unwrap()
}

/// The checked-in image of `spu/library.c`.
pub(crate) fn library_program() -> Program {
    Program::from_bytes(include_bytes!("../spu/library.elf")).unwrap()
}

/// Checks that `result` is an error whose message has every one of the `parts`.
#[track_caller]
pub(crate) fn assert_fails(result: Result<impl Debug>, parts: &[&str]) {
    let message = result.expect_err("it should have failed").to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// The `full` amount of work if `SPE_TEST_LOAD` is set, and otherwise the `short` one.
#[allow(dead_code, reason = "only the tests of load use it")]
pub(crate) fn under_load(full: u32, short: u32) -> u32 {
    if std::env::var_os("SPE_TEST_LOAD").is_some() { full } else { short }
}
