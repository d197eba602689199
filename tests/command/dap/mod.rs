//! `spe dap`, on programs in assembly language.

#[cfg(feature = "toolchain-tests")]
mod compiled;
mod editor;

use serde_json::json;

use self::editor::Editor;
use crate::Folder;

const COUNT: &str = "_start: il $3, 0
again:  ai $3, $3, 1
        stqa $3, total
        ceqi $4, $3, 5
        brz $4, again

        stop 0x2007
        .data
        .balign 16
total:  .long 0, 0, 0, 0";

fn stopped_on_entry(folder: &Folder, options: &str) -> Editor {
    let mut editor =
        Editor::launch(folder, json!({"program": "p.s", "options": options, "stopOnEntry": true}));
    assert_eq!(editor.go("configurationDone"), "entry _start:1");
    editor
}

#[test]
fn breakpoints_take_conditions_counts_and_messages_and_move_to_code() {
    let folder = Folder::with(COUNT);
    let mut editor = Editor::launch(&folder, json!({"program": "p.s"}));
    let wanted = json!([
        {"line": 3, "condition": "$r3 == 2"},
        {"line": 4, "logMessage": "at {(int) $r3}", "hitCondition": "4"},
        {"line": 6},
        {"line": 99},
        {"line": 2, "condition": "1 +"},
    ]);
    let set = editor.break_in(&folder, "p.s", wanted);
    assert_eq!(
        [&set[2]["line"], &set[3]["verified"], &set[4]["verified"]],
        [&json!(7), &json!(false), &json!(false)]
    );
    assert_eq!(set[4]["message"], "A syntax error in expression, near `'.");
    assert_eq!(editor.go("configurationDone"), "breakpoint again:3");
    assert_eq!(editor.enter("$r3 * 10"), "20");
    assert_eq!(editor.go("continue"), "breakpoint again:7");
    assert_eq!(editor.output, "[console] at 4\n[console] at 5\n");
    assert_eq!(editor.finish(), 7);
    editor.event("terminated");
    assert_eq!(editor.go("restart"), "breakpoint again:3");
    editor.ask("disconnect", json!({}));
    assert!(editor.process.wait().unwrap().success());
}

#[test]
fn it_steps_both_ways_and_runs_back_to_a_breakpoint() {
    let folder = Folder::with(COUNT);
    let mut editor = stopped_on_entry(&folder, "");
    assert_eq!(
        ["next", "stepIn", "stepBack"].map(|it| editor.go(it)),
        ["step again:2", "step again:3", "step again:2"]
    );
    assert_eq!(editor.go("continue"), "step again:3");
    editor.ask("setFunctionBreakpoints", json!({"breakpoints": [{"name": "p.s:7"}]}));
    assert_eq!(editor.go("continue"), "function breakpoint again:7");
    let here = editor.frame(&json!(1))["instructionPointerReference"].take();
    editor.ask(
        "setInstructionBreakpoints",
        json!({"breakpoints": [{"instructionReference": here, "offset": -16}]}),
    );
    assert_eq!(editor.go("reverseContinue"), "instruction breakpoint again:2");
    assert_eq!(editor.enter("(int) $r3"), "4");
}

#[test]
fn memory_is_read_written_watched_and_disassembled() {
    let folder = Folder::with(COUNT);
    let mut editor = stopped_on_entry(&folder, "");
    let total = editor.ask("evaluate", json!({"expression": "(int) total"}))["memoryReference"].take();
    editor.ask("writeMemory", json!({"memoryReference": total, "offset": 1, "data": "AQI="}));
    assert_eq!(editor.ask("readMemory", json!({"memoryReference": total, "count": 3}))["data"], "AAEC");
    assert_eq!(
        editor.ask("readMemory", json!({"memoryReference": "0x3fffd", "count": 8}))["unreadableBytes"],
        5
    );
    let id = editor.ask("dataBreakpointInfo", json!({"name": "(int) total"}))["dataId"].take();
    editor.ask("setDataBreakpoints", json!({"breakpoints": [{"dataId": id}]}));
    assert_eq!(editor.go("continue"), "data breakpoint again:4");
    assert!(
        editor.output.contains("by the instruction at p.s:3 in again: it was 66048, and is 1"),
        "{}",
        editor.output
    );
    let around = json!({"memoryReference": "0x0", "instructionOffset": -1, "instructionCount": 3});
    let code = editor.ask("disassemble", around)["instructions"].take();
    assert_eq!(
        [&code[0]["presentationHint"], &code[2]["instruction"], &code[2]["symbol"]],
        ["invalid", "ai $3,$3,1", "again"]
    );
}

#[test]
fn each_spe_is_a_thread_with_its_own_memory() {
    let folder = Folder::with(COUNT);
    let mut editor = stopped_on_entry(&folder, "--spes 2");
    assert_eq!(
        editor.ask("threads", json!({}))["threads"],
        json!([{"id": 1, "name": "SPE 0"}, {"id": 2, "name": "SPE 1"}])
    );
    let [first, second] = [1, 2].map(|thread| editor.frame(&json!(thread)));
    editor.ask(
        "writeMemory",
        json!({"memoryReference": second["instructionPointerReference"], "offset": 4096, "data": "CQ=="}),
    );
    let bytes = [first, second].map(|frame| {
        editor.ask("evaluate", json!({"expression": "+*(char *) ($pc + 4096)", "frameId": frame["id"]}))["result"].take()
    });
    assert_eq!(bytes, ["0", "9"]);
}

#[test]
fn pause_breaks_into_a_run_and_into_a_typed_command() {
    let folder = Folder::with("_start: br _start");
    let mut editor = stopped_on_entry(&folder, "");
    editor.ask("continue", json!({"threadId": 1}));
    assert_eq!(editor.enter("$pc"), "The program is running; pause it first.");
    assert_eq!(editor.go("pause"), "pause _start:1");
    editor.send("evaluate", json!({"expression": "continue", "context": "repl"}));
    editor.ask("pause", json!({"threadId": 1}));
    assert!(editor.enter("info registers pc").starts_with("pc "));
}

#[test]
fn typed_commands_move_the_editors_view() {
    let folder = Folder::with(COUNT);
    let mut editor = stopped_on_entry(&folder, "");
    editor.enter("stepi 3");
    assert_eq!(editor.stop(), "step again:4");
    assert_eq!(editor.enter("nonesuch"), "No symbol \"nonesuch\" in current context.");
    let targets = editor.ask("completions", json!({"text": "info sp", "column": 8}))["targets"].take();
    assert_eq!(targets, json!([{"label": "spu", "length": 2}]));
    editor.enter("continue");
    assert_eq!(editor.event("exited")["exitCode"], 7);
}

#[test]
fn a_fault_and_a_deadlock_are_exceptions() {
    for (source, kind) in [("heqi $0, $9, 0", "fault"), ("rdch $3, $SPU_RdInMbox", "deadlock")] {
        let folder = Folder::with(&format!("_start: nop\n{source}\nstop 0x2000"));
        let mut editor = stopped_on_entry(&folder, "");
        assert_eq!(editor.go("continue"), "exception _start:2");
        let info = editor.ask("exceptionInfo", json!({"threadId": 1}));
        assert!(
            info["exceptionId"] == kind && info["description"].as_str().unwrap().contains("p.s:2"),
            "{info}"
        );
        assert_eq!(editor.finish(), 125);
    }
}

#[test]
fn a_bad_request_is_refused_and_the_session_goes_on() {
    let folder = Folder::with(COUNT);
    let mut editor = Editor::connected(&folder, "dap --listen 0");
    let mut refusal = |command, arguments| editor.request(command, arguments).unwrap_err();
    assert_eq!(refusal("next", json!({})), "No program has been launched.");
    assert!(
        refusal("launch", json!({"program": 3}))
            .ends_with("program: invalid type: integer `3`, expected a string.")
    );
    assert!(refusal("launch", json!({"program": "none"})).starts_with("cannot use none: "));
    assert!(
        refusal("launch", json!({"program": "p.s", "options": ["--chek"]}))
            .contains("unexpected argument '--chek'")
    );
    editor.ask("launch", json!({"program": "p.s", "stopOnEntry": true}));
    editor.go("configurationDone");
    let stale = editor.frame(&json!(1))["id"].take();
    editor.go("next");
    let commands = "scopes variables setVariable setExpression evaluate completions readMemory writeMemory disassemble \
        stackTrace stepOut setBreakpoints setDataBreakpoints goto";
    for command in commands.split(' ') {
        for number in [stale.clone(), json!(-1), json!(i64::MAX), json!(1e300), json!("é")] {
            let arguments = json!({"frameId": number, "variablesReference": number, "threadId": [number],
                "memoryReference": "0x0", "offset": number, "breakpoints": 1, "source": {"path": "p.s"}});
            assert!(editor.request(command, arguments).is_err(), "{command} {number}");
        }
    }
    assert_eq!(editor.finish(), 7);
}

#[test]
fn what_is_not_the_protocol_ends_the_adapter_with_the_reason() {
    let inputs = [
        (r"POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}", "a message must begin with Content-Length"),
        (r"Content-Length: 99999999999\r\n\r\n", "a message is over 4 MiB"),
        (r"Content-Length: 1\r\n\r\n{", "EOF while parsing an object at line 1 column 1"),
    ];
    for (input, reason) in inputs {
        let expected =
            crate::failure(126, &format!("the client does not speak the Debug Adapter Protocol: {reason}"));
        assert_eq!(Folder::with("").shell(&format!("printf '{input}' | $SPE dap")), expected);
    }
}
