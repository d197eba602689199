//! Calls that stand for single instructions.
//!
//! `__spu_MNEMONIC` takes the instruction's operands in the order of assembly text, less a register that it only
//! writes or ignores. A register may be given as any type that fits one, and an immediate must be a constant.

use spe_isa::{Class, Cpu, Op, Operand, encode};

use super::lanes::{Lanes, natural_width};
use super::{Legaliser, Result};
use crate::error::{Unsupported, unsupported};
use crate::ir::{Passed, Type};
use crate::machine::registers::STACK;
use crate::machine::{Effect, Kind, Memory};

#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Instruction(Op),
    /// `__spu_reserve(bytes)` gives the heap so many more of the stack's free bytes, and returns how many are left.
    Reserve,
}

impl Builtin {
    pub(crate) fn named(name: &str) -> Option<Builtin> {
        // What follows a dot lets one program declare an instruction with several signatures.
        let mnemonic = name.strip_prefix("__spu_")?.split('.').next()?;
        let is_allowed = |op: Op| match op.spec().class {
            Class::Branch => matches!(op, Op::Stop | Op::Stopd | Op::Sync | Op::Dsync),
            Class::LoadStore | Class::Hint | Class::EvenNop | Class::OddNop => false,
            _ => true,
        };
        match Op::ALL.iter().find(|op| op.spec().mnemonic == mnemonic) {
            Some(&op) => is_allowed(op).then_some(Builtin::Instruction(op)),
            None => (mnemonic == "reserve").then_some(Builtin::Reserve),
        }
    }

    pub(crate) fn is_pure(self) -> bool {
        matches!(self, Builtin::Instruction(op) if Effect::of(op) == Effect::None)
    }
}

impl Legaliser<'_> {
    pub(super) fn builtin(
        &self,
        builtin: Builtin,
        arguments: &[Passed],
        results: &[Type],
    ) -> Result<Vec<Lanes>> {
        let arguments: Vec<_> = arguments.iter().map(|argument| self.passed(argument)).collect();
        let fits = |of: Type| !of.is_bool() && natural_width(of) * of.count <= 16;
        if !arguments.iter().map(|it| it.of).chain(results.iter().copied()).all(fits) || results.len() > 1 {
            return unsupported!("each operand of an SPU instruction must fit one register");
        }
        match builtin {
            Builtin::Instruction(op) => self.instruction(op, &arguments, results.first().copied()),
            Builtin::Reserve => {
                let ([bytes], [Type::WORD]) = (&arguments[..], results) else {
                    return unsupported!("`__spu_reserve` takes and returns one word");
                };
                self.build.function().uses_heap = true;
                let [old, bytes] = [self.stack_pointer(), *bytes].map(|it| self.register(it));
                let taken = self
                    .build
                    .op(Op::And, &[self.build.broadcast(bytes), self.build.bits(0xffff_ffff << 64)]);
                let new = self.build.op(Op::Sf, &[taken, old]);
                self.build
                    .push(self.build.inst(Kind::COPY, Some(STACK), &[new]).reaching(Memory::volatile()));
                Ok(vec![self.word_in(self.build.op(Kind::with(Op::Rotqbyi, 4), &[new]))])
            }
        }
    }

    fn instruction(&self, op: Op, arguments: &[Lanes], result: Option<Type>) -> Result<Vec<Lanes>> {
        use Operand::*;
        let spec = op.spec();
        if !spec.exists_on(Cpu::Cell) {
            return unsupported!("only the PowerXCell 8i has `{}`", spec.mnemonic);
        }
        let mut arguments = arguments.iter().copied();
        let mismatch =
            || Unsupported(format!("`__spu_{}` is declared with other operands than it has", spec.mnemonic));
        let (mut registers, mut immediate, mut fields) = (Vec::new(), 0, Vec::new());
        for &operand in spec.operands {
            if !matches!(operand, Rt | RtUnused | RaUnused | RbUnused | RtIn | RtInOut | Ra | Rb | Rc) {
                let argument = arguments.next().ok_or_else(mismatch)?;
                let Some(value) = self.uniform_constant(argument) else {
                    return unsupported!("the immediate operand of `{}` must be a constant", spec.mnemonic);
                };
                immediate = value as i32;
                fields.push(immediate);
            }
            if matches!(operand, RtIn | RtInOut | Ra | Rb | Rc | ByteOffset) {
                registers.push(self.register(arguments.next().ok_or_else(mismatch)?));
            }
            if matches!(
                operand,
                Rt | RtUnused | RaUnused | RbUnused | RtIn | RtInOut | Ra | Rb | Rc | ByteOffset
            ) {
                fields.push(0);
            }
        }
        encode(op, &fields).map_err(|error| Unsupported(error.to_string()))?;
        let written = matches!(spec.operands.first(), Some(Rt | RtInOut)).then(|| self.build.new_value());
        if arguments.next().is_some() || result.is_some() && written.is_none() {
            return Err(mismatch());
        }
        self.build.push(self.build.inst(Kind::with(op, immediate), written, &registers));
        Ok(result.zip(written).map(|(of, register)| self.lanes_from(of, || register)).into_iter().collect())
    }
}
