//! Decoding a word, and reading its fields.

use crate::{Cpu, Format, Op, Operand};

/// A decoded instruction word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    op: Op,
    word: u32,
}

/// The operation for each value of a word's top 11 bits.
const fn opcode_map(cpu: Cpu) -> [Option<Op>; 2048] {
    let mut map = [None; 2048];
    let mut row = 0;
    while row < Op::ALL.len() {
        let op = Op::ALL[row];
        let spec = op.spec();
        let mut low = 0;
        while low < 1 << (11 - spec.format.opcode_bits()) {
            if spec.exists_on(cpu) {
                assert!(map[spec.opcode as usize + low].is_none(), "two rows share an opcode");
                map[spec.opcode as usize + low] = Some(op);
            }
            low += 1;
        }
        row += 1;
    }
    map
}

static CELL_OPCODES: [Option<Op>; 2048] = opcode_map(Cpu::Cell);
static EDP_OPCODES: [Option<Op>; 2048] = opcode_map(Cpu::Edp);

impl Instruction {
    /// Decodes `word`, or gives `None` if it is an invalid instruction on `cpu`.
    #[inline(always)]
    pub fn decode(word: u32, cpu: Cpu) -> Option<Instruction> {
        let map = if cpu == Cpu::Cell { &CELL_OPCODES } else { &EDP_OPCODES };
        map[(word >> 21) as usize].map(|op| Instruction { op, word })
    }

    /// The operation.
    #[inline(always)]
    pub fn op(self) -> Op {
        self.op
    }

    /// The encoding.
    #[inline(always)]
    pub fn word(self) -> u32 {
        self.word
    }

    #[inline(always)]
    fn unsigned(self, shift: u32, bits: u32) -> u32 {
        (self.word >> shift) & ((1 << bits) - 1)
    }

    #[inline(always)]
    fn signed(self, shift: u32, bits: u32) -> i32 {
        (self.word << (32 - shift - bits)) as i32 >> (32 - bits)
    }

    /// Register RT, wherever the format keeps it.
    #[inline(always)]
    pub fn rt(self) -> usize {
        // Only the RRR opcodes have the top bit set.
        self.unsigned(if self.word >> 31 == 1 { 21 } else { 0 }, 7) as usize
    }

    /// Register RA, or the number of a channel or special-purpose register.
    #[inline(always)]
    pub fn ra(self) -> usize {
        self.unsigned(7, 7) as usize
    }

    /// Register RB.
    #[inline(always)]
    pub fn rb(self) -> usize {
        self.unsigned(14, 7) as usize
    }

    /// Register RC of the RRR format, which lies where the other formats keep RT.
    #[inline(always)]
    pub fn rc(self) -> usize {
        self.unsigned(0, 7) as usize
    }

    /// Field I7, sign-extended.
    #[inline(always)]
    pub fn i7(self) -> i32 {
        self.signed(14, 7)
    }

    /// Field I8.
    #[inline(always)]
    pub fn i8(self) -> u32 {
        self.unsigned(14, 8)
    }

    /// Field I10, sign-extended.
    #[inline(always)]
    pub fn i10(self) -> i32 {
        self.signed(14, 10)
    }

    /// Field I16, sign-extended.
    #[inline(always)]
    pub fn i16(self) -> i32 {
        self.signed(7, 16)
    }

    /// Field I18.
    #[inline(always)]
    pub fn i18(self) -> u32 {
        self.unsigned(7, 18)
    }

    /// The signal code of `stop`.
    #[inline(always)]
    pub fn stop_code(self) -> u16 {
        self.unsigned(0, 14) as u16
    }

    /// The distance in bytes from a hint to the branch that it is for.
    pub fn hinted_branch_offset(self) -> i32 {
        let high = if self.op.spec().format == Format::Ri18 { 23 } else { 14 };
        (self.signed(high, 2) << 7 | self.unsigned(0, 7) as i32) * 4
    }

    /// The interrupt state that a taken indirect branch or `iret` sets, if it sets one.
    /// With both the D and the E bit, Cell disables.
    #[inline(always)]
    pub fn interrupt_switch(self) -> Option<bool> {
        match self.unsigned(18, 2) {
            0 => None,
            bits => Some(bits == 1),
        }
    }

    /// The C bit of `sync` (`syncc`) or the P bit of `hbr` (`hbrp`).
    pub fn feature_bit(self) -> bool {
        self.unsigned(20, 1) == 1
    }

    /// The value of one of the operands, as assembly text and [`encode`](crate::encode()) have it.
    pub(crate) fn value(self, operand: Operand) -> i32 {
        use Operand::*;
        match operand {
            Rt | RtIn | RtInOut | RtUnused => self.rt() as i32,
            Ra | RaUnused | ChannelNumber | SpecialRegister => self.ra() as i32,
            Rb | RbUnused | Unsigned7 => self.rb() as i32,
            Rc => self.rc() as i32,
            Signed7 | Modular7 | ByteOffset => self.i7(),
            ScaleToFloat => 155 - self.i8() as i32,
            ScaleToInteger => 173 - self.i8() as i32,
            Signed10 => self.i10(),
            QuadOffset => self.i10() * 16,
            Signed16 => self.i16(),
            Bits16 => self.i16() & 0xffff,
            Absolute => (self.i16() & 0xffff) * 4,
            Relative => self.i16() * 4,
            Unsigned18 => self.i18() as i32,
            HintedBranch => self.hinted_branch_offset(),
            StopCode => self.stop_code().into(),
        }
    }

    /// The registers that the instruction reads.
    pub fn reads(self) -> impl Iterator<Item = usize> {
        self.op.spec().operands.iter().filter_map(move |operand| match operand {
            Operand::RtIn | Operand::RtInOut => Some(self.rt()),
            Operand::Ra | Operand::ByteOffset | Operand::QuadOffset => Some(self.ra()),
            Operand::Rb => Some(self.rb()),
            Operand::Rc => Some(self.rc()),
            _ => None,
        })
    }

    /// The register that the instruction writes.
    pub fn writes(self) -> Option<usize> {
        matches!(self.op.spec().operands.first(), Some(Operand::Rt | Operand::RtInOut)).then(|| self.rt())
    }
}
