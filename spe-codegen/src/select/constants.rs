//! Gives each constant the instructions that make it, outside the loops that use it, and each slot its place.

use rustc_hash::FxHashMap;
use spe_isa::Op;

use super::known_bits::{byte_mask, insertion_control, words};
use super::lower::fits_quadword_offset;
use crate::debug::Location;
use crate::machine::registers::{FRAME_HEADER, STACK};
use crate::machine::{BlockId, Cfg, Constant, Function, Inst, Kind, Label, Place, Value, splat};

/// The most constants that are kept in registers throughout one loop.
const MAX_HOISTED: usize = 40;

const INSERTIONS: [(Op, u32); 4] = [(Op::Cbd, 1), (Op::Chd, 2), (Op::Cwd, 4), (Op::Cdd, 8)];

/// The instruction that makes a constant from nothing, if there is one.
fn immediate_load(bits: u128) -> Option<Kind> {
    let word = bits as u32;
    let mask = bits.to_be_bytes().iter().fold(0, |mask, byte| 2 * mask + u32::from(byte & 1));
    Some(match word {
        _ if bits != splat(4, bits) => {
            (bits == byte_mask(mask)).then(|| Kind::with(Op::Fsmbi, mask as i32))?
        }
        _ if i16::try_from(word as i32).is_ok() => Kind::with(Op::Il, word as i32),
        ..0x40000 => Kind::with(Op::Ila, word as i32),
        _ if word.is_multiple_of(1 << 16) => Kind::with(Op::Ilhu, (word >> 16) as i32),
        _ if bits == splat(2, bits) => Kind::with(Op::Ilh, (word >> 16) as i32),
        _ => (bits == byte_mask(mask)).then(|| Kind::with(Op::Fsmbi, mask as i32))?,
    })
}

/// Each control that `cbd` and its kind can make from the stack pointer, which is a multiple of 16.
fn insertions() -> impl Iterator<Item = (Kind, u128)> {
    let at = |(op, size): (Op, u32), offset| {
        (Kind::with(op, offset as i32), u128::from_be_bytes(insertion_control(size, offset)))
    };
    INSERTIONS
        .into_iter()
        .flat_map(move |kind| (0..16).step_by(kind.1 as usize).map(move |offset| at(kind, offset)))
}

/// An insertion control that has the `cared` bits of `bits`.
pub(super) fn insertion(bits: u128, cared: u128) -> Option<u128> {
    insertions().map(|(_, control)| control).find(|control| (control ^ bits) & cared == 0)
}

/// The constant that costs least to use, of those that have the `cared` bits of `bits`.
pub(super) fn cheapest(bits: u128, cared: u128) -> u128 {
    let is_free =
        |it: u128| [1, 2, 4].into_iter().any(|width| it == splat(width, it)) && immediate_load(it).is_some();
    if is_free(bits) && (-512..512).contains(&(bits as i32)) {
        return bits;
    }
    let ones = words(bits & cared).into_iter().fold(0, |ones, word| ones | word);
    let zeros = words(!bits & cared).into_iter().fold(0, |zeros, word| zeros | word);
    let half = ones | ones >> 16;
    let repeated = [
        splat(4, ones.into()),
        splat(4, (!zeros).into()),
        splat(2, half.into()),
        splat(1, (half | half >> 8).into()),
    ];
    let candidates =
        [bits].into_iter().chain(repeated).chain([bits & cared]).filter(|it| (it ^ bits) & cared == 0);
    let cost = |&it: &u128| match it == splat(4, it) {
        true if (-512..512).contains(&(it as i32)) => 0,
        true if immediate_load(it).is_some() => 1,
        _ if immediate_load(it).is_some() => 2,
        true => 3,
        // Without its other bits, it is likelier to share a place in the pool.
        false => 4 + u32::from(it != bits & cared),
    };
    candidates.min_by_key(cost).unwrap_or(bits)
}

pub(super) fn materialise(function: &mut Function) {
    let (cfg, slots) = (Cfg::new(function), place_slots(function));
    let homes: Vec<_> = (0..cfg.loops.len())
        .map(|it| cfg.preheader(function, it).filter(|_| !cfg.calls_often(function, &cfg.loops[it])))
        .collect();
    let mut maker = Maker { function, slots, hoisted: FxHashMap::default(), available: FxHashMap::default() };
    let mut at_end: FxHashMap<BlockId, FxHashMap<Value, Value>> = FxHashMap::default();
    for &id in &cfg.order {
        maker.available = match cfg.predecessors[id][..] {
            [only] => at_end.get(&only).cloned().unwrap_or_default(),
            _ => FxHashMap::default(),
        };
        let homes = cfg
            .loops_of(id)
            .map_while(|it| homes[it])
            .filter(|&home| cfg.frequency[home] < cfg.frequency[id]);
        let homes: Vec<_> = homes.collect();
        let mut code = Vec::new();
        for mut inst in std::mem::take(&mut maker.function.blocks[id].code) {
            maker.fold(&mut inst);
            let location = inst.location;
            // A copy of a constant is better made directly, which it will be if nothing else uses its source.
            match inst.kind {
                Kind::Copy(_) => inst.rename(|value| maker.make(value, &mut code, location)),
                _ => inst.rename(|value| maker.find(value, &homes, &mut code, location)),
            }
            if inst.is_call() {
                maker.available.clear();
            }
            code.push(inst);
        }
        let (mut end, location) =
            (std::mem::take(&mut maker.function.blocks[id].end), maker.function.blocks[id].end_location);
        end.rename(|value| maker.make(value, &mut code, location));
        (maker.function.blocks[id].code, maker.function.blocks[id].end) = (code, end);
        at_end.insert(id, std::mem::take(&mut maker.available));
    }
}

/// Gives the offset in the frame of each slot that is used. The small ones come first, within reach of `lqd`.
fn place_slots(function: &mut Function) -> FxHashMap<usize, i32> {
    let uses = function
        .blocks
        .iter()
        .flat_map(|block| block.code.iter().flat_map(Inst::uses).copied().chain(block.end.uses()));
    let slot =
        |value| if let Some(Constant::Frame(slot, _)) = function.constant(value) { Some(slot) } else { None };
    let mut used: Vec<_> = uses.filter_map(slot).map(|slot| (function.slots[slot], slot)).collect();
    used.sort_unstable();
    used.dedup();
    let mut offsets = FxHashMap::default();
    for (size, slot) in used {
        let offset = function.frame_size.max(FRAME_HEADER);
        function.frame_size = offset.saturating_add(size.max(1).next_multiple_of(16)).min(1 << 30);
        offsets.insert(slot, offset as i32);
    }
    offsets
}

struct Maker<'a> {
    function: &'a mut Function,
    slots: FxHashMap<usize, i32>,
    /// For each loop's preheader, the registers that it gives constants.
    hoisted: FxHashMap<BlockId, FxHashMap<Value, Value>>,
    /// The constants that have been made on the way here, since the last call or join.
    available: FxHashMap<Value, Value>,
}

impl Maker<'_> {
    fn frame_offset(&self, constant: Constant) -> Option<i32> {
        let Constant::Frame(slot, offset) = constant else { return None };
        Some(self.slots.get(&slot)?.wrapping_add(offset))
    }

    /// Lets a note or an access to the frame do without a register for its constant.
    fn fold(&mut self, inst: &mut Inst) {
        let Some(constant) = inst.arguments.last().and_then(|&last| self.function.constant(last)) else {
            return;
        };
        match (inst.kind, self.frame_offset(constant)) {
            (Kind::Describe(note), offset) => {
                inst.arguments.clear();
                let bits =
                    if let Constant::Bits(bits) = constant { Place::Bits(bits) } else { Place::Nowhere };
                self.function.notes[note].place = offset.map_or(bits, Place::FrameAddress);
            }
            (Kind::Op(op @ (Op::Lqd | Op::Stqd), _), Some(offset))
                if inst.kind == op.into() && fits_quadword_offset(offset & !15) =>
            {
                inst.kind = Kind::with(op, offset & !15);
                inst.arguments.pop();
                inst.arguments.push(self.function.frame_base());
            }
            _ => {}
        }
    }

    /// A register that holds `value`. If that is a constant, it is made in the outermost of `homes` that has room.
    fn find(&mut self, value: Value, homes: &[BlockId], code: &mut Vec<Inst>, location: Location) -> Value {
        if self.function.constant(value).is_none() {
            return value;
        }
        let mut hoisted = homes.iter().filter_map(|home| self.hoisted.get(home)?.get(&value));
        if let Some(&register) = hoisted.next().or(self.available.get(&value)) {
            return register;
        }
        let has_room = |home: &&BlockId| self.hoisted.get(home).is_none_or(|it| it.len() < MAX_HOISTED);
        let Some(&home) = homes.iter().rfind(has_room) else {
            let register = self.make(value, code, location);
            self.available.insert(value, register);
            return register;
        };
        let mut made = Vec::new();
        let register = self.make(value, &mut made, None);
        self.function.blocks[home].code.append(&mut made);
        self.hoisted.entry(home).or_default().insert(value, register);
        register
    }

    /// If `value` is a constant, makes it in a new register.
    fn make(&mut self, value: Value, code: &mut Vec<Inst>, location: Location) -> Value {
        let Some(constant) = self.function.constant(value) else { return value };
        let (kind, arguments) = match constant {
            Constant::Undefined => (Op::Il.into(), vec![]),
            Constant::Address(label, offset) => (Kind::linked(Op::Ila, label, offset), vec![]),
            Constant::Frame(..) => {
                match self.frame_offset(constant).expect("a slot that is used has a place") {
                    offset @ -512..512 => (Kind::with(Op::Ai, offset), vec![self.function.frame_base()]),
                    offset => {
                        let offset = self.function.intern(Constant::Bits(splat(4, offset as u128)));
                        (Op::A.into(), vec![self.function.frame_base(), self.make(offset, code, location)])
                    }
                }
            }
            Constant::Bits(bits) => match immediate_load(bits) {
                Some(kind) => (kind, vec![]),
                None if bits == splat(4, bits) => {
                    let upper = self.function.intern(Constant::Bits(bits & splat(4, 0xffff_0000)));
                    (Kind::with(Op::Iohl, (bits as u16).into()), vec![self.make(upper, code, location)])
                }
                None => match insertions().find(|&(_, control)| control == bits) {
                    Some((kind, _)) => (kind, vec![STACK]),
                    None => (Kind::linked(Op::Lqa, Label::Pool(bits.to_be_bytes()), 0), vec![]),
                },
            },
        };
        let register = self.function.new_value();
        code.push(Inst::new(kind, Some(register), &arguments, location));
        register
    }
}
