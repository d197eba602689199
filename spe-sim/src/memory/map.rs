//! Finds what lies at an effective address, and moves bytes to and from it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Weak};

use spe_abi::calls::memory::Protection;
use spe_isa::mfc::{Direction, DmaError};
use spe_isa::{Ea, LS_SIZE, LsAddr, problem_state};

use super::coherence::fast;
use super::coherence::kept::KeptLocks;
use super::file::BeyondFile;
use super::heap::Heap;
use super::{AddressSpace, Block, GuardedCopy, Inaccessible, LINE_SIZE, Line, coherence};
use crate::sync::lock;

/// Changes whenever a cached translation may have become wrong.
static GENERATION: AtomicU32 = AtomicU32::new(0);

pub(crate) fn invalidate_translations() {
    GENERATION.fetch_add(1, Ordering::Release);
}

/// Where compiled code finds the `u32` that [`WindowLease::generation`] must equal.
pub(crate) fn generation_address() -> usize {
    GENERATION.as_ptr().expose_provenance()
}

/// A part of an SPE that can be given an effective address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Area {
    /// The 256 KiB of local store.
    LocalStore,
    /// The 128 KiB in which the mailbox, signal, proxy DMA and run-control registers lie.
    ProblemState,
}

impl Area {
    pub(crate) fn len(self) -> u64 {
        match self {
            Area::LocalStore => LS_SIZE.into(),
            Area::ProblemState => problem_state::SIZE.into(),
        }
    }
}

/// Counts a write to local store from outside, until it has been made and reported.
#[must_use]
pub(crate) struct WriteInProgress<'a>(&'a AtomicU32);

impl WriteInProgress<'_> {
    pub(crate) fn begin(count: &AtomicU32) -> WriteInProgress<'_> {
        count.fetch_add(1, Ordering::SeqCst);
        WriteInProgress(count)
    }
}

impl Drop for WriteInProgress<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// An SPE, as DMA from elsewhere reaches it.
pub(crate) trait MappedSpe: Send + Sync {
    /// The first byte of its local store.
    fn local_store(&self) -> *mut u8;

    /// Comes before an SPE's DMA reads or writes its local store.
    fn note_dma_access(&self);

    /// Comes before a write to local store by anything but the SPU and its own queue.
    fn before_outside_write(&self) -> WriteInProgress<'_>;

    /// Follows such a write.
    fn after_outside_write(&self, address: LsAddr, len: usize);

    /// A load from the problem-state register at `offset`.
    fn read_register(self: Arc<Self>, offset: u32) -> u32;

    /// A store to the problem-state register at `offset`.
    fn write_register(self: Arc<Self>, offset: u32, value: u32);
}

/// An area of the SPE that has the number `id`.
#[derive(Clone)]
struct MappedArea {
    area: Area,
    id: u32,
    spe: Weak<dyn MappedSpe>,
}

/// An address space, with the programs' own allocations and SPEs mapped over it.
pub(crate) struct Memory {
    pub(crate) space: Arc<dyn AddressSpace>,
    pub(super) heap: Mutex<Heap>,
    areas: Mutex<BTreeMap<u64, MappedArea>>,
    /// Whether an SPE has been seen to poll main storage.
    is_polled: AtomicBool,
}

enum Target {
    Memory(Block),
    Spe(Area, Arc<dyn MappedSpe>),
}

/// The addresses `start..start + len`, all of which lead to one target.
struct Region {
    start: u64,
    len: u64,
    target: Target,
}

impl Memory {
    pub(crate) fn new(space: Arc<dyn AddressSpace>, heap_limit: u64) -> Memory {
        Memory {
            heap: Mutex::new(Heap::new(space.clone(), heap_limit)),
            space,
            areas: Mutex::default(),
            is_polled: false.into(),
        }
    }

    /// Whether memory can change other than through DMA or a [`Buffer`](super::Buffer).
    pub(crate) fn has_untracked_writers(&self) -> bool {
        self.space.has_untracked_writers() || lock(&self.heap).maps_files()
    }

    /// The block that holds `ea`, or else the closest one below.
    fn block_near(&self, ea: Ea) -> Option<Block> {
        let found = self.space.find(ea).or_else(|| self.space.nearest_below(ea))?;
        match lock(&self.heap).blocks_of(found.ea) {
            Some(blocks) => blocks.iter().rfind(|block| block.ea <= ea).cloned(),
            None => Some(found),
        }
    }

    /// Makes DMA to `ea` reach an area of `spe`, whose number is `id`.
    pub(crate) fn map(&self, ea: Ea, area: Area, id: u32, spe: Weak<dyn MappedSpe>) {
        lock(&self.areas).insert(ea.0, MappedArea { area, id, spe });
        invalidate_translations();
    }

    /// Removes all areas of the SPE with this number.
    pub(crate) fn unmap(&self, id: u32) {
        lock(&self.areas).retain(|_, mapped| mapped.id != id);
        invalidate_translations();
    }

    /// Removes the area at `ea`, if it is of the SPE with this number.
    pub(crate) fn unmap_at(&self, ea: Ea, id: u32) {
        lock(&self.areas).extract_if(ea.0..=ea.0, |_, mapped| mapped.id == id).for_each(drop);
        invalidate_translations();
    }

    pub(crate) fn spe_at(&self, ea: Ea) -> Option<(u32, Area, u32)> {
        let areas = lock(&self.areas);
        let (start, mapped) = areas.range(..=ea.0).next_back()?;
        (ea.0 - start < mapped.area.len()).then_some((mapped.id, mapped.area, (ea.0 - start) as u32))
    }

    fn resolve(&self, ea: Ea) -> Result<Region, DmaError> {
        let areas = lock(&self.areas);
        let mut floor = 0;
        if let Some((&start, MappedArea { area, spe, .. })) = areas.range(..=ea.0).next_back() {
            if ea.0 - start < area.len() {
                let spe = spe.upgrade().ok_or(DmaError::Unmapped { ea, nearest: None })?;
                return Ok(Region { start, len: area.len(), target: Target::Spe(*area, spe) });
            }
            floor = start + area.len();
        }
        let ceiling = areas.range(ea.0..).next().map_or(u64::MAX, |(&start, _)| start);
        drop(areas);
        match self.block_near(ea) {
            Some(block) if (block.ea.0..block.end()).contains(&ea.0) => {
                let (start, end) = (block.ea.0.max(floor), block.end().min(ceiling));
                Ok(Region { start, len: end - start, target: Target::Memory(block) })
            }
            below => Err(DmaError::Unmapped { ea, nearest: below.map(|block| (block.ea, block.len)) }),
        }
    }
}

impl Region {
    #[inline]
    fn holds(&self, ea: Ea) -> bool {
        ea.0.wrapping_sub(self.start) < self.len
    }

    /// The host address of `ea`, unless it is a register.
    #[inline]
    fn host(&self, ea: Ea) -> Option<*mut u8> {
        match &self.target {
            Target::Memory(block) => Some(block.host.wrapping_add((ea.0 - block.ea.0) as usize)),
            Target::Spe(Area::LocalStore, spe) => {
                Some(spe.local_store().wrapping_add((ea.0 - self.start) as usize))
            }
            Target::Spe(Area::ProblemState, _) => None,
        }
    }

    fn window(&self) -> Option<Window> {
        let Target::Memory(Block { ordinary, guarded_copy, protection: Protection::ReadWrite, .. }) =
            self.target
        else {
            return None;
        };
        let host = self.host(Ea(self.start)).filter(|_| ordinary || guarded_copy.is_some())?;
        Some(Window { start: self.start, len: self.len, host, guarded_copy })
    }

    /// Runs `access` on `len` bytes at `ea`, if the memory there allows it.
    #[inline]
    fn if_permitted<T>(
        &self,
        direction: Direction,
        ea: Ea,
        len: usize,
        access: impl FnOnce() -> Result<T, Inaccessible>,
    ) -> Result<T, DmaError> {
        let refused = |Inaccessible| DmaError::Protected { ea };
        let Target::Memory(block) = &self.target else { return access().map_err(refused) };
        match (block.protection, direction, &block.file) {
            (Protection::NoAccess, ..) | (Protection::ReadOnly, Direction::Put, _) => Err(Inaccessible),
            (.., None) => access(),
            (.., Some(file)) => {
                let end = block.host.addr() + (ea.0 - block.ea.0) as usize + len;
                file.guard(end, access).map_err(|BeyondFile| DmaError::BeyondFile { ea })?
            }
        }
        .map_err(refused)
    }

    #[inline]
    fn before_write(&self) -> Option<WriteInProgress<'_>> {
        match &self.target {
            Target::Spe(Area::LocalStore, spe) => Some(spe.before_outside_write()),
            _ => None,
        }
    }

    #[inline]
    fn after_write(&self, ea: Ea, len: usize) {
        if let Target::Spe(Area::LocalStore, spe) = &self.target {
            spe.after_outside_write(LsAddr((ea.0 - self.start) as u32), len);
        }
    }
}

/// A [`Region`] of writable main storage, flattened for [`Self::try_transfer`]. Its bytes lie at `host`, and
/// must be copied with `guarded_copy` if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    start: u64,
    len: u64,
    host: *mut u8,
    guarded_copy: Option<GuardedCopy>,
}

// SAFETY: the pointer is that of a `Block`, which is `Send` and `Sync`.
unsafe impl Send for Window {}
// SAFETY: as above.
unsafe impl Sync for Window {}

impl Window {
    /// Whether its memory is our own, so that no access to it can fail.
    #[inline(always)]
    pub(crate) fn is_ordinary(&self) -> bool {
        self.guarded_copy.is_none()
    }

    /// Has the host's cache fetch the line at `ea`, if that lies in the window. No program can tell.
    #[inline(always)]
    pub(crate) fn prefetch(&self, ea: Ea) {
        let offset = ea.0.wrapping_sub(self.start);
        if offset < self.len {
            prefetch_line(self.host.wrapping_add(offset as usize));
        }
    }

    /// [`Mmu::transfer`] in the usual case: bytes that lie in the window and that no other thread is writing. It
    /// never waits for another SPE. If it gives `false`, the whole transfer is still to be done.
    ///
    /// # Safety
    /// As for [`Mmu::transfer`]; `local` lies in a local store; and the window's MMU has not changed.
    #[inline(always)]
    pub(crate) unsafe fn try_transfer(
        &self,
        direction: Direction,
        local: *mut u8,
        ea: Ea,
        len: u32,
        kept: &mut KeptLocks,
    ) -> bool {
        let offset = ea.0.wrapping_sub(self.start);
        if offset >= self.len || u64::from(len).wrapping_sub(1) >= self.len - offset {
            return false;
        }
        let (remote, len) = (self.host.wrapping_add(offset as usize), len as usize);
        // SAFETY: the bytes lie in the window, whose region keeps them alive and is no local store.
        unsafe {
            match self.guarded_copy {
                None => fast::try_fast_transfer(direction, local, remote, len, kept),
                Some(copy) => fast::try_guarded_transfer(direction, local, remote, len, copy),
            }
        }
    }
}

/// A [`Window`] of ordinary memory, for compiled code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct WindowLease {
    pub(crate) start: u64,
    pub(crate) len: u64,
    pub(crate) host: usize,
    pub(crate) generation: u32,
}

impl WindowLease {
    #[inline(always)]
    pub(crate) fn revoke(&mut self) {
        self.len = 0;
    }
}

/// One thread's translation of effective addresses. Its TLB holds the last few regions, and keeps them alive.
pub(crate) struct Mmu {
    memory: Arc<Memory>,
    regions: Vec<Region>,
    /// Those of `regions` that are writable main storage.
    windows: Vec<Window>,
    generation: u32,
}

impl Mmu {
    const TLB_ENTRIES: usize = 16;

    pub(crate) fn new(memory: &Arc<Memory>) -> Mmu {
        Mmu { memory: memory.clone(), regions: Vec::new(), windows: Vec::new(), generation: 0 }
    }

    /// Empties the TLB, so that it keeps no released memory alive.
    pub(crate) fn flush(&mut self) {
        self.windows.clear();
        self.regions.clear();
    }

    #[inline]
    fn region(&mut self, ea: Ea) -> Result<(&Region, &dyn AddressSpace), DmaError> {
        let generation = GENERATION.load(Ordering::Acquire);
        let known = self.regions.iter().position(|region| region.holds(ea));
        let index = match known {
            Some(index) if generation == self.generation => index,
            _ => self.refill(ea, generation)?,
        };
        Ok((&self.regions[index], &*self.memory.space))
    }

    #[cold]
    fn refill(&mut self, ea: Ea, generation: u32) -> Result<usize, DmaError> {
        self.windows.clear();
        self.regions.truncate(if generation == self.generation { Self::TLB_ENTRIES - 1 } else { 0 });
        self.generation = generation;
        self.regions.insert(0, self.memory.resolve(ea)?);
        self.windows.extend(self.regions.iter().filter_map(Region::window));
        Ok(0)
    }

    /// Whether `ea` lies in main storage, and not in an SPE or nowhere. If it lies in a local store, that SPE is
    /// told that DMA reaches it.
    #[inline]
    pub(crate) fn announce_access(&mut self, ea: Ea) -> bool {
        let Ok((region, _)) = self.region(ea) else { return false };
        if let Target::Spe(Area::LocalStore, spe) = &region.target {
            spe.note_dma_access();
        }
        matches!(region.target, Target::Memory(_))
    }

    /// Whether an SPE of the system has been seen to poll main storage.
    #[inline]
    pub(crate) fn is_polled(&self) -> &AtomicBool {
        &self.memory.is_polled
    }

    /// The window that holds `ea`, if the TLB has it.
    #[inline(always)]
    pub(crate) fn window(&self, ea: Ea) -> Option<&Window> {
        let found = self.windows.iter().find(|window| ea.0.wrapping_sub(window.start) < window.len);
        found.filter(|_| GENERATION.load(Ordering::Acquire) == self.generation)
    }

    /// The window that holds `ea`, if it is ordinary. Its memory lives until the TLB is next filled or flushed.
    #[inline(always)]
    pub(crate) fn lease(&self, ea: Ea) -> Option<WindowLease> {
        let &Window { start, len, host, .. } = self.window(ea).filter(|window| window.is_ordinary())?;
        Some(WindowLease { start, len, host: host.expose_provenance(), generation: self.generation })
    }

    /// The host address of the line at `ea`, which is aligned, if it lies in an ordinary window.
    #[inline(always)]
    pub(crate) fn ordinary_line(&self, ea: Ea) -> Option<*mut Line> {
        let window = self.window(ea).filter(|window| window.is_ordinary())?;
        let offset = ea.0 - window.start;
        (window.len - offset >= LINE_SIZE as u64).then(|| window.host.wrapping_add(offset as usize).cast())
    }

    /// Moves `len` bytes between `local` and `ea`. After an error, those before the bad address have moved.
    ///
    /// # Safety
    /// `local` is valid for `len` bytes: for writes in a get, for reads in a put.
    #[inline]
    pub(crate) unsafe fn transfer(
        &mut self,
        direction: Direction,
        mut local: *mut u8,
        mut ea: Ea,
        mut len: usize,
    ) -> Result<(), DmaError> {
        while len != 0 {
            let (region, space) = self.region(ea)?;
            let part = (region.len - (ea.0 - region.start)).min(len as u64) as usize;
            // SAFETY: `part` bytes remain at `local` and in the region, which keeps its memory alive.
            region.if_permitted(direction, ea, part, || unsafe {
                match (region.host(ea), direction) {
                    (Some(remote), Direction::Get) => coherence::read(space, local, remote, part),
                    (Some(remote), Direction::Put) => {
                        let _write = region.before_write();
                        coherence::write(space, remote, local, part)
                            .inspect(|()| region.after_write(ea, part))
                    }
                    (None, _) => transfer_registers(region, direction, local, ea, part),
                }
            })?;
            (local, ea, len) = (local.wrapping_add(part), ea.offset(part as u64), len - part);
        }
        Ok(())
    }

    pub(crate) fn read(&mut self, ea: Ea, bytes: &mut [u8]) -> Result<(), DmaError> {
        // SAFETY: the pointer and length are those of a mutable slice.
        unsafe { self.transfer(Direction::Get, bytes.as_mut_ptr(), ea, bytes.len()) }
    }

    pub(crate) fn write(&mut self, ea: Ea, bytes: &[u8]) -> Result<(), DmaError> {
        // SAFETY: the pointer and length are those of a slice, which a put only reads.
        unsafe { self.transfer(Direction::Put, bytes.as_ptr().cast_mut(), ea, bytes.len()) }
    }

    /// Runs `access` on the host address of the line at `ea`, which is aligned. It says whether it stored.
    pub(crate) fn with_line(
        &mut self,
        direction: Direction,
        ea: Ea,
        access: impl FnOnce(&dyn AddressSpace, *mut u8) -> Result<bool, Inaccessible>,
    ) -> Result<bool, DmaError> {
        let (region, space) = self.region(ea)?;
        let whole = region.holds(ea.offset(LINE_SIZE as u64 - 1));
        let line = region.host(ea).filter(|_| whole).ok_or(DmaError::Protected { ea })?;
        let _write = region.before_write();
        let stored = region.if_permitted(direction, ea, LINE_SIZE, || access(space, line))?;
        if stored {
            region.after_write(ea, LINE_SIZE);
        }
        Ok(stored)
    }
}

#[inline(always)]
fn prefetch_line(_line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    for half in [0, 64] {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch accepts any address, and every x86-64 processor has it.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(_line.wrapping_add(half).cast()) }
    }
}

/// Registers take whole words only.
///
/// # Safety
/// As for [`Mmu::transfer`].
#[cold]
unsafe fn transfer_registers(
    region: &Region,
    direction: Direction,
    local: *mut u8,
    ea: Ea,
    len: usize,
) -> Result<(), Inaccessible> {
    let (Target::Spe(_, spe), true) = (&region.target, len.is_multiple_of(4)) else {
        return Err(Inaccessible);
    };
    for offset in (0..len).step_by(4) {
        let register = (ea.0 - region.start) as u32 + offset as u32;
        let word = local.wrapping_add(offset).cast::<[u8; 4]>();
        // SAFETY: the word lies within the caller's range.
        unsafe {
            match direction {
                Direction::Get => word.write(spe.clone().read_register(register).to_be_bytes()),
                Direction::Put => spe.clone().write_register(register, u32::from_be_bytes(word.read())),
            }
        }
    }
    Ok(())
}
