//! Register allocation inside a block, done while emitting: the value used furthest ahead is evicted.
//!
//! A live value that is in no register is in memory: a constant in the pool, a guest register's
//! unchanged value in the register file, and anything else in a spill slot.

use iced_x86::{Code, Register};

use super::asm::Arg;
use super::forms::{self, LOAD, STORE};
use super::frame::{field, home};
use super::liveness::FAR;
use super::{Emitter, wide};
use crate::cpu::jit::ir::permute::host_bytes;
use crate::cpu::jit::ir::{Lanes, Op, Type, Value};

/// A host register: 0 to 31 for XMM, and [`FIRST_GENERAL`] plus its number for a general one.
pub(super) type Reg = u8;
pub(super) type RegMask = u64;

pub(super) const FIRST_GENERAL: Reg = 32;
pub(super) const NO_REG: Reg = Reg::MAX;
/// RCX, RDX, RBX, RSI, RDI and R8 to R12. RAX is scratch, and `frame.rs` names the rest.
const GENERAL: RegMask = 0b0001_1111_1100_1110 << FIRST_GENERAL;

pub(super) fn xmm(reg: Reg) -> Arg {
    Arg::Reg(Register::XMM0 + u32::from(reg))
}

/// A general register in the width of `first`, which is RAX, EAX or AX.
pub(super) fn general(reg: Reg, first: Register) -> Register {
    first + u32::from(reg - FIRST_GENERAL)
}

/// The register in the width of the values that it holds.
pub(super) fn arg(reg: Reg) -> Arg {
    if reg < FIRST_GENERAL { xmm(reg) } else { Arg::Reg(general(reg, Register::EAX)) }
}

pub(super) fn members(mut mask: RegMask) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (mask != 0).then(|| mask.trailing_zeros() as Reg);
        mask &= mask.wrapping_sub(1);
        reg
    })
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Reg(Reg),
    Slot(u32),
    Home(u8),
    Constant(Value),
    /// Where a value waits while a cycle of moves is broken.
    Aside,
}

/// What the host registers hold.
#[derive(Clone)]
pub(super) struct Allocation {
    pub(super) holds: [Value; 48],
    pub(super) used: RegMask,
    /// The registers whose values are in memory too.
    pub(super) saved: RegMask,
    /// Whether the MXCSR is set for double precision.
    pub(super) double: bool,
}

impl Allocation {
    pub(super) const EMPTY: Allocation =
        Allocation { holds: [Value::NONE; 48], used: 0, saved: 0, double: false };

    pub(super) fn assign(&mut self, reg: Reg, value: Value, saved: bool) {
        self.holds[usize::from(reg)] = value;
        self.used |= 1 << reg;
        self.saved = self.saved & !(1 << reg) | RegMask::from(saved) << reg;
    }

    pub(super) fn values(&self) -> impl Iterator<Item = (Reg, Value)> + use<> {
        let holds = self.holds;
        members(self.used).map(move |reg| (reg, holds[usize::from(reg)]))
    }

    pub(super) fn is_saved(&self, reg: Reg) -> bool {
        self.saved >> reg & 1 == 1
    }
}

impl Emitter<'_> {
    pub(super) fn class(&self, ty: Type) -> RegMask {
        match ty {
            Type::Word => GENERAL,
            _ if self.avx512 => 0xFFFF_FFFF,
            _ => 0xFFFF,
        }
    }

    pub(super) fn reg_of(&self, value: Value) -> Option<Reg> {
        Some(self.regs[value.index()]).filter(|&reg| reg != NO_REG)
    }

    /// Whether `value` is in memory from the start.
    pub(super) fn is_resident(&self, value: Value) -> bool {
        self.func[value].op.is_constant() || self.liveness.stays_home[value.index()]
    }

    pub(super) fn place(&mut self, value: Value) -> Place {
        self.reg_of(value).map_or_else(|| self.memory_place(value), Place::Reg)
    }

    pub(super) fn memory_place(&mut self, value: Value) -> Place {
        match self.func[value].op {
            Op::Vector(_) | Op::Word(_) => Place::Constant(value),
            Op::Get(reg) | Op::GetWord(reg) if self.liveness.stays_home[value.index()] => Place::Home(reg),
            _ if self.liveness.shares_slot[value.index()] => {
                self.memory_place(self.liveness.feeds[value.index()])
            }
            _ if self.func.type_of(value) == Type::Wide => {
                Place::Slot(*self.slots[value.index()].get_or_insert_with(|| {
                    self.slot_count = self.slot_count.next_multiple_of(2) + 2;
                    self.slot_count - 2
                }))
            }
            _ => {
                let reused = if self.slots[value.index()].is_none() && self.is_local(value) {
                    self.free_slots.pop()
                } else {
                    None
                };
                Place::Slot(*self.slots[value.index()].get_or_insert_with(|| {
                    self.slot_count += u32::from(reused.is_none());
                    reused.unwrap_or(self.slot_count - 1)
                }))
            }
        }
    }

    /// Whether `value` lives only inside the current block, so that its slot can be used again.
    fn is_local(&self, value: Value) -> bool {
        self.liveness.defining_blocks[value.index()] == self.block
            && self.last_use[value.index()] + 1 < self.liveness.starts[self.block + 1]
            && !matches!(self.func[value].op, Op::Param(_))
    }

    pub(super) fn operand_at(&mut self, place: Place, ty: Type) -> Arg {
        match place {
            Place::Reg(reg) => arg(reg),
            Place::Slot(slot) => field!(spills, 16 * slot as usize),
            Place::Home(reg) => home(reg, if ty == Type::Word { 12 } else { 0 }),
            Place::Aside => field!(operands),
            Place::Constant(value) => match self.func.as_vector(value) {
                Some(quad) => self.asm.constant(host_bytes(quad)),
                None => Arg::Imm32(self.func.as_word(value).unwrap_or_default()),
            },
        }
    }

    /// Copies a value. One of the places is a register, unless a word constant goes to memory.
    pub(super) fn copy(&mut self, to: Place, from: Place, ty: Type) {
        if let (Place::Reg(reg), Place::Constant(value)) = (to, from)
            && self.func.as_splat(value) == Some(0)
        {
            return self.asm.vector(forms::lanes(Lanes::Xor), &[xmm(reg); 3]);
        }
        let args = [self.operand_at(to, ty), self.operand_at(from, ty)];
        match (ty, args) {
            _ if to == from => {}
            (Type::Vector, [Arg::Reg(_), _]) => self.asm.vector(LOAD, &args),
            (Type::Vector, _) => self.asm.vector(STORE, &args),
            (Type::Wide, [Arg::Reg(_), _]) => self.asm.vector(wide::LOAD, &args.map(wide::ymm)),
            (Type::Wide, _) => self.asm.vector(wide::STORE, &args.map(wide::ymm)),
            (Type::Word, [_, Arg::Imm32(_)]) => self.asm.emit(Code::Mov_rm32_imm32, &args),
            (Type::Word, [Arg::Reg(_), _]) => self.asm.emit(Code::Mov_r32_rm32, &args),
            (Type::Word, _) => self.asm.emit(Code::Mov_rm32_r32, &args),
        }
    }

    pub(super) fn assign(&mut self, reg: Reg, value: Value, saved: bool) {
        self.now.assign(reg, value, saved);
        self.regs[value.index()] = reg;
        self.locked |= 1 << reg;
    }

    pub(super) fn forget(&mut self, value: Value) {
        if let Some(reg) = self.reg_of(value) {
            self.now.used &= !(1 << reg);
            self.regs[value.index()] = NO_REG;
        }
    }

    fn evict(&mut self, reg: Reg) {
        let value = self.now.holds[usize::from(reg)];
        if !self.now.is_saved(reg) {
            let slot = self.memory_place(value);
            self.copy(slot, Place::Reg(reg), self.func.type_of(value));
        }
        self.forget(value);
    }

    /// Empties every register, for a call.
    pub(super) fn evict_all(&mut self) {
        members(self.now.used).for_each(|reg| self.evict(reg));
    }

    pub(super) fn next_use(&self, value: Value) -> u32 {
        self.liveness.distance(value, self.position + 1, self.func.blocks[self.block].header)
    }

    /// Whether nothing after the current instruction needs `value`'s register.
    pub(super) fn dies(&self, value: Value) -> bool {
        if self.func[value].op.is_constant() {
            self.next_use(value) >= FAR
        } else {
            self.last_use[value.index()] <= self.position
        }
    }

    fn free(&self, ty: Type) -> RegMask {
        self.class(ty) & !self.now.used & !self.locked
    }

    /// An empty register for the current instruction; `preferred` if that is one.
    fn take(&mut self, ty: Type, preferred: Reg) -> Reg {
        let free = self.free(ty);
        let unclaimed = Some(free & !self.claimed).filter(|&mask| mask != 0).unwrap_or(free);
        let reg =
            members(free).find(|&reg| reg == preferred).or(members(unclaimed).next()).unwrap_or_else(|| {
                // Dropping a copy costs only the reload.
                let worth = |&reg: &Reg| {
                    self.next_use(self.now.holds[usize::from(reg)]) << u32::from(self.now.is_saved(reg))
                };
                let Some(reg) = members(self.class(ty) & !self.locked).max_by_key(worth) else {
                    unreachable!("no instruction locks every register")
                };
                self.evict(reg);
                reg
            });
        self.locked |= 1 << reg;
        reg
    }

    /// A scratch register for the current instruction.
    pub(super) fn temporary(&mut self) -> Arg {
        xmm(self.take(Type::Vector, NO_REG))
    }

    /// Keeps those of `values` that are in registers there for the current instruction.
    pub(super) fn lock(&mut self, values: impl IntoIterator<Item = Value>) {
        self.locked |=
            values.into_iter().filter_map(|value| self.reg_of(value)).fold(0, |mask, reg| mask | 1 << reg);
    }

    /// The register that holds `value`, loading it if need be.
    pub(super) fn load(&mut self, value: Value) -> Reg {
        self.reg_of(value).unwrap_or_else(|| {
            let (ty, from) = (self.func.type_of(value), self.memory_place(value));
            let reg = self.take(ty, self.preferred_reg(value));
            self.copy(Place::Reg(reg), from, ty);
            self.assign(reg, value, true);
            reg
        })
    }

    pub(super) fn in_reg(&mut self, value: Value) -> Arg {
        arg(self.load(value))
    }

    /// `value` as a register, memory or immediate operand.
    pub(super) fn anywhere(&mut self, value: Value) -> Arg {
        let ty = self.func.type_of(value);
        let worth_loading =
            !self.func[value].op.is_constant() && self.free(ty) != 0 && self.next_use(value) < 24;
        let place = if worth_loading { Place::Reg(self.load(value)) } else { self.place(value) };
        self.operand_at(place, ty)
    }

    /// The register in which the next block or pass of the loop will want `value`.
    fn preferred_reg(&self, value: Value) -> Reg {
        let param = self.liveness.feeds[value.index()];
        self.wanted_in[if param == Value::NONE || self.wanted_in[value.index()] != NO_REG {
            value
        } else {
            param
        }
        .index()]
    }

    /// A register for the result, which may be that of an operand that dies.
    pub(super) fn result(&mut self, value: Value) -> Arg {
        for operand in self.func[value].operands() {
            if let Some(reg) = self.reg_of(operand).filter(|_| self.dies(operand)) {
                self.forget(operand);
                self.locked &= !(1 << reg);
            }
        }
        self.fresh_result(value)
    }

    /// A register for the result that no operand has.
    pub(super) fn fresh_result(&mut self, value: Value) -> Arg {
        let reg = self.take(self.func.type_of(value), self.preferred_reg(value));
        self.assign(reg, value, false);
        arg(reg)
    }

    /// Whether the current instruction may overwrite the register of `operand`.
    pub(super) fn can_overwrite(&self, operand: Value) -> bool {
        self.reg_of(operand).is_some() && self.dies(operand)
    }

    /// A register for the result that starts out with `operand`. Fetch the other operands first.
    pub(super) fn result_from(&mut self, value: Value, operand: Value) -> Arg {
        if let Some(reg) = self.reg_of(operand).filter(|_| self.dies(operand)) {
            self.forget(operand);
            self.assign(reg, value, false);
            return arg(reg);
        }
        let (from, result) = (self.place(operand), self.fresh_result(value));
        let to = self.place(value);
        self.copy(to, from, self.func.type_of(value));
        result
    }

    /// Frees what the instruction has finished with.
    pub(super) fn retire(&mut self, value: Value) {
        for used in self.func.uses(value).chain([value]) {
            if self.func[used].op.is_constant() && self.reg_of(used).is_none() || !self.dies(used) {
                continue;
            }
            self.forget(used);
            if self.is_local(used) {
                self.free_slots.extend(self.slots[used.index()].take());
            }
        }
        self.locked = 0;
    }
}
