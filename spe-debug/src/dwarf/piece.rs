//! The pieces in which a value is stored: in memory, in registers, or nowhere.

use super::{Address, Saved, Special};

/// Where some bytes of a value are kept.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Memory(Address),
    /// At this address in local store, where the compiler has not kept it up to date.
    Outdated(u32),
    /// In a register, from this byte offset.
    Register(Saved, u64),
    Special(Special, u64),
    Pc,
    /// A convenience variable of the debugger's.
    Variable(String, u64),
    /// Not stored anywhere, but known.
    Constant(Vec<u8>),
    /// Not available. The text is GDB's for the reason, such as `optimized out`.
    Missing(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) size: u64,
    pub(crate) storage: Storage,
}

impl Piece {
    pub(crate) fn optimised_out(size: u64) -> Piece {
        Piece { size, storage: Storage::Missing("optimized out") }
    }

    /// GDB's text for why its bytes are not available, if they are not.
    pub(crate) fn missing(&self) -> Option<&'static str> {
        match self.storage {
            Storage::Missing(why) => Some(why),
            Storage::Outdated(_) => Some("optimized out"),
            _ => None,
        }
    }

    /// The pieces of a value of `size` bytes that starts at `offset` in register `first`, and continues
    /// through as many registers as it needs.
    pub(crate) fn in_registers(
        first: usize,
        offset: u64,
        size: u64,
        find: impl Fn(usize) -> Saved,
    ) -> Vec<Piece> {
        let piece = |(number, done): (usize, u64)| Piece {
            size: (size - done).min(16),
            storage: match find(number) {
                Saved::Lost => Storage::Missing("optimized out"),
                saved => Storage::Register(saved, offset),
            },
        };
        (first..128).zip((0..size).step_by(16)).map(piece).collect()
    }

    /// The offset of a scalar's preferred slot: a byte or halfword lies at the end of the first word, and
    /// anything larger at the start.
    pub(crate) fn preferred_offset(size: u64) -> u64 {
        4u64.saturating_sub(size)
    }

    pub(super) fn constant(number: i128, size: u64) -> Piece {
        let size = size.min(16);
        Piece { size, storage: Storage::Constant(number.to_be_bytes()[16 - size as usize..].to_vec()) }
    }
}
