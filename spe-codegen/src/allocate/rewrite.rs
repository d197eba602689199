//! Replaces each value by its register, and loads and stores those that have none.

use std::mem;

use rustc_hash::FxHashMap;

use super::assign::{Assignment, Home};
use super::frame::{Direction, access_frame};
use super::ranges::Liveness;
use crate::debug::Location;
use crate::ir::Object;
use crate::machine::registers::{FRAME_HEADER, PRESERVED, RELOADED};
use crate::machine::{Cfg, Function, Inst, Kind, Note, Place, Value};

struct Rewriter<'a> {
    function: &'a mut Function,
    liveness: &'a Liveness,
    assignment: &'a Assignment,
    /// The offset in the frame of each group that is spilled.
    spills: FxHashMap<Value, u32>,
    code: Vec<Inst>,
}

pub(super) fn rewrite(function: &mut Function, cfg: &Cfg, liveness: &Liveness, assignment: &Assignment) {
    let mut rewriter =
        Rewriter { function, liveness, assignment, spills: FxHashMap::default(), code: Vec::new() };
    for &id in &cfg.order {
        let start = liveness.starts[id];
        for (inst, number) in mem::take(&mut rewriter.function.blocks[id].code).into_iter().zip(start + 1..) {
            match inst.kind {
                Kind::Describe(note) => rewriter.note(inst, note, 2 * start..2 * number),
                _ => rewriter.instruction(inst),
            }
        }
        let (mut end, location) =
            (mem::take(&mut rewriter.function.blocks[id].end), rewriter.function.blocks[id].end_location);
        end.rename(|value| rewriter.read(value, RELOADED[0], location));
        let block = &mut rewriter.function.blocks[id];
        (block.code, block.end) = (mem::take(&mut rewriter.code), end);
    }
}

impl<'a> Rewriter<'a> {
    fn group(&self, value: Value) -> Value {
        self.assignment.groups[value.index()]
    }

    fn home(&self, value: Value) -> &'a Home {
        &self.assignment.homes[self.group(value).index()]
    }

    fn spill_offset(&mut self, value: Value) -> u32 {
        *self.spills.entry(self.group(value)).or_insert_with(|| {
            self.function.frame_size = self.function.frame_size.max(FRAME_HEADER) + 16;
            self.function.frame_size - 16
        })
    }

    fn transfer(&mut self, direction: Direction, value: Value, register: Value, location: Location) {
        let offset = self.spill_offset(value);
        let access = access_frame(
            direction,
            register,
            (self.function.frame_base(), offset as i32),
            Object::Spill(offset),
            location,
        );
        self.code.extend(access);
    }

    /// The register that holds a value, which is `spare` if it has none of its own.
    fn read(&mut self, value: Value, spare: Value, location: Location) -> Value {
        match self.home(value) {
            Home::Register(register) => return *register,
            Home::Stack => self.transfer(Direction::Load, value, spare, location),
            Home::Remade(recipe) => self.code.push(Inst { result: Some(spare), location, ..recipe.clone() }),
        }
        spare
    }

    fn instruction(&mut self, mut inst: Inst) {
        let (location, home) = (inst.location, inst.result.map(|result| self.home(result)));
        let is_copy = matches!(inst.kind, Kind::Copy(_));
        if matches!(home, Some(Home::Remade(_)))
            || is_copy && inst.result.map(|it| self.group(it)) == Some(self.group(inst.arguments[0]))
        {
            return;
        }
        let written =
            home.map(|home| if let Home::Register(register) = home { *register } else { RELOADED[0] });
        // Only the first three arguments can be virtual. A copy loads straight into its result.
        let mut spares = written
            .filter(|_| is_copy && inst.memory.is_none())
            .into_iter()
            .chain(RELOADED.into_iter().cycle());
        inst.rename(|value| self.read(value, spares.next().unwrap_or(value), location));
        let result = mem::replace(&mut inst.result, written);
        let holder = if is_copy { Some(inst.arguments[0]) } else { written };
        let is_spilled = matches!(home, Some(Home::Stack));
        if !is_copy || !is_spilled && holder != written {
            self.code.push(inst);
        }
        if let Some((result, holder)) = result.zip(holder).filter(|_| is_spilled) {
            self.transfer(Direction::Store, result, holder, location);
        }
    }

    /// `positions` are those from the start of the note's block to the note.
    fn note(&mut self, mut inst: Inst, index: usize, positions: std::ops::Range<u32>) {
        let Some(&value) = inst.arguments.first().filter(|it| !it.is_physical()) else {
            return self.code.push(inst);
        };
        inst.arguments.clear();
        let is_live = self.liveness.ranges[value.index()]
            .last_before(positions.end)
            .is_some_and(|it| it.0 > positions.end);
        match *self.home(value) {
            Home::Register(register) => {
                // A register keeps a dead value until something else is put there.
                let last = self.assignment.occupied[register.index()].last_before(positions.end);
                let is_intact = last.is_some_and(|(end, held)| {
                    let is_clobbered =
                        |call: &u32| (end..positions.end).contains(call) && !PRESERVED.contains(&register.0);
                    held == value && end > positions.start && !self.liveness.calls.iter().any(is_clobbered)
                });
                inst.arguments.extend((is_live || is_intact).then_some(register));
            }
            Home::Stack if is_live => {
                let note = Note {
                    place: Place::Spilled(self.spill_offset(value) as i32),
                    ..self.function.notes[index]
                };
                inst.kind = Kind::Describe(self.function.notes.len());
                self.function.notes.push(note);
            }
            _ => {}
        }
        self.code.push(inst);
    }
}
