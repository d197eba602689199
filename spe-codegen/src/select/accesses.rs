//! Expands loads, stores and multiplications, whose best code depends on what is known of their operands.

use spe_isa::Op;

use super::known_bits::{KnownBits, byte_mask, words};
use super::residues::{Residue, Residues};
use crate::ir::{Aliasing, Symbols};
use crate::machine::{
    Builder, Byte, Cfg, Constant, Extent, Function, Kind, Label, Memory, Transfer, Value, splat,
};

pub(super) fn expand(function: &mut Function, symbols: &Symbols) {
    let cfg = Cfg::new(function);
    let residues = Residues::new(function, &cfg, KnownBits::new(function, &cfg, symbols));
    let expander = Expander { build: Builder::new(function), residues, symbols };
    let build = &expander.build;
    for &block in &cfg.order {
        let code = std::mem::take(&mut build.function().blocks[block].code);
        let mut previous = None;
        for inst in code {
            build.location.set(inst.location);
            let access = |transfer, address| expander.access(transfer, address, inst.memory.as_deref());
            let result = match (inst.kind, &inst.arguments[..]) {
                (Kind::Load(transfer), &[address]) => expander.load(&access(transfer, address)),
                (Kind::Multiply, &[a, b]) => expander.multiply(a, b),
                (Kind::Store(transfer), &[value, address]) => {
                    previous = expander.store(&access(transfer, address), value, previous);
                    continue;
                }
                _ => {
                    build.push(inst);
                    continue;
                }
            };
            build.push(build.inst(Kind::COPY, inst.result, &[result]));
        }
        let code = build.take();
        build.function().blocks[block].code = code;
    }
}

struct Expander<'a> {
    build: Builder<'a>,
    residues: Residues<'a>,
    symbols: &'a Symbols,
}

struct Access {
    /// The address is their sum.
    base: Value,
    offset: i32,
    residue: Residue,
    size: u32,
    position: u32,
    may_straddle: bool,
    /// Whether the address is a multiple of the size, which is that of a scalar.
    is_natural: bool,
    continues: bool,
    aliasing: Aliasing,
}

impl Expander<'_> {
    fn access(
        &self,
        Transfer { size, alignment, position, continues }: Transfer,
        address: Value,
        memory: Option<&Memory>,
    ) -> Access {
        let function = &mut self.build.function();
        let (base, offset) = self.residues.split(function, address);
        let known_zeros = words(self.residues.known.get(function, address).zeros)[0].trailing_ones();
        let alignment = alignment.max(1 << known_zeros.min(4));
        let residue = if alignment >= 16 {
            Residue { root: None, offset: 0 }
        } else {
            self.residues.get(function, address)
        };
        let may_straddle = if residue.root.is_none() { residue.offset + size > 16 } else { size > alignment };
        let is_natural = size.is_power_of_two() && size <= alignment.min(8);
        let aliasing = memory.map(|memory| memory.aliasing.clone()).unwrap_or_default();
        Access { base, offset, residue, size, position, may_straddle, is_natural, continues, aliasing }
    }

    fn sum(&self, value: Value, offset: i32) -> Value {
        self.build.op(Op::A, &[value, self.build.word(offset as u32)])
    }

    /// A value whose low four bits are those of the address plus `offset`.
    fn low_bits(&self, access: &Access, offset: i32) -> Value {
        let Residue { root, offset } = access.residue.plus(offset as u32);
        self.sum(root.unwrap_or_else(|| self.build.word(0)), offset as i32)
    }

    /// An address in the quadword that holds this byte of the access, and how far the access's lies above it. Where it
    /// is known how the base lies in its quadword, all accesses to one quadword get the same address.
    fn quadword(&self, access: &Access, byte: u32) -> (Value, i32) {
        let exact = access.offset.wrapping_add_unsigned(byte);
        let base = self.residues.get(&self.build.function(), access.base);
        let base = match (base.root, access.residue.root) {
            (None, _) => Some(base.offset as i32),
            (_, None) => Some((access.residue.offset as i32).wrapping_sub(access.offset) & 15),
            _ => None,
        };
        let offset = base.map_or(exact, |base| base.wrapping_add(exact) & !15);
        (self.sum(access.base, offset), access.offset.wrapping_sub(offset))
    }

    fn memory(&self, access: &Access, start: i32) -> Memory {
        let is_whole = access.size == 16 && !access.may_straddle;
        Memory::new(
            access.aliasing.clone(),
            if is_whole { Extent::Whole } else { Extent::Bytes { start, size: access.size } },
        )
    }

    fn load_quadword(&self, address: Value, memory: Memory) -> Value {
        let result = self.build.new_value();
        self.build.push(self.build.inst(Op::Lqd, Some(result), &[address]).reaching(memory));
        result
    }

    fn load(&self, access: &Access) -> Value {
        let build = &self.build;
        let load = |byte| {
            let (address, start) = self.quadword(access, byte);
            self.load_quadword(address, self.memory(access, start))
        };
        let first = load(0);
        if !access.may_straddle {
            return build.op(Op::Rotqby, &[first, self.low_bits(access, -(access.position as i32))]);
        }
        // Each byte of the control is the address's low bits, plus its own distance from `position`.
        let low_bits = build.op(Op::And, &[self.low_bits(access, 0), build.word(15)]);
        let distances = u128::from_be_bytes(std::array::from_fn(|index| {
            (index as u8).saturating_sub(access.position as u8)
        }));
        let control = build.op(Op::A, &[build.gather(|_| Byte::Of(low_bits, 3)), build.bits(distances)]);
        // The next piece needs the quadword after this one anyway.
        build.op(Op::Shufb, &[first, load(access.size - u32::from(!access.continues)), control])
    }

    /// Whether the rest of the access's quadword is padding.
    fn is_alone(&self, access: &Access) -> bool {
        let function = self.build.function();
        let object_size = match function.constant(access.base) {
            Some(Constant::Frame(slot, _)) => function.slots[slot],
            Some(Constant::Address(Label::Symbol(it), _)) if self.symbols[it].owns_quadwords() => {
                self.symbols[it].size
            }
            _ => return false,
        };
        access.offset % 16 == 0 && access.offset.checked_add_unsigned(access.size) == Some(object_size as i32)
    }

    /// If a piece leaves its end for the next one to store, it gives its value, which that gets as `previous`.
    fn store(&self, access: &Access, value: Value, previous: Option<Value>) -> Option<Value> {
        let build = &self.build;
        let update = |byte, change: &dyn Fn(&dyn Fn() -> Value) -> Value| {
            let (address, start) = self.quadword(access, byte);
            let new =
                change(&|| self.load_quadword(address, Memory::new(access.aliasing.clone(), Extent::Shared)));
            build.push(build.inst(Op::Stqd, None, &[new, address]).reaching(self.memory(access, start)));
        };
        if previous.is_none() && (self.is_alone(access) || access.size == 16 && !access.may_straddle) {
            update(0, &|_| build.op(Op::Rotqby, &[value, build.word(access.position)]));
            return None;
        } else if access.is_natural {
            let op = [Op::Cbd, Op::Chd, Op::Cwd, Op::Cdd][access.size.ilog2() as usize];
            let Residue { root, offset } = access.residue;
            let control = build.op(Kind::with(op, offset as i32), &[root.unwrap_or_else(|| build.word(0))]);
            update(0, &|old| build.op(Op::Shufb, &[value, old(), control]));
            return None;
        }
        let low_bits = build.op(Op::And, &[self.low_bits(access, 0), build.word(15)]);
        let from = |number: u32| build.op(Op::Sf, &[low_bits, build.word(number)]);
        let rotated = build.op(Op::Rotqby, &[value, from(access.position)]);
        let mask = build.bits(byte_mask(0xffff_0000 >> access.size));
        let merge = |byte, mask| update(byte, &|old| build.op(Op::Selb, &[old(), rotated, mask]));
        if let Some(previous) = previous {
            let (low_bits, places) =
                (build.gather(|_| Byte::Of(low_bits, 3)), std::array::from_fn(|index| 16 + index as u8));
            let joined = build.op(
                Op::Shufb,
                &[previous, value, build.op(Op::Sf, &[low_bits, build.bits(u128::from_be_bytes(places))])],
            );
            let memory = Memory::new(access.aliasing.clone(), Extent::Whole);
            build.push(build.inst(Op::Stqd, None, &[joined, self.quadword(access, 0).0]).reaching(memory));
        } else {
            merge(0, build.op(Op::Rotqmby, &[mask, from(0)]));
        }
        if access.may_straddle && !access.continues {
            // If the access does not straddle after all, this mask is empty.
            merge(access.size - 1, build.op(Op::Shlqby, &[mask, from(16)]));
        }
        access.continues.then_some(value)
    }

    /// The SPU multiplies halfwords. `combine` then drops the products that are known to be zero.
    fn multiply(&self, a: Value, b: Value) -> Value {
        let build = &self.build;
        let factor = build.function().bits(b).filter(|&bits| bits == splat(4, bits)).map(|bits| bits as u32);
        let shifted = |count: u32| build.shift_left(4, a, build.word(count));
        let is_signed_half = |value| {
            let is_small = |bits| words(bits).iter().all(|&word| i16::try_from(word as i32).is_ok());
            self.residues.definitions.arguments::<1>(value, Op::Xshw).is_some()
                || build.function().bits(value).is_some_and(is_small)
        };
        match factor.filter(|&factor| factor != 0).map(|factor| (factor, factor & factor.wrapping_neg())) {
            Some((factor, lowest)) if factor == lowest => shifted(lowest.ilog2()),
            Some((factor, lowest)) if (factor - lowest).is_power_of_two() => {
                build.add(4, shifted(factor.ilog2()), shifted(lowest.ilog2()))
            }
            Some((factor, lowest)) if factor.wrapping_add(lowest).count_ones() <= 1 => build.subtract(
                4,
                shifted(factor.wrapping_add(lowest).trailing_zeros()),
                shifted(lowest.ilog2()),
            ),
            _ if is_signed_half(a) && is_signed_half(b) => build.op(Op::Mpy, &[a, b]),
            _ => {
                let upper = build.add(4, build.op(Op::Mpyh, &[a, b]), build.op(Op::Mpyh, &[b, a]));
                build.add(4, upper, build.op(Op::Mpyu, &[a, b]))
            }
        }
    }
}
