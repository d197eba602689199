//! What works, and what is said, on a machine that has no SPU compiler.

mod support;

use std::fs;

use assert_cmd::Command;
use spe_build::{Build, Error};
use support::{assert_fails_with, images, tree};

#[cfg(target_os = "linux")]
const BUILD_COMPILER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/build-compiler");
const ASSEMBLY: &str = "# spu-image: stop.elf\n_start: stop 0x2000\n";

#[test]
fn assembly_needs_no_compiler_and_check_notices_a_change() {
    let root = tree(&[("spu/stop.s", ASSEMBLY)]);
    assert_fails_with(&mut images("check", &root), &["stop.s:1", "stop.elf is missing or out of date"]);
    images("build", &root).env_clear().assert().success();
    images("check", &root).assert().success().stdout("1 SPU images are current\n");

    let built = fs::read(root.path().join("spu/stop.elf")).unwrap();
    fs::write(root.path().join("spu/stop.s"), ASSEMBLY.replace("2000", "2001")).unwrap();
    assert_fails_with(&mut images("check", &root), &["out of date"]);
    assert_eq!(fs::read(root.path().join("spu/stop.elf")).unwrap(), built);
}

#[test]
fn images_without_exactly_one_recipe_are_errors() {
    let root =
        tree(&[("a.s", ASSEMBLY), ("b.s", ASSEMBLY), ("c.s", "# spu-image: -O2\n"), ("stray.elf", "")]);
    let phrases = ["b.s:1: stop.elf is asked for twice", "c.s:1: the image's NAME", "stray.elf: no source"];
    assert_fails_with(&mut images("build", &root), &phrases);
}

#[test]
fn c_says_which_compiler_it_needs_and_how_to_get_it() {
    let root = tree(&[("a.c", "/* spu-image: a.elf */\nint main(void) { return 0; }\n")]);
    assert_fails_with(images("build", &root).env_clear(), &["spu-elf-gcc", "toolchain/build-compiler"]);
    assert_fails_with(images("build", &root).env("SPU_CC", "absent-gcc"), &["SPU_CC is \"absent-gcc\""]);
    assert_fails_with(images("build", &root).env("SPU_CC", "cc"), &["not for the SPU"]);
}

#[test]
fn mistakes_in_a_build_are_named() {
    let root = tree(&[("bad.s", "\nfrobnicate $3\n")]);
    let error = |name, files: &[&str]| {
        let mut build = Build::new(name);
        files.iter().fold(build.folder(root.path()), Build::file).compile().unwrap_err()
    };
    assert!(matches!(error("a.elf", &[]), Error::NoSource(_)));
    assert!(matches!(error("../a.elf", &["bad.s"]), Error::BadName(_)));
    assert!(matches!(error("a.elf", &["absent.c"]), Error::Io { path, .. } if path.ends_with("absent.c")));
    assert!(error("a.elf", &["bad.s"]).to_string().contains("bad.s:2"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_compiler_build_names_the_cause_and_leaves_nothing() {
    let root = tree(&[("archives/binutils-2.40.tar.xz", "not an archive")]);
    let script = |arguments: &[&str]| {
        let mut command = Command::new(BUILD_COMPILER);
        command.current_dir(&root).env("TMPDIR", root.path()).args(["--from", "archives"]).args(arguments);
        command
    };
    assert_fails_with(&mut script(&["--prefix", "archives"]), &["is not a compiler that this script built"]);
    assert_fails_with(&mut script(&["--prefix"]), &["--prefix needs a value"]);
    assert_fails_with(&mut script(&["--sources-only", "out"]), &["build-compiler: error"]);
    assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_compiler_replaces_an_earlier_build_but_never_the_users_files() {
    // The configuration that GCC keeps in its driver, as the first release of the script gave it.
    let driver = "--enable-obsolete --enable-languages=c,c++ --with-newlib --disable-nls --disable-shared \
                  --disable-threads --disable-lto --with-system-zlib --without-isl CFLAGS=-O1 CXXFLAGS=-O1";
    let install_over = |old: &[(&str, &str)]| {
        let root = tree(&[old, &[("new/bin/spu-elf-gcc", "new")]].concat());
        let script = r#"source "$1"; work=$(mktemp -d) destination=prefix sources_only=false
                        (put_in_place new); rm -r "$work"; cat prefix/bin/spu-elf-gcc; find . -name 'mine*' -o -name '*.old.*'"#;
        let mut bash = Command::new("bash");
        bash.current_dir(&root).env("TMPDIR", root.path());
        let output = bash.args(["-c", script, "test"]).arg(BUILD_COMPILER).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let earlier = ("prefix/bin/spu-elf-gcc", driver);
    assert_eq!(install_over(&[earlier]), "new");
    let said = install_over(&[earlier, ("prefix/spu-elf/lib/mine.a", "")]);
    assert!(
        said.starts_with("new") && said.contains("/spu-elf/lib/mine.a") && said.contains("is kept as"),
        "{said}"
    );
    for other in [&[("prefix/bin/spu-elf-gcc", "another")][..], &[earlier, ("prefix/bin/mine", "")]] {
        assert!(install_over(other).contains("is not a compiler that this script built"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_or_ctrl_c_leaves_no_file_behind() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    // This fake compiler sends SIGINT to the process group, as Ctrl-C does.
    let compiler = "#!/bin/sh\ncase $1 in -dump* | -E) echo spu ;; *) kill -INT 0 ;; esac";
    let root = tree(&[
        ("s/stop.s", ASSEMBLY),
        ("s/stop.elf", "old"),
        ("c/a.c", "// spu-image: a.elf"),
        ("gcc", compiler),
    ]);
    let shell = |script: &str| {
        let mut command = std::process::Command::new("sh");
        command.current_dir(&root).args(["-c", script, env!("CARGO_BIN_EXE_spe-images")]);
        command.env("TMPDIR", root.path()).process_group(0).output().unwrap()
    };
    assert_eq!(shell("trap '' XFSZ; ulimit -f 0; exec \"$0\" build s").status.code(), Some(1));
    assert_eq!(shell("chmod +x gcc; SPU_CC=./gcc exec \"$0\" build c").status.signal(), Some(2));
    let left = shell("find . -mindepth 1 | sort; cat s/stop.elf").stdout;
    assert_eq!(String::from_utf8(left).unwrap(), "./c\n./c/a.c\n./gcc\n./s\n./s/stop.elf\n./s/stop.s\nold");
    assert!(shell("\"$0\" build s > /dev/full && \"$0\" check s").status.success());
}

#[test]
fn a_whole_program_in_a_capital_s_file_needs_only_the_hosts_preprocessor() {
    let source = "#include \"status.h\"\n#ifndef __SPU__\nstop 0x2001\n#endif\n_start: stop STATUS\n";
    let root = tree(&[("spu/a.S", source), ("spu/status.h", "#define STATUS 0x2000\n")]);
    let image = Build::new("a.elf").folder(root.path()).file("spu/a.S").compile().unwrap();
    let plain = spe_isa::assemble("stop 0x2000").unwrap();
    let file = goblin::elf::Elf::parse(image.bytes()).unwrap();
    assert_eq!(&image.bytes()[file.program_headers[0].file_range()], plain.memory());
    assert!(image.inputs().iter().any(|input| input.ends_with("spu/status.h")));
}
