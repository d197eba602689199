//! Compares every variable at every instruction with what it is in the same program without optimisation.

use std::collections::{BTreeMap, BTreeSet};

use spe_abi::image::lines::code_at;

use super::Machine;
use super::compiled::compile;
use crate::dwarf::lines::line_of;
use crate::dwarf::{Address, Frame, Target};
use crate::expr::{Context, Format, Parts, Value};

/// A function, a variable or a part of one, and a line.
type Key = (String, String, u32);

/// One scalar as it was shown at one stop.
struct Observation {
    key: Key,
    shown: String,
    /// Whether the stop was at the start of a statement, where the value must be one that it has at that line.
    is_exact: bool,
    pc: u32,
}

/// Each scalar within `value`. Addresses differ between builds, so a pointer is shown as what it points to.
fn scalars(context: &Context<'_>, name: String, value: &Value, found: &mut Vec<(String, String)>) {
    let shown = match value.parts() {
        _ if value.is_pointer() && value.bytes().is_some() => {
            let address = value.to_address().unwrap();
            let frames = context.program.frames(context.target);
            let locals = frames.flat_map(|frame| context.variables_of(&frame));
            let mut holders = locals.chain(context.globals()).filter_map(|(name, variable)| {
                let offset = address.number().checked_sub(variable.address()?.number())?;
                (offset < variable.size()).then(|| format!("&{name}+{offset}"))
            });
            holders.next().unwrap_or(if address == Address::Local(0) { "0" } else { "&?" }.into())
        }
        Parts::Named(count) | Parts::Indexed(count) if !value.is_pointer() => {
            let children = context.children(value, 0..count.min(8)).into_iter();
            return children
                .for_each(|(part, child)| scalars(context, format!("{name}.{part}"), &child, found));
        }
        _ => context.show(value, Format::default()),
    };
    found.push((name, shown));
}

/// The frames that could be shown here, and whether each is at the start of a statement.
fn stops(machine: &Machine) -> Vec<(Frame, bool)> {
    let (program, pc) = (&machine.program, machine.pc());
    let frames = program.backtrace(machine).frames;
    let mut stops = Vec::new();
    let Some(code) = code_at(program.image(), pc, None) else { return stops };
    for row in code.rows.iter().filter(|row| row.address == u64::from(pc) && row.is_statement) {
        let scopes: Vec<_> = code.scopes(pc.into()).collect();
        let frame = &frames[program.declaring_scope(row.position, &scopes).unwrap_or(0)];
        stops.push((Frame { line: line_of(code.unit, row.position), ..frame.clone() }, true));
    }
    let shows_callers =
        machine.program.instruction(frames[0].call.pc).is_some_and(|it| it.writes().is_none());
    let others = frames.iter().filter(|frame| frame.call.depth == 0 || shows_callers);
    stops.extend(others.map(|frame| (frame.clone(), false)));
    stops
}

fn observe(words: &str, mut see: impl FnMut(Observation)) {
    let mut machine = Machine::new(compile(words));
    while machine.step() {
        for (frame, is_exact) in stops(&machine) {
            let scope = machine.program.scopes_of(Some(&frame)).swap_remove(0);
            let (Some(function), Some(line), Some(entry)) = (&frame.function, &frame.line, scope.function())
            else {
                continue;
            };
            // A variable has no value until its declaration has run.
            let declared = scope.locals().filter(|it| it.declared_line() >= Some(line.number));
            let unset: Vec<_> = declared.filter_map(|it| it.name()).collect();
            let is_exact = is_exact && entry.declared_line().is_some_and(|first| line.number > first + 1);
            let mut found = Vec::new();
            machine.in_frame(&frame, |context| {
                let globals = if is_exact { context.globals() } else { Vec::new() };
                for (name, value) in context.variables_of(&frame).into_iter().chain(globals) {
                    // The members of a `va_list` are the compiler's own.
                    if !unset.contains(&name) && value.type_name() != "va_list" {
                        scalars(context, name, &value, &mut found);
                    }
                }
            });
            for (name, shown) in found {
                see(Observation {
                    key: (function.clone(), name, line.number),
                    shown,
                    is_exact,
                    pc: frame.pc(),
                });
            }
        }
    }
}

/// Checks that each value is right or shown as unavailable, and that most are available.
fn assert_right_or_hidden(file: &str) {
    let mut at_line = BTreeMap::<Key, BTreeSet<String>>::new();
    let mut ever = BTreeSet::new();
    observe(&format!("{file} -O0"), |Observation { key, shown, is_exact, .. }| {
        if is_exact {
            ever.insert((key.0.clone(), key.1.clone(), shown.clone()));
            at_line.entry(key).or_default().insert(shown);
        }
    });
    let mut wrong = BTreeMap::new();
    for flags in ["-O0", "-O0 -gdwarf-2 -gstrict-dwarf", "-O1", "-O2", "-Os", "-O3"] {
        let (mut right, mut hidden) = (0, 0);
        observe(&format!("{file} {flags}"), |Observation { key, shown, is_exact, pc }| {
            let is_right = match at_line.get(&key) {
                Some(values) if is_exact => values.contains(&shown),
                _ => ever.contains(&(key.0.clone(), key.1.clone(), shown.clone())),
            };
            if is_right {
                right += 1;
            } else if shown.starts_with('<') || shown == "&?" && key.0 == "bump" {
                hidden += 1;
            } else {
                let truth: Vec<_> = at_line.get(&key).into_iter().flatten().take(3).collect();
                let kind = if is_exact { "statement" } else { "instruction" };
                let text = format!("{flags} {kind} {pc:#x} {key:?} is {shown}, not {truth:?}");
                wrong.entry((flags, is_exact, key.0, key.1)).or_insert(text);
            }
        });
        assert!(right > hidden, "{flags}: {right} right, {hidden} hidden");
    }
    assert!(wrong.is_empty(), "{}", Vec::from_iter(wrong.into_values()).join("\n"));
}

#[test]
fn arguments_are_right_or_hidden_at_every_level() {
    assert_right_or_hidden("arguments.c");
}

#[test]
fn variables_in_memory_are_right_or_hidden_at_every_level() {
    assert_right_or_hidden("locals.c");
}

#[test]
fn computed_values_are_right_or_hidden_at_every_level() {
    assert_right_or_hidden("control.c");
}
