//! `spe dap` on compiled C: variables, results, output and the checker.

use serde_json::{Value as Json, json};

use super::editor::Editor;
use crate::Folder;

fn compiled(flags: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("shapes.c", include_str!("shapes.c"));
    let mut build = spe_build::Build::new("shapes.elf");
    build.folder(folder.0.path()).file("shapes.c").flags(flags.split(' ')).flag("-mstdmain");
    build.compile().unwrap().write(&folder.0).unwrap();
    folder
}

fn children(editor: &mut Editor, parent: &Json) -> Vec<Json> {
    let mut body = editor.ask("variables", json!({"variablesReference": parent["variablesReference"]}));
    serde_json::from_value(body["variables"].take()).unwrap()
}

fn locals(editor: &mut Editor) -> Json {
    let frame = editor.frame(&json!(1));
    editor.ask("scopes", json!({"frameId": frame["id"]}))["scopes"][0].take()
}

#[test]
fn variables_are_expanded_and_changed_and_a_result_is_shown() {
    for flags in ["-O0 -g", "-O2 -g"] {
        let folder = compiled(flags);
        let mut editor = Editor::launch(&folder, json!({"program": "shapes.elf", "args": ["é"]}));
        editor.break_in(&folder, "shapes.c", json!([{"line": 10}]));
        assert_eq!(editor.go("configurationDone"), "breakpoint area:10");
        assert_eq!(editor.output, "given é\n");
        let path = editor.frame(&json!(1))["source"]["path"].take();
        assert_eq!(path, json!(folder.0.path().canonicalize().unwrap().join("shapes.c")));

        let scope = locals(&mut editor);
        let shape = children(&mut editor, &scope).remove(0);
        assert_eq!([&shape["name"], &shape["type"]], ["shape", "struct shape *"]);
        let sides = children(&mut editor, &shape).remove(1);
        assert_eq!([&sides["value"], &sides["indexedVariables"]], [&json!("{3, 4}"), &json!(2)]);
        assert_eq!(children(&mut editor, &sides)[1]["evaluateName"], "shape.sides[1]");
        let change =
            json!({"variablesReference": sides["variablesReference"], "name": "[1]", "value": "2 + 3"});
        assert_eq!(editor.ask("setVariable", change)["value"], "5");
        assert_eq!(children(&mut editor, &sides)[1]["value"], "5");
        assert!(editor.request("evaluate", json!({"expression": "shape++", "context": "hover"})).is_err());

        assert!(editor.go("stepOut").starts_with("step main:"));
        let scope = locals(&mut editor);
        let result = children(&mut editor, &scope).remove(0);
        assert_eq!([&result["name"], &result["value"]], ["(returned)", "15"]);
        assert_eq!(editor.finish(), 15);
    }
}

#[test]
fn a_race_is_an_exception_unless_its_filter_is_off_and_a_watch_names_the_transfer() {
    let folder = compiled("-O0 -g");
    let mut editor = Editor::launch(&folder, json!({"program": "shapes.elf", "options": ["--check"]}));
    assert_eq!(editor.go("configurationDone"), "exception main:20");
    assert_eq!(editor.ask("exceptionInfo", json!({"threadId": 1}))["exceptionId"], "finding");

    editor.ask("setExceptionBreakpoints", json!({"filters": []}));
    let id = editor.ask("dataBreakpointInfo", json!({"name": "copy"}))["dataId"].take();
    editor.ask("setDataBreakpoints", json!({"breakpoints": [{"dataId": id, "accessType": "write"}]}));
    assert!(editor.go("restart").starts_with("data breakpoint"));
    assert!(editor.output.contains("copy was written by get of 16 bytes"), "{}", editor.output);
    editor.finish();
    assert_eq!(editor.output.matches("[stderr] error: DMA race").count(), 2, "{}", editor.output);
}
