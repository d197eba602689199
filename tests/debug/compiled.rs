//! Sessions on programs that are compiled for the test.

use tempfile::TempDir;

use crate::{assert_in_order, transcript};

fn session_on(file: &str, commands: &str) -> String {
    let mut build = spe_build::Build::new("program.elf");
    build.folder(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debug")).file(file).flag("-O0");
    let folder = TempDir::new().unwrap();
    build.compile().unwrap().write(&folder).unwrap();
    transcript(folder.path().join("program.elf").to_str().unwrap(), commands)
}

#[test]
fn next_stops_at_the_line_after_a_longjmp() {
    let session = session_on("jumps.c", "tbreak 23\nrun\nnext\nnext");
    assert_in_order(&session, &["next\n21\t", "next\n22\t"]);
}

#[test]
fn finish_shows_no_result_of_a_call_that_longjmp_ended() {
    let session = session_on("jumps.c", "tbreak attempt\nrun\nfinish");
    assert_in_order(&session, &["Run till exit", "main () at ", "jumps.c:20\n"]);
    assert!(!session.contains("Value returned"), "{session}");
}

#[test]
fn a_watchpoint_ends_when_longjmp_leaves_its_frame() {
    let session = session_on("jumps.c", "tbreak 9\nrun\nwatch kept\ncontinue");
    assert_in_order(&session, &["Watchpoint 2 deleted", "jumps.c:20\n"]);
}

#[test]
fn an_expression_rounds_as_the_program_does() {
    let output = session_on("floats.c", "run");
    let results: Vec<_> = output.lines().filter_map(|line| line.split_once(" => ")).collect();
    assert_eq!(results.len(), 13, "{output}");
    let commands: String = results.iter().map(|(text, _)| format!("print/z {text}\n")).collect();
    let session = session_on("floats.c", &format!("start\n{commands}"));
    for ((text, bits), number) in results.iter().zip(1..) {
        assert!(session.contains(&format!("${number} = {bits}\n")), "{text} is {bits}:\n{session}");
    }
}

#[test]
fn a_failed_assertion_leaves_a_core_file_whose_cpp_names_need_no_debug_data() {
    let folder = TempDir::new().unwrap();
    let source = "#include <assert.h>
        namespace dsp { template <class T> __attribute__((noipa)) T first(T value) { assert(value > 1); return value; } }
        int main() { return dsp::first(1) + 1; }";
    std::fs::write(folder.path().join("first.cc"), source).unwrap();
    let image =
        spe_build::Build::new("first.elf").folder(folder.path()).file("first.cc").flag("-g0").compile();
    image.unwrap().write(&folder).unwrap();
    let spe = |arguments: &str| {
        let mut spe = std::process::Command::new(env!("CARGO_BIN_EXE_spe"));
        let output = spe.current_dir(&folder).args(arguments.split(' ')).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let commands = ["run --save-core core first.elf", "profile --json first.elf", "disasm first.elf"];
    for printed in commands.map(spe) {
        assert!(printed.contains("dsp::first<int>") && !printed.contains("_ZN3dsp"), "{printed}");
    }
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    assert_in_order(
        &transcript(&path("core"), "backtrace"),
        &["failed an assertion", "backtrace", "in dsp::first<int> ()", "in main ()"],
    );
    assert_in_order(
        &transcript(&path("first.elf"), "break dsp::first\nrun"),
        &["Breakpoint 1, ", "dsp::first<int> ()"],
    );
}

/// Stops in `calls.cc`, and checks what each command prints.
fn assert_calls(cases: &[(&str, &str)]) {
    let commands: String = cases.iter().map(|(command, _)| format!("{command}\n")).collect();
    let expected: Vec<_> = cases.iter().flat_map(|&(command, printed)| [command, printed]).collect();
    assert_in_order(&session_on("calls.cc", &format!("break 34\nrun\n{commands}")), &expected);
}

#[test]
fn a_reference_is_passed_and_returned_as_an_address() {
    assert_calls(&[
        ("print doubled(number)", "$1 = 14\n"),
        ("print doubled(2.5)", "$2 = 4\n"),
        ("call clear(3)", "needs a variable"),
        ("print clear(number), number", "$3 = 0\n"),
        ("tbreak chosen", ""),
        ("continue", ""),
        ("return both.second", ""),
        ("continue", "chosen 2,"),
    ]);
}

#[test]
fn an_object_converts_to_its_second_base() {
    assert_calls(&[
        ("print by_pointer(&both)", "$1 = 2\n"),
        ("print by_reference(both)", "$2 = 2\n"),
        ("print by_value(both)", "$3 = 2\n"),
        ("print ((Second &) both).second + ((Second) both).second", "$4 = 4\n"),
        ("print (Both *) (Second *) &both == &both", "$5 = 1\n"),
        ("print both.get()", "cannot call a method"),
    ]);
}

#[test]
fn the_arguments_choose_an_overload() {
    assert_calls(&[
        ("print pick::which(1.5f)", "$1 = 1\n"),
        ("print pick::which('a')", "$2 = 2\n"),
        ("print pick::which(\"text\")", "$3 = 3\n"),
        ("print pick::which(1, number)", "$4 = 4\n"),
        ("print pick::which(1u)", "No one overload suits"),
        ("print 'pick::twice<int>'(4)", "$5 = 8\n"),
        ("info functions pick::tw", "24:\tint pick::twice<int>(int);"),
    ]);
}

#[test]
fn the_program_goes_on_after_a_call_sets_the_tag_mask_or_overflows_the_stack() {
    assert_calls(&[
        ("call set_mask()", ""),
        ("print endless(0)", "as a stack overflow does"),
        ("continue", "chosen 1, mask 1\n"),
    ]);
}

#[test]
fn inlined_methods_of_one_name_have_a_row_each() {
    let folder = TempDir::new().unwrap();
    let source = "volatile int cell;
        struct Sum { static int get() { return cell + cell; } };
        struct Product { static int get() { return cell * cell; } };
        int main() { return Sum::get() + Product::get(); }";
    std::fs::write(folder.path().join("rows.cc"), source).unwrap();
    let image = spe_build::Build::new("rows.elf").folder(folder.path()).file("rows.cc").compile();
    image.unwrap().write(&folder).unwrap();
    let mut spe = std::process::Command::new(env!("CARGO_BIN_EXE_spe"));
    let output = spe.current_dir(&folder).args(["profile", "--json", "rows.elf"]).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    for row in ["\"Sum::get\"", "\"Product::get\""] {
        assert!(printed.contains(row), "{printed}");
    }
}
