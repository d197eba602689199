//! Programs that would be unsound, or wrong on one back end, do not compile.
#![cfg(not(any(target_arch = "powerpc", target_arch = "powerpc64")))]

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
