//! `mmap` and its kin.
//!
//! A mapping is a copy of its file in effective-address memory, and the changed pages of a shared one
//! are written back. With a real mapping, a program could crash the process by shortening the file.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::{Result, StandardHost, lock};
use crate::assist::posix::PAGE_SIZE;
use crate::assist::services::MappingRequest;
use crate::assist::{EaMemory, libea};

const PROT_WRITE: u32 = 2;
const MAP_SHARED: u32 = 1;
const MAP_PRIVATE: u32 = 2;
const MAP_FIXED: u32 = 0x10;
const MAP_ANONYMOUS: u32 = 0x20;
/// Each mapping can keep a file open.
const MAX_MAPPINGS: usize = 256;

type Page = [u8; PAGE_SIZE as usize];

/// The mappings by their first address.
#[derive(Default)]
pub(super) struct Mappings(BTreeMap<u64, Mapping>);

struct Mapping {
    len: u64,
    source: Option<Source>,
    /// A hash of each page as it was last read or written, so that only changed ones are written back.
    hashes: Vec<u64>,
}

#[derive(Clone)]
struct Source {
    file: Arc<Descriptor>,
    offset: u64,
    writes_back: bool,
}

fn hash(page: &Page) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(page);
    hasher.finish()
}

fn page_offsets(len: u64) -> impl Iterator<Item = u64> {
    (0..len).step_by(PAGE_SIZE as usize)
}

impl Mapping {
    fn load(&mut self, ea: u64, memory: &dyn EaMemory) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        for offset in page_offsets(self.len) {
            let mut page: Page = [0; _];
            if source.file.read(&mut page, Some(source.offset + offset))? > 0 {
                memory.write(ea + offset, &page);
            }
            self.hashes.extend(source.writes_back.then(|| hash(&page)));
        }
        Ok(())
    }

    fn write_back(&mut self, ea: u64, memory: &dyn EaMemory) -> Result<()> {
        let Some(source) = self.source.as_ref().filter(|source| source.writes_back) else { return Ok(()) };
        // A mapping never makes its file longer.
        let in_file = (fs::fstat(source.file.kernel_fd()?)?.st_size as u64).saturating_sub(source.offset);
        for (offset, known) in page_offsets(self.len.min(in_file)).zip(&mut self.hashes) {
            let mut page: Page = [0; _];
            if memory.read(ea + offset, &mut page) && hash(&page) != *known {
                let part = &page[..(in_file - offset).min(PAGE_SIZE) as usize];
                if source.file.write(part, Some(source.offset + offset))? < part.len() {
                    return Err(Errno::NOSPC);
                }
                *known = hash(&page);
            }
        }
        Ok(())
    }
}

impl Mappings {
    /// Tries every mapping, and gives the last failure.
    pub(super) fn write_back(&mut self, memory: &dyn EaMemory) -> Result<()> {
        let mut result = Ok(());
        for (&ea, mapping) in &mut self.0 {
            result = mapping.write_back(ea, memory).and(result);
        }
        result
    }

    fn containing(&mut self, ea: u64) -> Option<(u64, &mut Mapping)> {
        let (&start, mapping) = self.0.range_mut(..=ea).next_back()?;
        (ea - start < mapping.len).then_some((start, mapping))
    }

    fn map(&mut self, len: u64, source: Option<Source>, memory: &dyn EaMemory) -> Result<u64> {
        if self.0.len() >= MAX_MAPPINGS {
            return Err(Errno::NOMEM);
        }
        let mut mapping = Mapping { len: whole_pages(len)?, source, hashes: Vec::new() };
        let ea = libea::allocate(memory, mapping.len, PAGE_SIZE)?;
        mapping.load(ea, memory).inspect_err(|_| _ = memory.free(ea))?;
        self.0.insert(ea, mapping);
        Ok(ea)
    }

    /// Memory is released only when one call covers the whole mapping.
    fn unmap(&mut self, ea: u64, len: u64, memory: &dyn EaMemory) -> Result<()> {
        let len = whole_pages(len)?;
        let Some((start, mapping)) = self.containing(ea) else { return Ok(()) };
        let written = mapping.write_back(start, memory);
        if start == ea && len >= mapping.len {
            self.0.remove(&ea);
            memory.free(ea);
        }
        written
    }

    fn remap(&mut self, ea: u64, new_len: u64, may_move: bool, memory: &dyn EaMemory) -> Result<u64> {
        let mapping = self.0.get_mut(&ea).ok_or(Errno::FAULT)?;
        mapping.write_back(ea, memory)?;
        if whole_pages(new_len)? <= mapping.len {
            mapping.len = whole_pages(new_len)?;
            return Ok(ea);
        }
        if !may_move {
            return Err(Errno::NOMEM);
        }
        let (len, source) = (mapping.len, mapping.source.clone());
        let moved = self.map(new_len, source, memory)?;
        libea::copy(memory, ea, moved, len);
        self.unmap(ea, len, memory).map(|()| moved)
    }
}

fn whole_pages(len: u64) -> Result<u64> {
    len.checked_next_multiple_of(PAGE_SIZE).filter(|&len| len > 0).ok_or(Errno::INVAL)
}

impl StandardHost {
    pub(super) fn on_mapping(&self, request: MappingRequest, memory: &dyn EaMemory) -> Result<u64> {
        let mut mappings = lock(&self.mappings);
        match request {
            MappingRequest::Map { len, protection, flags, fd, offset } => {
                if flags & MAP_FIXED != 0 || flags & (MAP_SHARED | MAP_PRIVATE) == 0 {
                    return Err(Errno::INVAL);
                }
                let writes_back = flags & MAP_SHARED != 0 && protection & PROT_WRITE != 0;
                let source = (flags & MAP_ANONYMOUS == 0).then(|| self.source(fd, offset, writes_back));
                mappings.map(len, source.transpose()?, memory)
            }
            MappingRequest::Remap { ea, new_len, may_move } => mappings.remap(ea, new_len, may_move, memory),
            MappingRequest::Synchronize { ea } => {
                let (start, mapping) = mappings.containing(ea).ok_or(Errno::NOMEM)?;
                mapping.write_back(start, memory).map(|()| 0)
            }
            MappingRequest::Unmap { ea, .. } if ea % PAGE_SIZE != 0 => Err(Errno::INVAL),
            MappingRequest::Unmap { len: 0, .. } => Err(Errno::INVAL),
            MappingRequest::Unmap { ea, len } => {
                self.note_loss(mappings.unmap(ea, len.min(1 << 32), memory)).map(|()| 0)
            }
        }
    }

    fn source(&self, fd: i32, offset: u64, writes_back: bool) -> Result<Source> {
        let file = self.descriptor(fd)?;
        let fd = self.whole_file(&file)?;
        if !offset.is_multiple_of(PAGE_SIZE) || offset > i64::MAX as u64 {
            return Err(Errno::INVAL);
        }
        if FileType::from_raw_mode(fs::fstat(fd)?.st_mode) != FileType::RegularFile {
            return Err(Errno::NODEV);
        }
        let flags = fs::fcntl_getfl(fd)?;
        let access = flags & OFlags::ACCMODE;
        if access == OFlags::WRONLY
            || writes_back && (access != OFlags::RDWR || flags.contains(OFlags::APPEND))
        {
            return Err(Errno::ACCESS);
        }
        Ok(Source { file, offset, writes_back })
    }
}
