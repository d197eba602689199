//! Instructions as text, with names for the addresses in them.

use spe_isa::{Cpu, Instruction, Op, disassemble};

use super::{Place, Program, Target};

impl Program {
    /// The word at `place` and its text. It is read from the file if `target` has another overlay there.
    pub(crate) fn disassemble(&self, target: &dyn Target, place: Place) -> (u32, String) {
        let is_mapped = self.place(target, place.address) == place;
        let word = if is_mapped { target.word(place.address) } else { self.code_word(place).unwrap_or(0) };
        let name = |address| match self.operand_name(target, Place { address, ..place }) {
            Some(name) => format!("{address:#x} <{name}>"),
            None => format!("{address:#x}"),
        };
        let text = disassemble(word, place.address, Cpu::Edp).with_symbols(&name);
        match Instruction::decode(word, Cpu::Edp).map(Instruction::op) {
            // objdump leaves out the code, which is all that tells one `stop` from another.
            Some(Op::Stop) => (word, format!("{text:#}").replace(' ', "\t")),
            _ => (word, text.to_string()),
        }
    }

    /// The name of an address that an instruction refers to. `operand` has the instruction's overlay.
    fn operand_name(&self, target: &dyn Target, operand: Place) -> Option<String> {
        let Place { address, overlay } = operand;
        let callee = self.stub_target(address, overlay).filter(|callee| callee.address != address);
        if let Some(name) = callee.and_then(|callee| self.symbolic(callee)) {
            return Some(format!("stub for {name}"));
        }
        let is_own = overlay.is_some()
            && self.image().function_at(address, overlay).is_some_and(|it| it.overlay == overlay);
        self.symbolic(if is_own { operand } else { self.place(target, address) })
    }
}
