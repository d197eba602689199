//! Operations that move lanes, and casts between vectors of different shapes.

use spe_isa::Op;

use super::Legaliser;
use super::lanes::{Lanes, natural_width};
use crate::ir::{Relation, Sign, Type};
use crate::machine::Byte;

impl Legaliser<'_> {
    /// A vector whose lane `i` is the lane that `source(i)` names.
    fn pick(&self, of: Type, width: u32, source: impl Fn(u32) -> Option<(Lanes, u32)>) -> Lanes {
        self.gather(of, width, |lane, byte| match source(lane) {
            Some((from, lane)) if lane < from.of.count => {
                self.element_byte(from, lane, byte, width, Byte::Any)
            }
            _ => Byte::Any,
        })
    }

    pub(super) fn lane(&self, vector: Lanes, lane: u32) -> Lanes {
        let of = vector.of.with_count(1);
        self.pick(of, natural_width(of), |_| Some((vector, lane)))
    }

    /// Makes a vector from the scalar that `compute` gives for each lane.
    pub(super) fn for_each_lane(&self, of: Type, compute: impl Fn(u32) -> Lanes) -> Lanes {
        let scalars: Vec<_> = (0..of.count).map(compute).collect();
        self.pick(of, natural_width(of), |lane| Some((scalars[lane as usize], 0)))
    }

    pub(super) fn broadcast(&self, scalar: Lanes, count: u32) -> Lanes {
        self.shuffle(scalar, scalar, &vec![Some(0); count as usize])
    }

    pub(super) fn shuffle(&self, a: Lanes, b: Lanes, picks: &[Option<u32>]) -> Lanes {
        let of = a.of.with_count(picks.len() as u32);
        let source = |pick: u32| if pick < a.of.count { (a, pick) } else { (b, pick - a.of.count) };
        self.pick(of, natural_width(of), |lane| picks[lane as usize].map(source))
    }

    fn constant_index(&self, index: Lanes) -> Option<u32> {
        self.uniform_constant(index).map(|index| index.try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn extract(&self, vector: Lanes, index: Lanes) -> Lanes {
        if let Some(index) = self.constant_index(index) {
            return self.lane(vector, index);
        }
        let index = self.resize(index, 32, Sign::Unsigned);
        if vector.bytes() > 16 {
            let choose = |other, lane: u32| {
                self.select(self.equals(index, lane.into()), self.lane(vector, lane), other)
            };
            return (1..vector.of.count).fold(self.lane(vector, 0), choose);
        }
        // The rotation brings the lane to the right of the preferred slot.
        let (of, width) = (vector.of.with_count(1), vector.width.max(4));
        let offset = self.shift_left(index, vector.width.ilog2());
        let count = self.subtract(offset, self.number_like(offset, (width - vector.width).into()));
        let lane = self
            .lanes(of, width, |_| self.build.op(Op::Rotqby, &[self.register(vector), self.register(count)]));
        if of.is_bool() { self.mask_of_low_bit(self.with_width(lane.as_type(Type::int(8)), 4)) } else { lane }
    }

    pub(super) fn insert(&self, vector: Lanes, element: Lanes, index: Lanes) -> Lanes {
        if let Some(index) = self.constant_index(index) {
            let source = |lane| Some(if lane == index { (element, 0) } else { (vector, lane) });
            return self.pick(vector.of, vector.width, source);
        }
        let (index, count) = (self.resize(index, 32, Sign::Unsigned), vector.of.count);
        let control = [(1, Op::Cbd), (2, Op::Chd), (4, Op::Cwd), (8, Op::Cdd)]
            .into_iter()
            .find(|it| it.0 == vector.width);
        if let Some((width, op)) = control.filter(|_| vector.bytes() <= 16 && !vector.of.is_bool()) {
            let control = self.build.op(op, &[self.register(self.shift_left(index, width.ilog2()))]);
            return self
                .map([vector], |[old]| self.build.op(Op::Shufb, &[self.register(element), old, control]));
        }
        let numbers: Vec<_> = (0..count).flat_map(u32::to_be_bytes).collect();
        let numbers = self.constant(Type::WORD.with_count(count), &numbers);
        let is_chosen = self.compare(Relation::EQUAL, Sign::Unsigned, numbers, self.broadcast(index, count));
        self.select(is_chosen, self.broadcast(element, count), vector)
    }

    /// A byte of a value as it lies in memory. Its elements must be whole bytes.
    pub(super) fn stored_byte(&self, lanes: Lanes, offset: u32) -> Byte {
        let size = lanes.of.bits() / 8;
        self.byte(lanes, offset / size, size - 1 - offset % size)
    }

    /// The value whose byte at each offset in memory is `source(offset)`. Its elements must be whole bytes.
    pub(super) fn with_stored_bytes(&self, of: Type, source: impl Fn(u32) -> Byte) -> Lanes {
        let size = of.bits() / 8;
        self.gather(of, natural_width(of), |lane, byte| match (size - 1).checked_sub(byte) {
            Some(offset) => source(lane * size + offset),
            None => Byte::Any,
        })
    }

    /// LLVM's `bitcast`. The first lane holds the most significant bits.
    pub(super) fn reinterpret(&self, lanes: Lanes, to: Type) -> Lanes {
        let (from, total) = (lanes.of, to.bits() * to.count);
        if from.count == to.count {
            lanes.as_type(to)
        } else if from.bits().is_multiple_of(8) && to.bits().is_multiple_of(8) {
            self.with_stored_bytes(to, |offset| self.stored_byte(lanes, offset))
        } else if from.count == 1 {
            self.for_each_lane(to, |lane| {
                let shifted = self.shift_right(lanes.as_integer(), to.bits() * (to.count - 1 - lane));
                self.resize(shifted, to.bits(), Sign::Unsigned).as_type(to.with_count(1))
            })
        } else if from.is_bool() && from.count <= 16 {
            let masks = self.natural(lanes);
            let op = [Op::Gbb, Op::Gbh, Op::Gb][masks.width.ilog2() as usize];
            let gathered = self.word_in(self.build.op(op, &[self.register(masks)]));
            let whole =
                self.resize(self.shift_right(gathered, 16 / masks.width - from.count), total, Sign::Unsigned);
            self.reinterpret(whole, to)
        } else {
            let place = |lane| {
                let element = self.resize(self.lane(lanes, lane).as_integer(), total, Sign::Unsigned);
                self.shift_left(element, from.bits() * (from.count - 1 - lane))
            };
            self.reinterpret((1..from.count).fold(place(0), |whole, lane| self.or(whole, place(lane))), to)
        }
    }

    /// Combines all the lanes by halves, with an operation whose order does not matter.
    pub(super) fn reduce(&self, vector: Lanes, combine: &dyn Fn(Lanes, Lanes) -> Lanes) -> Lanes {
        let (count, half) = (vector.of.count, vector.of.count / 2);
        if count == 1 {
            return vector;
        }
        let part =
            |start: u32| self.shuffle(vector, vector, &(start..start + half).map(Some).collect::<Vec<_>>());
        let even = self.reduce(combine(part(0), part(half)), combine);
        if count.is_multiple_of(2) { even } else { combine(even, self.lane(vector, count - 1)) }
    }
}
