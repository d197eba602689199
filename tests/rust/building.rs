//! How `spe-build` and `spe compile` treat a crate.

use std::fs;
use std::process::Command;

use ppu_host::Program;
use spe_build::Build;

use crate::{assert_in_order, build, compile, folder, printed, simulator};

#[test]
fn an_image_lists_each_file_that_would_change_it() {
    let image = compile(&build("hello")).unwrap();
    for file in [
        "programs/src/bin/hello.rs",
        "programs/Cargo.toml",
        "programs/Cargo.lock",
        "spu-std/src/print.rs",
        "spu-std/Cargo.toml",
    ] {
        assert!(
            image.inputs().iter().any(|input| input.ends_with(file)),
            "{file} is not in {:?}",
            image.inputs()
        );
    }
    assert!(image.inputs().iter().all(|input| input.is_file()), "{:?}", image.inputs());
}

#[test]
fn rust_and_c_call_one_another() {
    let (cell, image) = (simulator(), compile(build("with_c").file("with_c.c")).unwrap());
    cell.load(&Program::from_bytes(image.bytes()).unwrap()).unwrap().run(()).unwrap().success().unwrap();
    assert_eq!(printed(&cell), "-5 10000000000 1.5 2.25\n0x1000000000f\n");

    let alone = compile(&build("with_c")).unwrap_err().to_string();
    assert_in_order(&alone, &["`describe` is used, but no file defines it", "src/bin/with_c.rs:"]);
}

#[test]
fn a_package_of_several_programs_needs_a_choice() {
    let error = compile(Build::new("any.elf").folder(folder()).file("programs/Cargo.toml")).unwrap_err();
    assert_in_order(&error.to_string(), &["several programs", "--bin="]);
}

#[test]
fn a_missing_core_is_named_with_its_cure() {
    // A rustc whose sysroot is empty.
    let scratch = tempfile::tempdir().unwrap();
    let rustc = scratch.path().join("rustc");
    fs::write(&rustc, "#!/bin/sh\ncase $1 in --print=*) echo /nowhere ;; *) exec rustc \"$@\" ;; esac\n")
        .unwrap();
    fs::set_permissions(&rustc, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut spe = Command::new(env!("CARGO_BIN_EXE_spe"));
    spe.current_dir(&scratch).env("RUSTC", rustc).env_remove("RUST_SRC_PATH");
    let output = spe.arg("compile").arg(folder().join("../../examples/spu/mandelbrot")).output().unwrap();
    assert_eq!(output.status.code(), Some(126));
    assert_in_order(
        &String::from_utf8_lossy(&output.stderr),
        &["rustup target add powerpc-unknown-linux-gnu", "rust-src"],
    );
}
