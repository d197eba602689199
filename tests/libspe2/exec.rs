//! `spe exec`, under the same C program at both PowerPC widths. It needs QEMU and the cross compilers.

#![allow(clippy::duplicate_mod, reason = "each width compiles the same tests")]

#[path = "../common/signals.rs"]
mod signals;
mod spufs;
mod support;

/// The same program on x86-64, to compare with.
static NATIVE: support::Platform = support::Platform::new("x86-64");

#[path = "."]
mod powerpc {
    static PLATFORM: crate::support::Platform = crate::support::Platform::new("powerpc");
    mod debugged;
    mod ending;
    mod everywhere;
    mod instructions;
    mod under_qemu;
}

#[path = "."]
mod powerpc64 {
    static PLATFORM: crate::support::Platform = crate::support::Platform::new("powerpc64");
    mod debugged;
    mod ending;
    mod everywhere;
    mod instructions;
    mod under_qemu;
}
