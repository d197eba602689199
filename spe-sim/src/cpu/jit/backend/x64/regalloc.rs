//! Register allocation inside a block, done while emitting: the value used furthest ahead is evicted.
//!
//! A live value that is in no register is in memory: a constant in the pool, a guest register's
//! unchanged value in the register file, and anything else in a spill slot.

use iced_x86::{Code, Register};

use super::asm::Arg;
use super::float::Precision;
use super::forms::{self, LOAD, STORE};
use super::frame::{PROBES, field, home};
use super::liveness::FAR;
use super::{Emitter, wide};
use crate::cpu::jit::config::HostIsa;
use crate::cpu::jit::ir::permute::host_bytes;
use crate::cpu::jit::ir::{Lanes, Op, Type, Value};

/// A host register: 0 to 31 for XMM, and [`FIRST_GENERAL`] plus its number for a general one.
pub(super) type Reg = u8;
pub(super) type RegMask = u64;

pub(super) const FIRST_GENERAL: Reg = 32;
pub(super) const NO_REG: Reg = Reg::MAX;
/// RCX, RDX, RBX, RSI, RDI and R8 to R12. RAX is scratch, and `frame.rs` names the rest.
const GENERAL: RegMask = 0b0001_1111_1100_1110 << FIRST_GENERAL;

/// The vector registers that AVX2 instructions can encode.
pub(super) const LOW_VECTORS: RegMask = 0xFFFF;
/// Those of them that are given out last to values that could be in any.
const KEPT_FOR_COMPARES: RegMask = 0xFC00;

/// Those of `regs` that are also in `wanted`, or all if none is.
pub(super) fn prefer(regs: RegMask, wanted: RegMask) -> RegMask {
    if regs & wanted == 0 { regs } else { regs & wanted }
}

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
pub(super) enum Location {
    Reg(Reg),
    Slot(u32),
    /// The register file's copy of this guest register.
    Home(u8),
    Constant(Value),
    /// The scratch memory that breaks a cycle in a parallel move.
    Scratch,
}

/// Whether the value in a register is also in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SpillState {
    /// It is, so the register can be reused without a store.
    Clean,
    Dirty,
}

/// What the host registers hold.
#[derive(Clone)]
pub(super) struct Allocation {
    pub(super) holds: [Value; 48],
    pub(super) used: RegMask,
    /// The registers whose values are also in memory, and so need no spill.
    pub(super) clean: RegMask,
    /// What the MXCSR is set for.
    pub(super) precision: Precision,
}

impl Allocation {
    pub(super) const EMPTY: Allocation =
        Allocation { holds: [Value::NONE; 48], used: 0, clean: 0, precision: Precision::Single };

    pub(super) fn assign(&mut self, reg: Reg, value: Value, state: SpillState) {
        self.holds[usize::from(reg)] = value;
        self.used |= 1 << reg;
        match state {
            SpillState::Clean => self.clean |= 1 << reg,
            SpillState::Dirty => self.clean &= !(1 << reg),
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = (Reg, Value)> + use<> {
        let holds = self.holds;
        members(self.used).map(move |reg| (reg, holds[usize::from(reg)]))
    }

    pub(super) fn is_clean(&self, reg: Reg) -> bool {
        self.clean >> reg & 1 == 1
    }
}

impl Emitter<'_> {
    /// The register class of `ty`: the allocatable registers that can hold it.
    pub(super) fn class(&self, ty: Type) -> RegMask {
        match ty {
            Type::Word if self.instrumentation.probes.is_some() => {
                GENERAL & !(1 << (FIRST_GENERAL + PROBES.number() as Reg))
            }
            Type::Word => GENERAL,
            _ if self.isa == HostIsa::Avx512 => 0xFFFF_FFFF,
            _ => LOW_VECTORS,
        }
    }

    pub(super) fn reg_of(&self, value: Value) -> Option<Reg> {
        Some(self.regs[value.index()]).filter(|&reg| reg != NO_REG)
    }

    /// Whether `value` is always available in memory: a constant, or a guest register that is not
    /// overwritten.
    pub(super) fn is_always_in_memory(&self, value: Value) -> bool {
        self.func[value].op.is_constant() || self.liveness.stays_home[value.index()]
    }

    pub(super) fn location(&mut self, value: Value) -> Location {
        self.reg_of(value).map_or_else(|| self.memory_location(value), Location::Reg)
    }

    pub(super) fn memory_location(&mut self, value: Value) -> Location {
        match self.func[value].op {
            Op::Vector(_) | Op::Word(_) => Location::Constant(value),
            Op::Get(reg) | Op::GetWord(reg) if self.liveness.stays_home[value.index()] => Location::Home(reg),
            _ if self.liveness.shares_slot[value.index()] => {
                self.memory_location(self.liveness.passed_to[value.index()])
            }
            _ if self.func.type_of(value) == Type::Wide => {
                Location::Slot(*self.slots[value.index()].get_or_insert_with(|| {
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
                Location::Slot(*self.slots[value.index()].get_or_insert_with(|| {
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

    pub(super) fn operand_at(&mut self, location: Location, ty: Type) -> Arg {
        match location {
            Location::Reg(reg) => arg(reg),
            Location::Slot(slot) => field!(spills, 16 * slot as usize),
            Location::Home(reg) => home(reg, if ty == Type::Word { 12 } else { 0 }),
            Location::Scratch => field!(operands),
            Location::Constant(value) => match self.func.as_vector(value) {
                Some(quad) => self.asm.constant(host_bytes(quad)),
                None => Arg::Imm32(self.func.as_word(value).unwrap_or_default()),
            },
        }
    }

    /// Copies a value. One of the places is a register, unless a word constant goes to memory.
    pub(super) fn copy(&mut self, to: Location, from: Location, ty: Type) {
        if let (Location::Reg(reg), Location::Constant(value)) = (to, from)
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

    pub(super) fn assign(&mut self, reg: Reg, value: Value, state: SpillState) {
        self.allocation.assign(reg, value, state);
        self.regs[value.index()] = reg;
        self.locked |= 1 << reg;
    }

    pub(super) fn unassign(&mut self, value: Value) {
        if let Some(reg) = self.reg_of(value) {
            self.allocation.used &= !(1 << reg);
            self.regs[value.index()] = NO_REG;
        }
    }

    fn evict(&mut self, reg: Reg) {
        let value = self.allocation.holds[usize::from(reg)];
        if !self.allocation.is_clean(reg) {
            let slot = self.memory_location(value);
            self.copy(slot, Location::Reg(reg), self.func.type_of(value));
        }
        self.unassign(value);
    }

    /// Empties every register, for a call.
    pub(super) fn evict_all(&mut self) {
        members(self.allocation.used).for_each(|reg| self.evict(reg));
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

    /// The registers for `ty` that hold no value and are not locked.
    pub(super) fn free(&self, ty: Type) -> RegMask {
        self.class(ty) & !self.allocation.used & !self.locked
    }

    /// Allocates a register for the current instruction: `preferred` if it is free, otherwise any, if possible
    /// one of `suitable`. Evicts if needed.
    fn take(&mut self, ty: Type, preferred: Reg, suitable: RegMask) -> Reg {
        let free = self.free(ty);
        let reg = members(free)
            .find(|&reg| reg == preferred)
            .or(members(prefer(prefer(free, !self.loop_regs), suitable)).next())
            .unwrap_or_else(|| {
                // A clean value's distance counts double, because evicting it needs no spill.
                let eviction_score = |&reg: &Reg| {
                    self.next_use(self.allocation.holds[usize::from(reg)])
                        << u32::from(self.allocation.is_clean(reg))
                };
                let Some(reg) = members(self.class(ty) & !self.locked).max_by_key(eviction_score) else {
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
        xmm(self.take(Type::Vector, NO_REG, LOW_VECTORS))
    }

    /// A scratch general register for the current instruction, besides RAX.
    pub(super) fn temporary_word(&mut self) -> Reg {
        self.take(Type::Word, NO_REG, GENERAL)
    }

    fn take_for(&mut self, value: Value) -> Reg {
        let suitable =
            if self.liveness.prefers_low[value.index()] { LOW_VECTORS } else { !KEPT_FOR_COMPARES };
        self.take(self.func.type_of(value), self.preferred_reg(value), suitable)
    }

    /// Keeps those of `values` that are in registers there for the current instruction.
    pub(super) fn lock(&mut self, values: impl IntoIterator<Item = Value>) {
        self.locked |=
            values.into_iter().filter_map(|value| self.reg_of(value)).fold(0, |mask, reg| mask | 1 << reg);
    }

    /// The register that holds `value`, loading it if need be.
    pub(super) fn load(&mut self, value: Value) -> Reg {
        self.reg_of(value).unwrap_or_else(|| {
            let (ty, from) = (self.func.type_of(value), self.memory_location(value));
            let reg = self.take_for(value);
            self.copy(Location::Reg(reg), from, ty);
            self.assign(reg, value, SpillState::Clean);
            reg
        })
    }

    pub(super) fn in_reg(&mut self, value: Value) -> Arg {
        arg(self.load(value))
    }

    /// `value` as a register, memory or immediate operand. It is loaded if a register is free and it is used
    /// again soon.
    pub(super) fn reg_or_mem(&mut self, value: Value) -> Arg {
        let ty = self.func.type_of(value);
        let worth_loading =
            !self.func[value].op.is_constant() && self.free(ty) != 0 && self.next_use(value) < 24;
        let location = if worth_loading { Location::Reg(self.load(value)) } else { self.location(value) };
        self.operand_at(location, ty)
    }

    /// The register in which the next block or loop iteration expects `value`.
    fn preferred_reg(&self, value: Value) -> Reg {
        let param = self.liveness.passed_to[value.index()];
        let has_own_hint = param == Value::NONE || self.hints[value.index()] != NO_REG;
        let hinted = if has_own_hint { value } else { param };
        self.hints[hinted.index()]
    }

    /// A register for the result, which may be that of an operand that dies.
    pub(super) fn result(&mut self, value: Value) -> Arg {
        for operand in self.func[value].operands() {
            if let Some(reg) = self.reg_of(operand).filter(|_| self.dies(operand)) {
                self.unassign(operand);
                self.locked &= !(1 << reg);
            }
        }
        self.fresh_result(value)
    }

    /// A register for the result that no operand has.
    pub(super) fn fresh_result(&mut self, value: Value) -> Arg {
        let reg = self.take_for(value);
        self.assign(reg, value, SpillState::Dirty);
        arg(reg)
    }

    /// Whether the current instruction may overwrite the register of `operand`.
    pub(super) fn can_overwrite(&self, operand: Value) -> bool {
        self.reg_of(operand).is_some() && self.dies(operand)
    }

    /// A register for the result that initially holds `operand`, for destructive instructions. Fetch the
    /// other operands first.
    pub(super) fn result_from(&mut self, value: Value, operand: Value) -> Arg {
        if let Some(reg) = self.reg_of(operand).filter(|_| self.dies(operand)) {
            self.unassign(operand);
            self.assign(reg, value, SpillState::Dirty);
            return arg(reg);
        }
        let (from, result) = (self.location(operand), self.fresh_result(value));
        let to = self.location(value);
        self.copy(to, from, self.func.type_of(value));
        result
    }

    /// Frees the registers and spill slots of the values that die at this instruction.
    pub(super) fn free_dead(&mut self, value: Value) {
        for used in self.func.uses(value).chain([value]) {
            if self.func[used].op.is_constant() && self.reg_of(used).is_none() || !self.dies(used) {
                continue;
            }
            self.unassign(used);
            if self.is_local(used) {
                self.free_slots.extend(self.slots[used.index()].take());
            }
        }
        self.locked = 0;
    }
}
