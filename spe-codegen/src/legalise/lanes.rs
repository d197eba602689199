//! How a value of any type lies in registers, and the moves of bytes between such layouts.

use spe_isa::Op;

use super::Legaliser;
use crate::ir::{Sign, Type};
use crate::machine::{Byte, Value, Values};

/// The lanes of a vector, side by side from the left of as many registers as they need.
///
/// An element lies at the right of its lane, and the bits above it hold anything. A scalar's lane is at least a
/// word, which puts it in the preferred slot. A lane of `i1` is a mask, all ones or all zeros.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    pub of: Type,
    /// The bytes of a lane: a power of two, or else a multiple of 16.
    pub width: u32,
    /// Where its registers begin in the legaliser's list.
    first: usize,
}

impl Lanes {
    pub(super) fn bytes(self) -> u32 {
        self.width * self.of.count
    }

    /// The same bits, as elements of another type.
    pub(super) fn as_type(self, of: Type) -> Lanes {
        Lanes { of, ..self }
    }

    pub(super) fn as_integer(self) -> Lanes {
        self.as_type(self.of.with_bits(self.of.bits()))
    }
}

/// The width that a type's lanes have between operations. Only a mask may have another.
pub(super) fn natural_width(of: Type) -> u32 {
    match of.bits().div_ceil(8) {
        _ if of.is_bool() => (16 / of.count.next_power_of_two()).clamp(1, 4),
        size @ ..=16 => size.next_power_of_two().max(if of.count == 1 { 4 } else { 1 }),
        size => size.next_multiple_of(16),
    }
}

impl Legaliser<'_> {
    pub(super) fn lanes(&self, of: Type, width: u32, mut register: impl FnMut(u32) -> Value) -> Lanes {
        let registers: Values = (0..(width * of.count).div_ceil(16)).map(&mut register).collect();
        let first = self.registers.borrow().len();
        self.registers.borrow_mut().extend(registers);
        Lanes { of, width, first }
    }

    pub(super) fn lanes_from(&self, of: Type, mut register: impl FnMut() -> Value) -> Lanes {
        self.lanes(of, natural_width(of), |_| register())
    }

    pub(super) fn word_in(&self, register: Value) -> Lanes {
        self.lanes_from(Type::WORD, || register)
    }

    pub(super) fn registers(&self, lanes: Lanes) -> Values {
        self.registers.borrow()[lanes.first..][..lanes.bytes().div_ceil(16) as usize].into()
    }

    fn nth_register(&self, lanes: Lanes, index: u32) -> Value {
        self.registers.borrow()[lanes.first + index as usize]
    }

    pub(super) fn register(&self, lanes: Lanes) -> Value {
        self.nth_register(lanes, 0)
    }

    /// Computes each register of a result from the same register of each operand. It has the first one's layout.
    pub(super) fn map<const N: usize>(
        &self,
        operands: [Lanes; N],
        compute: impl Fn([Value; N]) -> Value,
    ) -> Lanes {
        debug_assert!(operands.iter().all(|operand| operand.width == operands[0].width));
        self.lanes(operands[0].of, operands[0].width, |index| {
            compute(operands.map(|it| self.nth_register(it, index)))
        })
    }

    pub(super) fn apply<const N: usize>(&self, op: Op, operands: [Lanes; N]) -> Lanes {
        self.map(operands, |registers| self.build.op(op, &registers))
    }

    /// A byte of a lane, where byte 0 is the least significant.
    pub(super) fn byte(&self, lanes: Lanes, lane: u32, significance: u32) -> Byte {
        let position = (lane + 1) * lanes.width - 1 - significance;
        Byte::Of(self.nth_register(lanes, position / 16), position % 16)
    }

    /// Builds a value from `source(lane, significance)` for each of its bytes.
    pub(super) fn gather(&self, of: Type, width: u32, source: impl Fn(u32, u32) -> Byte) -> Lanes {
        self.lanes(of, width, |register| {
            self.build.gather(|index| match 16 * register + index {
                position if position >= width * of.count => Byte::Any,
                position => source(position / width, width - 1 - position % width),
            })
        })
    }

    /// A byte for a lane of `width` bytes that is to hold an element of `lanes`. Above the element it is `fill`.
    pub(super) fn element_byte(
        &self,
        lanes: Lanes,
        lane: u32,
        significance: u32,
        width: u32,
        fill: Byte,
    ) -> Byte {
        if lanes.of.is_bool() {
            // A mask's bytes are all alike, and those at the left are the likeliest to be in place.
            self.byte(lanes, lane, lanes.width - 1 - (width - 1 - significance) % lanes.width)
        } else if significance < lanes.of.bits().div_ceil(8) {
            self.byte(lanes, lane, significance)
        } else {
            fill
        }
    }

    /// The same elements in lanes of another width. They lose their upper bytes if that is too narrow.
    pub(super) fn with_width(&self, lanes: Lanes, width: u32) -> Lanes {
        match lanes.width == width {
            true => lanes,
            false => self
                .gather(lanes.of, width, |lane, byte| self.element_byte(lanes, lane, byte, width, Byte::Any)),
        }
    }

    pub(super) fn natural(&self, lanes: Lanes) -> Lanes {
        self.with_width(lanes, natural_width(lanes.of))
    }

    /// A constant whose bytes are `source(lane, significance)`. The lanes repeat to the end of the last register,
    /// since an immediate operand has one value for all.
    fn constant_from(&self, of: Type, width: u32, source: impl Fn(u32, u32) -> u8) -> Lanes {
        self.lanes(of, width, |register| {
            let byte = |position: u32| source(position / width % of.count, width - 1 - position % width);
            self.build
                .bits(u128::from_be_bytes(std::array::from_fn(|index| byte(16 * register + index as u32))))
        })
    }

    /// A constant from the bytes of [`Operation::Constant`](crate::ir::Operation::Constant). Each element is
    /// sign-extended, which makes a mask of an `i1` and keeps a negative number small.
    pub(super) fn constant(&self, of: Type, bytes: &[u8]) -> Lanes {
        let size = of.bits().div_ceil(8);
        let spare_bits = 8 * size - of.bits();
        self.constant_from(of, natural_width(of), |lane, significance| {
            let element = &bytes[(lane * size) as usize..][..size as usize];
            let top = ((element[0] << spare_bits) as i8) >> spare_bits;
            match (size - 1).checked_sub(significance) {
                None => (top >> 7) as u8,
                Some(0) => top as u8,
                Some(index) => element[index as usize],
            }
        })
    }

    /// `value` in each lane of something laid out as `like` is.
    pub(super) fn number_like(&self, like: Lanes, value: i128) -> Lanes {
        self.constant_from(like.of, like.width, |_, significance| {
            (value >> (8 * significance).min(127)) as u8
        })
    }

    pub(super) fn number(&self, of: Type, value: i128) -> Lanes {
        self.number_like(Lanes { of, width: natural_width(of), first: 0 }, value)
    }

    /// A constant with these bits of each lane set.
    pub(super) fn bits_like(&self, like: Lanes, bits: std::ops::Range<u32>) -> Lanes {
        self.constant_from(like.of, like.width, |_, significance| {
            (0..8).filter(|bit| bits.contains(&(8 * significance + bit))).map(|bit| 1 << bit).sum()
        })
    }

    /// The value that every lane of a constant has, zero-extended.
    pub(super) fn uniform_constant(&self, lanes: Lanes) -> Option<u128> {
        let bytes =
            self.registers(lanes).into_iter().map(|it| self.build.function().bits(it).map(u128::to_be_bytes));
        let bytes = bytes.collect::<Option<Vec<_>>>()?.concat();
        let mut elements = bytes[..lanes.bytes() as usize].chunks(lanes.width as usize).map(|lane| {
            let value =
                lane.iter().try_fold(0u128, |value, &byte| Some(value.checked_mul(256)? | u128::from(byte)));
            Some(value? & u128::MAX >> 128u32.saturating_sub(lanes.of.bits()))
        });
        let first = elements.next()??;
        elements.all(|element| element == Some(first)).then_some(first)
    }

    /// Gives the bits above each element their value, so that the whole lane is the same number.
    pub(super) fn fill_lanes(&self, lanes: Lanes, sign: Sign) -> Lanes {
        let (bits, whole) = (lanes.of.bits(), lanes.as_type(lanes.of.with_bits(8 * lanes.width)));
        let extend = |op, from: u32| {
            self.fill_lanes(self.apply(op, [lanes]).as_type(lanes.of.with_bits(2 * from)), sign)
        };
        match (sign, bits) {
            _ if bits == 8 * lanes.width => whole,
            (Sign::Unsigned, _) => self.apply(Op::And, [whole, self.bits_like(whole, 0..bits)]),
            (Sign::Signed, 1) => whole,
            (Sign::Signed, 8) => extend(Op::Xsbh, 8),
            (Sign::Signed, 16) => extend(Op::Xshw, 16),
            (Sign::Signed, 32) => extend(Op::Xswd, 32),
            (Sign::Signed, _) => {
                let top = self.bits_like(whole, bits - 1..bits);
                self.subtract(self.apply(Op::Xor, [self.fill_lanes(lanes, Sign::Unsigned), top]), top)
            }
        }
    }

    /// Truncates or extends each element to `bits`.
    pub(super) fn resize(&self, lanes: Lanes, bits: u32, sign: Sign) -> Lanes {
        let (from, of) = (lanes.of.bits(), lanes.of.with_bits(bits));
        let width = natural_width(of);
        if bits == from {
            lanes.as_type(of)
        } else if of.is_bool() {
            self.mask_of_low_bit(self.with_width(lanes, lanes.width.min(4)))
        } else if bits < from {
            self.with_width(lanes.as_type(of), width)
        } else if sign == Sign::Unsigned && from.is_multiple_of(8) && width != lanes.width {
            self.gather(of, width, |lane, byte| self.element_byte(lanes, lane, byte, width, Byte::Zero))
        } else {
            self.fill_lanes(self.with_width(lanes, width), sign).as_type(of)
        }
    }

    /// The mask for the lowest bit of each lane, which is at most a word wide.
    pub(super) fn mask_of_low_bit(&self, lanes: Lanes) -> Lanes {
        let one = self.number_like(lanes, 1);
        let low = self.apply(Op::And, [lanes, one]);
        self.map([low, one], |[a, b]| self.build.equal(lanes.width, a, b)).as_type(lanes.of.with_bits(1))
    }
}
