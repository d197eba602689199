//! Transfers between local store and main storage, which cannot race with the program.
//!
//! A transfer borrows its buffer. The SPU stores only whole quadwords, so a buffer must own all of its quadwords: it
//! is a [`Buffer`], or is made of [vectors](crate::vector). Its size may be any. The address in main storage must be
//! a multiple of 16, or the transfer faults; a multiple of 128 is fastest.
//!
//! [`get`] and [`put`] wait. Within a [`scope`], transfers go on while the program computes:
//!
//! ```no_run
//! use spu_std::dma::{self, Buffer};
//!
//! # fn example(first: spu_std::Ea, second: spu_std::Ea) {
//! let (mut a, mut b) = (Buffer::<[f32; 1024]>::zeroed(), Buffer::<[f32; 1024]>::zeroed());
//! dma::scope(|scope| {
//!     let (a, b) = (scope.get(&mut a, first), scope.get(&mut b, second));
//!     let a = a.wait();
//!     a.reverse();
//!     scope.put(a, first);
//!     b.wait().fill(0.0);
//! });
//! # }
//! ```
//!
//! Main storage is outside the program, as a file is, and nothing here keeps a put from a wrong address. Transfers
//! that have not been awaited may reach it in any order.

mod buffer;
mod list;
pub(crate) mod mfc;
mod stream;

use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;

pub(crate) use self::buffer::sealed::Sealed;
pub use self::buffer::{Buffer, Quadwords};
pub use self::list::List;
use self::mfc::{Command, Tag};
pub use self::stream::Stream;
use crate::{Data, Ea};

/// Fills a buffer from main storage.
#[inline]
pub fn get<B: Quadwords + ?Sized>(buffer: &mut B, from: Ea) {
    scope(|scope| _ = scope.get(buffer, from));
}

/// Copies a buffer to main storage.
#[inline]
pub fn put<B: Quadwords + ?Sized>(buffer: &B, to: Ea) {
    scope(|scope| scope.put_shared(buffer, to));
}

/// The value at an address.
#[inline]
pub fn read<T: Data>(from: Ea) -> T {
    let mut buffer = Buffer::zeroed();
    get(&mut buffer, from);
    *buffer
}

/// Copies a value to an address.
#[inline]
pub fn write<T: Data>(value: T, to: Ea) {
    put(&Buffer::new(value), to);
}

/// Runs `body`, and then waits for every transfer that it has started. Their buffers stay borrowed until then, unless
/// [`Transfer::wait`] gives them back, so it is harmless to drop or forget a [`Transfer`].
#[inline]
pub fn scope<'env, R>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
    let scope = Scope { tags: Cell::new(0), lifetimes: PhantomData };
    // A panic ends the program, so this wait cannot be skipped.
    let result = body(&scope);
    mfc::wait(scope.tags.get());
    result
}

/// Starts transfers. See [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    /// The mask of the tags that it has used.
    tags: Cell<u32>,
    /// Both are invariant, so that no borrow can be made to end before the scope does.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A transfer that may be under way, which has its buffer.
pub struct Transfer<'scope, B: ?Sized> {
    /// A reference would promise the compiler that nothing else writes there.
    buffer: NonNull<B>,
    tag: Tag,
    borrow: PhantomData<&'scope mut B>,
}

impl<'scope, B: ?Sized> Transfer<'scope, B> {
    /// Waits for its end, and gives the buffer back.
    #[inline]
    pub fn wait(mut self) -> &'scope mut B {
        mfc::wait(self.tag.mask());
        // SAFETY: it came from such a reference, and the MFC has done with it.
        unsafe { self.buffer.as_mut() }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    #[inline]
    pub fn has_ended(&self) -> bool {
        mfc::has_ended(self.tag)
    }
}

impl<'scope> Scope<'scope, '_> {
    #[inline]
    fn new_tag(&self) -> Tag {
        let tag = Tag::next();
        self.tags.set(self.tags.get() | tag.mask());
        tag
    }

    /// Takes a buffer for a transfer that is yet to be issued.
    #[inline]
    fn hold<B: ?Sized>(&self, buffer: &'scope mut B) -> Transfer<'scope, B> {
        Transfer { buffer: buffer.into(), tag: self.new_tag(), borrow: PhantomData }
    }

    #[inline]
    fn start<B: Quadwords + ?Sized>(
        &self,
        command: Command,
        buffer: &'scope mut B,
        remote: Ea,
        size: usize,
    ) -> Transfer<'scope, B> {
        let transfer = self.hold(buffer);
        // SAFETY: no caller gives more than the buffer's size, and its quadwords are borrowed until the tag is awaited.
        unsafe { mfc::transfer(command, transfer.buffer.as_ptr().cast(), remote, size, transfer.tag) };
        transfer
    }

    /// Starts to fill a buffer from main storage.
    #[inline]
    pub fn get<B: Quadwords + ?Sized>(&self, buffer: &'scope mut B, from: Ea) -> Transfer<'scope, B> {
        let size = buffer.size();
        self.start(Command::Get, buffer, from, size)
    }

    /// Starts to copy a buffer to main storage.
    #[inline]
    pub fn put<B: Quadwords + ?Sized>(&self, buffer: &'scope mut B, to: Ea) -> Transfer<'scope, B> {
        let size = buffer.size();
        self.start(Command::Put, buffer, to, size)
    }

    /// Like [`put`](Self::put), for a buffer that the program may go on reading. It cannot change until the scope ends.
    #[inline]
    pub fn put_shared<B: Quadwords + ?Sized>(&self, buffer: &'scope B, to: Ea) {
        // SAFETY: the MFC only reads, and the type has no cell through which the program could write.
        unsafe {
            mfc::transfer(Command::Put, (&raw const *buffer).cast(), to, buffer.size(), self.new_tag())
        };
    }

    /// Like [`get`](Self::get), for the first `count` elements. Panics if there are fewer.
    #[inline]
    #[track_caller]
    pub fn get_first<T: Data, const N: usize>(
        &self,
        count: usize,
        buffer: &'scope mut Buffer<[T; N]>,
        from: Ea,
    ) -> Transfer<'scope, Buffer<[T; N]>> {
        let size = size_of_val(&buffer[..count]);
        self.start(Command::Get, buffer, from, size)
    }

    /// Like [`put`](Self::put), for the first `count` elements. Panics if there are fewer.
    #[inline]
    #[track_caller]
    pub fn put_first<T: Data, const N: usize>(
        &self,
        count: usize,
        buffer: &'scope mut Buffer<[T; N]>,
        to: Ea,
    ) -> Transfer<'scope, Buffer<[T; N]>> {
        let size = size_of_val(&buffer[..count]);
        self.start(Command::Put, buffer, to, size)
    }
}
