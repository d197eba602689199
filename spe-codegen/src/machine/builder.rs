//! Appends instructions to a function.

use std::cell::{Cell, RefCell, RefMut};

use spe_isa::Op;

use super::{ANY, Constant, Function, Inst, Kind, ONES, Value, ZERO};
use crate::debug::Location;

/// `value` in each lane of `width` bytes.
pub(crate) fn splat(width: u32, value: u128) -> u128 {
    let mask = u128::MAX >> (128 - 8 * width);
    (value & mask) * (u128::MAX / mask)
}

/// Where a byte of a new value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Byte {
    Of(Value, u32),
    Zero,
    Ones,
    Any,
}

/// Its methods take `&self`, so that calls can nest as the expressions that they build do.
pub(crate) struct Builder<'a> {
    function: RefCell<&'a mut Function>,
    code: RefCell<Vec<Inst>>,
    pub location: Cell<Location>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(function: &'a mut Function) -> Builder<'a> {
        Builder { function: RefCell::new(function), code: RefCell::default(), location: Cell::new(None) }
    }

    pub(crate) fn function(&self) -> RefMut<'_, Function> {
        RefMut::map(self.function.borrow_mut(), |function| &mut **function)
    }

    /// Takes the instructions that have been built.
    pub(crate) fn take(&self) -> Vec<Inst> {
        self.code.take()
    }

    pub(crate) fn push(&self, inst: Inst) {
        self.code.borrow_mut().push(inst);
    }

    /// An instruction at the current location, which is not yet pushed.
    pub(crate) fn inst(&self, kind: impl Into<Kind>, result: Option<Value>, arguments: &[Value]) -> Inst {
        Inst::new(kind, result, arguments, self.location.get())
    }

    pub(crate) fn new_value(&self) -> Value {
        self.function().new_value()
    }

    pub(crate) fn op(&self, kind: impl Into<Kind>, arguments: &[Value]) -> Value {
        let result = self.new_value();
        self.push(self.inst(kind, Some(result), arguments));
        result
    }

    pub(crate) fn constant(&self, constant: Constant) -> Value {
        self.function().intern(constant)
    }

    pub(crate) fn bits(&self, bits: u128) -> Value {
        self.constant(Constant::Bits(bits))
    }

    pub(crate) fn word(&self, word: u32) -> Value {
        self.bits(splat(4, word.into()))
    }

    pub(crate) fn not(&self, value: Value) -> Value {
        self.op(Op::Xor, &[value, self.bits(u128::MAX)])
    }

    /// The quadword whose byte `i` is `source(i)`.
    pub(crate) fn gather(&self, source: impl Fn(u32) -> Byte) -> Value {
        let mut bytes: [Byte; 16] = std::array::from_fn(|index| source(index as u32));
        // One instruction takes two values, so each pass replaces the first two by their mixture.
        loop {
            let mut sources = Vec::new();
            let mut is_complete = true;
            let control = bytes.map(|byte| match byte {
                Byte::Of(value, index) => {
                    if !sources.contains(&value) && sources.len() < 2 {
                        sources.push(value);
                    }
                    let source = sources.iter().position(|&source| source == value);
                    is_complete &= source.is_some();
                    source.map_or(ANY, |source| 16 * source as u8 + index as u8)
                }
                Byte::Zero => ZERO,
                Byte::Ones => ONES,
                Byte::Any => ANY,
            });
            let is_identity = control.iter().zip(0..).all(|(&byte, index)| byte == index || byte == ANY);
            let mixed = match sources[..] {
                [only] if is_identity => only,
                _ => self.op(Kind::Permute(control), &sources),
            };
            if is_complete {
                return mixed;
            }
            for (index, byte) in bytes.iter_mut().enumerate().filter(|&(index, _)| control[index] != ANY) {
                *byte = Byte::Of(mixed, index as u32);
            }
        }
    }

    /// `value` with its first word in all four.
    pub(crate) fn broadcast(&self, value: Value) -> Value {
        self.gather(|index| Byte::Of(value, index % 4))
    }
}
