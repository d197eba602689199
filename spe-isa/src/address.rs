//! The two kinds of address that an SPE uses.

use std::fmt;

use crate::LS_SIZE;

/// An address in local store, as a program gave it. The chip ignores the bits above [`LS_SIZE`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LsAddr(pub u32);

impl LsAddr {
    /// The address `bytes` further on.
    #[must_use]
    #[inline]
    pub fn offset(self, bytes: u32) -> LsAddr {
        LsAddr(self.0.wrapping_add(bytes))
    }

    /// The same place, without the bits that the chip ignores.
    #[must_use]
    #[inline]
    pub fn wrapped(self) -> LsAddr {
        LsAddr(self.0 % LS_SIZE)
    }
}

impl fmt::Display for LsAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::LowerHex for LsAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::LowerHex::fmt(&self.0, f)
    }
}

impl fmt::Debug for LsAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LsAddr({self})")
    }
}

/// An effective address: an address in main storage, as an SPE names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ea(pub u64);

impl Ea {
    /// The address `bytes` further on.
    #[must_use]
    #[inline]
    pub fn offset(self, bytes: u64) -> Ea {
        Ea(self.0.wrapping_add(bytes))
    }
}

impl fmt::Display for Ea {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Ea {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ea({self})")
    }
}
