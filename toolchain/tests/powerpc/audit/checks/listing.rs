//! A program's code, as GNU objdump reads it with the Cell's instruction set.

use std::path::Path;
use std::process::Command;

use goblin::elf::Elf;

use super::Result;

pub(super) struct Function {
    pub(super) name: String,
    pub(super) code: Vec<Instruction>,
}

pub(super) struct Instruction {
    /// Where it lies in the file.
    pub(super) offset: usize,
    pub(super) word: u32,
    text: String,
}

impl Instruction {
    /// It is `.long` for a word that is none of the Cell's instructions.
    pub(super) fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    pub(super) fn operand(&self, index: usize) -> Option<&str> {
        self.text.split_once(' ')?.1.trim_start().split(',').nth(index)
    }

    /// The function to whose start this branches.
    pub(super) fn callee(&self) -> Option<&str> {
        Some(self.text.split_once('<')?.1.strip_suffix('>')?.trim_start_matches('.'))
    }
}

pub(super) fn disassemble(program: &Path, elf: &Elf) -> Result<Vec<Function>> {
    let mut objdump = Command::new("powerpc64-linux-gnu-objdump");
    let output = objdump.args(["--disassemble", "--disassemble-zeroes", "-Mcell"]).arg(program).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let code = elf.program_headers.iter().find(|header| header.is_executable()).ok_or("it has no code")?;
    let mut functions: Vec<Function> = Vec::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let mut columns = line.split('\t');
        if let (Some(address), Some(bytes), Some(text)) = (columns.next(), columns.next(), columns.next()) {
            let address = u64::from_str_radix(address.trim_matches([' ', ':']), 16)?;
            functions.last_mut().ok_or("code precedes every symbol")?.code.push(Instruction {
                offset: (address - code.p_vaddr + code.p_offset) as usize,
                word: u32::from_str_radix(&bytes.replace(' ', ""), 16)?,
                text: text.into(),
            });
        } else if let Some((_, name)) = line.strip_suffix(">:").and_then(|line| line.split_once('<')) {
            functions.push(Function { name: name.trim_start_matches('.').into(), code: Vec::new() });
        }
    }
    Ok(functions)
}
