//! Finds instructions that the PPU does not have.

use super::Result;
use super::listing::{Function, Instruction};

const SCV: u32 = 0x4400_0001;
const MFFS: u32 = 0xFC00_048E;
/// `bl .+8` and `bcl 20,31,.+8`, which load the address of a constant that follows them.
const BRANCHES_OVER_A_WORD: [u32; 2] = [0x4800_0009, 0x429F_0009];

/// glibc uses these only if the kernel reports a feature that a Cell lacks: its functions for later processors,
/// transactional memory, and the newer instruction for system calls. It may also use POWER9's variants of `mffs`, which
/// differ from it only in bits that a PPU ignores.
fn is_excused(function: &Function, instruction: &Instruction) -> bool {
    let variants = "power5plus power6 power6x power7 power8 power9 power10 elision";
    let variant = function.name.strip_prefix("__").and_then(|name| Some(name.rsplit_once('_')?.1));
    instruction.word == SCV
        || instruction.word & 0xFC00_07FF == MFFS
        || variants.split(' ').any(|known| Some(known) == variant)
}

/// The instructions of a function, without the constants that lie among them.
fn without_data(code: &[Instruction]) -> impl Iterator<Item = &Instruction> {
    let (mut previous, mut in_jump_table) = (0, false);
    code.iter().filter(move |instruction| {
        // No processor has the primary opcode 0. A jump table holds small offsets, and follows its `bctr`.
        let is_data = instruction.word >> 26 == 0
            || (in_jump_table && instruction.word >> 20 == 0xFFF)
            || BRANCHES_OVER_A_WORD.contains(&previous);
        in_jump_table = instruction.mnemonic() == "bctr" || (in_jump_table && is_data);
        previous = instruction.word;
        !is_data
    })
}

pub(super) fn check(functions: &[Function]) -> Result<String> {
    let (mut known, mut guarded, mut foreign) = (0, 0, Vec::new());
    for function in functions {
        for instruction in without_data(&function.code) {
            if instruction.mnemonic() != ".long" {
                known += 1;
            } else if is_excused(function, instruction) {
                guarded += 1;
            } else {
                foreign.push(format!("{:#010x} in {}", instruction.word, function.name));
            }
        }
    }
    if !foreign.is_empty() {
        return Err(format!("the PPU lacks these instructions: {}", foreign.join(", ")).into());
    }
    Ok(format!("{known} instructions are the PPU's, and glibc keeps {guarded} others for later processors"))
}
