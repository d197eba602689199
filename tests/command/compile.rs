//! `spe compile`, on LLVM IR.

use crate::Folder;

const MAIN: &str = "declare i32 @puts(ptr)\ndeclare i32 @status()
    @text = constant [3 x i8] c\"hi\\00\"
    define i32 @main() { call i32 @puts(ptr @text)\n %r = call i32 @status()\n ret i32 %r }";

fn folder() -> Folder {
    let folder = Folder::with("");
    folder.write("main.ll", MAIN);
    folder.write("status.ll", "define i32 @status() { ret i32 7 }");
    folder
}

#[test]
fn modules_are_linked_into_a_program_whose_status_is_the_result_of_main() {
    assert_eq!(
        folder().shell("$SPE compile main.ll status.ll; $SPE run main.elf"),
        (7, "hi\n".into(), String::new())
    );
}

#[test]
fn a_failure_names_its_cause_and_changes_no_file() {
    let folder = folder();
    folder.write("main.elf", "earlier");
    folder.write("main.c", "int main() {}");
    for (arguments, cause) in [
        ("compile main.ll", "`status` is used, but no file defines it"),
        ("compile main.c", "clang --target=powerpc-unknown-linux-gnu"),
        ("compile main.ll absent.ll", "cannot use absent.ll"),
        ("compile main.ll status.ll -o status.ll", "status.ll"),
    ] {
        let (status, _, message) = folder.spe(arguments);
        assert!(status != 0 && message.contains(cause), "{arguments}: {message}");
    }
    assert_eq!(folder.read("main.elf"), "earlier");
    assert!(folder.read("status.ll").starts_with("define"));
    let (status, _, message) = folder.shell("SPE_LLVM=/nowhere $SPE compile main.ll status.ll");
    assert!(status == 126 && message.contains("cannot open LLVM: /nowhere"), "{message}");
}
