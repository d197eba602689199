//! The drop-in libspe2, under a C program for x86-64.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

mod debugged;
mod everywhere;
mod support;

use goblin::elf::Elf;
use support::Platform;

static PLATFORM: Platform = Platform::new("x86-64");

#[test]
fn all_three_libraries_have_the_soname_and_every_function_of_the_header() {
    let header = libspe2_sys::internal::HEADERS[0].1;
    let declarations = header.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let mut declared: Vec<_> =
        declarations.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next()).collect();
    declared.sort_unstable();
    assert_eq!(declared.len(), 38);
    let native = std::fs::read(PLATFORM.program().with_file_name("libspe2.so.2")).unwrap();
    for bytes in [&native, spe2::internal::POWERPC_LIBRARY, spe2::internal::POWERPC64_LIBRARY] {
        let elf = Elf::parse(bytes).unwrap();
        let names = elf.dynsyms.iter().filter_map(|symbol| elf.dynstrtab.get_at(symbol.st_name));
        let mut exported: Vec<_> = names.filter(|name| name.starts_with("spe_")).collect();
        exported.sort_unstable();
        assert_eq!((elf.soname, &exported), (Some("libspe2.so.2"), &declared));
    }
}
