//! Host memory below 4 GiB, where programs with 32-bit effective addresses can reach it.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst, fence};
use std::sync::{Arc, Mutex};
use std::{io, ptr};

use spe_abi::LocalStore;
use spe_isa::{LS_SIZE, LsAddr};

use crate::backend::Memory;
use crate::program::WeakProgram;
use crate::{Ea, Program, lock};

/// The largest page that a Cell kernel uses for ordinary memory.
const PAGE: usize = 0x1_0000;
/// The addresses at which to look for free space. The start leaves room for the heap of a program that is
/// linked at a low address.
const SEARCH_RANGE: std::ops::Range<usize> = 0x2000_0000..0xF000_0000;

/// Where the next search begins.
static CURSOR: Mutex<usize> = Mutex::new(SEARCH_RANGE.start);

/// Mapped pages. No reference to them is ever made, since an SPE may write them at any moment.
pub(super) struct LowMemory {
    start: *mut u8,
    len: usize,
    is_owned: bool,
    /// Serialises the host threads' accesses, so that they never race with each other.
    access: Mutex<()>,
}

// SAFETY: the mapping outlives it, and every access holds the lock.
unsafe impl Send for LowMemory {}
// SAFETY: as above.
unsafe impl Sync for LowMemory {}

/// The arguments of `mmap` that say what is mapped.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) protection: i32,
    pub(super) flags: i32,
    pub(super) file: Option<(BorrowedFd<'a>, libc::off_t)>,
}

impl Source<'_> {
    pub(super) const ZEROES: Source<'static> = Source {
        protection: libc::PROT_READ | libc::PROT_WRITE,
        flags: libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        file: None,
    };
}

/// Makes a mapping that ends below 4 GiB. PowerPC has no `MAP_32BIT`, so this tries address hints until one does.
pub(super) fn map_low(len: usize, source: Source<'_>) -> io::Result<*mut u8> {
    let (fd, offset) = source.file.map_or((-1, 0), |(fd, offset)| (fd.as_raw_fd(), offset));
    let mut cursor = lock(&CURSOR);
    let step = (len / 16).next_multiple_of(PAGE).max(PAGE);
    for hint in (*cursor..SEARCH_RANGE.end).step_by(step).chain((SEARCH_RANGE.start..*cursor).step_by(step)) {
        let near = ptr::without_provenance_mut(hint);
        // SAFETY: without MAP_FIXED, no existing mapping is touched.
        let start = unsafe { libc::mmap(near, len, source.protection, source.flags, fd, offset) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        } else if start.expose_provenance() as u64 + len as u64 <= 1 << 32 {
            *cursor = hint.saturating_add(len.next_multiple_of(PAGE)).min(SEARCH_RANGE.end);
            return Ok(start.cast());
        }
        // SAFETY: nothing knows of the new mapping.
        unsafe { libc::munmap(start, len) };
    }
    Err(io::Error::new(io::ErrorKind::OutOfMemory, format!("no room for {len} bytes below 4 GiB")))
}

impl LowMemory {
    /// At least `len` zeroed bytes.
    pub(super) fn new(len: usize) -> io::Result<LowMemory> {
        LowMemory::map(len.max(1).next_multiple_of(128), Source::ZEROES)
    }

    /// The first `len` bytes of a file.
    pub(super) fn of_file(file: BorrowedFd<'_>, len: usize) -> io::Result<LowMemory> {
        LowMemory::map(len, Source { flags: libc::MAP_SHARED, file: Some((file, 0)), ..Source::ZEROES })
    }

    fn map(len: usize, source: Source<'_>) -> io::Result<LowMemory> {
        Ok(LowMemory { start: map_low(len, source)?, len, is_owned: true, access: Mutex::new(()) })
    }

    /// # Safety
    /// The `len` bytes at `start` stay mapped while the value lives, and the host reaches them only through it.
    pub(super) unsafe fn borrowed(start: *mut u8, len: usize) -> LowMemory {
        LowMemory { start, len, is_owned: false, access: Mutex::new(()) }
    }

    /// The address of `len` bytes at `offset`.
    pub(super) fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset, "the caller checks ranges");
        self.start.wrapping_add(offset)
    }

    fn with_word<T>(&self, offset: usize, operation: impl FnOnce(&AtomicU32) -> T) -> T {
        assert!(offset.is_multiple_of(4), "the caller checks alignment");
        let _exclusive = lock(&self.access);
        // SAFETY: the word is aligned and mapped, and no other host thread is using it.
        operation(unsafe { AtomicU32::from_ptr(self.at(offset, 4).cast()) })
    }
}

/// Copies to or from memory that SPEs use. The fences order the copy with mailbox accesses and with DMA.
///
/// # Safety
/// Both ranges are mapped and do not overlap, and no other host thread is writing either.
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    fence(SeqCst);
    // SAFETY: the caller guarantees both ranges.
    unsafe { ptr::copy_nonoverlapping(from, to, len) };
    fence(SeqCst);
}

impl Memory for LowMemory {
    fn ea(&self) -> Ea {
        Ea::new(self.start.expose_provenance() as u64)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) {
        let _exclusive = lock(&self.access);
        // SAFETY: `at` checks the range, and no slice lies in the mapping.
        unsafe { copy(self.at(offset, bytes.len()), bytes.as_mut_ptr(), bytes.len()) }
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        let _exclusive = lock(&self.access);
        // SAFETY: as in `read`.
        unsafe { copy(bytes.as_ptr(), self.at(offset, bytes.len()), bytes.len()) }
    }

    fn load(&self, offset: usize) -> u32 {
        u32::from_be(self.with_word(offset, |word| word.load(SeqCst)))
    }

    fn compare_and_swap(&self, offset: usize, expected: u32, new: u32) -> u32 {
        let (Ok(found) | Err(found)) = self
            .with_word(offset, |word| word.compare_exchange(expected.to_be(), new.to_be(), SeqCst, SeqCst));
        u32::from_be(found)
    }
}

/// For the mapping of a local store.
impl LocalStore for LowMemory {
    fn read(&self, address: LsAddr, bytes: &mut [u8]) {
        let start = (address.0 % LS_SIZE) as usize;
        let (before_end, wrapped) = bytes.split_at_mut(bytes.len().min(self.len - start));
        Memory::read(self, start, before_end);
        wrapped.chunks_mut(self.len).for_each(|part| Memory::read(self, 0, part));
    }

    fn write(&self, address: LsAddr, bytes: &[u8]) {
        let start = (address.0 % LS_SIZE) as usize;
        let (before_end, wrapped) = bytes.split_at(bytes.len().min(self.len - start));
        Memory::write(self, start, before_end);
        wrapped.chunks(self.len).for_each(|part| Memory::write(self, 0, part));
    }
}

impl Drop for LowMemory {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: every context that the mapping was shared with has dropped its reference.
            unsafe { libc::munmap(self.start.cast(), self.len) };
        }
    }
}

/// The copies of programs in main storage. A machine keeps one copy of each for as long as the program lives,
/// so that its SPEs share `__ea` variables.
#[derive(Default)]
pub(super) struct Images(Mutex<Vec<(WeakProgram, Arc<LowMemory>)>>);

impl Images {
    pub(super) fn get_or_copy(&self, program: &Program) -> io::Result<Arc<LowMemory>> {
        let mut images = lock(&self.0);
        images.retain(|(copied, _)| copied.strong_count() != 0);
        let wanted = program.downgrade();
        if let Some((_, image)) = images.iter().find(|(copied, _)| copied.ptr_eq(&wanted)) {
            return Ok(image.clone());
        }
        let image = Arc::new(LowMemory::new(program.bytes().len())?);
        Memory::write(&*image, 0, &program.image().relocated(spe_isa::Ea(image.ea().get())));
        images.push((wanted, image.clone()));
        Ok(image)
    }
}
