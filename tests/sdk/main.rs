//! `spe sdk` and `spe embed` with the real compilers, for x86-64 and both PowerPC widths.

mod habits;
mod libraries;
mod simdmath;
mod unrepaired;

use std::process::Command;

use tempfile::TempDir;

/// The tests share one SDK for each build of `spe`, so that its libraries are built once.
const USE_SDK: &str = r#"flock "$SDK.lock" sh -ec '[ "$SDK/env.sh" -nt "$SPE" ] || { rm -rf "$SDK"; "$SPE" sdk "$SDK"; }'
                         . "$SDK/env.sh""#;

/// Runs a script in a copy of one of this test's folders, with the SDK in its environment.
fn succeeds(project: &str, script: &str) -> String {
    let folder = TempDir::new().unwrap();
    let output = Command::new("sh")
        .current_dir(&folder)
        .arg("-ec")
        .arg(format!("cp -r \"$SOURCE\" work; {USE_SDK}; cd work\n{script}"))
        .env("SPE", env!("CARGO_BIN_EXE_spe"))
        .env("SDK", concat!(env!("CARGO_TARGET_TMPDIR"), "/sdk"))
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
        assert!(succeeds("references", &script).ends_with("  program\n"));
    }
}

#[test]
fn a_stripped_toe_is_refused_unless_it_is_the_overlay_managers() {
    let script = "spu-gcc spu.c -o spu.elf; spu-strip spu.elf; ! embedspu program spu.elf spu.o 2>&1";
    assert!(succeeds("references", script).contains("embed it before stripping it"));
    let script = r#"echo '.section .toe, "a", @nobits; .globl _EAR_table; _EAR_table: .space 16' >one.s
                    spu-gcc -s one.s same_constant.c -o one.elf; ! embedspu program one.elf one.o 2>&1 || exit
                    spu-gcc -c overlays.c; spu-gcc -s overlays.o -T overlays.ld -o overlays.elf; embedspu program overlays.elf two.o"#;
    assert!(succeeds("../compiled", script).contains("embed it before stripping it"));
}

#[test]
fn make_rebuilds_only_after_a_change_and_cleans_up() {
    let script = "export PPU=ppu; make -s -j4; make | grep -c 'gcc\\|embedspu' || true
                  sleep 1; touch spu/second.c; make | grep -o ' -o [a-z.-]*' | xargs
                  make -s clean; rm -r out spu/second.c; diff -r . \"$SOURCE\"";
    assert_eq!(succeeds("project", script), "0\n-o second.o -o second-greeter -o greet\n");
}

const GREETINGS: &str = "hello from the first\nhello from the second\n";

#[test]
fn one_project_builds_with_make_footer_and_runs_on_every_host() {
    for script in [
        "make -s PPU=ppu; $SPE exec out/greet",
        "make -s PPU=ppu64; $SPE exec out/greet",
        "make -s PPU=ppu CELL_NATIVE=1; LD_LIBRARY_PATH= out/greet",
    ] {
        assert_eq!(succeeds("project", script), GREETINGS, "{script}");
    }
}

#[test]
fn plain_gcc_can_be_the_ppus_and_take_libraries_before_sources() {
    let script = "make -sC spu; PATH=$CELL_TOP/powerpc/bin:$PATH
                  gcc -maltivec -lspe2 greet_host.c spu/libppu.a -o greet; $SPE exec greet";
    assert_eq!(succeeds("project", script), GREETINGS);
}

#[test]
fn pkg_config_alone_is_enough_for_a_native_program() {
    let script = "make -sC spu CELL_NATIVE=1; unset CPATH LIBRARY_PATH LD_LIBRARY_PATH
                  cc greet_host.c spu/libppu.a $(pkg-config --cflags --libs libspe2) -o greet; ./greet";
    assert_eq!(succeeds("project", script), GREETINGS);
}
