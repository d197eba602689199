//! Twins for the ways in which the SPU picks a scalar out of a quadword.

use super::Twins;
use super::words::split_constant;
use crate::jit::ir::permute::ZERO;
use crate::jit::ir::{BlockId, Function, Inst, Op, Scalar, Table, Value};

/// Numbers the instructions so that two with one number see the same local store.
pub(super) fn memory_versions(func: &Function, predecessors: &[Vec<BlockId>]) -> Vec<u32> {
    let mut versions = vec![0; func.insts.len()];
    let mut at_end = vec![0; func.blocks.len()];
    let mut fresh = 1..;
    for (id, block) in func.blocks.iter().enumerate() {
        let mut version = match predecessors[id][..] {
            [only] if !block.is_entry => Some(at_end[only]),
            _ => fresh.next(),
        };
        for &value in &block.insts {
            versions[value.index()] = version.unwrap_or_default();
            if func[value].op.writes_memory() {
                version = fresh.next();
            }
        }
        at_end[id] = version.unwrap_or_default();
    }
    versions
}

impl Twins<'_> {
    /// The twin of a constant shuffle whose wanted bytes are a field of a load or of a preferred slot.
    pub(super) fn permuted(&mut self, at: Value, bits: u32) -> Option<Value> {
        let (sources, map) = self.func.as_permute(at)?;
        let wanted = &map[12..12 + bits as usize / 8];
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
        let word = self.scalar_with(at, Scalar::Shr, word, skipped);
        Some(if kept < bits { self.scalar_with(at, Scalar::And, word, (1 << kept) - 1) } else { word })
    }

    /// The twin of a load that `rotqby` has turned.
    pub(super) fn rotated_load(&mut self, at: Value, bits: u32) -> Option<Value> {
        let [load, control, _] = self.func[at].args;
        let [count, ..] =
            self.func.made_by(control, Op::Lookup(Table::RotateLoaded)).filter(|_| self.may_reload)?;
        let Inst { op: Op::Load { offset }, args: [base, ..] } = self.func[load] else { return None };
        let bytes = bits as u8 / 8;
        let skipped = u32::from(4 - bytes);
        if self.same_low_bits((base, offset), (count, skipped)) {
            return Some(self.insert(load, Op::LoadElement { offset, bytes }, &[base]));
        }
        (self.memory_versions[load.index()] == self.memory_versions[at.index()]).then(|| {
            let address = self.element_address(at, (base, offset), (count, skipped));
            self.insert(at, Op::LoadElement { offset: 0, bytes }, &[address])
        })
    }

    /// Whether two sums of a word and a constant are sure to agree in their low four bits.
    fn same_low_bits(&self, one: (Value, u32), other: (Value, u32)) -> bool {
        let [one, other] = [one, other].map(|(mut word, mut constant)| {
            while let (base, more @ 1..) = split_constant(self.func, word) {
                (word, constant) = (base, constant.wrapping_add(more));
            }
            (self.func.resolve(word), constant & 15)
        });
        one == other
    }

    /// The address with the quadword of one sum and the low four bits of another.
    fn element_address(&mut self, at: Value, quadword: (Value, u32), byte: (Value, u32)) -> Value {
        let [quadword, byte] = [(quadword, !15), (byte, 15)].map(|((word, constant), mask)| {
            let (word, more) = split_constant(self.func, word);
            let sum = self.scalar_with(at, Scalar::Add, word, constant.wrapping_add(more));
            self.scalar_with(at, Scalar::And, sum, mask)
        });
        self.scalar(at, Scalar::Add, quadword, byte)
    }
}
