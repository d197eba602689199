//! Translates loads, stores and the controls for inserting scalars.

use spe_isa::{Instruction, Op as Spu, Quad};

use super::block::GuestBlock;
use super::demand::Demand;
use super::reg_set::{RegSet, bit, members};
use super::{Request, Translator};
use crate::cpu::jit::ir::{Condition, Inst, Lanes, Op, Table, Value};
use crate::cpu::jit::speculation::Speculation;
use crate::cpu::spu::{PC_MASK, QUAD_MASK};
use crate::observe::probes::AccessKind;

/// The address that a load, store or branch at `pc` holds in its 16-bit field, before it wraps.
pub(super) fn fixed_address(instruction: Instruction, pc: u32) -> u32 {
    let is_absolute = matches!(instruction.op(), Spu::Lqa | Spu::Stqa | Spu::Bra | Spu::Brasl);
    (if is_absolute { 0 } else { pc }).wrapping_add_signed(instruction.i16() * 4)
}

/// Whether a unit seems to modify itself: the base register of one of its stores points into its code now, or
/// an `ila` in it sets that register to such an address.
pub(super) fn may_patch_itself(request: Request<'_>, blocks: &[GuestBlock]) -> bool {
    let code = || blocks.iter().flat_map(|block| &block.code);
    let is_own = |address: u32| {
        let quadword = address & QUAD_MASK;
        blocks.iter().any(|block| (block.start & QUAD_MASK..block.addresses().end).contains(&quadword))
    };
    let stores = code().filter(|store| matches!(store.op(), Spu::Stqd | Spu::Stqx));
    let bases: RegSet = stores.fold(0, |bases, store| bases | bit(store.ra()));
    members(bases).any(|base| is_own(request.spu.regs[base].preferred()))
        || code().any(|ila| ila.op() == Spu::Ila && bases & bit(ila.rt()) != 0 && is_own(ila.i18()))
}

impl Translator<'_> {
    pub(super) fn memory(&mut self, instruction: Instruction, after: Demand) -> Option<Value> {
        use Spu::*;
        let [a, b, stored] = self.operands(instruction);
        let (base, offset) = match instruction.op() {
            Lqd | Stqd => (a, (instruction.i10() * 16) as u32),
            Lqa | Stqa | Lqr | Stqr => (self.ir.splat(fixed_address(instruction, self.pc)), 0),
            Lqx | Stqx | Cbx | Chx | Cwx | Cdx => (self.ir.lanes(Lanes::Add32, a, b), 0),
            Cbd | Chd | Cwd | Cdd => (self.ir.lanes_imm(Lanes::Add32, a, instruction.i7() as u32), 0),
            _ => return None,
        };
        let (vector, base) = (base, self.ir.preferred(base));
        let size = match instruction.op() {
            Lqd if let Some(saved) = self.saved_value(vector, offset) => {
                self.probe_access(AccessKind::Load, base, offset);
                return Some(saved);
            }
            Lqd | Lqx | Lqa | Lqr => return Some(self.load(instruction.rt(), base, offset, after)),
            Stqd | Stqx | Stqa | Stqr => {
                self.note_store(instruction, vector, offset, stored);
                return Some(self.store(base, offset, stored, after));
            }
            Cbd | Cbx => 1,
            Chd | Chx => 2,
            Cwd | Cwx => 4,
            _ => 8,
        };
        Some(self.ir.lookup(Table::InsertControl(size), base))
    }

    fn load(&mut self, reg: usize, base: Value, offset: u32, after: Demand) -> Value {
        self.probe_access(AccessKind::Load, base, offset);
        let op = Op::Load { offset };
        let raw = if self.request.config.shared_memory {
            self.ir.append(op, &[base])
        } else {
            self.ir.pure(op, &[base])
        };
        // The guard compares the loaded value each time, so it detects a store from any source.
        let constant =
            self.ir.func.as_word(base).filter(|_| after.control & bit(reg) != 0).and_then(|base| {
                let current = self.request.ls.load(base.wrapping_add(offset));
                self.speculate_constant(reg, raw, Quad::from_bits(current.bits().swap_bytes()))
            });
        self.ir.reverse(constant.unwrap_or(raw))
    }

    fn store(&mut self, base: Value, offset: u32, value: Value, after: Demand) -> Value {
        self.probe_access(AccessKind::Store, base, offset);
        if self.request.config.strict_code {
            let (is_code, zero) = (self.ir.pure(Op::IsCode { offset }, &[base]), self.ir.func.word(0));
            let exit = self.side_exit(None);
            self.effect(Op::ExitIf(Condition::Ne, exit), &[is_code, zero]);
        }
        let raw = self.ir.reverse(value);
        self.record_store(base, offset);
        let store = self.effect(Op::Store { offset }, &[base, raw]);
        self.ir.remember(Inst::new(Op::Load { offset }, &[base]), raw);
        if !self.request.config.strict_code {
            // The guard follows the store, so that it does not keep the stored value alive.
            (self.pc, self.demand) = ((self.pc + 4) & PC_MASK, after);
            let exit = self.side_exit(Some(Speculation::StoresAboveCode));
            self.ir.func.exits[exit as usize].uncounted += 1;
            self.effect(Op::GuardStore { offset, exit }, &[base]);
        }
        store
    }
}
