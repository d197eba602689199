//! The static forms, and the audit that CI holds them to.

use std::fs;
use std::path::Path;
use std::process::Command;

use goblin::elf::Elf;

use crate::audit::audit;
use crate::{assert_failed_with, cargo_powerpc, printed, probe};

fn qemu(name: &str, processor: &str, folder: impl AsRef<Path>) -> Command {
    let mut command = Command::new(name);
    command.args(["-cpu", processor]).current_dir(folder);
    command
}

#[test]
fn the_32_bit_form_works_without_the_calls_that_linux_2_6_29_lacks() {
    let folder = probe();
    assert_eq!(printed(&mut cargo_powerpc(&folder, "32-static run library")), "all is well\n");
    let program = folder.path().join("target/powerpc-unknown-linux-musl/debug/probe");
    let report = audit(&program, &mut qemu("qemu-ppc", "7450", &folder), &["library".into()]).unwrap();
    let refused = report.split("did without:").nth(1).unwrap();
    assert!(
        ["socket", "getrandom", "statx", "clock_gettime64"].iter().all(|call| refused.contains(call)),
        "{report}"
    );
}

/// QEMU's 970 has the PPU's version of the architecture, so glibc's later variants would fault on it.
#[test]
fn the_64_bit_form_works_on_linux_3_2_and_a_processor_of_the_cells_time() {
    const DCBZ: u32 = 0x7C00_07EC;
    const OPERANDS: u32 = 0x001F_F800;
    // With this bit a 970 clears a whole line of 128 bytes, as a PPU always does.
    const WHOLE_LINE: u32 = 0x0020_0000;
    let folder = probe();
    assert_eq!(printed(&mut cargo_powerpc(&folder, "64-static run library")), "all is well\n");
    let program = folder.path().join("target/powerpc64-unknown-linux-gnu/debug/probe");
    let mut bytes = fs::read(&program).unwrap();
    let sections = Elf::parse(&bytes).unwrap().section_headers;
    for code in sections.iter().filter(|section| section.is_executable()) {
        for word in bytes[code.file_range().unwrap()].as_chunks_mut().0 {
            if u32::from_be_bytes(*word) & !OPERANDS == DCBZ {
                *word = (u32::from_be_bytes(*word) | WHOLE_LINE).to_be_bytes();
            }
        }
    }
    fs::write(&program, bytes).unwrap();
    audit(&program, &mut qemu("qemu-ppc64", "970", &folder), &["library".into()]).unwrap();
}

#[test]
fn the_audit_finds_planted_faults() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    let audit_assembly = |code: &str, flags: &[&str]| {
        let source = format!(".globl _start; _start: {code}; li 0, 1; li 3, 0; sc");
        fs::write(folder.path().join("start.s"), source).unwrap();
        let mut compiler = Command::new("powerpc-linux-gnu-gcc");
        printed(
            compiler
                .args(["-nostdlib", "-Wa,-many", "start.s", "-o", "program"])
                .args(flags)
                .current_dir(&folder),
        );
        audit(&program, &mut qemu("qemu-ppc", "7450", &folder), &[]).map_err(|error| error.to_string())
    };
    audit_assembly("b 1f; ldbrx 3, 4, 5; lvlx 0, 3, 4; 1: li 0, 359; sc", &["-static"]).unwrap();
    for (code, flags, phrase) in [
        (
            "b 1f; isel 3, 4, 5, 2; 1:",
            &["-static"][..],
            "the PPU lacks these instructions: 0x7c64289e in _start",
        ),
        ("b 1f; bctr; .long -8; fre 1, 2; 1:", &["-static"], "the PPU lacks these instructions: 0xfc201030"),
        ("b 1f; li 9, 360; mr 0, 9; sc; 1:", &["-static"], "no fall-back is known: memfd_create"),
        (
            "li 9, 358; addi 0, 9, 1; li 4, 0; sc",
            &["-static"],
            "it called getrandom, which Linux 2.6.29 lacks",
        ),
        ("li 0, 359; li 4, 0; li 5, 0; sc; li 0, 1; sc", &["-static"], "it ended with exit status: 38"),
        ("nop", &["-static", "-Wl,-N"], "writable and executable"),
        ("nop", &["-static", "-Wl,-z,max-page-size=4096"], "pages of 64 KiB"),
        ("nop", &["-pie"], "it is not static"),
    ] {
        let error = audit_assembly(code, flags).unwrap_err();
        assert!(error.contains(phrase), "{code}: {error}");
    }
}

#[test]
fn the_users_own_flags_are_kept_wherever_they_are_set() {
    let folder = probe();
    let run = || cargo_powerpc(&folder, "32-static run");
    let flagged = "32 bits, flagged: true\n";
    assert_eq!(printed(run().env("RUSTFLAGS", "--cfg flagged")), flagged);
    assert_eq!(printed(run().env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1fflagged")), flagged);
    fs::create_dir(folder.path().join(".cargo")).unwrap();
    for table in ["build", "target.powerpc-unknown-linux-musl", "target.'cfg(unix)'"] {
        let settings = format!("[{table}]\nrustflags = ['--cfg', 'flagged']");
        fs::write(folder.path().join(".cargo/config.toml"), settings).unwrap();
        assert_eq!(printed(&mut run()), flagged, "{table}");
    }
}

#[test]
fn what_is_missing_is_named() {
    let folder = probe();
    let build = |name, value| cargo_powerpc(&folder, "32-static build").env(name, value).output().unwrap();
    assert_failed_with(build("MUSL_SOURCE", "absent.tar.gz"), "absent.tar.gz, which is not a file");
    assert_failed_with(build("POWERPC_SYSROOT", "."), "brings its own C library");
    let mut without_source = cargo_powerpc(&folder, "32-static build");
    without_source.env("XDG_CACHE_HOME", folder.path()).env("RUST_SRC_PATH", "absent");
    assert_failed_with(without_source.output().unwrap(), "rustup component add rust-src");
    assert!(!folder.path().join("target").exists());
}
