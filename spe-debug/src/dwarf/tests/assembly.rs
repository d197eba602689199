//! The stack and the lines of programs in assembly language, which have no call frame information.

use super::Machine;
use crate::dwarf::{StackError, Target};

const CALLS: &str = "
_start: ila   $1, 0x3ff00
        il    $80, 7
        brsl  $0, outer
        stop  0x2000
outer:  stqd  $0, 16($1)
        stqd  $80, -16($1)
        stqd  $1, -48($1)
        ai    $1, $1, -48
        il    $80, 8
        brsl  $0, middle
        ai    $1, $1, 48
        lqd   $0, 16($1)
popped: lqd   $80, -16($1)
        bi    $0
middle: ori   $81, $0, 0
        brsl  $10, leaf
        bi    $81
leaf:   bi    $10";

#[test]
fn a_link_is_followed_on_the_stack_in_another_register_and_through_an_epilogue() {
    let mut machine = Machine::assembled(CALLS);
    machine.run_to("leaf");
    assert_eq!(machine.functions(), ["leaf", "middle", "outer", "_start"]);
    let frames = machine.program.backtrace(&machine).frames;
    let lines: Vec<_> = frames.iter().map(|frame| frame.line.as_ref().unwrap().number).collect();
    assert_eq!(lines, [19, 17, 11, 4]);
    assert_eq!([machine.ask("up up (int) $r80"), machine.ask("up up up (int) $r80")], ["8", "7"]);
    assert_eq!(machine.ask("up up $r3"), "<not saved>");
    machine.run_to("popped");
    assert_eq!(machine.functions(), ["popped", "_start"]);
}

#[test]
fn a_corrupt_stack_ends_the_backtrace_with_its_reason() {
    let mut machine = Machine::assembled(CALLS);
    machine.run_to("middle");
    machine.write_ls(0x3ff10, b"AAAA").unwrap();
    let backtrace = machine.program.backtrace(&machine);
    assert_eq!((backtrace.frames.len(), backtrace.error), (2, Some(StackError::WildReturn(0x4141_4140))));
}

#[test]
fn a_stack_that_is_all_return_addresses_is_walked_only_so_far() {
    let mut machine = Machine::assembled(CALLS);
    machine.run_to("middle");
    let link = machine.register(0).bytes();
    for address in (0x1000..0x4_0000).step_by(16) {
        machine.write_ls(address, &link).unwrap();
    }
    machine.ask("$sp = 0x1000");
    assert!((1000..10_000).contains(&machine.program.calls(&machine).count()));
}

#[test]
fn a_call_through_a_wild_pointer_still_shows_its_caller() {
    let mut machine = Machine::assembled("_start: ila $3, 0x20000\n bisl $0, $3\n stop 0x2000");
    assert!(machine.step() && machine.step());
    assert_eq!(machine.functions(), ["", "_start"]);
}

#[test]
fn a_line_breaks_at_its_instruction_or_at_the_next_one() {
    let program = Machine::assembled(CALLS).program;
    let addresses = |file, line| {
        let places = program.line_places(file, line).map_err(|error| error.to_string())?;
        Ok::<Vec<_>, String>(places.iter().map(|it| it.place.address - program.image().entry()).collect())
    };
    assert_eq!([addresses("input.s", 1), addresses("input.s", 6)], [Ok(vec![0]), Ok(vec![16])]);
    assert_eq!(addresses("input.s", 99).unwrap_err(), "No line 99 in file \"input.s\".");
    assert_eq!(addresses("put.s", 1).unwrap_err(), "No source file named put.s.");
}
