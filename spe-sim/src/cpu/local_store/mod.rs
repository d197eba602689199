//! The 256 KiB of local store, shared between its SPU, DMA and the host.

mod code_watch;
mod write_log;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, fence};
use std::sync::{Arc, Mutex, OnceLock};

use spe_isa::{LS_SIZE, LsAddr, Quad};

use self::code_watch::{LINE, NO_QUADS, WORD_SPAN};
pub(crate) use self::write_log::add_write;
use super::sharing::Sharing;
use crate::cpu::spu::{PC_MASK, QUAD_MASK};
use crate::memory::Block;
use crate::observe::probes::Probes;
use crate::sync::lock;

const SIZE: usize = LS_SIZE as usize;

/// A local store. Every address wraps.
///
/// Several threads reach the bytes at once, as several devices do on the chip, so no reference to
/// them is ever made: all access is through raw pointers, and every bit pattern is a valid value.
pub(crate) struct LocalStore {
    block: Block,
    /// One bit for each line from which code was compiled.
    code_lines: [AtomicU32; SIZE / WORD_SPAN],
    /// Makes compiled code exit. It is set when one of those lines is written, and by [`Self::share`].
    code_written: AtomicBool,
    /// A range of quadwords that covers those writes: its start in the upper 16 bits, its end in the lower.
    written_quads: AtomicU32,
    sharing: Sharing,
    /// Whether [`Self::write`] adds its address and length to `listed`.
    listing: AtomicBool,
    listed: Mutex<Vec<(u32, u32)>>,
    /// Whether writes by DMA and the host are added to `journal`, which the JIT's flag log reads.
    keeps_journal: AtomicBool,
    /// Lets a reader skip the lock when `journal` is empty.
    journal_has_writes: AtomicBool,
    journal: Mutex<Vec<(u32, u32)>>,
    /// Whether the host has a pointer to the bytes, through which its writes cannot be detected.
    is_exposed: AtomicBool,
    /// Made when a tool first asks for them.
    probes: OnceLock<Arc<Probes>>,
}

impl LocalStore {
    /// A zeroed local store.
    pub(crate) fn new() -> std::io::Result<LocalStore> {
        Block::anonymous(spe_isa::Ea(0), SIZE).map(LocalStore::within)
    }

    /// The local store that lies in a freshly allocated block.
    pub(crate) fn within(block: Block) -> LocalStore {
        assert!(block.len >= SIZE as u64 && block.host.addr().is_multiple_of(LINE));
        LocalStore {
            block,
            code_lines: std::array::from_fn(|_| AtomicU32::new(0)),
            code_written: AtomicBool::new(false),
            written_quads: AtomicU32::new(NO_QUADS),
            sharing: Sharing::default(),
            listing: AtomicBool::new(false),
            listed: Mutex::default(),
            keeps_journal: AtomicBool::new(false),
            journal_has_writes: AtomicBool::new(false),
            journal: Mutex::default(),
            is_exposed: AtomicBool::new(false),
            probes: OnceLock::new(),
        }
    }

    /// The first of the `LS_SIZE` bytes; page-aligned, and fixed for the life of `self`.
    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.block.host
    }

    /// The instruction word at `address`.
    #[inline(always)]
    pub(crate) fn fetch(&self, address: u32) -> u32 {
        // SAFETY: the mask keeps the word aligned and inside the mapping.
        u32::from_be(unsafe { self.as_ptr().add((address & PC_MASK) as usize).cast::<u32>().read_volatile() })
    }

    /// What the SPU's load from `address` gives.
    #[inline(always)]
    pub(crate) fn load(&self, address: u32) -> Quad {
        // SAFETY: the mask keeps the quadword inside the mapping.
        Quad::from_bytes(unsafe {
            self.as_ptr().add((address & QUAD_MASK) as usize).cast::<[u8; 16]>().read()
        })
    }

    /// The interpreter's store.
    #[inline(always)]
    pub(crate) fn store(&self, address: u32, value: Quad) {
        // SAFETY: the mask keeps the quadword inside the mapping.
        unsafe { self.as_ptr().add((address & QUAD_MASK) as usize).cast::<[u8; 16]>().write(value.bytes()) }
        self.note_change(address & QUAD_MASK, 16);
    }

    /// Copies from `address` onward into `bytes`.
    pub(crate) fn read(&self, address: u32, bytes: &mut [u8]) {
        for (offset, part) in spans(address, bytes.len()) {
            let part = &mut bytes[part];
            // SAFETY: `spans` stays inside the mapping, to which no reference such as `part` exists.
            unsafe { self.as_ptr().add(offset).copy_to_nonoverlapping(part.as_mut_ptr(), part.len()) }
        }
    }

    /// Copies `bytes` to `address` onward, for DMA or the host.
    pub(crate) fn write(&self, address: u32, bytes: &[u8]) {
        for (offset, part) in spans(address, bytes.len()) {
            let part = &bytes[part];
            // SAFETY: `spans` stays inside the mapping, to which no reference such as `part` exists.
            unsafe { self.as_ptr().add(offset).copy_from_nonoverlapping(part.as_ptr(), part.len()) }
        }
        self.note_write(address, bytes.len());
        if self.listing.load(Ordering::Relaxed) && !bytes.is_empty() {
            add_write(&mut lock(&self.listed), address, bytes.len());
        }
    }

    /// Must follow every write through [`Self::as_ptr`] by DMA or the host.
    #[inline(always)]
    pub(crate) fn note_write(&self, address: u32, len: usize) {
        if self.keeps_journal.load(Ordering::Relaxed) {
            self.add_to_journal(address, len);
        }
        self.note_change(address, len);
    }

    /// Must be called before another thread writes while the SPU may be running. See [`Sharing`].
    pub(crate) fn share(&self) {
        self.sharing.share(|| self.code_written.store(true, Ordering::Release));
    }

    /// Orders the SPU's stores before its later loads, which matters only if another thread writes too.
    #[inline]
    pub(crate) fn fence(&self) {
        if self.sharing.is_shared() { fence(Ordering::SeqCst) } else { fence(Ordering::AcqRel) }
    }

    /// The first byte, for a host that may write through the pointer at any time.
    pub(crate) fn expose(&self) -> *mut u8 {
        self.share();
        self.is_exposed.store(true, Ordering::Relaxed);
        self.as_ptr()
    }

    #[inline(always)]
    pub(crate) fn sharing(&self) -> &Sharing {
        &self.sharing
    }

    #[inline(always)]
    pub(crate) fn probes(&self) -> &Arc<Probes> {
        self.probes.get_or_init(|| Arc::new(Probes::new()))
    }

    /// Whether local store at `address` equals `bytes`, without wrapping.
    #[inline]
    pub(crate) fn holds(&self, address: u32, bytes: &[u8]) -> bool {
        let offset = address as usize;
        offset + bytes.len() <= SIZE
            // SAFETY: the range lies inside the mapping.
            && unsafe { libc::memcmp(self.as_ptr().add(offset).cast(), bytes.as_ptr().cast(), bytes.len()) == 0 }
    }
}

impl spe_abi::LocalStore for LocalStore {
    fn read(&self, address: LsAddr, bytes: &mut [u8]) {
        self.read(address.0, bytes);
    }

    fn write(&self, address: LsAddr, bytes: &[u8]) {
        self.write(address.0, bytes);
    }
}

/// Splits `len` bytes at `address` where they wrap around. Each piece is an offset in local store and the
/// matching range within `0..len`.
fn spans(address: u32, len: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let offset = (address as usize).wrapping_add(done) % SIZE;
        let part = done..len.min(done + SIZE - offset);
        done = part.end;
        (!part.is_empty()).then_some((offset, part))
    })
}
