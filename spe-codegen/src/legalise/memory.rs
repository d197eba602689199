//! Loads, stores, copies and space on the stack.

use spe_isa::{LS_SIZE, Op};

use super::lanes::{Lanes, natural_width};
use super::{Legaliser, Result};
use crate::error::unsupported;
use crate::ir::{Access, Aliasing, Instruction, Object, Operation, Sign, Type};
use crate::machine::registers::{FRAME_HEADER, STACK};
use crate::machine::{Byte, Constant, Extent, Kind, Label, Memory, Transfer, Value};

/// The most bytes that are copied or filled in line, where the quadwords' boundaries are known and where not.
const MAX_INLINE_ALIGNED: u32 = 128;
const MAX_INLINE: u32 = 32;

#[derive(Clone)]
pub(super) struct Pointer {
    pub address: Value,
    pub alignment: u32,
    pub aliasing: Aliasing,
}

impl Pointer {
    pub(super) fn new(address: Value, alignment: u32) -> Pointer {
        Pointer { address, alignment, aliasing: Aliasing::default() }
    }

    fn is_probably_aligned(&self) -> bool {
        self.alignment >= 16 || matches!(self.aliasing.object, Object::Stack(_) | Object::Global(_))
    }
}

pub(super) fn moves_stack(instruction: &Instruction) -> bool {
    match &instruction.operation {
        Operation::Allocate { count, .. } => count.is_some(),
        Operation::Intrinsic(name, _) => name.starts_with("stackrestore"),
        _ => false,
    }
}

/// At most a quadword of a longer access.
#[derive(Clone, Copy)]
struct Piece {
    offset: u32,
    size: u32,
    continues: bool,
}

fn pieces(size: u32) -> impl Iterator<Item = Piece> {
    (0..size).step_by(16).map(move |offset| Piece {
        offset,
        size: (size - offset).min(16),
        continues: offset + 32 <= size,
    })
}

/// Where in its register a piece of this size lies: as a scalar does, if it could be one.
fn position(size: u32) -> u32 {
    4u32.saturating_sub(size)
}

impl Legaliser<'_> {
    pub(super) fn pointer(&self, access: &Access) -> Pointer {
        let address = self.register(self.get(access.address));
        Pointer { address, alignment: access.alignment, aliasing: access.aliasing.clone() }
    }

    pub(super) fn advance(&self, pointer: &Pointer, offset: u32) -> Pointer {
        let address = self.build.op(Op::A, &[pointer.address, self.build.word(offset)]);
        Pointer { address, alignment: 1 << (pointer.alignment | offset).trailing_zeros(), ..pointer.clone() }
    }

    /// Loads a piece, or stores `value` as one. The pieces of a store must follow one another.
    fn transfer(
        &self,
        pointer: &Pointer,
        Piece { offset, size, continues }: Piece,
        value: Option<Value>,
    ) -> Value {
        let Pointer { address, alignment, aliasing } = self.advance(pointer, offset);
        let transfer = Transfer { size, alignment, position: position(size), continues };
        let result = value.unwrap_or_else(|| self.build.new_value());
        let inst = match value {
            Some(value) => self.build.inst(Kind::Store(transfer), None, &[value, address]),
            None => self.build.inst(Kind::Load(transfer), Some(result), &[address]),
        };
        self.build.push(inst.reaching(Memory::new(aliasing, Extent::Bytes { start: 0, size })));
        result
    }

    pub(super) fn load(&self, pointer: &Pointer, of: Type) -> Lanes {
        if !of.bits().is_multiple_of(8) {
            let bytes = self.load(pointer, Type::int(8 * of.size()));
            return self.reinterpret(self.resize(bytes, of.bits() * of.count, Sign::Unsigned), of);
        }
        let loaded: Vec<_> =
            pieces(of.size()).map(|piece| (self.transfer(pointer, piece, None), piece.size)).collect();
        self.with_stored_bytes(of, |offset| {
            let (register, size) = loaded[offset as usize / 16];
            Byte::Of(register, position(size) + offset % 16)
        })
    }

    pub(super) fn store(&self, pointer: &Pointer, value: Lanes) {
        let of = value.of;
        if !of.bits().is_multiple_of(8) {
            let bits = self.reinterpret(value, Type::int(of.bits() * of.count));
            return self.store(pointer, self.resize(bits, 8 * of.size(), Sign::Unsigned));
        }
        for piece @ Piece { offset, size, .. } in pieces(of.size()) {
            let register = self.build.gather(|index| match index.checked_sub(position(size)) {
                Some(index) if index < size => self.stored_byte(value, offset + index),
                _ => Byte::Any,
            });
            self.transfer(pointer, piece, Some(register));
        }
    }

    /// The size of a copy or fill, if that is best done in line.
    fn inline_size(&self, size: Lanes, pointers: &[&Pointer]) -> Option<u32> {
        let is_aligned = pointers.iter().all(|pointer| pointer.is_probably_aligned());
        let limit = if is_aligned { MAX_INLINE_ALIGNED } else { MAX_INLINE };
        self.uniform_constant(size).filter(|&size| size <= limit.into()).map(|size| size as u32)
    }

    pub(super) fn copy_bytes(&self, to: &Pointer, from: &Pointer, size: Lanes, routine: &str) {
        let Some(size) = self.inline_size(size, &[to, from]) else {
            let arguments =
                [self.word_in(to.address), self.word_in(from.address), self.resize(size, 32, Sign::Unsigned)];
            self.call_runtime(routine, &arguments, Type::WORD);
            return;
        };
        let loaded: Vec<_> = pieces(size).map(|piece| self.transfer(from, piece, None)).collect();
        for (piece, value) in pieces(size).zip(loaded) {
            self.transfer(to, piece, Some(value));
        }
    }

    pub(super) fn fill_bytes(&self, to: &Pointer, byte: Lanes, size: Lanes) {
        let Some(size) = self.inline_size(size, &[to]) else {
            let [byte, size] = [byte, size].map(|argument| self.resize(argument, 32, Sign::Unsigned));
            self.call_runtime("memset", &[self.word_in(to.address), byte, size], Type::WORD);
            return;
        };
        let bytes = self.register(self.broadcast(byte, 16));
        for piece in pieces(size) {
            self.transfer(to, piece, Some(bytes));
        }
    }

    /// A new object in the frame.
    pub(super) fn slot(&self, size: u32) -> Pointer {
        let slot = self.build.function().slots.len();
        self.build.function().slots.push(size);
        Pointer::new(self.build.constant(Constant::Frame(slot, 0)), 16)
    }

    /// Stores a value in a new object in the frame.
    pub(super) fn spill(&self, value: Lanes) -> Pointer {
        let pointer = self.slot(natural_width(value.of) * value.of.count);
        self.store(&pointer, value);
        pointer
    }

    pub(super) fn allocate(&self, size: u32, alignment: u32, count: Option<Lanes>) -> Result<Lanes> {
        let slack = alignment.saturating_sub(16);
        if size.saturating_add(slack) > LS_SIZE {
            return unsupported!(
                "a local variable of {size} bytes does not fit the {LS_SIZE} of local store"
            );
        }
        let word = |value: u32| self.number(Type::WORD, value.into());
        let start = match count {
            None => self.word_in(self.slot(size + slack).address),
            Some(count) => {
                // The product is computed where it cannot wrap, and is limited to what will fail the check.
                let count = self.resize(count, count.of.bits().max(32), Sign::Unsigned);
                let count = self.minimum(
                    Sign::Unsigned,
                    count,
                    self.number_like(count, (LS_SIZE / size.max(1) + 1).into()),
                );
                let bytes = self.multiply(self.resize(count, 32, Sign::Unsigned), word(size));
                let bytes = self.and(self.add(bytes, word(slack + 15)), word(!15));
                self.check_stack(bytes);
                self.add(self.move_stack(self.subtract(word(0), bytes)), word(FRAME_HEADER))
            }
        };
        Ok(if slack == 0 {
            start
        } else {
            self.and(self.add(start, word(slack)), word(alignment.wrapping_neg()))
        })
    }

    pub(super) fn stack_pointer(&self) -> Lanes {
        self.word_in(self.build.op(Kind::COPY, &[STACK]))
    }

    /// Stops the program unless the stack has room for `bytes` more, and for the function's callees.
    fn check_stack(&self, bytes: Lanes) {
        let stack = self.register(self.stack_pointer());
        let free = self.word_in(self.build.gather(|index| Byte::Of(stack, 4 + index % 4)));
        let needed =
            self.add(bytes, self.word_in(self.build.op(Kind::linked(Op::Ila, Label::CalleeStack, 0), &[])));
        let has_room = self.register(self.less(Sign::Signed, needed, free));
        let trap = self.build.inst(Kind::linked(Op::Brz, Label::StackOverflow, 0), None, &[has_room]);
        self.build.push(trap.reaching(Memory::volatile()));
    }

    /// Adds to the stack pointer and to the count of free bytes beside it, and moves the back chain along.
    pub(super) fn move_stack(&self, distance: Lanes) -> Lanes {
        let (old, chain) = (self.register(self.stack_pointer()), self.build.new_value());
        self.build.push(self.build.inst(Op::Lqd, Some(chain), &[old]).reaching(Memory::volatile()));
        let new = self.build.op(Op::A, &[old, self.build.broadcast(self.register(distance))]);
        self.build.push(self.build.inst(Kind::COPY, Some(STACK), &[new]).reaching(Memory::volatile()));
        self.build.push(self.build.inst(Op::Stqd, None, &[chain, new]).reaching(Memory::volatile()));
        self.word_in(new)
    }
}
