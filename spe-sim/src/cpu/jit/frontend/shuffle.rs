//! Translates `shufb`, and speculates that its control is a constant.

use spe_isa::{Instruction, Op as Spu};

use super::Translator;
use crate::cpu::jit::config::{HostIsa, Pass};
use crate::cpu::jit::ir::builder::Builder;
use crate::cpu::jit::ir::permute::{ZERO, byte_map, host_bytes};
use crate::cpu::jit::ir::{Lanes, Op, Shift, Table, Value};
use crate::cpu::jit::speculation::Speculation;

impl Builder {
    fn shuffle(&mut self, a: Value, b: Value, control: Value, isa: HostIsa) -> Value {
        let avx512 = isa == HostIsa::Avx512;
        // What the controls 0x80 and up give, by their top four bits.
        let fills = byte_map(|top| [0, 0, 0, 0, 0, 0, 0xFF, 0x80][usize::from(top / 2)]);
        if let Some(control) = self.func.as_vector(control).map(host_bytes) {
            let picked =
                self.permute(a, b, control.map(|byte| if byte >= 0x80 { ZERO } else { (byte ^ 15) & 31 }));
            let filled = self.bytes(control.map(|byte| fills[usize::from(byte >> 4)]));
            return self.lanes(Lanes::Or, picked, filled);
        }
        if let (Op::Lookup(Table::InsertControl(size)), true) = (self.func[control].op, self.simplify) {
            // This is nearly always a scalar store. In memory order, the byte swaps of the load and store
            // cancel.
            let old = self.reverse(b);
            let first = 15 - 4u8.saturating_sub(size);
            let new = self.permute(a, a, byte_map(|byte| first - byte % size));
            let mask = self.lookup(Table::ElementMask(size), self.func[control].args[0]);
            let merged = self.pure(Op::BlendBytes, &[old, new, mask]);
            return self.reverse(merged);
        }
        let never_has = |bit: u8| self.simplify && self.func.is_clear_in_each_byte(control, bit);
        let (b, only_picks) = (if never_has(0x10) { a } else { b }, never_has(0x80));
        // The control indexes bytes in memory order, so loaded operands can be used without their byte swap.
        let (a, b, indices) = match (self.func.as_reversed(a), self.func.as_reversed(b)) {
            (Some(a), Some(b)) if self.simplify => (a, b, control),
            _ => (a, b, self.lanes_imm(Lanes::Xor, control, 0x0F0F_0F0F)),
        };
        let picks_from_two = a != b && avx512;
        let mut picked = match picks_from_two {
            true => self.pure(Op::ShuffleTwo, &[a, b, indices]),
            false => self.lanes(Lanes::ShuffleBytes, a, indices),
        };
        if a != b && !avx512 {
            let from_b = self.lanes(Lanes::ShuffleBytes, b, indices);
            let wants_b = self.shift(Shift::Shl16, control, 3);
            picked = self.pure(Op::BlendBytes, &[picked, from_b, wants_b]);
        }
        if only_picks {
            return picked;
        }
        let (top, fills) = (self.shift(Shift::Shr16, control, 4), self.bytes(fills));
        let top = self.lanes_imm(Lanes::And, top, 0x0F0F_0F0F);
        let filled = self.lanes(Lanes::ShuffleBytes, fills, top);
        if picks_from_two {
            let zero = self.splat(0);
            let is_fill = self.lanes(Lanes::Gt8, zero, control);
            return self.select(picked, filled, is_fill);
        }
        self.lanes(Lanes::Or, picked, filled)
    }
}

impl Translator<'_> {
    pub(super) fn shuffle(&mut self, instruction: Instruction) -> Option<Value> {
        if instruction.op() != Spu::Shufb {
            return None;
        }
        self.speculate_on_control(instruction.rc());
        let [a, b, control] = self.operands(instruction);
        Some(self.ir.shuffle(a, b, control, self.request.config.host_isa()))
    }

    /// If `reg` comes from outside the unit, speculates that it keeps its current value.
    pub(super) fn speculate_on_control(&mut self, reg: usize) {
        let value = self.get(reg);
        if let Op::Get(source) = self.ir.func[value].op
            && let Some(constant) =
                self.speculate_constant(reg, value, self.request.spu.regs[usize::from(source)])
        {
            self.state.regs[reg] = constant;
        }
    }

    /// Returns the constant `expected`, behind a guard that `value` equals it, unless that guard has failed
    /// before.
    pub(super) fn speculate_constant(
        &mut self,
        reg: usize,
        value: Value,
        expected: spe_isa::Quad,
    ) -> Option<Value> {
        let speculation = Speculation::Control { pc: self.pc, reg: reg as u8 };
        let allowed = self.may_speculate
            && self.request.config.runs(Pass::Controls)
            && self.request.blocklist.allows(speculation);
        allowed.then(|| {
            let expected = self.ir.func.vector(expected);
            let difference = self.ir.lanes(Lanes::Xor, value, expected);
            let exit = self.side_exit(Some(speculation));
            self.effect(Op::ExitIfAnyBit(exit), &[difference, difference]);
            expected
        })
    }
}
