//! Loads and stores, and what their pointers point into.

use rustc_hash::FxHashSet;

use crate::llvm::{Type, Value, opcode};

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub instruction: Value,
    pub pointer: Value,
    /// The value of a store.
    pub stored: Option<Value>,
    pub of: Type,
}

impl Access {
    pub(crate) fn of(instruction: Value) -> Option<Access> {
        let (pointer, stored) = match instruction.opcode() {
            opcode::LOAD => (instruction.operand(0), None),
            opcode::STORE => (instruction.operand(1), Some(instruction.operand(0))),
            _ => return None,
        };
        Some(Access { instruction, pointer, stored, of: stored.unwrap_or(instruction).of() })
    }

    pub(crate) fn is_in(self, space: u32) -> bool {
        self.pointer.of().space() == Some(space)
    }

    pub(crate) fn set_pointer(self, pointer: Value) {
        self.instruction.set_operand(self.stored.is_some().into(), pointer);
    }
}

/// The one value that a pointer is computed from, if all its sources agree.
pub(crate) fn root_of(pointer: Value) -> Option<Value> {
    let (mut pending, mut seen, mut root) = (vec![pointer], FxHashSet::default(), None);
    while let Some(value) = pending.pop() {
        match value.opcode() {
            _ if !seen.insert(value) => {}
            opcode::GET_ELEMENT_PTR | opcode::FREEZE => pending.push(value.operand(0)),
            opcode::PHI => pending.extend(value.operands()),
            opcode::SELECT => pending.extend(&value.operands()[1..]),
            _ if root.replace(value).is_some() => return None,
            _ => {}
        }
    }
    root
}
