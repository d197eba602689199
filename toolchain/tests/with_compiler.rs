//! Builds with the real SPU compiler.

mod support;

use std::fs;

use spe_build::{Build, Compiler};
use support::{assert_fails_with, images, tree};

const PROGRAM: [(&str, &str); 5] = [
    ("main.c", MAIN),
    ("my headers/answer.h", "#define ANSWER 42\nint twice(int);\nint thrice(int);\n"),
    ("more/main.S", ".global twice\ntwice: a $3, $3, $3\nbi $0\n"),
    (
        "thrice.cc",
        "#include <vector>\nextern \"C\" int thrice(int n) { return std::vector<int>(3 * n).size(); }\n",
    ),
    ("unused.h", ""),
];
const MAIN: &str = r#"
#include <assert.h>
#include <spu_mfcio.h>
#include "answer.h"
int main(void) {
    assert(twice(ANSWER) < thrice(ANSWER));
    spu_write_out_mbox((unsigned)__TIME__);
    return 0;
}
"#;

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn an_image_knows_its_headers_and_holds_no_path_of_this_machine() {
    let [first, second] = [tree(&PROGRAM), tree(&PROGRAM)].map(|root| {
        let folder = root.path().canonicalize().unwrap();
        let mut build = Build::new("program.elf");
        build
            .folder(&folder)
            .flag("-Imy headers")
            .file(folder.join("main.c"))
            .file("more/main.S")
            .file("thrice.cc");
        let image = build.compile().unwrap();
        assert_eq!(
            image.inputs(),
            ["main.c", "more/main.S", "my headers/answer.h", "thrice.cc"].map(|f| folder.join(f))
        );
        image
    });
    assert!(first.bytes() == second.bytes());
    let compiler = Compiler::find().unwrap().path().canonicalize().unwrap();
    assert!(!contains(first.bytes(), compiler.ancestors().nth(2).unwrap().to_str().unwrap()));
    assert!(
        contains(first.bytes(), "/spu-toolchain/spu-elf/include")
            && contains(first.bytes(), "SPUNAME\0program.elf\0")
    );
}

#[test]
fn errors_and_warnings_reach_the_caller() {
    let root = tree(&[("a.c", "int main(void) { int unused; return VALUE; }\n")]);
    let mut build = Build::new("a.elf");
    build.folder(root.path()).file("a.c");
    assert!(build.compile().unwrap_err().to_string().contains("a.c:1:37: error"));
    assert!(build.flag("-DVALUE=0").compile().unwrap().warnings().contains("unused variable"));
    assert_eq!(build.flag("-Wno-unused").compile().unwrap().warnings(), "");
}

#[test]
fn a_generated_header_is_found_and_no_file_can_hide_it() {
    let root = tree(&[("spu/a.c", "#include \"job.h\"\nint main(void) { return WIDTH + HEIGHT; }\n")]);
    let mut build = Build::new("a.elf");
    build
        .folder(root.path())
        .file("spu/a.c")
        .header("job.h", "#define WIDTH 1")
        .header("job.h", "#define HEIGHT 2");
    let image = build.compile().unwrap();
    assert_eq!((image.inputs().len(), image.warnings()), (1, ""));
    assert!(image.bytes() == build.compile().unwrap().bytes());

    fs::write(root.path().join("spu/job.h"), "enum { WIDTH, HEIGHT };\n").unwrap();
    assert!(build.compile().unwrap_err().to_string().contains("the name of the generated header job.h"));
    assert!(matches!(build.header("../job.h", "").compile(), Err(spe_build::Error::BadName(_))));
}

#[test]
fn checked_in_c_is_free_of_warnings_and_comes_with_the_runtime_notices() {
    let source = "// spu-image: fast.elf -O3\n// spu-image: slow.elf -O0\nint main(void) { return 0; }\n";
    let root = tree(&[("package/Cargo.toml", ""), ("package/spu/a.c", source)]);
    images("build", &root).assert().success();
    images("check", &root).assert().success().stdout("2 SPU images are current\n");

    fs::remove_file(root.path().join("package/SPU-RUNTIME-NOTICES")).unwrap();
    assert_fails_with(&mut images("check", &root), &["SPU-RUNTIME-NOTICES is missing"]);
    fs::write(root.path().join("package/spu/a.c"), source.replace("return", "int unused; return")).unwrap();
    assert_fails_with(&mut images("build", &root), &["-Werror=unused-variable"]);
}

#[test]
fn files_that_the_assembler_takes_in_are_inputs() {
    let source = r#"__asm__(".data\n.include \"table.inc\"\n.text"); int main(void) { return 0; }"#;
    let root =
        tree(&[("a.c", source), ("table.inc", ".incbin \"my table.bin\"\n"), ("my table.bin", "1234")]);
    let image = Build::new("a.elf").folder(root.path()).file("a.c").compile().unwrap();
    let names: Vec<_> = image.inputs().iter().map(|input| input.file_name().unwrap()).collect();
    assert_eq!(names, ["a.c", "my table.bin", "table.inc"]);
}

/// A wrapper makes the installed compiler look unrepaired, by undefining `__SPU_REPAIRED__`.
#[cfg(unix)]
#[test]
fn an_unrepaired_compiler_is_guarded() {
    use std::os::unix::fs::PermissionsExt;

    let script =
        format!("#!/bin/sh\nexec {:?} -U__SPU_REPAIRED__ \"$@\"\n", Compiler::find().unwrap().path());
    let root = tree(&[
        ("gcc", &script),
        ("good/a.c", "// spu-image: a.elf\n__ea int number;\nint main(void) { return number; }\n"),
        ("bad/a.c", "// spu-image: a.elf\n__ea struct { int a; } s;\nint main(void) { return s.a; }\n"),
    ]);
    let compiler = root.path().join("gcc");
    fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755)).unwrap();
    images("build", root.path().join("good")).env("SPU_CC", &compiler).assert().success();
    assert!(contains(&fs::read(root.path().join("good/a.elf")).unwrap(), "-fno-gcse"));
    let phrases = ["a.c:2: error: this GCC is unrepaired", "build-compiler"];
    assert_fails_with(images("build", root.path().join("bad")).env("SPU_CC", &compiler), &phrases);
}
