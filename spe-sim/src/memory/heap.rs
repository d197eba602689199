//! The main storage that SPU programs get for themselves: libea's blocks, and mappings.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::io::Errno;
use spe_abi::calls::memory::{FileSource, PAGE_SIZE, Placement, Protection, Sharing};
use spe_isa::Ea;

use super::file::{EXTENT, MappedFile};
use super::map::invalidate_translations;
use super::{AddressSpace, Block, Buffer, LINE_SIZE};

/// Each allocation is a mapping of the host's, and Linux allows a process 65,530 of those.
const MAX_ALLOCATIONS: usize = 50_000;
/// Each mapping of a file keeps it open.
const MAX_FILES: usize = 256;

type Result<T> = std::result::Result<T, Errno>;

enum Kind {
    /// From libea.
    Block,
    Anonymous,
    File(FileSource),
}

struct Allocation {
    kind: Kind,
    /// The addresses that it holds, with any room to grow. Unless it maps a file, this is its memory too.
    reserved: Buffer,
    /// The parts that DMA can reach, in order of address.
    blocks: Vec<Block>,
    /// How many bytes from the start have ever been reachable. They count against the limit.
    used: u64,
}

pub(crate) struct Heap {
    space: Arc<dyn AddressSpace>,
    /// By the first reserved address.
    allocations: BTreeMap<u64, Allocation>,
    available: u64,
    files: usize,
}

fn cost(len: u64) -> u64 {
    len.checked_next_multiple_of(PAGE_SIZE).unwrap_or(u64::MAX)
}

fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::NOMEM)
}

/// Maps the bytes `range` of a mapping that starts at `start`.
fn file_blocks(
    source: &FileSource,
    start: Ea,
    range: Range<u64>,
    protection: Protection,
) -> Result<Vec<Block>> {
    let (fd, mut blocks, mut done) = (source.file.as_fd(), Vec::new(), range.start);
    while done < range.end {
        let (offset, left) = (source.offset + done, range.end - done);
        let (file, skipped, len) = match source.sharing {
            Sharing::Private => (MappedFile::private(fd, offset, left as usize), 0, left),
            Sharing::Shared => {
                let skipped = offset % EXTENT;
                (MappedFile::shared(fd, offset - skipped, protection), skipped, left.min(EXTENT - skipped))
            }
        };
        let block = Block::of_file(start.offset(done), file.map_err(errno)?, skipped as usize, len);
        blocks.push(Block { protection, ..block });
        done += len;
    }
    Ok(blocks)
}

impl Allocation {
    fn start(&self) -> u64 {
        self.reserved.ea().0
    }

    /// The addresses that can be reached, if they have no holes.
    fn span(&self) -> Option<Range<u64>> {
        let is_whole = self.blocks.is_sorted_by(|low, high| low.end() == high.ea.0);
        is_whole.then_some(self.blocks.first()?.ea.0..self.blocks.last()?.end())
    }

    /// Makes `addresses` unreachable.
    fn cut(&mut self, addresses: Range<u64>) {
        let around = |block: &Block| [block.part(0..addresses.start), block.part(addresses.end..u64::MAX)];
        self.blocks = self.blocks.iter().flat_map(around).flatten().collect();
        invalidate_translations();
    }

    /// Makes the reserved addresses `added` reachable. They follow the last block, if there is one.
    fn extend(&mut self, added: Range<u64>, protection: Protection) -> Result<()> {
        let offsets = added.start - self.start()..added.end - self.start();
        if let Kind::File(source) = &self.kind {
            self.blocks.extend(file_blocks(source, self.reserved.ea(), offsets.clone(), protection)?);
        } else {
            let reused = offsets.end.min(self.used).saturating_sub(offsets.start);
            self.reserved
                .write(offsets.start as usize, &vec![0; reused as usize])
                .map_err(|_| Errno::NOMEM)?;
            let start = self.blocks.pop().map_or(added.start, |last| last.ea.0);
            self.blocks
                .extend(self.reserved.block.part(start..added.end).map(|part| Block { protection, ..part }));
        }
        self.used = self.used.max(offsets.end);
        Ok(())
    }

    /// Takes the first `len` bytes of `old`, from its first reachable one on. This one has no blocks yet.
    fn take_contents(&mut self, old: &Allocation, len: u64) -> Result<()> {
        let first = &old.blocks[0];
        if matches!(old.kind, Kind::File(_)) {
            let moved = |block: &Block| self.reserved.ea().offset(block.ea.0 - first.ea.0);
            self.blocks =
                old.blocks.iter().map(|block| Block { ea: moved(block), ..block.clone() }).collect();
            return Ok(());
        }
        self.extend(self.start()..self.start() + len, first.protection)?;
        let (skipped, mut page) = ((first.ea.0 - old.start()) as usize, [0; PAGE_SIZE as usize]);
        for offset in (0..len as usize).step_by(page.len()) {
            let part = &mut page[..(len as usize - offset).min(PAGE_SIZE as usize)];
            old.reserved.read(skipped + offset, part).map_err(|_| Errno::FAULT)?;
            self.reserved.write(offset, part).map_err(|_| Errno::FAULT)?;
        }
        Ok(())
    }
}

impl Heap {
    pub(crate) fn new(space: Arc<dyn AddressSpace>, limit: u64) -> Heap {
        Heap { space, allocations: BTreeMap::new(), available: limit, files: 0 }
    }

    /// If the space's block at `start` is one of ours, the parts of it that DMA can reach.
    pub(super) fn blocks_of(&self, start: Ea) -> Option<&[Block]> {
        self.allocations.get(&start.0).map(|allocation| &allocation.blocks[..])
    }

    pub(crate) fn maps_files(&self) -> bool {
        self.files != 0
    }

    /// An allocation with `capacity` bytes of addresses, none of them reachable yet.
    fn reserve(&self, kind: Kind, capacity: u64, align: u64) -> Result<Allocation> {
        let (Ok(capacity), Ok(align)) = (capacity.try_into(), align.try_into()) else {
            return Err(Errno::NOMEM);
        };
        let reserved = Buffer::new(&self.space, capacity, align).map_err(|_| Errno::NOMEM)?;
        Ok(Allocation { kind, reserved, blocks: Vec::new(), used: 0 })
    }

    fn insert(&mut self, allocation: Allocation) {
        self.available -= cost(allocation.used);
        self.files += usize::from(matches!(allocation.kind, Kind::File(_)));
        self.allocations.insert(allocation.start(), allocation);
    }

    fn remove(&mut self, start: u64) -> Option<Allocation> {
        let allocation = self.allocations.remove(&start)?;
        self.available += cost(allocation.used);
        self.files -= usize::from(matches!(allocation.kind, Kind::File(_)));
        Some(allocation)
    }

    fn add(&mut self, kind: Kind, len: u64, align: u64, protection: Protection) -> Result<Ea> {
        if cost(len) > self.available || self.allocations.len() >= MAX_ALLOCATIONS {
            return Err(Errno::NOMEM);
        }
        let mut allocation = self.reserve(kind, len, align)?;
        let start = allocation.start();
        allocation.extend(start..start + len, protection)?;
        self.insert(allocation);
        Ok(Ea(start))
    }

    /// Zeroed memory for libea. `align` is a power of two.
    pub(crate) fn allocate(&mut self, len: u64, align: u64) -> Result<Ea> {
        self.add(Kind::Block, whole(len, LINE_SIZE as u64)?, align, Protection::ReadWrite)
    }

    /// The bytes that can be reached in libea's block at `ea`.
    pub(crate) fn block_size(&self, ea: Ea) -> Option<u64> {
        let allocation = self.allocations.get(&ea.0).filter(|found| matches!(found.kind, Kind::Block))?;
        Some(allocation.blocks[0].len)
    }

    /// Says whether `ea` was one of libea's blocks.
    pub(crate) fn free(&mut self, ea: Ea) -> bool {
        self.block_size(ea).and_then(|_| self.remove(ea.0)).is_some()
    }

    /// `realloc`, of a block that exists to a size that is not 0.
    pub(crate) fn reallocate(&mut self, ea: Ea, len: u64) -> Result<Ea> {
        self.block_size(ea).ok_or(Errno::INVAL)?;
        self.resize(ea.0, whole(len, LINE_SIZE as u64)?, Placement::MayMove)
    }

    /// `mmap`, of zeroed memory if there is no `source`.
    pub(crate) fn map(&mut self, len: u64, protection: Protection, source: Option<FileSource>) -> Result<Ea> {
        if source.is_some() && self.files >= MAX_FILES {
            return Err(Errno::NOMEM);
        }
        self.add(source.map_or(Kind::Anonymous, Kind::File), whole(len, PAGE_SIZE)?, PAGE_SIZE, protection)
    }

    /// The mappings that hold some of `addresses`, by their keys.
    fn mappings_in(&self, addresses: &Range<u64>) -> Vec<u64> {
        let below_end = self.allocations.range(..addresses.end).rev().map(|(_, allocation)| allocation);
        let overlapping =
            below_end.take_while(|allocation| allocation.reserved.block.end() > addresses.start);
        overlapping.filter(|found| !matches!(found.kind, Kind::Block)).map(Allocation::start).collect()
    }

    /// `munmap`. A mapping counts against the limit until its last page has gone.
    pub(crate) fn unmap(&mut self, ea: Ea, len: u64) -> Result<()> {
        let addresses = ea.0..ea.0.checked_add(whole(len, PAGE_SIZE)?).ok_or(Errno::INVAL)?;
        for start in self.mappings_in(&addresses) {
            let Some(mut mapping) = self.remove(start) else { continue };
            mapping.cut(addresses.clone());
            if !mapping.blocks.is_empty() {
                self.insert(mapping);
            }
        }
        Ok(())
    }

    /// `mremap`, of all that is left of one mapping.
    pub(crate) fn remap(&mut self, ea: Ea, len: u64, placement: Placement) -> Result<Ea> {
        let begins_here = |start: &u64| self.allocations[start].span().is_some_and(|span| span.start == ea.0);
        let start = self.mappings_in(&(ea.0..ea.0.saturating_add(1))).into_iter().find(begins_here);
        self.resize(start.ok_or(Errno::FAULT)?, whole(len, PAGE_SIZE)?, placement)
    }

    /// The mapped files that `msync` at `ea` must write out.
    pub(crate) fn files_at(&self, ea: Ea) -> Result<Vec<Arc<MappedFile>>> {
        let start = self.mappings_in(&(ea.0..ea.0.saturating_add(1))).pop().ok_or(Errno::NOMEM)?;
        Ok(self.allocations[&start].blocks.iter().filter_map(|block| block.file.clone()).collect())
    }

    fn resize(&mut self, start: u64, len: u64, placement: Placement) -> Result<Ea> {
        let mut allocation = self.remove(start).ok_or(Errno::FAULT)?;
        let resized = self.resize_removed(&mut allocation, len, placement);
        self.insert(allocation);
        resized
    }

    fn resize_removed(&self, allocation: &mut Allocation, len: u64, placement: Placement) -> Result<Ea> {
        let span = allocation.span().ok_or(Errno::FAULT)?;
        let (end, protection) = (span.start.saturating_add(len), allocation.blocks[0].protection);
        let fits = end <= allocation.start() + allocation.reserved.len() as u64;
        // An allocation frees host memory only by moving, and `mremap` must not move a mapping that shrinks.
        let wastes = matches!(allocation.kind, Kind::Block) && 2 * cost(len) < cost(allocation.used);
        if fits && !wastes && cost(end - allocation.start()) <= self.available {
            if end > span.end {
                allocation.extend(span.end..end, protection)?;
            }
            allocation.cut(end..u64::MAX);
            return Ok(Ea(span.start));
        }
        if placement == Placement::Fixed || cost(len) > self.available {
            return Err(Errno::NOMEM);
        }
        let kind = || match &allocation.kind {
            Kind::Block => Kind::Block,
            Kind::Anonymous => Kind::Anonymous,
            Kind::File(source) => {
                let offset = source.offset + (span.start - allocation.start());
                Kind::File(FileSource { offset, ..source.clone() })
            }
        };
        // Room for half as much again keeps the cost of growing step by step in proportion to the size.
        let roomy = self.reserve(kind(), cost(len.saturating_add(len / 2)), PAGE_SIZE);
        let mut moved = roomy.or_else(|_| self.reserve(kind(), len, PAGE_SIZE))?;
        let kept = len.min(span.end - span.start);
        moved.take_contents(allocation, kept)?;
        moved.extend(moved.start() + kept..moved.start() + len, protection)?;
        *allocation = moved;
        Ok(allocation.reserved.ea())
    }
}

/// `len`, which must not be 0, rounded up to a multiple of `unit`.
fn whole(len: u64, unit: u64) -> Result<u64> {
    if len == 0 { Err(Errno::INVAL) } else { len.checked_next_multiple_of(unit).ok_or(Errno::NOMEM) }
}
