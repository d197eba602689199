//! `spe sdk` and `spe embed` with the real compilers, for x86-64 and both PowerPC widths.

use std::process::Command;

use tempfile::TempDir;

/// Runs a script in a copy of one of this test's folders, with a new SDK in its environment.
fn succeeds(project: &str, sdk_options: &str, script: &str) -> String {
    let folder = TempDir::new().unwrap();
    let output = Command::new("sh")
        .current_dir(&folder)
        .arg("-ec")
        .arg(format!("cp -r \"$SOURCE\" work; $SPE sdk sdk {sdk_options}; . sdk/env.sh; cd work\n{script}"))
        .env("SPE", env!("CARGO_BIN_EXE_spe"))
        .env("SOURCE", format!("{}/tests/sdk/{project}", env!("CARGO_MANIFEST_DIR")))
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_kind_of_reference_to_the_host_is_resolved_on_every_host() {
    for (embed, compile, run) in [
        ("embedspu", "cc -no-pie", ""),
        ("ppu32-embedspu", "ppu-gcc -m32", "qemu-ppc -L /usr/powerpc-linux-gnu"),
        ("ppu-embedspu", "ppu-gcc", "qemu-ppc64 -cpu power7 -L /usr/powerpc64-linux-gnu"),
    ] {
        let script = format!(
            "spu-gcc spu.c -o spu.elf; {embed} program spu.elf spu.o
             {compile} -Wl,--fatal-warnings host.c spu.o -o host; {run} ./host; $SPE info host"
        );
        assert!(succeeds("references", "--no-library", &script).ends_with("  program\n"));
    }
}

#[test]
fn a_stripped_toe_of_several_entries_is_refused() {
    let script = "spu-gcc spu.c -o spu.elf; spu-strip spu.elf; ! embedspu program spu.elf spu.o 2>&1";
    assert!(succeeds("references", "--no-library", script).contains("embed it before stripping it"));
}
