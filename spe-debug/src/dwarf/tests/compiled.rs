//! The stack and the breakpoint places of compiled programs.

use spe_isa::{Cpu, Instruction, Quad};
use spe_sim::Image;

use super::Machine;
use crate::dwarf::code::is_call;
use crate::dwarf::{Place, Target};

pub(super) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/dwarf/tests/programs");

/// `words` are files of [`FOLDER`] and flags.
pub(super) fn compile(words: &str) -> Image {
    let mut build = spe_build::Build::new("program.elf");
    build.folder(FOLDER);
    for word in words.split(' ') {
        if word.starts_with('-') {
            build.flag(word)
        } else {
            build.file(word)
        };
    }
    Image::from_bytes(build.compile().unwrap().bytes()).unwrap()
}

/// Keeps a shadow stack from the calls and returns that run, and compares the unwinder's with it at every
/// instruction.
fn assert_unwinds_everywhere(words: &str) {
    let mut machine = Machine::new(compile(words));
    let mut callers: Vec<(Place, u32, Vec<Quad>)> = Vec::new();
    let mut deepest = 0;
    loop {
        let (pc, sp) = (machine.pc(), machine.register(1).preferred());
        callers.pop_if(|(place, own_sp, _)| (place.address, *own_sp) == (pc, sp));
        // The test ends when `main` returns, since `_exit` overwrites its own link register.
        if callers.is_empty() && deepest > 8 {
            return;
        }
        let found = machine.program.calls(&machine).skip(1).map(|call| {
            let [sp, preserved @ ..] = [1, 80, 81, 82, 126, 127].map(|it| call.register(it).read(&machine));
            (call.pc, sp.unwrap().preferred(), preserved.into_iter().flatten().collect::<Vec<_>>())
        });
        let expected: Vec<_> = callers.iter().rev().cloned().collect();
        let here = machine.program.place(&machine, pc);
        assert_eq!(
            found.collect::<Vec<_>>(),
            expected,
            "{words}: at {}",
            machine.program.image().site(pc, here.overlay)
        );
        deepest = deepest.max(callers.len());
        let instruction = Instruction::decode(machine.word(pc), Cpu::Cell).unwrap();
        if is_call(instruction, pc) && instruction.rt() == 0 {
            let preserved = [80, 81, 82, 126, 127].map(|number| machine.register(number));
            callers.push((Place { address: pc + 4, ..here }, sp, preserved.into()));
        }
        assert!(machine.step(), "the recursion never ended");
    }
}

#[test]
fn the_stack_is_right_at_every_instruction() {
    for flags in ["-O0 -g", "-O2 -g", "-Os -g0 -fpic", "-O2 -s", "-O0 -s"] {
        assert_unwinds_everywhere(&format!("frames.c {flags}"));
    }
}

#[test]
fn the_stack_is_right_through_overlays_that_replace_their_callers() {
    for flags in ["-O0 -g", "-O2 -g", "-O2 -s"] {
        assert_unwinds_everywhere(&format!("frames.c overlays.ld {flags}"));
    }
}

#[test]
fn a_function_breaks_in_its_own_overlay_and_its_callers_keep_their_lines() {
    let mut machine = Machine::new(compile("frames.c overlays.ld -O0 -g"));
    let places =
        ["first", "second"].map(|name| machine.program.function_places(name).unwrap()[0].place.overlay);
    assert_eq!(places, [Some(1), Some(2)]);
    machine.run_to("second");
    assert_eq!(machine.functions(), ["second", "between", "first", "main"]);
    assert_eq!([machine.ask("args"), machine.ask("up up args")], ["count=5", "start=3"]);
}

#[test]
fn an_inlined_function_breaks_in_every_copy_and_is_a_frame() {
    let mut machine = Machine::new(compile("frames.c -O2 -g"));
    assert_eq!(machine.program.function_places("scaled").unwrap().len(), 2);
    machine.run_to("scaled");
    let frames = machine.program.backtrace(&machine).frames;
    assert_eq!(frames[0].function.as_deref(), Some("scaled"));
    assert!(frames[0].at_inlined_entry && frames[0].inline_depth == 1 && frames[1].inline_depth == 0);
    assert!(frames[0].id() != frames[1].id() && frames[0].call.cfa == frames[1].call.cfa);
}

#[test]
fn a_line_breaks_in_the_function_that_it_is_written_in() {
    let program = Machine::new(compile("nested.c -O2 -g")).program;
    for (line, function) in [(2, "square"), (6, "norm"), (7, "norm"), (16, "measure")] {
        for place in program.line_places("nested.c", line).unwrap() {
            assert_eq!(place.function.as_deref(), Some(function), "line {line}");
        }
    }
}

#[test]
fn an_intrinsic_is_known_even_where_its_callers_line_begins() {
    let mut machine = Machine::new(compile("nested.c -O2 -g"));
    let mut intrinsics = 0;
    while machine.step() {
        for frame in
            machine.program.frames(&machine).filter(|it| it.function.as_deref() == Some("spu_mfcdma64"))
        {
            assert!(frame.is_intrinsic, "at {:#x}", frame.pc());
            intrinsics += usize::from(frame.line.is_some_and(|line| line.file.name == "nested.c"));
        }
    }
    assert!(intrinsics > 0);
}

#[test]
fn results_are_found_in_their_registers() {
    let mut machine = Machine::new(compile("results.c -O0 -g"));
    let results = [
        ("letter", Some("120 'x'")),
        ("half", Some("-2")),
        ("wide", Some("-5000000000")),
        ("real", Some("2.5")),
        ("tiny", Some("{a = 1 '\\001', b = 2 '\\002'}")),
        ("several", Some("{words = {1, 2, 3, 4, 5, 6}}")),
        ("enormous", None),
        ("nothing", None),
    ];
    for (name, expected) in results {
        machine.run_to(name);
        let [callee, caller] = machine.program.backtrace(&machine).frames.try_into().unwrap();
        while machine.pc() != caller.pc() {
            machine.step();
        }
        let shown =
            machine.in_frame(&caller, |it| Some(it.show(&it.return_value(&callee)?, Default::default())));
        assert_eq!(shown.as_deref(), expected);
    }
}
