//! The algebraic rules by which the builder simplifies lane operations.

use spe_isa::Quad;

use super::builder::Builder;
use super::permute::{ZERO, host_bytes};
use super::{Function, Lanes, Op, Shift, Value};

impl Function {
    /// If `op` makes `value` from a vector and a word in every lane, those two.
    pub(crate) fn with_splat(&self, value: Value, op: Lanes) -> Option<(Value, u32)> {
        let [vector, splat, _] = self.match_op(value, Op::Lanes(op))?;
        Some((vector, self.as_splat(splat)?))
    }

    /// Whether `value` comes from an `and` that leaves no bits outside `mask`.
    fn is_masked_by(&self, value: Value, mask: u32) -> bool {
        self.with_splat(value, Lanes::And).is_some_and(|(_, kept)| kept & !mask == 0)
    }
}

impl Builder {
    pub(super) fn simplify_lanes(&mut self, op: Lanes, a: Value, b: Value) -> Option<Value> {
        use Lanes::*;
        if let (Some(x), Some(y), Some(scalar)) =
            (self.func.as_vector(a), self.func.as_vector(b), op.scalar())
        {
            let (x, y) = (x.words(), y.words());
            return Some(
                self.func.vector(Quad::from_words(std::array::from_fn(|n| scalar.apply(x[n], y[n])))),
            );
        }
        if op == ShuffleBytes {
            let control = host_bytes(self.func.as_vector(b)?);
            return Some(self.permute(a, a, control.map(|byte| if byte >= 0x80 { ZERO } else { byte & 15 })));
        }
        match (op, self.func.as_splat(b)) {
            (Add16 | Add32 | Sub16 | Sub32 | Or | Xor, Some(0)) | (And, Some(u32::MAX)) => Some(a),
            (And | Mul32, Some(0)) => Some(b),
            (And | Or, _) if a == b => Some(a),
            (Shl32, Some(count)) => Some(self.shift(Shift::Shl32, a, count)),
            (Shr32, Some(count)) => Some(self.shift(Shift::Shr32, a, count)),
            (Sar32, Some(count)) => Some(self.shift(Shift::Sar32, a, count)),
            (And, Some(mask)) if self.func.is_masked_by(a, mask) => Some(a),
            (Rotate32, None) => {
                let (count, _) = self.func.with_splat(b, And).filter(|(_, mask)| mask & 31 == 31)?;
                Some(self.lanes(op, a, count))
            }
            (Add32, Some(term)) => {
                let (first, earlier) = self.func.with_splat(a, Add32)?;
                (earlier.wrapping_add(term) == 0).then_some(first)
            }
            (Xor, Some(bits)) => {
                let (first, earlier) = self.func.with_splat(a, Xor)?;
                Some(self.lanes_imm(Xor, first, earlier ^ bits))
            }
            (Add32, None) => self.match_multiply_32(a, b),
            // The SPU shifts right by a negated count, which its compiler has usually just negated.
            (Sub16 | Sub32, None) if self.func.as_splat(a) == Some(0) => {
                let [whole, part, _] = self.func.match_op(b, Op::Lanes(op))?;
                self.func.as_vector(whole).map(|_| self.lanes(op, part, whole))
            }
            _ => None,
        }
    }

    /// Recognises `mpyh + mpyh + mpyu`, the SPU's idiom for a 32-bit multiply.
    fn match_multiply_32(&mut self, a: Value, b: Value) -> Option<Value> {
        let func = &self.func;
        let terms = [(a, b), (b, a)].into_iter().find_map(|(sum, last)| {
            func.match_op(sum, Op::Lanes(Lanes::Add32)).map(|[x, y, _]| [x, y, last])
        })?;
        let [Some(first), Some(second), Some(third)] =
            terms.map(|term| func.match_op(term, Op::Lanes(Lanes::Mul32)))
        else {
            return None;
        };
        let is_part = |part: Value, whole: Value, mask: u32| match func.as_vector(whole) {
            Some(whole) => {
                func.as_vector(part).map(Quad::words) == Some(whole.words().map(|word| word & mask))
            }
            None if part == whole => func.is_masked_by(whole, mask),
            None => func.with_splat(part, Lanes::And) == Some((whole, mask)),
        };
        let either_way = |[x, y, _]: [Value; 3]| [(x, y), (y, x)];
        let (x, y) = [(first, second, third), (first, third, second), (second, third, first)]
            .into_iter()
            .find_map(|(high_x, high_y, low)| {
                let mut pairs = either_way(high_x)
                    .into_iter()
                    .flat_map(|one| either_way(high_y).map(|other| (one, other)));
                let ((_, y), (_, x)) = pairs.find(|&((top_x, y), (top_y, x))| {
                    is_part(top_x, x, 0xFFFF_0000)
                        && is_part(top_y, y, 0xFFFF_0000)
                        && either_way(low)
                            .iter()
                            .any(|&(p, q)| is_part(p, x, 0xFFFF) && is_part(q, y, 0xFFFF))
                })?;
                Some((x, y))
            })?;
        Some(self.lanes(Lanes::Mul32, x, y))
    }

    /// Recognises a compare of words whose mask selects between the compared values.
    pub(super) fn match_min_max(&mut self, if_clear: Value, if_set: Value, mask: Value) -> Option<Value> {
        let (func, [greater, less, _]) = (&self.func, self.func[mask].args);
        let (max, min, sign) = match func[mask].op {
            Op::Lanes(Lanes::Gt32) => (Lanes::Max32, Lanes::Min32, 1 << 31),
            Op::Lanes(Lanes::GtU32) => (Lanes::MaxU32, Lanes::MinU32, 0),
            _ => return None,
        };
        // The SPU has no "greater or equal", so a clamp compares with the constant beside its bound.
        let precedes = |low: Value, high: Value| match [low, high].map(|value| func.as_splat(value)) {
            [Some(low), Some(high)] => (low ^ sign).checked_add(1) == Some(high ^ sign),
            _ => false,
        };
        let compares = |x: Value, y: Value| {
            x == greater && (y == less || precedes(less, y)) || y == less && precedes(x, greater)
        };
        let op = if compares(if_set, if_clear) { max } else { compares(if_clear, if_set).then_some(min)? };
        Some(self.lanes(op, if_clear, if_set))
    }
}
