//! The PowerPC libraries that are built from `guest/` and loaded into the program.

use std::fs::File;
use std::io::{self, Write};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::host::Abi;

/// The `libspe2.so.2` of 32-bit PowerPC programs, which works only under `spe exec`.
pub const POWERPC_LIBRARY: &[u8] = include_bytes!("../../guest/libspe2-powerpc.so");
/// The `libspe2.so.2` of 64-bit PowerPC programs.
pub const POWERPC64_LIBRARY: &[u8] = include_bytes!("../../guest/libspe2-powerpc64.so");

/// The guest's libspe2 and the auditing library of `guest/patch.c`, as anonymous files.
pub(super) fn guest_libraries(abi: Abi) -> io::Result<[File; 2]> {
    let [library, auditor]: [&[u8]; 2] = if abi == Abi::PowerPc32 {
        [POWERPC_LIBRARY, include_bytes!("../../guest/patch-powerpc.so")]
    } else {
        [POWERPC64_LIBRARY, include_bytes!("../../guest/patch-powerpc64.so")]
    };
    let file = |name, bytes| {
        let mut file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
        file.write_all(bytes).map(|()| file)
    };
    Ok([file("libspe2.so.2", library)?, file("patch.so", auditor)?])
}
