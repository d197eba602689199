//! The types that a transfer can use.

use core::ops::{Deref, DerefMut};

use crate::Data;

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// [`Data`] that starts a quadword, and shares none with anything else.
#[diagnostic::on_unimplemented(
    message = "`{Self}` may share a quadword with other data, so DMA cannot use it",
    note = "put it in a `dma::Buffer`, or make it of vectors"
)]
pub trait Quadwords: sealed::Sealed {
    /// The bytes that a transfer of it moves.
    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// A value in whole 128-byte lines of its own. It dereferences to the value.
#[derive(Clone, Debug, Default)]
#[repr(C, align(128))]
pub struct Buffer<T>(T);

impl<T: Data> Buffer<T> {
    /// A buffer that holds `value`.
    pub const fn new(value: T) -> Buffer<T> {
        Buffer(value)
    }

    /// A buffer whose bytes are all zero.
    #[inline(always)]
    pub const fn zeroed() -> Buffer<T> {
        // SAFETY: any bytes are a value of `Data`.
        unsafe { core::mem::zeroed() }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Data> sealed::Sealed for Buffer<T> {}

impl<T: Data> Quadwords for Buffer<T> {
    fn size(&self) -> usize {
        size_of::<T>()
    }
}

// Only vectors, and arrays of them, are both `Data` and `Quadwords`.
impl<V: Data + Quadwords> sealed::Sealed for [V] {}
impl<V: Data + Quadwords> Quadwords for [V] {}
impl<V: Data + Quadwords, const N: usize> sealed::Sealed for [V; N] {}
impl<V: Data + Quadwords, const N: usize> Quadwords for [V; N] {}
