//! Scalar forms of the SPU's idioms for loading and storing one element of a quadword.

use super::Scalariser;
use crate::cpu::jit::ir::permute::ZERO;
use crate::cpu::jit::ir::{Inst, Op, Scalar, Table, Value};
use crate::cpu::spu::QUAD_MASK;

impl Scalariser<'_> {
    /// The word whose bytes, lowest first, are the `wanted` ones of a shuffle's sources, if they are a
    /// field of a load or of a preferred slot.
    pub(super) fn field(&mut self, at: Value, sources: [Value; 2], wanted: &[u8]) -> Option<Value> {
        let count = wanted.iter().rposition(|&from| from != ZERO).map_or(0, |last| last + 1);
        let Some(&lowest) = wanted[..count].first() else { return Some(self.func.word(0)) };
        if !wanted[..count].iter().all(|&from| from != ZERO && from >> 4 == lowest >> 4) {
            return None;
        }
        let mut source = sources[usize::from(lowest >> 4)];
        let mut bytes: Vec<u8> = wanted[..count].iter().map(|from| from & 15).collect();
        if let Some(raw) = self.func.as_reversed(source) {
            source = raw;
            bytes.iter_mut().for_each(|byte| *byte = 15 - *byte);
        }
        if let Inst { op: Op::Load { offset }, args: [base, ..] } = self.func[source] {
            let is_field =
                self.may_reload && count != 3 && bytes.windows(2).all(|pair| pair[0] == pair[1] + 1);
            let field = Op::LoadField { offset, at: bytes[count - 1], bytes: count as u8 };
            return is_field.then(|| self.insert(source, field, &[base]));
        }
        if bytes[0] < 12 || !bytes.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            return None;
        }
        let (skipped, kept) = (8 * u32::from(bytes[0] - 12), 8 * count as u32);
        let word = self.word(source, skipped + kept, at);
        let word = self.scalar_imm(at, Scalar::Shr, word, skipped);
        Some(if count < wanted.len() {
            self.scalar_imm(at, Scalar::And, word, (1 << kept) - 1)
        } else {
            word
        })
    }

    /// The scalar form of a load followed by `rotqby`.
    pub(super) fn rotated_load(&mut self, at: Value, bits: u32) -> Option<Value> {
        let [load, control, _] = self.func[at].args;
        let [count, ..] =
            self.func.match_op(control, Op::Lookup(Table::RotateLoaded)).filter(|_| self.may_reload)?;
        let Inst { op: Op::Load { offset }, args: [base, ..] } = self.func[load] else { return None };
        let bytes = bits as u8 / 8;
        let skipped = u32::from(4 - bytes);
        if self.same_low_bits((base, offset), (count, skipped)) {
            return Some(self.insert(load, Op::LoadElement { offset, bytes }, &[base]));
        }
        // A program that loads a smaller element than is demanded here would often take the unaligned path.
        let distance = self.low_distance((base, offset), (count, skipped));
        let is_aligned = distance.is_none_or(|distance| distance.is_multiple_of(bytes.into()));
        (is_aligned && self.sees_same_memory(load, at)).then(|| {
            let address = self.element_address(at, (base, offset), (count, skipped), 15);
            self.insert(at, Op::LoadElement { offset: 0, bytes }, &[address])
        })
    }

    /// Replaces a load, an insertion and a store by a store of the element, if the quadword has no other use.
    pub(super) fn narrow_store(&mut self, store: Value, use_counts: &[u32]) -> Option<()> {
        let Inst { op: Op::Store { offset }, args: [base, merged, _] } = self.func[store] else {
            return None;
        };
        let [old, new, mask] =
            self.func.match_op(merged, Op::BlendBytes).filter(|_| use_counts[merged.index()] == 1)?;
        let Inst { op: Op::Lookup(Table::ElementMask(bytes @ ..=4)), args: [index, ..] } = self.func[mask]
        else {
            return None;
        };
        let [loaded_from, ..] = self.func.match_op(old, Op::Load { offset })?;
        if self.func.resolve(loaded_from) != self.func.resolve(base) || !self.sees_same_memory(old, store) {
            return None;
        }
        let element = match self.func.as_vector(new) {
            Some(quad) => self.func.word((quad.bits() as u32).swap_bytes()),
            None => {
                let (sources, mut map) = self.func.as_permute(new)?;
                map[..bytes.into()].reverse();
                self.field(store, sources, &map[..bytes.into()])?
            }
        };
        let (address, offset) = match self.same_low_bits((base, offset), (index, 0)) {
            true => (base, offset),
            false => (self.element_address(store, (base, offset), (index, 0), 16 - u32::from(bytes)), 0),
        };
        self.narrowed.push((store, self.func[store], old));
        self.func[store] = Inst::new(Op::StoreElement { offset, bytes }, &[address, element]);
        Some(())
    }

    /// Undoes [`Self::narrow_store`] where the quadword is still loaded whole: the host cannot forward a
    /// narrow store to such a load, which would stall the next iteration of a loop.
    pub(super) fn keep_wide_stores(&mut self) {
        if !self.narrowed.is_empty() {
            let needed = crate::cpu::jit::opt::dead_code::needed(self.func);
            let is_loaded_whole = |&&(store, _, old): &&(Value, Inst, Value)| {
                needed[old.index()] || self.has_load_beside(store, &needed)
            };
            let widened: Vec<_> = self.narrowed.iter().filter(is_loaded_whole).copied().collect();
            for (store, mut original, _) in widened {
                original.args = original.args.map(|arg| self.func.resolve(arg));
                self.func[store] = original;
            }
        }
    }

    /// Whether the block of `store` loads a vector from less than a quadword away, as it does to set a bit field of
    /// the same structure.
    fn has_load_beside(&self, store: Value, needed: &[bool]) -> bool {
        let address = |access: Value| {
            let mut inst = self.func[access];
            let (mut base, mut offset) = (inst.args[0], inst.op.offset_mut().map_or(0, |offset| *offset));
            while let Some([inner, addend, _]) = self.func.match_op(base, Op::Scalar(Scalar::Add))
                && let Some(addend) = self.func.as_word(addend)
            {
                (base, offset) = (inner, offset.wrapping_add(addend));
            }
            (base, offset)
        };
        let (base, offset) = address(store);
        let block = &self.func.blocks[self.defining_blocks[store.index()]];
        let loads = block
            .insts
            .iter()
            .filter(|&&value| needed[value.index()] && matches!(self.func[value].op, Op::Load { .. }));
        loads.map(|&load| address(load)).any(|(other, at)| other == base && at.abs_diff(offset) < 16)
    }

    /// Gives the guard that follows each narrowed store that store's own address, which then serves both.
    pub(super) fn guard_element_stores(&mut self) {
        for id in 0..self.func.blocks.len() {
            let mut last_store = None;
            for value in self.func.blocks[id].insts.clone() {
                let Inst { op, args: [address, ..] } = self.func[value];
                match (op, last_store) {
                    (Op::StoreElement { offset, .. }, _) => last_store = Some((address, offset)),
                    (Op::GuardStore { exit, .. }, Some((address, offset))) => {
                        self.func[value] = Inst::new(Op::GuardStore { offset, exit }, &[address]);
                        last_store = None;
                    }
                    (Op::Store { .. }, _) => last_store = None,
                    _ => {}
                }
            }
        }
    }

    fn sees_same_memory(&self, one: Value, other: Value) -> bool {
        self.memory_versions[one.index()] == self.memory_versions[other.index()]
    }

    /// Whether two sums of a word and a constant are sure to agree in their low four bits.
    fn same_low_bits(&self, one: (Value, u32), other: (Value, u32)) -> bool {
        self.low_distance(one, other) == Some(0)
    }

    /// The low four bits of the difference between two sums of a word and a constant, if they are known.
    fn low_distance(&self, one: (Value, u32), other: (Value, u32)) -> Option<u32> {
        let [one, other] = [one, other].map(|(word, constant)| {
            let (base, more) = self.func.split_constant(word);
            (base, constant.wrapping_add(more))
        });
        (one.0 == other.0).then(|| other.1.wrapping_sub(one.1) & 15)
    }

    /// The wrapped address with the quadword of one sum, and the `low_bits` of another.
    fn element_address(
        &mut self,
        at: Value,
        quadword: (Value, u32),
        byte: (Value, u32),
        low_bits: u32,
    ) -> Value {
        let [quadword, byte] = [(quadword, QUAD_MASK), (byte, low_bits)].map(|((word, constant), mask)| {
            let (word, more) = self.func.split_constant(word);
            let term = constant.wrapping_add(more) & (mask | 15);
            let sum = self.scalar_imm(at, Scalar::Add, word, term);
            self.scalar_imm(at, Scalar::And, sum, mask)
        });
        self.scalar(at, Scalar::Or, quadword, byte)
    }
}
