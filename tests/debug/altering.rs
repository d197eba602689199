//! Calls, `return`, and the commands that move ranges of memory.

use crate::several_spes::session;
use crate::{assert_in_order, transcript};

fn at_done(commands: &str) -> [String; 2] {
    ["O0", "O2"].map(|level| {
        session(&format!("slices-{level}.elf --mbox 3 --check"), &format!("break done\nrun\n{commands}"))
    })
}

#[test]
fn a_call_converts_its_arguments_and_the_program_goes_on_unharmed() {
    let calls = "break twice\nprint twice(253)\nprint twice(twice(2)) + calls\nprint swap(sample, 0.25)\nprint length(\"hello\")
        whatis swap(sample, 1)\nprint calls\nprint twice()\nprint sample(1)\ndelete 2\ncontinue";
    for session in at_done(calls) {
        let results = [
            "= -6\n",
            "= 11\n",
            "{low = 4, high = 3.25}",
            "= 5\n",
            "struct pair",
            "= 3\n",
            "Too few",
            "Only a function",
        ];
        assert_in_order(
            &session,
            &[&results[..], &["continue\nContinuing.\n[Inferior 1", "exited normally"]].concat(),
        );
    }
    let session = transcript(
        "particles-O2.elf",
        "start\nprint move(&cloud[1], (vec_float4) {1, 2, 3, 4})\ncall (int) printf(\"%d %.1f\\n\", 7, 2.5f)",
    );
    assert_in_order(&session, &["$1 = {1.5, 2, 3, 5}", "7 2.5\n", "$2 = 6\n"]);
}

#[test]
fn a_call_that_fails_or_never_returns_leaves_the_thread_as_it_was() {
    for session in at_done("print halt()\nbacktrace\ncontinue") {
        assert_in_order(&session, &["The call failed: SPE 0 halted", "#0  done ()", "exited normally"]);
    }
    let session =
        transcript("workers-O0.elf --argp input.txt --timeout 2", "start\nprint work(0, 4, argp)\nbacktrace");
    assert_in_order(&session, &["The call was interrupted", "#0  main ("]);
}

#[test]
fn history_passes_over_a_call() {
    let [plain, called] = ["", "print twice(1)\n"].map(|call| {
        let commands = format!("tbreak 48\nrun\n{call}next\nbreak twice\necho MARK\nreverse-next\nreverse-next\nnext\nnext\nreverse-continue");
        session("slices-O0.elf --mbox 3", &commands).split_once("MARK").unwrap().1.to_owned()
    });
    assert!(plain == called && plain.contains("47\t"), "{plain}\n{called}");
}

#[test]
fn return_pops_frames_and_gives_the_result() {
    for session in at_done("tbreak twice\ncontinue\nreturn 77\nfinish\nprint calls\ncontinue") {
        assert_in_order(&session, &["return 77\n#0  ", "done ()", "$1 = 77\n", "exited normally"]);
    }
    // The callers' preserved registers are in the frames that are popped.
    let session = transcript("particles-O2.elf", "break weigh if !p\nrun\nup 2\nreturn 1000\ncontinue");
    assert_in_order(&session, &["cloud weighs 1009\n"]);
}

#[test]
fn memory_goes_to_a_file_and_back_and_is_searched() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a file");
    let commands = format!(
        "dump binary memory '{0}' 0x1000000e 0x10000012\nappend value '{0}' sample.low\nrestore '{0}' binary slice 1 6\nprint/d slice[0]@7
         find /b slice, +16, 0, 3\nprint $numfound\nfind /1 0x10000000, 0x100000ff, (short) 0x1414\nfind slice, +16, \"absent\"
         dump memory '{0}' 9 3\nrestore '{0}' binary 0x3fffe",
        file.display()
    );
    for session in at_done(&commands) {
        let found = [
            "{20, 20, 0, 0, 0, 3, 20}",
            "<slice+4>\n1 pattern found.",
            "= 1\n",
            "0x10000000\n1 pattern",
            "Pattern not found.",
            "-6 bytes",
            "Cannot access memory",
        ];
        assert_in_order(&session, &found);
    }
    assert_eq!(std::fs::read(file).unwrap(), [20, 20, 0, 0, 0, 3]);
}
