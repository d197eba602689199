//! The checker on compiled C, and the guide in `docs/guide/races.md`.

use std::path::Path;
use std::process::Command;

use crate::run;

#[test]
fn the_guide_runs_as_it_is_written() {
    let guide = include_str!("../../docs/guide/races.md");
    let blocks =
        |language: &'static str| guide.split("```").filter_map(move |block| block.strip_prefix(language));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lines.c"), blocks("c\n").next().unwrap()).unwrap();
    let tools = Path::new(env!("CARGO_BIN_EXE_spe")).parent().unwrap();
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let (written, mut real) = (blocks("console\n").collect::<String>(), String::new());
    for command in written.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path).current_dir(&folder);
        real += &format!("$ {command}\n{}", String::from_utf8(shell.output().unwrap().stdout).unwrap());
    }
    assert!(real == written && real.contains("DMA race"), "{real}");
}

#[test]
fn mistakes_in_c_are_blamed_on_their_lines_and_correct_code_passes() {
    let source = include_str!("checked.c");
    for level in ["-O0", "-O2"] {
        let cases = ["neighbour", "recursion", "heap", "unwritten", "correct"];
        let outcomes = crate::run_each(
            "checked.c",
            &format!("{level} -g -mstdmain"),
            &cases.map(|case| ["--check", "--", case]),
        );
        let parts =
            ["rewriting its whole quadword", "runs into data", "runs into the heap", "uninitialised memory"];
        for ((case, part), (status, text)) in cases.iter().zip(parts).zip(&outcomes) {
            let line = crate::marked_line(source, case);
            let blamed =
                text.lines().nth(1).is_some_and(|first| first.contains(&format!("checked.c:{line} in")));
            assert!(*status == 125 && blamed && text.contains(part), "{level} {case}: {text}");
            assert!(
                text.contains("called from checked.c:") && text.contains("found 1 problem"),
                "{level}: {text}"
            );
        }
        assert_eq!(outcomes[4], (0, "42 7\n".into()), "{level}");
    }
}

#[test]
fn the_overlay_manager_and_the_software_cache_are_correct() {
    assert_eq!(run("overlays.c overlays.ld", "-O2 -g -mstdmain", &["--check"]), (0, "14 6 14 6 ".into()));
    assert_eq!(run("main_storage.c", "-mea32", &["--check"]), (0, "35\n".into()));
}
