//! Integer arithmetic on every lane of a register, for lanes of 1 to 16 bytes.

use spe_isa::Op;

use crate::ir::Sign;
use crate::machine::{Builder, Byte, Kind, Value, splat};

impl Builder<'_> {
    /// Joins the upper bytes of one register's halfwords and the lower bytes of another's.
    fn join_bytes(&self, upper: Value, lower: Value) -> Value {
        self.gather(|index| Byte::Of(if index % 2 == 0 { upper } else { lower }, index))
    }

    fn upper_bytes(&self, value: Value) -> Value {
        self.op(Op::And, &[value, self.bits(splat(2, 0xff00))])
    }

    /// Moves each lane `count` bytes towards its top, or down if that is negative, and fills the rest.
    fn move_within_lanes(&self, width: u32, value: Value, count: i32, fill: Byte) -> Value {
        self.gather(|index| match (index % width).checked_add_signed(count).filter(|&place| place < width) {
            Some(place) => Byte::Of(value, index / width * width + place),
            None => fill,
        })
    }

    /// Fills each lane with its first word.
    fn spread_first_word(&self, width: u32, value: Value) -> Value {
        self.gather(|index| Byte::Of(value, index / width * width + index % 4))
    }

    pub(crate) fn add(&self, width: u32, a: Value, b: Value) -> Value {
        match width {
            1 => self.join_bytes(self.op(Op::Ah, &[self.upper_bytes(a), b]), self.op(Op::Ah, &[a, b])),
            2 => self.op(Op::Ah, &[a, b]),
            4 => self.op(Op::A, &[a, b]),
            8 => {
                self.op(Op::Addx, &[self.move_within_lanes(8, self.op(Op::Cg, &[a, b]), 4, Byte::Zero), a, b])
            }
            _ => {
                // Each pass carries one word further.
                let (sum, carries) = (0..3).fold((a, b), |(a, b), _| {
                    (
                        self.op(Op::A, &[a, b]),
                        self.move_within_lanes(16, self.op(Op::Cg, &[a, b]), 4, Byte::Zero),
                    )
                });
                self.op(Op::A, &[sum, carries])
            }
        }
    }

    pub(crate) fn subtract(&self, width: u32, a: Value, b: Value) -> Value {
        match width {
            1 => self.join_bytes(self.op(Op::Sfh, &[self.upper_bytes(b), a]), self.op(Op::Sfh, &[b, a])),
            2 => self.op(Op::Sfh, &[b, a]),
            4 => self.op(Op::Sf, &[b, a]),
            8 => {
                self.op(Op::Sfx, &[self.move_within_lanes(8, self.op(Op::Bg, &[b, a]), 4, Byte::Ones), b, a])
            }
            _ => self.not(self.add(16, self.not(a), b)),
        }
    }

    /// For lanes of up to 8 bytes.
    pub(crate) fn multiply(&self, width: u32, a: Value, b: Value) -> Value {
        match width {
            1 => {
                let upper =
                    self.multiply(2, self.move_within_lanes(2, a, -1, Byte::Any), self.upper_bytes(b));
                self.join_bytes(upper, self.multiply(2, a, b))
            }
            2 => {
                let (upper, lower) = (self.op(Op::Mpyhhu, &[a, b]), self.op(Op::Mpyu, &[a, b]));
                self.gather(
                    |index| if index % 4 < 2 { Byte::Of(upper, index + 2) } else { Byte::Of(lower, index) },
                )
            }
            4 => self.op(Kind::Multiply, &[a, b]),
            _ => {
                let cross = self.op(Kind::Multiply, &[a, self.gather(|index| Byte::Of(b, index ^ 4))]);
                let (high, low) = self.multiply_wide(a, b);
                let rest = self.op(Op::A, &[high, cross]);
                let upper = self.op(Op::A, &[cross, self.gather(|index| Byte::Of(rest, index | 4))]);
                self.gather(|index| Byte::Of(if index % 8 < 4 { upper } else { low }, index))
            }
        }
    }

    /// The upper and lower words of each unsigned product of words.
    fn multiply_wide(&self, a: Value, b: Value) -> (Value, Value) {
        let high = |value| self.shift_right(4, Sign::Unsigned, value, self.word(16));
        let sum = |a, b| self.op(Op::A, &[a, b]);
        let lowest = self.op(Op::Mpyu, &[a, b]);
        let first = sum(self.op(Op::Mpyu, &[high(a), b]), high(lowest));
        let second = sum(self.op(Op::Mpyu, &[a, high(b)]), self.op(Op::And, &[first, self.word(0xffff)]));
        let lower =
            self.gather(
                |index| if index % 4 < 2 { Byte::Of(second, index + 2) } else { Byte::Of(lowest, index) },
            );
        (sum(sum(self.op(Op::Mpyhhu, &[a, b]), high(first)), high(second)), lower)
    }

    /// Divides unsigned words by a constant that is no power of two, as Granlund and Montgomery do.
    pub(crate) fn divide_by(&self, a: Value, divisor: u32) -> Value {
        let shift = |value, count| self.shift_right(4, Sign::Unsigned, value, self.word(count));
        let (log, divisor) = (divisor.ilog2(), u128::from(divisor));
        let reciprocal = (1u128 << (32 + log)).div_ceil(divisor);
        if reciprocal * divisor - (1 << (32 + log)) <= 1 << log {
            return shift(self.multiply_wide(a, self.word(reciprocal as u32)).0, log);
        }
        // The reciprocal needs 33 bits, of which the top one is added apart.
        let high = self.multiply_wide(a, self.word((1u128 << (33 + log)).div_ceil(divisor) as u32)).0;
        shift(self.op(Op::A, &[shift(self.subtract(4, a, high), 1), high]), log)
    }

    /// Applies a shift of the whole quadword to each lane of 8 or 16 bytes. It takes its count in the first word.
    fn shift_each(&self, width: u32, a: Value, count: Value, shift: impl Fn(Value, Value) -> Value) -> Value {
        let lane = |lane: u32| {
            let alone =
                self.gather(|index| if index / width == lane { Byte::Of(a, index) } else { Byte::Zero });
            shift(
                alone,
                self.gather(|index| {
                    if index < 4 { Byte::Of(count, (lane + 1) * width - 4 + index) } else { Byte::Any }
                }),
            )
        };
        let lanes: Vec<_> = (0..16 / width).map(lane).collect();
        self.gather(|index| Byte::Of(lanes[(index / width) as usize], index))
    }

    pub(crate) fn shift_left(&self, width: u32, a: Value, count: Value) -> Value {
        match width {
            1 => {
                let upper = self
                    .op(Op::Shlh, &[self.upper_bytes(a), self.move_within_lanes(2, count, -1, Byte::Any)]);
                self.join_bytes(upper, self.op(Op::Shlh, &[a, count]))
            }
            2 => self.op(Op::Shlh, &[a, count]),
            4 => self.op(Op::Shl, &[a, count]),
            _ => self.shift_each(width, a, count, |a, count| {
                self.op(Op::Shlqbybi, &[self.op(Op::Shlqbi, &[a, count]), count])
            }),
        }
    }

    /// The SPU's right shifts take the negative of their count. Only lanes of up to 4 bytes may be signed.
    pub(crate) fn shift_right(&self, width: u32, sign: Sign, a: Value, count: Value) -> Value {
        let negated = |width, count| self.subtract(width, self.word(0), count);
        match (width, sign) {
            (1, _) => {
                let extended = match sign {
                    Sign::Signed => self.op(Op::Xsbh, &[a]),
                    Sign::Unsigned => self.op(Op::And, &[a, self.bits(splat(2, 0xff))]),
                };
                let upper = self.shift_right(2, sign, a, self.move_within_lanes(2, count, -1, Byte::Any));
                self.join_bytes(upper, self.shift_right(2, sign, extended, count))
            }
            (2, Sign::Unsigned) => self.op(Op::Rothm, &[a, negated(2, count)]),
            (2, Sign::Signed) => self.op(Op::Rotmah, &[a, negated(2, count)]),
            (4, Sign::Unsigned) => self.op(Op::Rotm, &[a, negated(4, count)]),
            (4, Sign::Signed) => self.op(Op::Rotma, &[a, negated(4, count)]),
            _ => self.shift_each(width, a, count, |a, count| {
                self.op(
                    Op::Rotqmbybi,
                    &[self.op(Op::Rotqmbi, &[a, negated(4, count)]), self.subtract(4, self.word(7), count)],
                )
            }),
        }
    }

    pub(crate) fn equal(&self, width: u32, a: Value, b: Value) -> Value {
        let words = || self.op(Op::Ceq, &[a, b]);
        match width {
            1 => self.op(Op::Ceqb, &[a, b]),
            2 => self.op(Op::Ceqh, &[a, b]),
            4 => words(),
            8 => {
                let words = words();
                self.spread_first_word(
                    8,
                    self.op(Op::And, &[words, self.move_within_lanes(8, words, 4, Byte::Any)]),
                )
            }
            _ => self.broadcast(self.op(Op::Ceq, &[self.op(Op::Gb, &[words()]), self.word(15)])),
        }
    }

    pub(crate) fn greater(&self, width: u32, sign: Sign, a: Value, b: Value) -> Value {
        let by_sign =
            |signed, unsigned| self.op(if sign == Sign::Signed { signed } else { unsigned }, &[a, b]);
        match width {
            1 => by_sign(Op::Cgtb, Op::Clgtb),
            2 => by_sign(Op::Cgth, Op::Clgth),
            4 => by_sign(Op::Cgt, Op::Clgt),
            8 => {
                let lower = self.move_within_lanes(8, self.op(Op::Clgt, &[a, b]), 4, Byte::Any);
                self.spread_first_word(
                    8,
                    self.op(Op::Selb, &[by_sign(Op::Cgt, Op::Clgt), lower, self.op(Op::Ceq, &[a, b])]),
                )
            }
            _ => {
                // The first word that differs sets the highest bit in one of the two gathered numbers.
                let flip = self.bits(u128::from(sign == Sign::Signed) << 127);
                let [a, b] = [a, b].map(|value| self.op(Op::Xor, &[value, flip]));
                let greater_words = |a, b| self.op(Op::Gb, &[self.op(Op::Clgt, &[a, b])]);
                self.broadcast(self.op(Op::Clgt, &[greater_words(a, b), greater_words(b, a)]))
            }
        }
    }
}
