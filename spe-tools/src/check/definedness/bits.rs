//! Arithmetic on numbers of which some bits are unknown. Each function gives the unknown bits of a result.

/// A quadword or one lane of it.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    pub(super) value: u128,
    pub(super) undefined: u128,
}

impl Bits {
    pub(super) const fn constant(value: u128) -> Bits {
        Bits { value, undefined: 0 }
    }

    /// The least number that it may be: the bits that are surely 1.
    pub(super) fn min(self) -> u128 {
        self.value & !self.undefined
    }

    /// The greatest number that it may be: the bits that may be 1.
    pub(super) fn max(self) -> u128 {
        self.value | self.undefined
    }

    /// The `width` bits from bit `shift` upward.
    pub(super) fn field(self, shift: u32, width: u32) -> Bits {
        Bits { value: self.value >> shift & ones(width), undefined: self.undefined >> shift & ones(width) }
    }

    pub(super) fn flipped(self, mask: u128) -> Bits {
        Bits { value: self.value ^ mask, ..self }
    }
}

/// A mask of the low `width` bits.
pub(super) fn ones(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

/// `lane`, repeated in every lane of `width` bits.
pub(super) fn splat(lane: u128, width: u32) -> u128 {
    (lane & ones(width)) * (u128::MAX / ones(width))
}

/// All bits if any of `bits` is set, and otherwise none.
pub(super) fn any(bits: u128) -> u128 {
    if bits == 0 { 0 } else { u128::MAX }
}

/// The lowest set bit and all above it, which are those that a carry from it can reach.
pub(super) fn upward(bits: u128) -> u128 {
    bits | bits.wrapping_neg()
}

/// Applies `rule` to each lane of `width` bits in which an operand has undefined bits.
pub(super) fn lanewise<const N: usize>(
    width: u32,
    operands: [Bits; N],
    rule: impl Fn([Bits; N]) -> u128,
) -> u128 {
    let (mask, mut result) = (ones(width), 0);
    let mut left = operands.iter().fold(0, |all, operand| all | operand.undefined);
    while left != 0 {
        let shift = left.trailing_zeros() / width * width;
        result |= (rule(operands.map(|operand| operand.field(shift, width))) & mask) << shift;
        left &= !(mask << shift);
    }
    result
}

/// For a number that is only known to lie between `low` and `high`.
pub(super) fn between(low: u32, high: u32) -> u128 {
    u32::MAX.unbounded_shr((low ^ high).leading_zeros()).into()
}

/// For `a + b + carry`, with the carry out of a lane above it. A carry is certain if it is the same for the least
/// and the greatest operands.
pub(super) fn sum(a: Bits, b: Bits, carry: Bits) -> u128 {
    a.undefined | b.undefined | (a.min() + b.min() + carry.min()) ^ (a.max() + b.max() + carry.max())
}

pub(super) fn product(a: Bits, b: Bits) -> u128 {
    upward(a.undefined).unbounded_shl(b.max().trailing_zeros())
        | upward(b.undefined).unbounded_shl(a.max().trailing_zeros())
}

/// For `a == b`, which is certain if two defined bits differ.
pub(super) fn equal(a: Bits, b: Bits) -> u128 {
    let undefined = a.undefined | b.undefined;
    any(undefined) & !any((a.value ^ b.value) & !undefined)
}

/// For the unsigned `a > b`.
pub(super) fn greater(a: Bits, b: Bits) -> u128 {
    any(((a.min() > b.max()) != (a.max() > b.min())).into())
}

/// `bits`, a number of `width` bits, with its top bit copied into all above it.
pub(super) fn sign_extended(bits: u128, width: u32) -> u128 {
    ((bits << (128 - width)) as i128 >> (128 - width)) as u128
}
