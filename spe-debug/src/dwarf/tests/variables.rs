//! Asks the questions that the test programs hold in their comments.
//!
//! Each run of lines that begin with `//?` is asked when the program first reaches the next statement.

use super::Machine;
use super::compiled::{FOLDER, compile};
use crate::dwarf::{Address, Target};

fn assert_answers(file: &str, flags: &str) {
    let source = std::fs::read_to_string(format!("{FOLDER}/{file}")).unwrap();
    let lines: Vec<_> = source.lines().map(|line| line.trim().strip_prefix("//?")).zip(1..).collect();
    let runs = lines.chunk_by(|a, b| a.0.is_some() == b.0.is_some()).filter(|run| run[0].0.is_some());
    let mut machine = Machine::new(compile(&format!("{file} {flags}")));
    let mut waiting: Vec<_> =
        runs.map(|run| (machine.program.line_places(file, run[0].1).unwrap(), run)).collect();
    let mut mistakes = Vec::new();
    assert!(!waiting.is_empty());
    while !waiting.is_empty() {
        assert!(machine.step(), "{flags}: line {} was not reached", waiting[0].1[0].1);
        let pc = machine.pc();
        for (_, run) in waiting.extract_if(.., |(places, _)| places.iter().any(|it| it.place.address == pc)) {
            mistakes.extend(machine.mistakes(run.iter().filter_map(|(question, _)| *question)));
        }
    }
    assert!(mistakes.is_empty(), "{flags}:\n{}", mistakes.join("\n"));
}

#[test]
fn c_data_is_shown_as_gdb_shows_it() {
    for flags in ["-O0 -g", "-O0 -gdwarf-2 -gstrict-dwarf", "-O0 -gdwarf-3"] {
        assert_answers("data.c", flags);
    }
}

#[test]
fn optimised_variables_are_right_or_said_to_be_gone() {
    for flags in ["-O2 -g", "-O2 -gdwarf-2"] {
        assert_answers("optimised.c", flags);
    }
}

#[test]
fn what_the_linker_discarded_is_not_taken_to_be_at_address_zero() {
    let mut machine =
        Machine::new(compile("data.c -O0 -g -ffunction-sections -fdata-sections -Wl,--gc-sections"));
    machine.run_to("inspect");
    assert_eq!(
        ["zeroes", "discarded", "grid[1][2]", "far[2]"].map(|it| machine.ask(it)),
        ["<optimized out>", "<optimized out>", "6", "30"]
    );
    assert!(machine.program.function_places("discarded").is_err());
}

#[test]
fn classes_references_and_namespaces_are_understood() {
    assert_answers("classes.cpp", "-O0 -g -fno-exceptions -fno-rtti");
}

#[test]
fn a_watchpoint_learns_all_the_memory_that_its_value_depends_on() {
    let mut machine = Machine::new(compile("data.c -O0 -g"));
    machine.run_to("main");
    let frame = machine.program.frames(&machine).next().unwrap();
    machine.in_frame(&frame, |context| {
        let [head, value] =
            ["head", "head->value"].map(|text| context.value_of(text).unwrap().address().unwrap());
        let mut inputs = |text| {
            let expression = context.parse(text).unwrap();
            (context.watch(&expression).1, expression.uses_frame())
        };
        assert_eq!(inputs("head->value + sizeof grid"), (Some(vec![(head, 4), (value, 4)]), false));
        assert_eq!(inputs("*(short *) 0x100"), (Some(vec![(Address::Local(0x100), 2)]), false));
        assert_eq!(inputs("$r3.v4_int32[0]"), (None, false));
        assert!(inputs("total").1);
    });
}
