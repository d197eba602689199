//! The drop-in libspe2, under a C program for x86-64.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

mod debugged;
mod ending;
mod everywhere;
mod support;

use goblin::elf::Elf;
use support::{Platform, succeed, text};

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

#[test]
fn the_spu_submits_an_asynchronous_read() {
    let (mut command, _folder) = PLATFORM.command("the_spu_submits_an_asynchronous_read", &[]);
    succeed(&mut command);
}

#[test]
fn real_time_signals_are_left_free() {
    let (mut command, _folder) = PLATFORM.command("real_time_signals_are_left_free", &[]);
    succeed(&mut command);
}

#[test]
fn a_system_call_that_cannot_be_converted_fails_with_one_warning() {
    let output = PLATFORM.run("make_a_call_that_cannot_be_converted", &[]);
    let warnings = text(&output.stderr).matches("warning: an SPU's system call 361 fails").count();
    assert!(output.status.success() && warnings == 1, "{output:?}");
}

#[test]
fn a_forked_child_times_out_and_leaves_the_reports_of_its_parent_alone() {
    // On a busy machine, the parent's own time may be up.
    let finished = ["1", "4", "16"].into_iter().find_map(|limit| {
        let options = ["--timeout", limit, "--stats", "--trace", "trace", "--profile-json", "profile"];
        let (mut command, folder) = PLATFORM.command("fork_two_children", &options);
        let output = command.output().unwrap();
        (output.status.code() != Some(124)).then_some((output, folder))
    });
    let (output, folder) = finished.expect("the parent timed out");
    assert!(output.status.success(), "{output:?}");
    let errors = text(&output.stderr);
    assert!(errors.contains("error: timed out") && errors.matches("SPE 0: ").count() == 1, "{errors}");
    for report in ["trace", "profile"] {
        let report = std::fs::read_to_string(folder.path().join(report)).unwrap();
        serde_json::from_str::<serde_json::Value>(&report).unwrap();
        assert!(report.contains("SPE 0") && !report.contains("SPE 1"));
    }
}
