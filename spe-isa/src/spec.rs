//! The columns of the instruction table.

/// Which chip's SPU is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// The Cell Broadband Engine of the PS3, QS20 and QS21.
    #[default]
    Cell,
    /// The PowerXCell 8i, which adds five double-precision instructions.
    Edp,
}

/// One row of the instruction table.
#[derive(Debug)]
#[non_exhaustive]
pub struct Spec {
    /// The assembler's name for the operation.
    pub mnemonic: &'static str,
    /// The layout of its word.
    pub format: Format,
    /// The top 11 bits of its word, with operand bits zero.
    pub opcode: u16,
    /// The unit that executes it.
    pub class: Class,
    /// Its operands, in the order of assembly text.
    pub operands: &'static [Operand],
}

impl Spec {
    /// Whether `cpu` has this instruction.
    pub const fn exists_on(&self, cpu: Cpu) -> bool {
        matches!(cpu, Cpu::Edp) || !matches!(self.class, Class::DoubleCompare)
    }
}

/// An instruction format, by the manual's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Up to three registers.
    Rr,
    /// Four registers.
    Rrr,
    /// Two registers and 7 immediate bits.
    Ri7,
    /// Two registers and 8 immediate bits.
    Ri8,
    /// Two registers and 10 immediate bits.
    Ri10,
    /// One register and 16 immediate bits.
    Ri16,
    /// One register and 18 immediate bits; `hbra` and `hbrr` divide the same bits differently.
    Ri18,
}

impl Format {
    /// The number of leading bits that hold the opcode.
    pub const fn opcode_bits(self) -> u32 {
        match self {
            Format::Rrr => 4,
            Format::Ri18 => 7,
            Format::Ri10 => 8,
            Format::Ri16 => 9,
            Format::Ri8 => 10,
            Format::Rr | Format::Ri7 => 11,
        }
    }
}

/// What an operand means, and so which field holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// Register RT, written.
    Rt,
    /// Register RT, read.
    RtIn,
    /// Register RT, read and then written.
    RtInOut,
    /// Register RT, encoded but without effect.
    RtUnused,
    /// Register RA, read.
    Ra,
    /// Register RA, encoded but without effect.
    RaUnused,
    /// Register RB, read.
    Rb,
    /// Register RB, encoded but without effect.
    RbUnused,
    /// Register RC, read.
    Rc,
    /// A channel, in the RA field.
    ChannelNumber,
    /// A special-purpose register, in the RA field.
    SpecialRegister,
    /// A signed number in I7.
    Signed7,
    /// An unsigned number in I7.
    Unsigned7,
    /// A count of which only the low bits matter, so that I7 takes any number.
    Modular7,
    /// A signed number in I10.
    Signed10,
    /// A signed number in I16.
    Signed16,
    /// A bit pattern in I16.
    Bits16,
    /// An unsigned number in I18.
    Unsigned18,
    /// A power of two, held in I8 as 155 minus the scale.
    ScaleToFloat,
    /// A power of two, held in I8 as 173 minus the scale.
    ScaleToInteger,
    /// `offset(RA)`, with the offset in I7.
    ByteOffset,
    /// `offset(RA)`, with the offset in quadwords in I10.
    QuadOffset,
    /// An address, in words in I16.
    Absolute,
    /// An address, in words from this instruction in I16.
    Relative,
    /// The branch that a hint is for, in words from the hint in a split 9-bit field.
    HintedBranch,
    /// The low 14 bits of `stop`.
    StopCode,
}

/// The execution unit of an instruction, which fixes its pipe and latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// Simple fixed point, compares and halts.
    Fixed,
    /// Shifts and rotates of elements.
    Shift,
    /// Byte arithmetic.
    Byte,
    /// Single-precision arithmetic.
    Single,
    /// Integer multiplies, conversions and interpolation.
    Multiply,
    /// Double-precision arithmetic.
    Double,
    /// The double-precision tests that only the PowerXCell 8i has.
    DoubleCompare,
    /// `nop`.
    EvenNop,
    /// Shuffles, masks, quadword shifts and estimates.
    Shuffle,
    /// Loads and stores.
    LoadStore,
    /// Channels and special-purpose registers.
    Channel,
    /// Branches, stops and synchronisation.
    Branch,
    /// Branch hints.
    Hint,
    /// `lnop`.
    OddNop,
}

/// One of the SPU's two issue pipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    /// Pipe 0, for arithmetic.
    Even,
    /// Pipe 1, for memory, shuffles and control.
    Odd,
}

impl Class {
    /// The pipe that issues this class.
    pub const fn pipe(self) -> Pipe {
        use Class::*;
        match self {
            Fixed | Shift | Byte | Single | Multiply | Double | DoubleCompare | EvenNop => Pipe::Even,
            Shuffle | LoadStore | Channel | Branch | Hint | OddNop => Pipe::Odd,
        }
    }

    /// Cycles from issue until the result can be used.
    pub const fn latency(self, cpu: Cpu) -> u32 {
        use Class::*;
        match (self, cpu) {
            (EvenNop | OddNop, _) => 0,
            (Fixed, _) => 2,
            (Shift | Byte | Shuffle | Branch, _) => 4,
            (Single | LoadStore | Channel, _) => 6,
            (Multiply, _) => 7,
            (Double, Cpu::Edp) | (DoubleCompare, _) => 9,
            (Double, Cpu::Cell) => 13,
            (Hint, _) => 15,
        }
    }
}
