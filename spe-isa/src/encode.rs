//! Building a word from an operation and the values of its operands.

use std::ops::RangeInclusive;

use crate::{Format, Op, Operand};

/// Why [`encode`] could not build a word.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// There were too many or too few values.
    #[error("`{}` takes {} values, not {given}", op.spec().mnemonic, op.value_ranges().count())]
    ValueCount {
        /// The operation.
        op: Op,
        /// How many values there were.
        given: usize,
    },
    /// A value does not fit its field.
    #[error("{} {value} is out of range: `{}` takes {} to {}",
        operand.noun(), op.spec().mnemonic, range.start(), range.end())]
    OutOfRange {
        /// The operation.
        op: Op,
        /// The operand that the value was for.
        operand: Operand,
        /// The value.
        value: i64,
        /// The values that fit.
        range: RangeInclusive<i32>,
    },
}

/// Builds the word for `op`, from its operands' values in the order of assembly text.
///
/// `offset(RA)` takes two values. Offsets and addresses are in bytes, and lose the low bits that the
/// field has no room for; relative ones count from the instruction.
///
/// ```
/// use spe_isa::{Op, assemble, encode};
///
/// let word = encode(Op::Lqd, &[3, -32, 1])?;
/// assert_eq!(word.to_be_bytes(), assemble("lqd $3, -32($sp)")?.memory()[..4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn encode(op: Op, values: &[i32]) -> Result<u32, EncodeError> {
    if values.len() != op.fields().count() {
        return Err(EncodeError::ValueCount { op, given: values.len() });
    }
    op.fields()
        .zip(values)
        .try_fold(op.blank_word(), |word, (operand, &value)| Ok(word | operand.place(op, value.into())?))
}

/// A letter that follows a mnemonic, and the bit that it sets.
pub(crate) type Feature = (&'static str, u32);

impl Op {
    /// The range of each value that [`encode`] takes for this operation.
    #[doc(hidden)]
    pub fn value_ranges(self) -> impl Iterator<Item = RangeInclusive<i32>> {
        self.fields().map(Operand::range)
    }

    /// The word with every operand zero.
    pub(crate) fn blank_word(self) -> u32 {
        u32::from(self.spec().opcode) << 21
    }

    /// The operands, with the register of `offset(RA)` as one of its own.
    fn fields(self) -> impl Iterator<Item = Operand> {
        let with_base = |&operand: &Operand| [Some(operand), operand.has_base().then_some(Operand::Ra)];
        self.spec().operands.iter().flat_map(with_base).flatten()
    }

    /// The feature bits that this operation has.
    pub(crate) fn features(self) -> &'static [Feature] {
        use Op::*;
        match self {
            Bi | Iret | Bisl | Bisled | Biz | Binz | Bihz | Bihnz => &[("d", 1 << 19), ("e", 1 << 18)],
            Sync => &[("c", 1 << 20)],
            Hbr => &[("p", 1 << 20)],
            _ => &[],
        }
    }
}

impl Operand {
    /// Whether this is written `offset(RA)`.
    pub(crate) fn has_base(self) -> bool {
        matches!(self, Operand::ByteOffset | Operand::QuadOffset)
    }

    /// Whether this names a general register.
    pub(crate) fn is_register(self) -> bool {
        use Operand::*;
        matches!(self, Rt | RtIn | RtInOut | RtUnused | Ra | RaUnused | Rb | RbUnused | Rc)
    }

    /// What messages call this operand.
    pub(crate) fn noun(self) -> &'static str {
        use Operand::*;
        match self {
            _ if self.is_register() => "register",
            ChannelNumber => "channel",
            SpecialRegister => "special register",
            ScaleToFloat | ScaleToInteger => "scale",
            ByteOffset | QuadOffset => "offset",
            Absolute => "address",
            Relative => "distance",
            HintedBranch => "distance to the branch",
            StopCode => "stop code",
            _ => "immediate",
        }
    }

    fn range(self) -> RangeInclusive<i32> {
        use Operand::*;
        match self {
            Rt | RtIn | RtInOut | RtUnused | Ra | RaUnused | Rb | RbUnused | Rc => 0..=127,
            ChannelNumber | SpecialRegister | Unsigned7 | ScaleToFloat | ScaleToInteger => 0..=127,
            Modular7 | ByteOffset => i32::MIN..=i32::MAX,
            Signed7 => -64..=63,
            Signed10 => -512..=511,
            Signed16 => -0x8000..=0x7fff,
            Bits16 => -0x8000..=0xffff,
            Unsigned18 => 0..=0x3ffff,
            QuadOffset => -0x2000..=0x1fff,
            Absolute => -0x20000..=0x3ffff,
            // Addresses wrap, so 16 bits of words reach all of local store in either direction.
            Relative => -0x40000..=0x3ffff,
            HintedBranch => -0x400..=0x3ff,
            StopCode => 0..=0x3fff,
        }
    }

    /// The bits that `value` contributes to a word of `op`.
    pub(crate) fn place(self, op: Op, value: i64) -> Result<u32, EncodeError> {
        use Operand::*;
        let range = self.range();
        let Some(value) = i32::try_from(value).ok().filter(|value| range.contains(value)) else {
            return Err(EncodeError::OutOfRange { op, operand: self, value, range });
        };
        let field = |value: i32, shift: u32, bits: u32| (value as u32 & ((1 << bits) - 1)) << shift;
        let format = op.spec().format;
        Ok(match self {
            Rt if format == Format::Rrr => field(value, 21, 7),
            Rt | RtIn | RtInOut | RtUnused | Rc => field(value, 0, 7),
            Ra | RaUnused | ChannelNumber | SpecialRegister => field(value, 7, 7),
            Rb | RbUnused | Signed7 | Unsigned7 | Modular7 | ByteOffset => field(value, 14, 7),
            ScaleToFloat => field(155 - value, 14, 8),
            ScaleToInteger => field(173 - value, 14, 8),
            Signed10 => field(value, 14, 10),
            QuadOffset => field(value >> 4, 14, 10),
            Signed16 | Bits16 => field(value, 7, 16),
            Absolute | Relative => field(value >> 2, 7, 16),
            Unsigned18 => field(value, 7, 18),
            HintedBranch => {
                field(value >> 2, 0, 7) | field(value >> 9, if format == Format::Ri18 { 23 } else { 14 }, 2)
            }
            StopCode => field(value, 0, 14),
        })
    }
}
