//! Values that are the same for all of a tile, and so can be computed before it runs.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernels::analysis::{Access, Cfg, root_of};
use crate::kernels::state::{Body, Query, load_argument, space};
use crate::kernels::{is_division, is_speculatable};
use crate::llvm::{Builder, Value, opcode, predicate};

pub(super) struct Invariants(FxHashSet<Value>);

impl Invariants {
    pub(super) fn new(body: Body, cfg: &Cfg) -> Invariants {
        let mut found = Invariants(body.arguments().into_iter().collect());
        // A private argument is a struct that the kernel only reads.
        let is_fixed = |it: Access| {
            it.is_in(space::CONSTANT)
                || it.is_in(space::PRIVATE)
                    && root_of(it.pointer).and_then(|it| body.argument_index(it)).is_some()
        };
        for instruction in cfg.instructions() {
            let is_pure = match Query::of(instruction) {
                Some(query) => !query.is_id(),
                None => {
                    is_speculatable(instruction)
                        || is_division(instruction)
                        || instruction.opcode() == opcode::LOAD
                            && Access::of(instruction).is_some_and(is_fixed)
                }
            };
            if is_pure && instruction.operands().into_iter().all(|it| found.contains(it)) {
                found.0.insert(instruction);
            }
        }
        found
    }

    pub(super) fn contains(&self, value: Value) -> bool {
        value.is_constant() || self.0.contains(&value)
    }
}

/// Computes invariants in another function, which is one block.
pub(super) struct Evaluator<'a> {
    pub build: Builder<'a>,
    body: Body,
    copies: RefCell<FxHashMap<Value, Value>>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(build: Builder<'a>, body: Body) -> Evaluator<'a> {
        Evaluator { build, body, copies: RefCell::default() }
    }

    /// The kernel may never compute it, so it must neither fault nor be poison.
    pub(super) fn get(&self, value: Value) -> Value {
        let build = &self.build;
        if let Some(copy) = self.copies.borrow().get(&value).copied().or(value.is_constant().then_some(value))
        {
            return copy;
        }
        let copy = match self.body.argument_index(value) {
            Some(index) => load_argument(build, index, value),
            None => {
                let mut operands: Vec<_> = value.operands().into_iter().map(|it| self.get(it)).collect();
                if is_division(value) {
                    let is_zero = build.compare(predicate::EQ, operands[1], value.of().zero());
                    operands[1] = build.select(is_zero, value.of().constant(1), operands[1]);
                }
                build.freeze(build.copy(value, &operands))
            }
        };
        self.copies.borrow_mut().insert(value, copy);
        copy
    }
}
