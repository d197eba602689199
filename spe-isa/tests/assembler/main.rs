//! The assembler, encoder and disassembler, through their public interface.

#[path = "../common/mod.rs"]
mod common;
mod directives;
mod instructions;
mod mistakes;

/// The bytes of `source`, without the padding that completes the last quadword.
#[track_caller]
fn bytes(source: &str) -> Vec<u8> {
    let program = common::assemble_for_edp(&format!("{source}\nend_of_test:"));
    program.memory()[..program.symbol("end_of_test").unwrap() as usize].to_vec()
}

#[track_caller]
fn assert_same(source: &str, plain: &str) {
    assert_eq!(bytes(source), bytes(plain), "`{source}` should mean `{plain}`");
}
