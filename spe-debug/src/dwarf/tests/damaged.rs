//! Debug data with random bytes changed may give wrong answers, but must cause no panic or hang.

use spe_sim::Image;

use super::Machine;
use super::compiled::compile;
use crate::dwarf::Program;

const QUESTIONS: [&str; 9] = [
    "args",
    "locals",
    "*head",
    "ptype head",
    "whatis handler",
    "children first",
    "complete head->",
    "grid",
    "complete f",
];

fn assert_survives(words: &str, function: &str) {
    let image = compile(words);
    let mut machine = Machine::new(image.clone());
    machine.run_to(function);
    let sections: Vec<_> = image.sections().iter().filter(|it| it.name.starts_with(".debug")).collect();
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |limit: u32| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as u32 % limit
    };
    let rounds = std::env::var("SPE_TEST_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let mut answers = std::collections::BTreeSet::new();
    for _ in 0..rounds {
        let mut bytes = image.bytes().to_vec();
        for _ in 0..=below(12) {
            let section = sections[below(sections.len() as u32) as usize];
            let byte = &mut bytes[(section.file_offset.unwrap() + below(section.size)) as usize];
            *byte = [below(256) as u8, byte.wrapping_add(1), 0xff, 0][below(4) as usize];
        }
        let program = Program::new(Image::from_bytes(&bytes).unwrap());
        machine.program = program.clone();
        answers.insert(format!("{:?}", (program.function_places(function), program.first_line())));
        answers.extend(
            program.source_files().iter().map(|file| format!("{:?}", program.line_places(&file.name, 9))),
        );
        for frame in program.backtrace(&machine).frames {
            machine.in_frame(&frame, |context| {
                let all = [context.locals(), context.globals()].concat();
                answers.extend(all.iter().map(|(_, value)| context.show(value, Default::default())));
            });
        }
        answers.extend(QUESTIONS.map(|question| machine.ask(question)));
    }
    assert!(answers.len() > 2 * QUESTIONS.len(), "the damage changed nothing");
}

#[test]
fn damaged_debug_data_causes_no_panic_or_hang() {
    assert_survives("data.c -O0 -g", "inspect");
    assert_survives("optimised.c -O2 -g", "sink");
}
