//! Instruction words as text.

use std::fmt::{self, Display, Formatter};

use crate::{Cpu, Instruction, LS_SIZE, Op, Operand};

/// Gives the text of `word`, which lies at `address`.
///
/// `{}` prints what GNU objdump prints. `{:#}` prints text that assembles to the same instruction:
/// unlike objdump's, it has the code of a `stop`, and no bare hexadecimal.
///
/// ```
/// use spe_isa::{Cpu, Op, disassemble, encode};
///
/// let text = disassemble(encode(Op::Brnz, &[3, -8])?, 0x100, Cpu::Cell);
/// assert_eq!(format!("{text}"), "brnz\t$3,0xf8\t# f8");
/// assert_eq!(format!("{text:#}"), "brnz $3,.-8");
/// # Ok::<(), spe_isa::EncodeError>(())
/// ```
pub fn disassemble(word: u32, address: u32, cpu: Cpu) -> Disassembly<'static> {
    Disassembly { word, address, cpu, symbols: None, ila_as_address: false }
}

/// The text of one word. See [`disassemble`].
#[derive(Clone, Copy)]
pub struct Disassembly<'a> {
    word: u32,
    address: u32,
    cpu: Cpu,
    symbols: Option<&'a dyn Fn(u32) -> String>,
    ila_as_address: bool,
}

impl Disassembly<'_> {
    /// Prints each address as the text that `describe` gives for it.
    #[doc(hidden)]
    pub fn with_symbols(self, describe: &dyn Fn(u32) -> String) -> Disassembly<'_> {
        let Disassembly { word, address, cpu, ila_as_address, .. } = self;
        Disassembly { word, address, cpu, symbols: Some(describe), ila_as_address }
    }

    /// Prints the operand of `ila` as an address. objdump does if the program has a symbol at 0.
    #[doc(hidden)]
    pub fn with_ila_as_address(self, ila_as_address: bool) -> Self {
        Disassembly { ila_as_address, ..self }
    }

    fn write_address(&self, f: &mut Formatter<'_>, address: u32) -> fmt::Result {
        match self.symbols {
            Some(describe) if !f.alternate() => f.write_str(&describe(address)),
            _ => write!(f, "{address:#x}"),
        }
    }

    /// Writes one operand, and gives the number that objdump would repeat in hexadecimal.
    fn write_operand(
        &self,
        f: &mut Formatter<'_>,
        instruction: Instruction,
        operand: Operand,
    ) -> Result<Option<i32>, fmt::Error> {
        use Operand::*;
        let value = instruction.value(operand);
        let target = self.address.wrapping_add_signed(value);
        let mut remark = None;
        match operand {
            _ if operand.is_register() => write!(f, "${value}")?,
            ChannelNumber => write!(f, "$ch{value}")?,
            SpecialRegister => write!(f, "$sp{value}")?,
            StopCode => write!(f, "{value:#x}")?,
            ScaleToFloat | ScaleToInteger => write!(f, "{value}")?,
            Relative | HintedBranch if f.alternate() => write!(f, ".{value:+}")?,
            HintedBranch => self.write_address(f, target)?,
            Relative | Absolute | Unsigned18 if value == 0 => f.write_str("0")?,
            Absolute => self.write_address(f, value as u32)?,
            Unsigned18 if self.ila_as_address => self.write_address(f, value as u32)?,
            Relative => {
                self.write_address(f, target % LS_SIZE)?;
                remark = Some(target as i32);
            }
            _ => {
                // objdump reads every 7-bit field as signed.
                let value = if operand == Unsigned7 && !f.alternate() { instruction.i7() } else { value };
                write!(f, "{value}")?;
                remark = Some(value);
            }
        }
        if operand.has_base() {
            write!(f, "(${})", instruction.ra())?;
        }
        Ok(remark)
    }
}

impl Display for Disassembly<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(instruction) = Instruction::decode(self.word, self.cpu) else {
            return write!(f, ".long {:#x}", self.word);
        };
        let op = instruction.op();
        f.write_str(op.spec().mnemonic)?;
        // objdump shows all three feature bits of an operation that has any, even those that mean nothing.
        let features = match op {
            _ if f.alternate() || op.features().is_empty() => [op.features(), &[]],
            Op::Sync => [op.features(), Op::Bi.features()],
            _ => [Op::Hbr.features(), Op::Bi.features()],
        };
        for (letter, _) in features.into_iter().flatten().filter(|(_, bit)| self.word & bit != 0) {
            f.write_str(letter)?;
        }
        let hide_operands = match op {
            Op::Stop => !f.alternate(),
            Op::Hbr => f.alternate() && instruction.feature_bit(),
            _ => false,
        };
        if hide_operands {
            return Ok(());
        }
        let mut separator = if f.alternate() { " " } else { "\t" };
        let mut remark = None;
        for &operand in op.spec().operands {
            f.write_str(separator)?;
            separator = ",";
            remark = self.write_operand(f, instruction, operand)?.or(remark);
        }
        match remark {
            Some(value) if value > 16 && !f.alternate() => write!(f, "\t# {value:x}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Disassembly<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}
