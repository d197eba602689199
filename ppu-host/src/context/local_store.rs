//! The host's access to local store: directly, and by proxy DMA.

use std::fmt;

use zerocopy::IntoBytes;

use super::{Context, Core};
use crate::backend::{Access, Direction};
use crate::{Buffer, Error, LOCAL_STORE_SIZE, Plain, Program, Result, lock};

/// The most that one DMA command moves.
const MAX_TRANSFER: usize = spe_isa::mfc::MAX_SIZE as usize;

/// A place in local store. Pass a `u32` or a `&str` where one is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place<'a> {
    /// An address.
    Address(u32),
    /// A symbol of the loaded program. An access must fit in its size, if it has one.
    Symbol(&'a str),
}

impl From<u32> for Place<'_> {
    fn from(address: u32) -> Self {
        Place::Address(address)
    }
}

impl<'a> From<&'a str> for Place<'a> {
    fn from(name: &'a str) -> Self {
        Place::Symbol(name)
    }
}

impl Place<'_> {
    /// The address, if `len` bytes fit there. `program` returns the loaded program, and is called only for a
    /// symbol.
    pub(super) fn resolve(self, len: usize, program: impl FnOnce() -> Result<Program>) -> Result<u32> {
        let address = match self {
            Place::Address(address) => address,
            Place::Symbol(name) => {
                let symbol = program()?.symbol(name)?;
                if symbol.size != 0 {
                    Error::check_range(0, len, symbol.size as usize, format_args!("bytes of `{name}`"))?;
                }
                symbol.address
            }
        };
        Error::check_range(address as usize, len, LOCAL_STORE_SIZE as usize, "bytes of local store")?;
        Ok(address)
    }
}

impl Context {
    /// Its local store, which can be used before, during and after a run.
    pub fn local_store(&self) -> LocalStore<'_> {
        self.machine().note_caller();
        LocalStore(&self.core)
    }
}

impl Core {
    pub(super) fn program(&self) -> Result<Program> {
        lock(&self.state).program.clone().ok_or(Error::NoProgram(self.device.id()))
    }
}

/// The 256 KiB of one SPE. Values are copied in and out, since the SPU may change them at any moment.
#[derive(Clone, Copy)]
pub struct LocalStore<'a>(pub(super) &'a Core);

impl LocalStore<'_> {
    /// The value at `place`.
    #[track_caller]
    pub fn get<'p, T: Plain>(self, place: impl Into<Place<'p>>) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(place, std::slice::from_mut(&mut value)).map(|()| value)
    }

    /// Replaces the value at `place`.
    #[track_caller]
    pub fn set<'p, T: Plain>(self, place: impl Into<Place<'p>>, value: T) -> Result<()> {
        self.write(place, &[value])
    }

    /// Fills `values` from `place` onward.
    #[track_caller]
    pub fn read<'p, T: Plain>(self, place: impl Into<Place<'p>>, values: &mut [T]) -> Result<()> {
        let address = place.into().resolve(size_of_val(values), || self.0.program())?;
        let _exclusive = lock(&self.0.local_store);
        self.0.device.read_ls(address, values.as_mut_bytes());
        self.0.device.note_ls_access(Access::Read, address, size_of_val(values));
        Ok(())
    }

    /// Copies `values` to `place` onward.
    #[track_caller]
    pub fn write<'p, T: Plain>(self, place: impl Into<Place<'p>>, values: &[T]) -> Result<()> {
        let address = place.into().resolve(size_of_val(values), || self.0.program())?;
        let _exclusive = lock(&self.0.local_store);
        self.0.device.note_ls_access(Access::Write, address, size_of_val(values));
        self.0.device.write_ls(address, values.as_bytes());
        Ok(())
    }

    /// Copies all of `source` to `place`, as a proxy DMA command does. Both addresses and the size must be
    /// multiples of 16.
    ///
    /// On a Cell the host's processor makes the copy, since Linux may never finish such a command once the SPU
    /// has stopped. Where speed matters, have the SPU fetch the data.
    #[track_caller]
    pub fn dma_get<'p, T: Plain>(self, place: impl Into<Place<'p>>, source: &Buffer<T>) -> Result<()> {
        self.transfer(Direction::Get, place.into(), &source.cast()?)
    }

    /// The reverse of [`dma_get`](Self::dma_get): fills `target` from `place` onward.
    #[track_caller]
    pub fn dma_put<'p, T: Plain>(self, place: impl Into<Place<'p>>, target: &Buffer<T>) -> Result<()> {
        self.transfer(Direction::Put, place.into(), &target.cast()?)
    }

    #[track_caller]
    fn transfer(self, direction: Direction, place: Place<'_>, buffer: &Buffer<u8>) -> Result<()> {
        self.0.machine.check_owns(&buffer.region.machine, "buffer")?;
        let (len, offset) = (buffer.len(), buffer.region.offset);
        let address = place.resolve(len, || self.0.program())?;
        if !(address as usize | len | offset).is_multiple_of(16) {
            return Err(Error::Invalid(format!(
                "proxy DMA moves aligned quadwords, not {len} bytes between local store {address:#x} and byte \
                 {offset} of a buffer\n  help: align and pad both to 16 bytes, or use `read` and `write`"
            )));
        }
        let _exclusive = lock(&self.0.local_store);
        let (device, memory) = (&self.0.device, &*buffer.region.memory);
        match direction {
            Direction::Get => device.note_ls_access(Access::Write, address, len),
            Direction::Put => memory.note_access(Access::Write, offset, len),
        }
        for done in (0..len).step_by(MAX_TRANSFER) {
            let part = offset + done..offset + len.min(done + MAX_TRANSFER);
            device.transfer(direction, address + done as u32, memory, part)?;
        }
        match direction {
            Direction::Get => memory.note_access(Access::Read, offset, len),
            Direction::Put => device.note_ls_access(Access::Read, address, len),
        }
        Ok(())
    }
}

impl fmt::Debug for LocalStore<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalStore").field(&self.0.device.id()).finish()
    }
}
