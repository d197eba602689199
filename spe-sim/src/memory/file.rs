//! Files mapped into the host's memory, and accesses to them that survive a file being too short.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{io, mem, ptr};

use memmap2::{MmapOptions, MmapRaw};
use spe_abi::calls::memory::Protection;

use crate::sync::lock;

/// Shared files are mapped in aligned extents of this size.
pub(super) const EXTENT: u64 = 16 << 20;

/// A part of a file in the host's memory.
#[derive(Debug)]
pub(crate) struct MappedFile {
    pages: MmapRaw,
    is_writable: AtomicBool,
    /// The first address that the file turned out not to reach. From there on the pages are not the file's.
    end: AtomicUsize,
}

/// An access went past the end of a mapped file, or the disk had no room for it.
pub(super) struct BeyondFile;

impl MappedFile {
    fn new(pages: MmapRaw, is_writable: bool) -> Arc<MappedFile> {
        PREVIOUS_ACTION.get_or_init(install_handler);
        Arc::new(MappedFile { pages, is_writable: is_writable.into(), end: usize::MAX.into() })
    }

    /// A copy-on-write mapping of `len` bytes at `offset`.
    pub(super) fn private(fd: BorrowedFd<'_>, offset: u64, len: usize) -> io::Result<Arc<MappedFile>> {
        // SAFETY: the mapping is made raw at once, so nothing relies on its bytes staying the same.
        let pages = unsafe { MmapOptions::new().offset(offset).len(len).map_copy(&fd) }?;
        Ok(MappedFile::new(pages.into(), true))
    }

    /// The process's one shared mapping of the extent at `offset`. Lines are locked and reserved by their
    /// host address, so this makes atomic commands work between different mappings of a file.
    pub(super) fn shared(
        fd: BorrowedFd<'_>,
        offset: u64,
        protection: Protection,
    ) -> io::Result<Arc<MappedFile>> {
        /// By device, inode and offset.
        static EXTENTS: Mutex<BTreeMap<[u64; 3], Weak<MappedFile>>> = Mutex::new(BTreeMap::new());

        let status = rustix::fs::fstat(fd)?;
        let key = [status.st_dev as _, status.st_ino as _, offset];
        let writes = protection == Protection::ReadWrite;
        let mut options = MmapOptions::new();
        options.offset(offset).len(EXTENT as usize);
        // Made even if the extent is mapped already, so that the kernel checks this descriptor's rights.
        let pages = if writes { options.map_raw(&fd) } else { options.map_raw_read_only(&fd) }?;

        let mut extents = lock(&EXTENTS);
        extents.retain(|_, extent| extent.strong_count() != 0);
        let known = extents.get(&key).and_then(Weak::upgrade);
        let Some(known) = known.filter(|known| known.end.load(Ordering::Relaxed) == usize::MAX) else {
            let extent = MappedFile::new(pages, writes);
            extents.insert(key, Arc::downgrade(&extent));
            return Ok(extent);
        };
        if writes && !known.is_writable.load(Ordering::Relaxed) {
            known.make_writable(pages)?;
        }
        Ok(known)
    }

    /// Moves a writable mapping of the same extent to this one's address.
    fn make_writable(&self, pages: MmapRaw) -> io::Result<()> {
        let (len, flags) = (pages.len(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: both mappings are ours, equally long, and show the same bytes. The kernel replaces one by
        // the other in a single step, so threads that are reading notice nothing.
        if unsafe { libc::mremap(pages.as_mut_ptr().cast(), len, len, flags, self.as_ptr()) }
            == libc::MAP_FAILED
        {
            return Err(io::Error::last_os_error());
        }
        // Its old address is free now, and must not be unmapped again.
        mem::forget(pages);
        self.is_writable.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.pages.as_mut_ptr()
    }

    /// Waits until the changed pages are on the disk.
    pub(crate) fn synchronize(&self) -> io::Result<()> {
        self.pages.flush()
    }

    /// Runs `access`, which touches this mapping below the address `end`.
    pub(super) fn guard<T>(&self, end: usize, access: impl FnOnce() -> T) -> Result<T, BeyondFile> {
        ACCESSED.set(self);
        compiler_fence(Ordering::SeqCst);
        let result = access();
        compiler_fence(Ordering::SeqCst);
        ACCESSED.set(ptr::null());
        if end <= self.end.load(Ordering::SeqCst) { Ok(result) } else { Err(BeyondFile) }
    }

    /// Puts an anonymous page at `address` if that lies in this mapping, so that a faulting access can finish.
    fn cut_at(&self, address: usize) -> bool {
        if address.wrapping_sub(self.as_ptr().addr()) >= self.pages.len() {
            return false;
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the page is part of our own mapping, to which no reference exists.
        unsafe {
            let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = self.as_ptr().with_addr(address & !(size - 1));
            self.end.fetch_min(page.addr(), Ordering::SeqCst);
            libc::mmap(page.cast(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
                != libc::MAP_FAILED
        }
    }
}

thread_local! {
    /// The mapping whose [`MappedFile::guard`] this thread is in.
    static ACCESSED: Cell<*const MappedFile> = const { Cell::new(ptr::null()) };
}

/// What `SIGBUS` did before the first file was mapped.
static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn install_handler() -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let [mut ours, mut previous]: [libc::sigaction; 2] = mem::zeroed();
        ours.sa_sigaction = on_bus_error as Handler as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &ours, &mut previous);
        previous
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and `ACCESSED` is set only while its mapping is borrowed.
    if unsafe { ACCESSED.get().as_ref().is_some_and(|file| file.cut_at((*info).si_addr().addr())) } {
        return;
    }
    let Some(previous) = PREVIOUS_ACTION.get() else { return };
    // SAFETY: the previous handler is called with the signature that its flags declare.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
