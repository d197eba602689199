//! The word size and byte order of each kind of host program.

/// The ABI of a host program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abi {
    X86_64,
    PowerPc32,
    PowerPc64,
}

impl Abi {
    /// The bytes in a pointer or a `long`.
    pub(crate) fn word_size(self) -> usize {
        if self == Abi::PowerPc32 { 4 } else { 8 }
    }

    /// Reads an unsigned integer of up to 8 bytes, in this byte order.
    pub(crate) fn decode(self, bytes: &[u8]) -> u64 {
        let append = |value, &byte| value << 8 | u64::from(byte);
        if self == Abi::X86_64 { bytes.iter().rev().fold(0, append) } else { bytes.iter().fold(0, append) }
    }

    /// Fills `place` with the low bytes of `value`, in this byte order.
    pub(crate) fn encode(self, value: u64, place: &mut [u8]) {
        place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
        if self != Abi::X86_64 {
            place.reverse();
        }
    }
}
