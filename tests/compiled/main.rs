//! What the loader and the fault messages make of compiled C: debug data, overlays and `__ea` variables.

mod aborts;
mod checker;
mod ea;
mod values;

use std::process::Command;

use tempfile::TempDir;

/// Compiles files of this folder and runs them on both engines: the status, and both streams together.
fn run(files: &str, flags: &str, arguments: &[&str]) -> (i32, String) {
    run_each(files, flags, &[arguments]).remove(0)
}

/// [`run`], with each list of arguments in turn.
fn run_each<'a>(files: &str, flags: &str, lists: &[impl AsRef<[&'a str]>]) -> Vec<(i32, String)> {
    let mut build = spe_build::Build::new("program.elf");
    build.folder(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compiled"));
    for file in files.split(' ') {
        build.file(file);
    }
    for flag in flags.split(' ') {
        build.flag(flag);
    }
    let folder = TempDir::new().unwrap();
    build.compile().unwrap().write(&folder).unwrap();
    let program = folder.path().join("program.elf");
    lists.iter().map(|arguments| run_on_both_engines(&program, arguments.as_ref())).collect()
}

/// The number of the line of `source` that ends with `mark` in a comment.
fn marked_line(source: &str, mark: &str) -> usize {
    1 + source.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap()
}

fn run_on_both_engines(program: &std::path::Path, arguments: &[&str]) -> (i32, String) {
    let [jit, interp] = ["jit", "interp"].map(|engine| {
        let mut spe = Command::new(env!("CARGO_BIN_EXE_spe"));
        let output = spe.args(["run", "--engine", engine]).arg(program).args(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    });
    assert_eq!(jit, interp);
    jit
}

#[test]
fn a_dma_fault_blames_the_innermost_line_outside_the_compilers_headers() {
    for flags in ["-O0 -g", "-O2 -g", "-O2 -gdwarf-2", "-O2 -g -ffunction-sections -Wl,--gc-sections"] {
        let (status, text) = run("misaligned.c", flags, &[]);
        assert!(
            status == 125 && text.contains("--> misaligned.c:8 in fetch  get of 32 bytes"),
            "{flags}: {text}"
        );
    }
    assert!(run("misaligned.c", "-g0", &[]).1.contains(" in main+0x"));
}

#[test]
fn overlays_load_and_a_fault_names_the_resident_one() {
    for level in ["-O0", "-O2"] {
        let flags = format!("{level} -g -mstdmain");
        assert_eq!(run("overlays.c overlays.ld", &flags, &["--seed", "1"]), (0, "14 6 14 6 ".into()));
        for (victim, place) in [("first", "overlays.c:6 in first"), ("second", "overlays.c:9 in second")] {
            let (status, text) = run("overlays.c overlays.ld", &flags, &["--", victim]);
            assert!(status == 125 && text.contains(place), "{level}: {text}");
        }
    }
}

#[test]
fn ea_variables_are_relocated_at_both_widths() {
    for width in ["-mea32", "-mea64"] {
        assert_eq!(run("main_storage.c", width, &[]), (0, "35\n".into()));
    }
}

#[test]
fn one_constant_reaches_variables_of_two_widths() {
    for level in ["-O2", "-O3", "-Os"] {
        assert_eq!(run("same_constant.c", level, &[]), (0, "3 3\n".into()), "{level}");
    }
}

#[test]
fn the_bytes_of_a_constant_bit_field_are_those_in_memory() {
    assert_eq!(run("constant_bits.c", "-O2", &[]), (0, "12 34 56 78\n".into()));
}

#[test]
fn the_first_malloc_succeeds_when_it_ends_on_a_page_boundary() {
    assert_eq!(run("first_malloc.c", "-O2", &[]), (0, "allocated\n".into()));
}

#[test]
fn constructors_and_destructors_run_in_order() {
    assert_eq!(run("constructors.cc", "-O2", &[]), (0, "+a +b +c main -c -b -a ".into()));
}
