//! Double buffering: while the program works on one part of an array, the next comes in and the last goes out.

use core::slice;

use super::Buffer;
use super::mfc::{self, Command, Tag};
use crate::{Data, Ea};

/// Two buffers of `N` elements, through which an array of any length in main storage passes.
///
/// Each method calls `body` with the index of a part's first element, and the part. All its transfers have ended
/// when it returns.
///
/// ```no_run
/// # fn halve(samples: spu_std::Ea, count: usize) {
/// spu_std::dma::Stream::<f32, 4096>::new().update(samples, count, |_, part| part.iter_mut().for_each(|it| *it *= 0.5));
/// # }
/// ```
pub struct Stream<T, const N: usize> {
    sides: [Buffer<[T; N]>; 2],
}

impl<T: Data, const N: usize> Default for Stream<T, N> {
    fn default() -> Stream<T, N> {
        Stream::new()
    }
}

/// Which ways the parts move.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    In,
    Out,
    Both,
}

impl<T: Data, const N: usize> Stream<T, N> {
    /// A stream. It does not compile unless `N` elements are whole quadwords.
    #[inline(always)]
    pub const fn new() -> Stream<T, N> {
        const {
            assert!(
                N > 0 && size_of::<[T; N]>().is_multiple_of(16),
                "a stream's part must be whole quadwords"
            )
        };
        // SAFETY: any bytes are a value of `Data`.
        unsafe { core::mem::zeroed() }
    }

    /// Reads `count` elements.
    #[inline]
    pub fn read(&mut self, from: Ea, count: usize, mut body: impl FnMut(usize, &[T])) {
        self.pass(Flow::In, from, count, |first, part| body(first, part));
    }

    /// Writes `count` elements. A part begins with whatever its buffer last held.
    #[inline]
    pub fn write(&mut self, to: Ea, count: usize, body: impl FnMut(usize, &mut [T])) {
        self.pass(Flow::Out, to, count, body);
    }

    /// Changes `count` elements in place.
    #[inline]
    pub fn update(&mut self, array: Ea, count: usize, body: impl FnMut(usize, &mut [T])) {
        self.pass(Flow::Both, array, count, body);
    }

    #[inline]
    fn pass(&mut self, flow: Flow, array: Ea, count: usize, mut body: impl FnMut(usize, &mut [T])) {
        let (sides, tags) = (self.sides.as_mut_ptr(), [Tag::next(), Tag::next()]);
        let part = |side: usize, first: usize| {
            (sides.wrapping_add(side).cast::<T>(), count.saturating_sub(first).min(N))
        };
        let start = |command, side: usize, first: usize| {
            let ((local, length), remote) =
                (part(side, first), array.offset(first as u64 * size_of::<T>() as u64));
            // SAFETY: `body` gets a side only once its tag has been awaited, and both are before `self` is free again.
            unsafe { mfc::transfer(command, local.cast(), remote, length * size_of::<T>(), tags[side % 2]) };
        };
        if flow != Flow::Out {
            start(Command::Get, 0, 0);
        }
        for (index, first) in (0..count).step_by(N).enumerate() {
            let side = index % 2;
            if flow != Flow::Out {
                // The fence keeps this behind the put that is emptying the same buffer.
                start(Command::GetFenced, 1 - side, first.saturating_add(N));
            }
            mfc::wait(tags[side].mask());
            let (local, length) = part(side, first);
            // SAFETY: the side has at least so many elements, and no transfer has it.
            body(first, unsafe { slice::from_raw_parts_mut(local, length) });
            if flow != Flow::In {
                start(Command::Put, side, first);
            }
        }
        mfc::wait(tags[0].mask() | tags[1].mask());
    }
}
