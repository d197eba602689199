//! The SPU's registers as GDB numbers them.

use std::num::NonZeroUsize;
use std::ops::Range;

use gdbstub::arch::{Arch, RegId, Registers};
use spe_isa::Quad;
use spe_sim::internal::Processor;

/// The 128 general registers come first, then these two words.
const ID: usize = 128 * 16;
const PC: usize = ID + 4;
const SIZE: usize = PC + 4;

pub(super) enum Spu {}

impl Arch for Spu {
    /// GDB may put the SPE's id in the upper half of an address.
    type Usize = u64;
    type Registers = RegisterFile;
    type BreakpointKind = usize;
    type RegId = Register;
}

/// The bytes of a `g` packet.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RegisterFile(pub(super) Vec<u8>);

impl Default for RegisterFile {
    fn default() -> RegisterFile {
        RegisterFile(vec![0; SIZE])
    }
}

impl RegisterFile {
    pub(super) fn of(processor: &Processor, id: u32) -> RegisterFile {
        let general = processor.registers.iter().flat_map(|register| register.bytes());
        let pc = processor.pc | u32::from(processor.interrupts_enabled);
        RegisterFile(general.chain(id.to_be_bytes()).chain(pc.to_be_bytes()).collect())
    }

    /// Writes the registers to `processor`. The SPE's id is read-only.
    pub(super) fn apply_to(&self, processor: &mut Processor) {
        for (register, bytes) in processor.registers.iter_mut().zip(self.0.as_chunks().0) {
            *register = Quad::from_bytes(*bytes);
        }
        (processor.pc, processor.interrupts_enabled) = (self.pc() as u32 & !3, self.pc() & 1 != 0);
    }
}

impl Registers for RegisterFile {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.0[PC..].iter().fold(0, |pc, &byte| pc << 8 | u64::from(byte))
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.0.iter().copied().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        (bytes.len() == SIZE).then(|| self.0 = bytes.into()).ok_or(())
    }
}

/// One register's place in a [`RegisterFile`].
#[derive(Debug)]
pub(super) struct Register(pub(super) Range<usize>);

impl RegId for Register {
    fn from_raw_id(number: usize) -> Option<(Register, Option<NonZeroUsize>)> {
        let bytes = match number {
            0..128 => 16 * number..16 * (number + 1),
            128 => ID..PC,
            129 => PC..SIZE,
            _ => return None,
        };
        let size = NonZeroUsize::new(bytes.len());
        Some((Register(bytes), size))
    }
}
