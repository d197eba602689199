//! The libspe2 for this machine that Cargo built along with `spe`, carried inside it. `build.rs` names the file.

use std::arch::global_asm;
use std::slice;

// `include_bytes!` would fail under `cargo check`, which builds no shared library. The assembler runs only in a
// real build.
global_asm!(
    ".pushsection .rodata.embedded_libspe2, \"a\"",
    ".balign 8",
    ".globl EMBEDDED_LIBSPE2",
    ".hidden EMBEDDED_LIBSPE2",
    "EMBEDDED_LIBSPE2: .quad 3f - 2f",
    concat!("2: .incbin \"", env!("LIBSPE2_FILE"), "\""),
    "3: .popsection",
    options(raw),
);

unsafe extern "C" {
    /// The file's size. Its bytes follow.
    static EMBEDDED_LIBSPE2: usize;
}

pub(super) fn library() -> &'static [u8] {
    let size = &raw const EMBEDDED_LIBSPE2;
    // SAFETY: the assembly above defines an aligned size and then that many bytes, all in a read-only section.
    unsafe { slice::from_raw_parts(size.add(1).cast(), *size) }
}
