//! The mappings of `mmap_ea`, which lie below 4 GiB. Programs can change no other mapping of the process.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::{io, ptr};

use spe_abi::calls::Errno;
use spe_abi::calls::memory::{FileSource, Mappings, Placement, Protection, Sharing};
use spe_isa::Ea;

use super::memory::{Source, map_low};
use super::native::checked;
use crate::lock;

/// The length of each mapping, in whole pages, by its address.
#[derive(Default)]
pub(super) struct LowMappings(Mutex<BTreeMap<u64, u64>>);

fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::NOMEM)
}

fn pointer(ea: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(ea as usize)
}

/// # Safety
/// The host uses none of the pages.
unsafe fn unmap(ea: u64, len: u64) {
    // SAFETY: the caller guarantees the pages.
    unsafe { libc::munmap(pointer(ea), len as usize) };
}

impl LowMappings {
    fn whole_pages(&self, len: u64) -> Result<u64, Errno> {
        match len {
            0 => Err(Errno::INVAL),
            0x8000_0000.. => Err(Errno::NOMEM),
            _ => Ok(len.next_multiple_of(self.page_size())),
        }
    }
}

impl Mappings for LowMappings {
    fn map(&self, len: u64, protection: Protection, file: Option<FileSource>) -> Result<Ea, Errno> {
        let len = self.whole_pages(len)?;
        let protection = match protection {
            Protection::NoAccess => libc::PROT_NONE,
            Protection::ReadOnly => libc::PROT_READ,
            Protection::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        };
        let mut source = Source { protection, ..Source::ZEROES };
        if let Some(FileSource { file, offset, sharing }) = &file {
            source.flags = if *sharing == Sharing::Shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
            source.file = Some((file.as_fd(), (*offset).try_into().map_err(|_| Errno::OVERFLOW)?));
        }
        let ea = map_low(len as usize, source).map_err(errno)?.addr() as u64;
        lock(&self.0).insert(ea, len);
        Ok(Ea(ea))
    }

    fn remap(&self, Ea(ea): Ea, len: u64, placement: Placement) -> Result<Ea, Errno> {
        let (mut mappings, len) = (lock(&self.0), self.whole_pages(len)?);
        let old_len = *mappings.get(&ea).ok_or(Errno::FAULT)?;
        // SAFETY: the mapping is the programs' own, and so is any that it replaces.
        let resize = |flags, to: u64| unsafe {
            libc::mremap(pointer(ea), old_len as usize, len as usize, flags, pointer(to)) != libc::MAP_FAILED
        };
        let mut new = ea;
        if ea + len > 1 << 32 || !resize(0, 0) {
            if placement == Placement::Fixed {
                return Err(Errno::NOMEM);
            }
            new = map_low(len as usize, Source::ZEROES).map_err(errno)?.addr() as u64;
            if !resize(libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, new) {
                // SAFETY: nothing knows of the new mapping.
                unsafe { unmap(new, len) };
                return Err(Errno::NOMEM);
            }
        }
        mappings.remove(&ea);
        mappings.insert(new, len);
        Ok(Ea(new))
    }

    fn unmap(&self, Ea(ea): Ea, len: u64) -> Result<(), Errno> {
        let end = ea.checked_add(self.whole_pages(len)?).filter(|_| ea.is_multiple_of(self.page_size()));
        let (end, mut mappings) = (end.ok_or(Errno::INVAL)?, lock(&self.0));
        let touched: Vec<_> = mappings.extract_if(..end, |start, len| start + *len > ea).collect();
        for (start, len) in touched {
            let (from, to) = (start.max(ea), end.min(start + len));
            // SAFETY: the pages are the programs' own.
            unsafe { unmap(from, to - from) };
            let remainders = [(start, from - start), (to, start + len - to)];
            mappings.extend(remainders.into_iter().filter(|&(_, len)| len != 0));
        }
        Ok(())
    }

    fn synchronize(&self, Ea(ea): Ea) -> Result<io::Result<()>, Errno> {
        let mappings = lock(&self.0);
        let holder = mappings.range(..=ea).next_back().filter(|&(start, len)| ea - start < *len);
        let (&start, &len) = holder.ok_or(Errno::NOMEM)?;
        // SAFETY: the call changes no memory.
        Ok(checked(unsafe { libc::msync(pointer(start), len as usize, libc::MS_SYNC) }).map(drop))
    }

    fn page_size(&self) -> u64 {
        // SAFETY: the call takes no pointer.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
    }
}

impl Drop for LowMappings {
    fn drop(&mut self) {
        // SAFETY: the pages are the programs' own, and every context of the machine is gone.
        lock(&self.0).iter().for_each(|(&ea, &len)| unsafe { unmap(ea, len) });
    }
}

#[cfg(test)]
mod tests {
    use spe_abi::calls::Errno;
    use spe_abi::calls::memory::{Mappings, Placement, Protection};
    use spe_isa::Ea;

    use super::{LowMappings, pointer};

    #[test]
    fn a_mapping_that_is_split_and_moved_stays_low_and_keeps_its_contents() {
        let mappings = LowMappings::default();
        let page = mappings.page_size();
        let first = mappings.map(3 * page, Protection::ReadWrite, None).unwrap();
        // SAFETY: the page is mapped.
        unsafe { pointer(first.0).cast::<u8>().write(7) };
        mappings.unmap(Ea(first.0 + page), 1).unwrap();
        assert_eq!(mappings.synchronize(Ea(first.0 + page)).err(), Some(Errno::NOMEM));
        assert_eq!(mappings.remap(first, 4 * page, Placement::Fixed), Err(Errno::NOMEM));
        let moved = mappings.remap(first, 4 * page, Placement::MayMove).unwrap();
        // SAFETY: the page is mapped.
        assert!(moved != first && moved.0 < 1 << 32 && unsafe { pointer(moved.0).cast::<u8>().read() } == 7);
        mappings.synchronize(Ea(first.0 + 2 * page)).unwrap().unwrap();
    }
}
