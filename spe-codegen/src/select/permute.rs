//! Simplifies permutations of bytes, by which casts, shuffles and most of loads and stores are expressed.

use spe_isa::Op;

use super::combine::Combiner;
use crate::machine::{ANY, Byte, Constant, Control, Kind, ONES, Value, Values, ZERO};

pub(super) fn sources(control: Control, arguments: &[Value]) -> [Byte; 16] {
    control.map(|choice| match choice {
        ZERO => Byte::Zero,
        ONES => Byte::Ones,
        ANY => Byte::Any,
        _ => Byte::Of(arguments[usize::from(choice / 16)], (choice % 16).into()),
    })
}

/// The one permutation that gives these bytes, unless they come from more than two values.
pub(super) fn from_sources(bytes: [Byte; 16]) -> Option<(Control, Values)> {
    let mut arguments = Values::new();
    let control = bytes.map(|byte| match byte {
        Byte::Zero => ZERO,
        Byte::Ones => ONES,
        Byte::Any => ANY,
        Byte::Of(value, index) => {
            let source = arguments.iter().position(|&it| it == value).unwrap_or_else(|| {
                arguments.push(value);
                arguments.len() - 1
            });
            (16 * (source % 2)) as u8 + index as u8
        }
    });
    (arguments.len() <= 2).then_some((control, arguments))
}

fn constant_byte(byte: u8) -> Option<Byte> {
    match byte {
        0 => Some(Byte::Zero),
        0xff => Some(Byte::Ones),
        _ => None,
    }
}

impl Combiner<'_> {
    /// The bytes of an instruction's result, if it only moves bytes in a way that is known.
    pub(super) fn moved_bytes(&self, op: Op, immediate: i32, arguments: &[Value]) -> Option<[Byte; 16]> {
        let count = |mask: u32| match arguments.get(1) {
            Some(&count) => self.known(count).preferred(mask),
            None => Some(immediate as u32 & mask),
        };
        let shifted = |by: i32| {
            let place = |index: usize| u32::try_from(index as i32 + by).ok().filter(|&place| place < 16);
            std::array::from_fn(|index| {
                place(index).map_or(Byte::Zero, |place| Byte::Of(arguments[0], place))
            })
        };
        let negated = |count: u32| -((count.wrapping_neg() & 31) as i32);
        let third = || self.known(arguments[2]).value().map(u128::to_be_bytes);
        match op {
            Op::Rotqby | Op::Rotqbyi => count(15)
                .map(|by| std::array::from_fn(|index| Byte::Of(arguments[0], (index as u32 + by) % 16))),
            Op::Shlqby | Op::Shlqbyi => Some(shifted(count(31)? as i32)),
            Op::Shlqbybi => Some(shifted(count(0xf8)? as i32 / 8)),
            Op::Rotqmby | Op::Rotqmbyi => Some(shifted(negated(count(31)?))),
            Op::Rotqmbybi => Some(shifted(negated(count(0xf8)? / 8))),
            Op::Shufb => {
                // A control byte from 0xe0 up gives 0x80, for which there is no `Byte`.
                let control = third().filter(|control| control.iter().all(|&choice| choice < 0xe0))?;
                Some(sources(
                    control.map(|choice| if choice < ZERO { choice % 32 } else { choice & ONES }),
                    arguments,
                ))
            }
            Op::Selb => {
                let mask = third().filter(|mask| mask.iter().all(|&byte| constant_byte(byte).is_some()))?;
                Some(std::array::from_fn(|index| {
                    Byte::Of(arguments[usize::from(mask[index] & 1)], index as u32)
                }))
            }
            _ => None,
        }
    }

    /// The bytes of `a | b`, if in each place one of the two is zero, and a permutation made one of them anyway.
    pub(super) fn interleaved(&self, a: Value, b: Value) -> Option<[Byte; 16]> {
        let is_permuted = |value| matches!(self.definitions.get(value), Some((Kind::Permute(_), _)));
        let [a_zeros, b_zeros] = [a, b].map(|value| self.known(value).zeros.to_be_bytes());
        let are_apart = a_zeros.iter().zip(b_zeros).all(|(&a, b)| a == 0xff || b == 0xff);
        let source = |index: usize| Byte::Of(if b_zeros[index] == 0xff { a } else { b }, index as u32);
        (are_apart && (is_permuted(a) || is_permuted(b))).then(|| std::array::from_fn(source))
    }

    /// Where a byte came from before the permutation that made its value.
    fn origin(&self, byte: Byte) -> Byte {
        let Byte::Of(value, index) = byte else { return byte };
        match (self.function.constant(value), self.definitions.get(value)) {
            (Some(Constant::Undefined), _) => Byte::Any,
            (Some(Constant::Bits(bits)), _) => {
                constant_byte(bits.to_be_bytes()[index as usize]).unwrap_or(byte)
            }
            (_, Some((Kind::Permute(control), arguments))) => sources(control, arguments)[index as usize],
            _ => byte,
        }
    }

    /// The value that has these bytes, of which at most two values give any.
    pub(super) fn permute(&mut self, mut bytes: [Byte; 16]) -> Value {
        // Looking through an argument helps only if at most two values remain.
        let (_, arguments) = from_sources(bytes).expect("a permutation has two arguments");
        for through in [&arguments[..], &arguments[..arguments.len() / 2], &arguments[arguments.len() / 2..]]
        {
            let looked = bytes.map(|byte| {
                if matches!(byte, Byte::Of(it, _) if through.contains(&it)) {
                    self.origin(byte)
                } else {
                    byte
                }
            });
            if from_sources(looked).is_some() {
                bytes = looked;
                break;
            }
        }
        let (control, arguments) = from_sources(bytes).expect("that has just been tested");
        let known = self.known_result(Kind::Permute(control), &arguments);
        let cared = u128::from_be_bytes(control.map(|choice| if choice == ANY { 0 } else { 0xff }));
        if cared == 0 {
            return self.function.intern(Constant::Undefined);
        } else if (known.zeros | known.ones) & cared == cared {
            return self.function.intern(Constant::Bits(super::constants::cheapest(known.ones, cared)));
        }
        if let [only] = arguments[..] {
            let zeros = self.known(only).zeros.to_be_bytes();
            let is_in_place = |(&choice, index): (&u8, u8)| {
                choice == index || choice == ANY || choice == ZERO && zeros[usize::from(index)] == 0xff
            };
            if control.iter().zip(0..).all(is_in_place) {
                return only;
            }
        }
        self.number(Kind::Permute(control), &arguments)
    }
}
