//! Main storage that the host shares with SPEs.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use zerocopy::IntoBytes;

use crate::backend::{Access, Memory};
use crate::{Ea, Error, Machine, Plain, Result, be};

/// The place of a buffer within an allocation, with no element type.
#[derive(Clone)]
pub(crate) struct Region {
    pub(crate) machine: Machine,
    pub(crate) memory: Arc<dyn Memory>,
    pub(crate) offset: usize,
    size: usize,
    /// The line of the host program that made it, if it is a slice.
    sliced_at: Option<&'static Location<'static>>,
}

impl Region {
    pub(crate) fn ea(&self) -> Ea {
        self.memory.ea().offset(self.offset as u64)
    }

    /// Returns its address, which is for one SPE or, with `None`, for any.
    pub(crate) fn give_to(&self, spe: Option<u32>) -> Ea {
        self.memory.note_share(spe, self.offset..self.offset + self.size, self.sliced_at);
        self.ea()
    }
}

/// An array that SPEs reach by DMA. [`Machine::buffer`] makes one, aligned and padded to 128 bytes.
///
/// An SPE may write it at any moment, so elements are copied in and out and never borrowed. Clones, slices
/// and casts refer to the same memory, which lives until they and every context that it was shared with have
/// been dropped. [`Context::share`](crate::Context::share) gives its address.
#[derive(Clone)]
pub struct Buffer<T: Plain> {
    pub(crate) region: Region,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Buffer<T> {
    pub(crate) fn new(machine: &Machine, len: usize) -> Result<Buffer<T>> {
        let Some(bytes) = len.checked_mul(size_of::<T>()).filter(|&bytes| i32::try_from(bytes).is_ok())
        else {
            let size = size_of::<T>();
            return Err(Error::Invalid(format!(
                "a buffer must be under 2 GiB, not {len} times {size} bytes"
            )));
        };
        let memory = machine.backend.allocate(bytes).map_err(Error::system("allocate a buffer"))?;
        Ok(Buffer {
            region: Region { machine: machine.clone(), memory, offset: 0, size: bytes, sliced_at: None },
            len,
            element: PhantomData,
        })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The byte offset in the allocation of element `start`, if `count` elements from there are in range.
    fn locate(&self, start: usize, count: usize) -> Result<usize> {
        Error::check_range(start, count, self.len, "elements of the buffer")?;
        Ok(self.region.offset + start * size_of::<T>())
    }

    /// A copy of one element.
    #[track_caller]
    pub fn get(&self, index: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(index, std::slice::from_mut(&mut value)).map(|()| value)
    }

    /// Replaces one element.
    #[track_caller]
    pub fn set(&self, index: usize, value: T) -> Result<()> {
        self.write(index, &[value])
    }

    /// Fills `values` with the elements from `start` onward.
    #[track_caller]
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        self.read_at(self.locate(start, values.len())?, values.as_mut_bytes());
        Ok(())
    }

    #[track_caller]
    #[inline(always)]
    fn read_at(&self, offset: usize, bytes: &mut [u8]) {
        let memory = &*self.region.memory;
        memory.read(offset, bytes);
        memory.note_access(Access::Read, offset, bytes.len());
    }

    /// Replaces the elements from `start` onward.
    #[track_caller]
    pub fn write(&self, start: usize, values: &[T]) -> Result<()> {
        let (memory, offset, bytes) =
            (&*self.region.memory, self.locate(start, values.len())?, values.as_bytes());
        memory.note_access(Access::Write, offset, bytes.len());
        memory.write(offset, bytes);
        Ok(())
    }

    /// A copy of all the elements.
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        let mut values = vec![T::new_zeroed(); self.len];
        self.read_at(self.region.offset, values.as_mut_bytes());
        values
    }

    /// A view of some of the elements, with no copy. It is aligned only as its first element is, and has no
    /// padding unless it ends where the whole buffer does.
    #[track_caller]
    pub fn slice(&self, range: Range<usize>) -> Result<Buffer<T>> {
        let backwards = || Error::Invalid(format!("the range {range:?} ends before it starts"));
        let len = range.end.checked_sub(range.start).ok_or_else(backwards)?;
        let (offset, size) = (self.locate(range.start, len)?, len * size_of::<T>());
        let region = Region { offset, size, sliced_at: Some(Location::caller()), ..self.region.clone() };
        Ok(Buffer { region, len, element: PhantomData })
    }

    /// A view of the same bytes as elements of another type. Its size must be a multiple of theirs.
    pub fn cast<U: Plain>(&self) -> Result<Buffer<U>> {
        let (bytes, size) = (self.len * size_of::<T>(), size_of::<U>());
        if bytes.checked_rem(size) != Some(0) {
            return Err(Error::Invalid(format!("{bytes} bytes are no whole number of {size}-byte elements")));
        }
        Ok(Buffer { region: self.region.clone(), len: bytes / size, element: PhantomData })
    }
}

/// The address of `buffer`, which must belong to `machine`. The caller keeps it alive while an SPE may use
/// the address.
pub fn address<T: Plain>(machine: &Machine, buffer: &Buffer<T>) -> Result<Ea> {
    machine.check_owns(&buffer.region.machine, "buffer").map(|()| buffer.region.give_to(None))
}

impl Buffer<be::U32> {
    /// One element, for operations that are atomic with the SPEs' `getllar` and `putllc`.
    /// For a field of a struct, [`cast`](Self::cast) the buffer first.
    pub fn atomic(&self, index: usize) -> Result<Atomic> {
        let offset = self.locate(index, 1)?;
        if !offset.is_multiple_of(4) {
            return Err(Error::Invalid(format!(
                "an atomic word must be aligned, but this is at byte {offset}"
            )));
        }
        Ok(Atomic { memory: self.region.memory.clone(), offset })
    }
}

impl<T: Plain> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).finish_non_exhaustive()
    }
}

/// A big-endian word of a [`Buffer`]. Every store ends the SPEs' reservations on its line.
#[derive(Clone)]
pub struct Atomic {
    memory: Arc<dyn Memory>,
    offset: usize,
}

impl Atomic {
    /// Its value.
    pub fn load(&self) -> u32 {
        self.memory.load(self.offset)
    }

    /// Replaces its value.
    pub fn store(&self, value: u32) {
        self.update(|_| value);
    }

    /// Stores `new` if it holds `expected`. Returns the previous value: in `Ok` if it stored, and in `Err` if
    /// not.
    pub fn compare_exchange(&self, expected: u32, new: u32) -> Result<u32, u32> {
        let found = self.memory.compare_and_swap(self.offset, expected, new);
        if found == expected { Ok(found) } else { Err(found) }
    }

    /// Adds with wrapping, and returns the previous value.
    pub fn fetch_add(&self, addend: u32) -> u32 {
        self.update(|value| value.wrapping_add(addend))
    }

    /// Replaces the value with `change(value)`, and returns the previous value. `change` is called again if
    /// another store intervenes.
    pub fn update(&self, mut change: impl FnMut(u32) -> u32) -> u32 {
        let mut value = self.load();
        while let Err(found) = self.compare_exchange(value, change(value)) {
            value = found;
        }
        value
    }
}

impl fmt::Debug for Atomic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Atomic").field(&self.load()).finish()
    }
}
