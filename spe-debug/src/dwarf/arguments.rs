//! Finds the arguments whose debug data is wrong because their address is taken.
//!
//! The SPU stores a scalar as part of a quadword, and GCC does not see that as a store to the variable. So it
//! omits the stack slot in which such an argument lives, and claims that it keeps the value that was passed.

use std::ops::Range;

use spe_abi::image::lines::code_at;
use spe_isa::Op;

use super::code::is_call;
use super::unwind::{Cfa, FIRST_PRESERVED, FRAME_POINTER, FrameKind, SP};
use super::{Entry, Place, Program};
use crate::lock;

/// A bit for each register.
type Registers = u128;

impl Program {
    /// The argument registers of the function at `place` that may hold an argument whose address is taken.
    pub(super) fn addressed_arguments(&self, place: Place) -> Registers {
        let Some(function) = self.function_entry(place) else { return 0 };
        let known = lock(&self.0.addressed_arguments).get(&function.offset()).copied();
        let found = known.or_else(|| self.find_addressed_arguments(&function, place)).unwrap_or(0);
        lock(&self.0.addressed_arguments).insert(function.offset(), found);
        found
    }

    /// Whether `place` is within its function's first statement, so that no argument can have been modified
    /// yet.
    pub(super) fn is_before_second_statement(&self, place: Place) -> bool {
        let (Some(code), Some(bounds)) =
            (code_at(self.image(), place.address, place.overlay), self.bounds(place))
        else {
            return false;
        };
        let begun = u64::from(bounds.range.start)..=place.address.into();
        // The first row is that of the opening brace.
        code.rows.iter().filter(|row| row.is_statement && begun.contains(&row.address)).count() <= 2
    }

    /// The offset from the canonical frame address of `register` at `place`, if the frame is based on it.
    pub(super) fn frame_offset(&self, place: Place, register: usize) -> Option<i64> {
        match self.layout(place, FrameKind::Caller).cfa {
            Cfa::Register(base, offset) if base == register => Some(-i64::from(offset)),
            _ => None,
        }
    }

    /// Finds the argument registers that flow into a stack quadword whose address is taken but which belongs
    /// to no variable. Registers that are never read count too, since an argument that is assigned first
    /// flows nowhere.
    fn find_addressed_arguments(&self, function: &Entry, place: Place) -> Option<Registers> {
        let code = self.listing(place)?;
        let slots: Vec<Range<i64>> = function.descendants().iter().filter_map(Entry::stack_range).collect();
        let offset = |address, register| self.frame_offset(Place { address, ..place }, register);
        let taken =
            code.iter().filter(|(_, it)| it.op() == Op::Ai && it.rt() != it.ra() && it.rt() != FRAME_POINTER);
        let taken = taken.filter_map(|&(address, it)| Some(offset(address, it.ra())? + i64::from(it.i10())));
        let is_unnamed = |at: &i64| *at < 0 && slots.iter().all(|stack_offset| !stack_offset.contains(at));
        let unnamed: Vec<i64> = taken.filter(is_unnamed).map(|at| at & !15).collect();
        if unnamed.is_empty() {
            return None;
        }

        // A taint analysis that takes the instructions in address order, as an approximation of execution
        // order.
        let mut sources: [Registers; 128] = std::array::from_fn(|number| 1 << number);
        let (mut stored, mut read) = (0, 0);
        for &(address, instruction) in &code {
            let inputs = instruction.reads().fold(0, |all, number| all | sources[number]);
            read |= inputs;
            if instruction.op() == Op::Stqd {
                let slot =
                    offset(address, instruction.ra()).map(|base| base + 16 * i64::from(instruction.i10()));
                if slot.is_some_and(|slot| unnamed.contains(&slot)) {
                    stored |= sources[instruction.rt()];
                }
            } else if is_call(instruction, address) {
                sources[SP + 1..FIRST_PRESERVED].fill(0);
            } else if let Some(written) = instruction.writes() {
                sources[written] = inputs;
            }
        }
        Some(stored | !read)
    }
}
