//! Translates `sync` and `dsync`.
//!
//! Compiled code sees its own stores and transfers into code at once. So until another thread can write local
//! store, neither instruction has anything to do.

use spe_isa::{Instruction, Op as Spu};

use super::Translator;
use crate::cpu::jit::ir::{Op, Value};

impl Translator<'_> {
    pub(super) fn sync(&mut self, instruction: Instruction) -> Option<Value> {
        let zero = self.ir.func.word(0);
        Some(match instruction.op() {
            Spu::Sync | Spu::Dsync if !self.request.config.shared_memory => zero,
            Spu::Sync => {
                let exit = self.side_exit(None);
                self.effect(Op::Channel(instruction.word(), exit), &[zero])
            }
            Spu::Dsync => self.effect(Op::Fence, &[]),
            _ => return None,
        })
    }
}
