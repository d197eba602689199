//! Translates the channel and halt instructions, and the few others that may need a side exit.

use spe_isa::{Instruction, Op as Spu};

use super::discover::enables_if_taken;
use super::reg_set::passed_regs;
use super::{Translator, effects};
use crate::cpu::jit::ir::{Condition, Op, Value};

impl Translator<'_> {
    pub(super) fn channel_or_halt(&mut self, instruction: Instruction) -> Option<Value> {
        let condition = match instruction.op() {
            Spu::Heq | Spu::Heqi => Condition::Eq,
            Spu::Hgt | Spu::Hgti => Condition::Gt,
            Spu::Hlgt | Spu::Hlgti => Condition::GtUnsigned,
            Spu::Rdch | Spu::Rchcnt | Spu::Wrch => return Some(self.channel(instruction)),
            _ if enables_if_taken(instruction) => {
                let ((condition, args), exit) = (self.branch_test(instruction), self.side_exit(None));
                return Some(self.effect(Op::ExitIf(condition, exit), &args));
            }
            Spu::Mfspr => return Some(self.ir.splat(0)),
            _ => return None,
        };
        let a = self.get_word(instruction.ra());
        let b = match instruction.op() {
            Spu::Heq | Spu::Hgt | Spu::Hlgt => self.get_word(instruction.rb()),
            _ => self.ir.func.word(instruction.i10() as u32),
        };
        let exit = self.side_exit(None);
        Some(self.effect(Op::ExitIf(condition, exit), &[a, b]))
    }

    fn channel(&mut self, instruction: Instruction) -> Value {
        let written = if instruction.op() == Spu::Wrch {
            self.get_word(instruction.rt())
        } else {
            self.ir.func.word(0)
        };
        if let Some(index) = effects::mfc_parameter(instruction) {
            return self.effect(Op::SetMfcParameter(index), &[written]);
        }
        if self.request.config.inline_access(instruction, self.ir.func.as_word(written)).is_none() {
            // The call spills these values anyway. Written to the register file, they are stored only once.
            self.put(!passed_regs());
        }
        let exit = self.side_exit(None);
        let read = self.effect(Op::Channel(instruction.word(), exit), &[written]);
        self.probing.tested.clear();
        self.ir.pure(Op::FromWord, &[read])
    }
}
