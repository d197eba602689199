//! What the host and the attribute know of an offloaded function, and the loop that moves its tiles.
//!
//! The layouts are those of `spe_offload.h`, whose other side is in `spe-rt`.

use core::sync::atomic::Ordering::Relaxed;
use core::{mem, slice};

use super::{
    BLOCK, COMPLETED_RUNS, COUNT, FIRST, INDEX, READ, RETURNED, Stream, WRITTEN, arrive, block, worker_index,
};
use crate::dma::mfc::{self, Command, Tag};
use crate::dma::{self, Buffer};
use crate::{Data, Ea, mailbox};

const VERSION: u32 = 1;
const MAX_STREAMS: usize = 8;
const LINE: usize = 128;
const TILE_BYTES: usize = 96 * 1024;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Layout {
    element_bytes: usize,
    access: u32,
}

impl Layout {
    pub const fn of<'tile, S: Stream<'tile>>() -> Layout {
        assert!(
            size_of::<S::Element>() > 0 && align_of::<S::Element>() <= LINE,
            "a stream cannot have such elements"
        );
        Layout { element_bytes: size_of::<S::Element>(), access: S::ACCESS }
    }
}

/// What the host finds at the symbol `spe_offload_NAME`.
#[repr(C)]
pub struct Entry {
    version: u32,
    parameter_bytes: usize,
    tile_bytes: usize,
    run: fn(&mut Worker),
    unused: u32,
    streams: [Layout; MAX_STREAMS],
}

impl Entry {
    pub const fn new<P: Data>(used: &[Layout], run: fn(&mut Worker)) -> Entry {
        assert!(used.len() <= MAX_STREAMS, "a loop has at most 8 streams");
        let mut streams = [Layout { element_bytes: 0, access: 0 }; MAX_STREAMS];
        streams.split_at_mut(used.len()).0.copy_from_slice(used);
        Entry {
            version: VERSION,
            parameter_bytes: size_of::<P>(),
            tile_bytes: TILE_BYTES,
            run,
            unused: 0,
            streams,
        }
    }
}

/// How a run is divided. There is one, so whoever borrows it has the tiles.
pub struct Worker {
    /// The elements of the loop, of one worker's part, and of a tile.
    length: usize,
    slice: usize,
    tile: usize,
    addresses: [u32; MAX_STREAMS],
}

/// Runs each entry whose address the host sends, until it sends 0.
///
/// # Safety
///
/// It is called once, and the host is `spe_rt::Workers`.
pub unsafe fn serve(host_block: u64, index: u64) {
    BLOCK.store(host_block as u32, Relaxed);
    INDEX.store(index as u32, Relaxed);
    loop {
        let entry = core::ptr::with_exposed_provenance::<Entry>(mailbox::receive() as usize);
        // SAFETY: the caller promises that each word is such an address.
        let Some(entry) = (unsafe { entry.as_ref() }) else { return };
        let [workers, length, slice, tile, addresses @ ..] =
            dma::read::<[u32; 4 + MAX_STREAMS]>(block().offset(LINE as u64));
        COUNT.store(workers, Relaxed);
        (entry.run)(&mut Worker {
            length: length as usize,
            slice: slice as usize,
            tile: tile as usize,
            addresses,
        });
        if let (run, true) = arrive(RETURNED, COMPLETED_RUNS) {
            mailbox::send_interrupt(run);
        }
    }
}

/// The elements that are in local store now: an array for each stream, each padded to whole lines.
pub struct Tile<'a> {
    rest: &'a mut [u8],
    count: usize,
    capacity: usize,
}

fn array_bytes(capacity: usize, element_bytes: usize) -> usize {
    (capacity * element_bytes).next_multiple_of(LINE)
}

impl<'a> Tile<'a> {
    #[inline]
    pub fn next_stream<S: Stream<'a>>(&mut self) -> S {
        const { Layout::of::<S>() };
        let bytes = array_bytes(self.capacity, size_of::<S::Element>());
        let Some((array, rest)) = mem::take(&mut self.rest).split_at_mut_checked(bytes) else {
            crate::abort()
        };
        self.rest = rest;
        // SAFETY: the array starts a line and holds `capacity` elements, and any bytes are a value of `Data`.
        unsafe {
            core::hint::assert_unchecked(array.as_ptr().addr().is_multiple_of(LINE));
            S::of(slice::from_raw_parts_mut(array.as_mut_ptr().cast(), self.count))
        }
    }
}

impl Worker {
    #[inline]
    pub fn run_once<P: Data>(&mut self, _: &[Layout], body: impl FnOnce(&P, Tile<'_>)) {
        let mut parameters = Buffer::zeroed();
        dma::get(&mut parameters, block().offset(2 * LINE as u64));
        body(&parameters, Tile { rest: &mut [], count: 0, capacity: 0 });
    }

    /// While `body` has the tile on one side, the other side's results go out and its next elements come in.
    #[inline]
    pub fn run_tiles<P: Data>(&mut self, streams: &[Layout], mut body: impl FnMut(&P, Tile<'_>)) {
        let Worker { length, slice, tile: capacity, addresses } = *self;
        let start = length.min(worker_index() * slice);
        let end = length.min(start + slice);
        if streams.iter().map(|stream| array_bytes(capacity, stream.element_bytes)).sum::<usize>()
            > TILE_BYTES / 2
        {
            crate::abort();
        }
        let count = |first: usize| end.saturating_sub(first).min(capacity);
        let start_moving = |side: usize, first: usize, access: u32| {
            let mut local = side_start(side);
            for (stream, address) in streams.iter().zip(addresses) {
                // The fence keeps a get behind the put that is emptying the same array.
                let get = if stream.access & WRITTEN == 0 { Command::Get } else { Command::GetFenced };
                let (command, size) =
                    (if access == READ { get } else { Command::Put }, count(first) * stream.element_bytes);
                let remote = Ea::new(u64::from(address) + (first * stream.element_bytes) as u64);
                if stream.access & access != 0 {
                    // SAFETY: the arrays fit their side, which `body` gets only once its tag has been awaited.
                    unsafe { mfc::transfer(command, local, remote, size, Tag::TILES[side % 2]) };
                }
                local = local.wrapping_add(array_bytes(capacity, stream.element_bytes));
            }
        };
        start_moving(0, start, READ);
        self.run_once(streams, |parameters, _| {
            let (mut first, mut side) = (start, 0);
            while count(first) > 0 {
                start_moving(1 - side, first + capacity, READ);
                mfc::wait(Tag::TILES[side].mask());
                FIRST.store(first as u32, Relaxed);
                // SAFETY: no transfer has this side now, and the borrow of the worker keeps other loops out.
                let rest = unsafe { slice::from_raw_parts_mut(side_start(side), TILE_BYTES / 2) };
                body(parameters, Tile { rest, count: count(first), capacity });
                start_moving(side, first, WRITTEN);
                (first, side) = (first + capacity, 1 - side);
            }
        });
        mfc::wait(Tag::TILES[0].mask() | Tag::TILES[1].mask());
    }
}

fn side_start(side: usize) -> *mut u8 {
    static mut SIDES: Buffer<[u8; TILE_BYTES]> = Buffer::zeroed();
    (&raw mut SIDES).cast::<u8>().wrapping_add(side % 2 * (TILE_BYTES / 2))
}
