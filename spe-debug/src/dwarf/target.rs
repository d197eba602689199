//! The registers and memory of a stopped SPE.

use std::fmt;

use spe_isa::{LS_SIZE, Quad};
use spe_sim::View;

use super::Program;

/// An address in one of the two memories that an SPU program can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Local(u32),
    /// An effective address, as an `__ea` pointer holds.
    Main(u64),
}

impl Address {
    pub(crate) fn offset(self, bytes: i64) -> Address {
        match self {
            Address::Local(address) => Address::Local(address.wrapping_add(bytes as u32)),
            Address::Main(address) => Address::Main(address.wrapping_add_signed(bytes)),
        }
    }

    pub(crate) fn number(self) -> u64 {
        match self {
            Address::Local(address) => address.into(),
            Address::Main(address) => address,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.number())
    }
}

/// The registers that spu-gdb shows besides the 128 general ones, `pc` and `sp`. All but the FPSCR are one
/// word, in the preferred slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    Id,
    Fpscr,
    Srr0,
    Lslr,
    Decr,
    DecrStatus,
}

impl Special {
    /// Why a [`Target`] may not have its value.
    pub(crate) fn why_unknown(self) -> &'static str {
        match self {
            Special::Fpscr => {
                "The JIT has not kept the FPSCR's flags. To see them, run with --engine interp."
            }
            _ => "The register's value is not available.",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum AccessError {
    #[error("Cannot access memory at address {0}")]
    Memory(Address),
    #[error("The program can be changed only while it is under way, and not in the past or in a core file.")]
    ReadOnly,
    #[error("This register cannot be changed.")]
    FixedRegister,
    #[error("{}", .0.why_unknown())]
    UnknownRegister(Special),
    #[error("Main storage has no history. It can be read only in the present.")]
    NoHistory,
    #[error(
        "A function can be called only by a command, while the program is under way and not in the past or in a core file."
    )]
    NotCallable,
    /// A call of one of the program's functions was refused, or did not return.
    #[error("{0}")]
    Call(String),
}

/// A stopped SPE. Only the first three methods are needed to read the stack and variables.
pub(crate) trait Target {
    fn pc(&self) -> u32;

    /// `number` is below 128.
    fn register(&self, number: usize) -> Quad;

    /// Reads local store. Addresses wrap.
    fn read_ls(&self, address: u32, bytes: &mut [u8]);

    fn special(&self, _register: Special) -> Option<Quad> {
        None
    }

    fn read_main(&self, ea: u64, _bytes: &mut [u8]) -> Result<(), AccessError> {
        Err(AccessError::Memory(Address::Main(ea)))
    }

    fn set_pc(&mut self, _pc: u32) -> Result<(), AccessError> {
        Err(AccessError::ReadOnly)
    }

    fn set_register(&mut self, _number: usize, _value: Quad) -> Result<(), AccessError> {
        Err(AccessError::ReadOnly)
    }

    fn set_special(&mut self, _register: Special, _value: Quad) -> Result<(), AccessError> {
        Err(AccessError::ReadOnly)
    }

    fn write_ls(&mut self, _address: u32, _bytes: &[u8]) -> Result<(), AccessError> {
        Err(AccessError::ReadOnly)
    }

    fn write_main(&mut self, _ea: u64, _bytes: &[u8]) -> Result<(), AccessError> {
        Err(AccessError::ReadOnly)
    }

    /// Runs the function at `entry` with `registers`, and gives those with which it returns. The SPE's own stay as they are.
    fn call(&mut self, _entry: u32, _registers: [Quad; 128]) -> Result<[Quad; 128], AccessError> {
        Err(AccessError::NotCallable)
    }

    /// The word that holds `address`.
    fn word(&self, address: u32) -> u32 {
        let mut bytes = [0; 4];
        self.read_ls(address & (LS_SIZE - 4), &mut bytes);
        u32::from_be_bytes(bytes)
    }

    /// The quadword that holds `address`.
    fn quad(&self, address: u32) -> Quad {
        let mut bytes = [0; 16];
        self.read_ls(address & (LS_SIZE - 16), &mut bytes);
        Quad::from_bytes(bytes)
    }
}

impl Target for View<'_> {
    fn pc(&self) -> u32 {
        View::pc(self)
    }

    fn register(&self, number: usize) -> Quad {
        self.registers()[number]
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        View::read_ls(self, address, bytes);
    }

    fn special(&self, register: Special) -> Option<Quad> {
        match register {
            Special::Id => Some(Quad::from_preferred(self.id())),
            Special::Srr0 => Some(Quad::from_preferred(self.srr0())),
            Special::Lslr => Some(Quad::from_preferred(LS_SIZE - 1)),
            _ => None,
        }
    }

    fn word(&self, address: u32) -> u32 {
        View::word(self, address)
    }

    fn quad(&self, address: u32) -> Quad {
        self.load(address)
    }
}

/// Before it runs, a program serves as its own target: memory is what the file holds.
impl Target for Program {
    fn pc(&self) -> u32 {
        self.image().entry()
    }

    fn register(&self, _number: usize) -> Quad {
        Quad::ZERO
    }

    fn read_ls(&self, address: u32, bytes: &mut [u8]) {
        for (offset, byte) in bytes.iter_mut().enumerate() {
            let address = address.wrapping_add(offset as u32) % LS_SIZE;
            *byte = self.file_bytes(address, |_| true).and_then(<[u8]>::first).copied().unwrap_or(0);
        }
    }
}
