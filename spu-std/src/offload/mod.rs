//! The SPU's half of `spe_rt::Workers`: functions and loops that stay loaded, and that the host runs by name.
//!
//! A function takes a reference to its parameters. If it also takes streams, it is a loop, and is called for each tile
//! of the host's buffers. A stream is `&[T]` to read, `&mut [T]` to change, or [`Out<T>`] to write.
//!
//! ```no_run
//! #[spu_std::offload]
//! fn saxpy(factor: &f32, x: &[f32], y: &mut [f32]) {
//!     y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
//! }
//!
//! spu_std::worker_main!();
//! ```
//!
//! The mailboxes belong to the runtime. The tiles of all loops share 96 KiB.

use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::dma::mfc;
use crate::{Data, Ea, atomic};

/// The exit status of a worker that waits at a barrier for one that has returned.
const UNMATCHED_BARRIER: u8 = 87;

/// The words of the first line of the host's block.
const COMPLETED_RUNS: usize = 0;
const RETURNED: usize = 1;
const BARRIERS_PASSED: usize = 2;
const AT_BARRIER: usize = 3;

static BLOCK: AtomicU32 = AtomicU32::new(0);
static INDEX: AtomicU32 = AtomicU32::new(0);
static COUNT: AtomicU32 = AtomicU32::new(1);
static FIRST: AtomicU32 = AtomicU32::new(0);

/// Gives a program the entry that serves the host. It takes the place of [`entry`](crate::entry).
#[macro_export]
macro_rules! worker_main {
    () => {
        const _: () = {
            /// By this the host knows a program that offloads.
            #[cfg_attr(target_arch = "powerpc", used)]
            #[unsafe(export_name = "spe__worker")]
            static WORKER: u8 = 0;

            #[cfg_attr(target_arch = "powerpc", unsafe(export_name = "main"))]
            #[allow(unused)]
            extern "C" fn start(_id: u64, block: u64, index: u64) -> i32 {
                // SAFETY: the host that starts such a program sends the addresses of its entries.
                unsafe { $crate::offload::internal::serve(block, index) };
                0
            }
        };
    };
}

/// This worker's number, from 0.
pub fn worker_index() -> usize {
    INDEX.load(Relaxed) as usize
}

/// How many workers there are.
pub fn worker_count() -> usize {
    COUNT.load(Relaxed) as usize
}

/// In a loop, the index in the host's buffers of the tile's first element.
pub fn first_index() -> usize {
    FIRST.load(Relaxed) as usize
}

fn block() -> Ea {
    Ea::new(BLOCK.load(Relaxed).into())
}

/// Counts this worker in at the end of a run or at a barrier. The last to come clears the count and opens the next
/// round. Gives the round that this worker has joined, and whether it was the last.
fn arrive(arrived: usize, rounds: usize) -> (u32, bool) {
    mfc::synchronise();
    crate::print::flush();
    atomic::update(block(), |words: &mut [u32; 4]| {
        let (round, is_last) = (words[rounds], words[arrived] + 1 == COUNT.load(Relaxed));
        (words[arrived], words[rounds]) =
            if is_last { (0, round.wrapping_add(1)) } else { (words[arrived] + 1, round) };
        (round, is_last)
    })
}

/// Waits until every worker is here, and all that they have put is in main storage. If one of them has returned
/// instead, the run fails.
pub fn barrier() {
    let (round, _) = arrive(AT_BARRIER, BARRIERS_PASSED);
    let words = atomic::wait_until(block(), |words: &[u32; 4]| {
        words[BARRIERS_PASSED] != round || words[RETURNED] != 0
    });
    if words[BARRIERS_PASSED] == round {
        crate::exit(UNMATCHED_BARRIER);
    }
}

/// A stream that is only written, and so is not fetched. It dereferences to a slice, all of which the loop must set.
pub struct Out<'a, T>(&'a mut [T]);

impl<T> Deref for Out<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for Out<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}

const READ: u32 = 1;
const WRITTEN: u32 = 2;

/// What a loop can take a stream as.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no stream",
    note = "a stream is `&[T]`, `&mut [T]` or `Out<T>`"
)]
pub trait Stream<'tile> {
    #[doc(hidden)]
    type Element: Data + 'tile;
    #[doc(hidden)]
    const ACCESS: u32;
    #[doc(hidden)]
    fn of(elements: &'tile mut [Self::Element]) -> Self;
}

macro_rules! streams {
    ($($stream:ty: $access:expr, $of:expr;)*) => {$(
        impl<'tile, T: Data> Stream<'tile> for $stream {
            type Element = T;
            const ACCESS: u32 = $access;

            fn of(elements: &'tile mut [T]) -> Self {
                $of(elements)
            }
        }
    )*};
}

streams! {
    &'tile [T]: READ, core::convert::identity::<&[T]>;
    &'tile mut [T]: READ | WRITTEN, core::convert::identity;
    Out<'tile, T>: WRITTEN, Out;
}

/// For this crate's macros; nothing here is a stable interface.
#[doc(hidden)]
pub mod internal;
