//! The PowerPC libraries that are built from `guest/` and loaded into the program.

use std::fs::File;
use std::io::{self, Write};

use rustix::fs::{MemfdFlags, memfd_create};

use super::InterfaceKind;
use crate::host::Abi;

/// The `libspe2.so.2` of 32-bit PowerPC programs, which works only under `spe exec`.
pub const POWERPC_LIBRARY: &[u8] = include_bytes!("../../guest/libspe2-powerpc.so");
/// The `libspe2.so.2` of 64-bit PowerPC programs.
pub const POWERPC64_LIBRARY: &[u8] = include_bytes!("../../guest/libspe2-powerpc64.so");

/// The library to preload and the auditing library of `guest/patch.c`, as anonymous files.
pub(super) fn guest_libraries(abi: Abi, interface: &InterfaceKind) -> io::Result<[File; 2]> {
    let [libspe2, spufs, auditor]: [&[u8]; 3] = if abi == Abi::PowerPc32 {
        [
            POWERPC_LIBRARY,
            include_bytes!("../../guest/spufs-powerpc.so"),
            include_bytes!("../../guest/patch-powerpc.so"),
        ]
    } else {
        [
            POWERPC64_LIBRARY,
            include_bytes!("../../guest/spufs-powerpc64.so"),
            include_bytes!("../../guest/patch-powerpc64.so"),
        ]
    };
    let (name, library) =
        if interface.mount_point().is_some() { ("spufs.so", spufs) } else { ("libspe2.so.2", libspe2) };
    let file = |name, bytes| {
        let mut file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
        file.write_all(bytes).map(|()| file)
    };
    Ok([file(name, library)?, file("patch.so", auditor)?])
}
