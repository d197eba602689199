//! Which bits of each value are certainly zero or one. An instruction whose bits are all known is a constant.

use spe_isa::internal::lanes::{compare, map, zip};
use spe_isa::{LS_SIZE, Op, Quad};

use crate::ir::Symbols;
use crate::machine::{
    ANY, Cfg, Constant, Control, Function, Immediate, Kind, Label, ONES, Value, ZERO, splat,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Known {
    pub zeros: u128,
    pub ones: u128,
}

pub(super) fn words(bits: u128) -> [u32; 4] {
    Quad::from_bits(bits).words()
}

pub(super) fn from_words(words: [u32; 4]) -> u128 {
    Quad::from_words(words).bits()
}

impl Known {
    fn exactly(bits: u128) -> Known {
        Known { zeros: !bits, ones: bits }
    }

    fn zeros(zeros: u128) -> Known {
        Known { zeros, ones: 0 }
    }

    pub(super) fn value(self) -> Option<u128> {
        (self.zeros | self.ones == u128::MAX).then_some(self.ones)
    }

    /// These bits of the first word, if all are known.
    pub(super) fn preferred(self, mask: u32) -> Option<u32> {
        (words(self.zeros | self.ones)[0] & mask == mask).then_some(words(self.ones)[0] & mask)
    }

    fn not(self) -> Known {
        Known { zeros: self.ones, ones: self.zeros }
    }

    fn and(self, other: Known) -> Known {
        Known { zeros: self.zeros | other.zeros, ones: self.ones & other.ones }
    }

    fn or(self, other: Known) -> Known {
        self.not().and(other.not()).not()
    }

    /// What holds for both.
    fn either(self, other: Known) -> Known {
        Known { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    /// Applies `word` to the zeros and ones of each word of two values.
    fn by_words(self, other: Known, word: impl Fn([u32; 2], [u32; 2]) -> [u32; 2]) -> Known {
        let [a, b] = [self, other].map(|known| [words(known.zeros), words(known.ones)]);
        let result: [_; 4] = std::array::from_fn(|index| word(a.map(|it| it[index]), b.map(|it| it[index])));
        Known { zeros: from_words(result.map(|it| it[0])), ones: from_words(result.map(|it| it[1])) }
    }

    /// A bit of a sum is known where both inputs are, and the least and greatest sums have the same carry.
    fn add(self, other: Known, carry: u32) -> Known {
        self.by_words(other, |[a_zeros, a_ones], [b_zeros, b_ones]| {
            let least = a_ones.wrapping_add(b_ones).wrapping_add(carry);
            let greatest = (!a_zeros).wrapping_add(!b_zeros).wrapping_add(carry);
            let known = (a_zeros | a_ones) & (b_zeros | b_ones) & !(least ^ greatest);
            [!least & known, least & known]
        })
    }

    fn multiply(self, other: Known) -> Known {
        self.by_words(other, |[a_zeros, a_ones], [b_zeros, b_ones]| {
            if a_zeros | a_ones == u32::MAX && b_zeros | b_ones == u32::MAX {
                return [!a_ones.wrapping_mul(b_ones), a_ones.wrapping_mul(b_ones)];
            }
            let above = (!a_zeros)
                .checked_mul(!b_zeros)
                .map_or(0, |greatest| !u32::MAX.unbounded_shr(greatest.leading_zeros()));
            [above | !u32::MAX.unbounded_shl(a_zeros.trailing_ones() + b_zeros.trailing_ones()), 0]
        })
    }

    fn shift(self, op: Op, count: Known) -> Known {
        self.by_words(count, |[zeros, ones], [count_zeros, count]| match op {
            _ if (count_zeros | count) & 63 != 63 => [0, 0],
            Op::Shl => [!(!zeros).unbounded_shl(count & 63), ones.unbounded_shl(count & 63)],
            Op::Rotm => [
                !(!zeros).unbounded_shr(count.wrapping_neg() & 63),
                ones.unbounded_shr(count.wrapping_neg() & 63),
            ],
            _ => [zeros, ones].map(|bits| (bits as i32).unbounded_shr(count.wrapping_neg() & 63) as u32),
        })
    }

    fn half(self, is_upper: bool) -> Known {
        let count = Known::exactly(splat(4, if is_upper { 48 } else { 0 }));
        self.shift(Op::Rotm, count).and(Known::exactly(splat(4, 0xffff)))
    }

    fn permute(control: Control, sources: &[Known]) -> Known {
        let byte = |choice: u8| match choice {
            ZERO => [0xff, 0],
            ONES => [0, 0xff],
            ANY => [0, 0],
            _ => {
                let source = sources[usize::from(choice / 16)];
                [source.zeros, source.ones].map(|bits| bits.to_be_bytes()[usize::from(choice % 16)])
            }
        };
        let bytes = control.map(byte);
        Known {
            zeros: u128::from_be_bytes(bytes.map(|it| it[0])),
            ones: u128::from_be_bytes(bytes.map(|it| it[1])),
        }
    }

    /// What is known of the result of an instruction that has no effect.
    pub(super) fn of(kind: Kind, arguments: &[Known]) -> Known {
        let (op, immediate) = match (kind, arguments) {
            (Kind::Op(op, Immediate::Number(immediate)), _) => (op, immediate),
            (Kind::Permute(control), _) => return Known::permute(control, arguments),
            (Kind::Multiply, &[a, b]) => return a.multiply(b),
            (Kind::Aligned(alignment), _) => return Known::zeros(u128::from(alignment - 1) << 96),
            _ => return Known::default(),
        };
        match (op, arguments) {
            (Op::And, &[a, b]) => a.and(b),
            (Op::Andc, &[a, b]) => a.and(b.not()),
            (Op::Or, &[a, b]) => a.or(b),
            (Op::Xor, &[a, b]) => a.and(b.not()).or(a.not().and(b)),
            (Op::Selb, &[a, b, mask]) => a.and(mask.not()).or(b.and(mask)).or_else(a.either(b)),
            (Op::A, &[a, b]) => a.add(b, 0),
            (Op::Sf, &[a, b]) => b.add(a.not(), 1),
            (Op::Shl | Op::Rotm | Op::Rotma, &[a, count]) => a.shift(op, count),
            (Op::Mpyu | Op::Mpyhhu, &[a, b]) => a.half(op == Op::Mpyhhu).multiply(b.half(op == Op::Mpyhhu)),
            (Op::Mpyh, &[a, b]) => {
                a.half(true).multiply(b.half(false)).shift(Op::Shl, Known::exactly(splat(4, 16)))
            }
            (Op::Xshw, &[a]) => {
                a.shift(Op::Shl, Known::exactly(splat(4, 16))).shift(Op::Rotma, Known::exactly(splat(4, 48)))
            }
            (Op::Clz, _) => Known::zeros(!splat(4, 63)),
            (Op::Gb, _) => Known::zeros(!(0xf << 96)),
            (Op::Gbh, _) => Known::zeros(!(0xff << 96)),
            (Op::Gbb, _) => Known::zeros(!(0xffff << 96)),
            (Op::Fsmbi, []) => Known::exactly(byte_mask(immediate as u32)),
            (Op::Fsmb, &[a]) => {
                a.preferred(0xffff).map_or(Known::default(), |bits| Known::exactly(byte_mask(bits)))
            }
            (Op::Cbd | Op::Chd | Op::Cwd | Op::Cdd, &[a]) => {
                let size = [Op::Cbd, Op::Chd, Op::Cwd, Op::Cdd]
                    .iter()
                    .position(|&it| it == op)
                    .map_or(1, |log| 1 << log);
                let control =
                    a.preferred(15).map(|low| insertion_control(size, low.wrapping_add_signed(immediate)));
                control.map_or(Known::default(), |control| Known::exactly(u128::from_be_bytes(control)))
            }
            (_, &[a, b]) => {
                let result = a
                    .value()
                    .zip(b.value())
                    .and_then(|(a, b)| evaluate(op, Quad::from_bits(a), Quad::from_bits(b)));
                result.map_or(Known::default(), |quad| Known::exactly(quad.bits()))
            }
            _ => Known::default(),
        }
    }

    /// Adds facts that were found in another way.
    fn or_else(self, other: Known) -> Known {
        Known { zeros: self.zeros | other.zeros, ones: self.ones | other.ones }
    }
}

/// The other operations that the legaliser often applies to two constants.
fn evaluate(op: Op, a: Quad, b: Quad) -> Option<Quad> {
    Some(match op {
        Op::Ah => zip(a, b, u16::wrapping_add),
        Op::Sfh => zip(b, a, u16::wrapping_sub),
        Op::Ceq => compare(a, b, |a: u32, b| a == b),
        Op::Cgt => compare(a, b, |a: i32, b| a > b),
        Op::Clgt => compare(a, b, |a: u32, b| a > b),
        Op::Cg => map(compare(a, b, |a: u32, b| a.checked_add(b).is_none()), |mask: u32| mask & 1),
        _ => return None,
    })
}

/// The result of `fsmb`.
pub(super) fn byte_mask(bits: u32) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|index| if bits << index & 0x8000 != 0 { 0xff } else { 0 }))
}

/// The result of `cbd` and its kind, which inserts a scalar of `size` bytes at an address.
pub(super) fn insertion_control(size: u32, address: u32) -> Control {
    let start = address % 16 / size * size;
    std::array::from_fn(|index| match (index as u32).checked_sub(start).filter(|&offset| offset < size) {
        Some(offset) => (4u32.saturating_sub(size) + offset) as u8,
        None => 16 + index as u8,
    })
}

/// What is known of each value of a function.
pub(super) struct KnownBits<'a> {
    symbols: &'a Symbols,
    values: Vec<Option<Known>>,
}

impl<'a> KnownBits<'a> {
    /// Starts from the hope that each block parameter is as its first argument is, and weakens that until it holds.
    pub(super) fn new(function: &Function, cfg: &Cfg, symbols: &'a Symbols) -> KnownBits<'a> {
        let mut known = KnownBits { symbols, values: vec![None; function.value_count()] };
        for pass in 0.. {
            let mut has_changed = false;
            for &id in &cfg.order {
                let block = &function.blocks[id];
                for inst in block.code.iter().filter(|inst| inst.is_movable()) {
                    let result = known.compute(function, inst.kind, &inst.arguments);
                    inst.result.into_iter().for_each(|value| known.set(value, result));
                }
                for edge in block.end.edges() {
                    for (&parameter, &argument) in
                        function.blocks[edge.target].parameters.iter().zip(&edge.arguments)
                    {
                        let (old, new) = (known.values[parameter.index()], known.get(function, argument));
                        let weaker = old.map_or(new, |old| widen(old, old.either(new), pass));
                        has_changed |= old != Some(weaker) && cfg.rank[edge.target] <= cfg.rank[id];
                        known.set(parameter, weaker);
                    }
                }
            }
            if !has_changed {
                break;
            }
        }
        known
    }

    pub(super) fn set(&mut self, value: Value, known: Known) {
        self.values.resize(self.values.len().max(value.index() + 1), None);
        self.values[value.index()] = Some(known);
    }

    pub(super) fn compute(&self, function: &Function, kind: Kind, arguments: &[Value]) -> Known {
        Known::of(
            kind,
            &arguments.iter().map(|&it| self.get(function, it)).collect::<smallvec::SmallVec<[_; 3]>>(),
        )
    }

    pub(super) fn get(&self, function: &Function, value: Value) -> Known {
        let address = |alignment: u32, offset: i32, above: u32| {
            let low = alignment - 1;
            Known {
                zeros: u128::from(!offset as u32 & low | above) << 96,
                ones: u128::from(offset as u32 & low) << 96,
            }
        };
        match function.constant(value) {
            Some(Constant::Bits(bits)) => Known::exactly(bits),
            Some(Constant::Address(Label::Symbol(symbol), offset)) => {
                address(self.symbols[symbol].alignment, offset, !(LS_SIZE - 1))
            }
            Some(Constant::Address(_, offset) | Constant::Frame(_, offset)) => address(16, offset, 0),
            _ => self.values.get(value.index()).copied().flatten().unwrap_or_default(),
        }
    }
}

/// A counter would lose one known bit in each pass. So after the first, a word forgets all above the lowest lost.
fn widen(old: Known, new: Known, pass: u32) -> Known {
    if pass == 0 {
        return new;
    }
    let kept = words(old.zeros ^ new.zeros | old.ones ^ new.ones)
        .map(|lost| !u32::MAX.unbounded_shl(lost.trailing_zeros()));
    Known { zeros: new.zeros & from_words(kept), ones: new.ones & from_words(kept) }
}
