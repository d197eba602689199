//! Serves an SPU program's library calls with the C library of the thread that runs it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use spe_sim::internal::services::{HostServices, MappingRequest, Request};
use spe_sim::internal::{Caller, EaMemory};

use super::Arg::{Buffer, Int, Word};
use super::streams::MAX_STREAMS;
use super::{Abi, Libc, PATH_MAX, Process, Thread};
use crate::{Result, lock};

/// What SPU programs hold of the process's resources. All SPEs share it.
#[derive(Default)]
pub(crate) struct Resources {
    /// The `FILE` for each stream number from 4, or 0.
    pub(super) streams: Mutex<[u64; MAX_STREAMS + 1]>,
    /// For each `DIR`, the number of entries that have been read.
    pub(super) directories: Mutex<HashMap<u64, u32>>,
    /// The length of each mapping.
    mappings: Mutex<HashMap<u64, u64>>,
    /// The size of each of libea's blocks.
    blocks: Mutex<HashMap<u64, u64>>,
}

pub(crate) struct Services {
    pub(crate) process: &'static Process,
    pub(crate) resources: &'static Resources,
    pub(crate) thread: Arc<dyn Thread>,
    pub(crate) sandboxed: bool,
    /// Says whether a `stop` code and its operand are ours to serve.
    pub(crate) serves: Box<dyn Fn(u16, u32) -> bool + Send + Sync>,
}

impl Services {
    pub(super) fn libc(&self) -> Libc<'_> {
        Libc { process: self.process, thread: &*self.thread }
    }

    pub(super) fn may_name_files(&self) -> Result<()> {
        if self.sandboxed { Err(Errno::ACCESS) } else { Ok(()) }
    }

    /// Flags that x86-64 numbers differently, given as pairs of PowerPC's bit and x86-64's.
    pub(super) fn translate(&self, flags: u32, moved: &[(u32, i32)]) -> i32 {
        if self.process.abi != Abi::X86_64 {
            return flags as i32;
        }
        let kept = moved.iter().fold(flags, |kept, (theirs, _)| kept & !theirs) as i32;
        moved.iter().filter(|(theirs, _)| flags & theirs != 0).fold(kept, |all, (_, ours)| all | ours)
    }

    fn on_mapping(&self, request: MappingRequest) -> Result<u64> {
        let (libc, lengths) = (self.libc(), &self.resources.mappings);
        let length = |ea| lock(lengths).get(&ea).copied().ok_or(Errno::INVAL);
        let record = |len| move |&ea: &u64| _ = lock(lengths).insert(ea, len);
        match request {
            // The request has no address for it to apply to.
            MappingRequest::Map { flags, .. } if flags as i32 & libc::MAP_FIXED != 0 => Err(Errno::INVAL),
            MappingRequest::Map { len, protection, flags, fd, offset } => {
                let flags = self.translate(flags, &[(0x40, libc::MAP_NORESERVE), (0x80, libc::MAP_LOCKED)]);
                libc.mmap_low(len, protection as i32, flags, fd, offset).inspect(record(len))
            }
            MappingRequest::Remap { ea, new_len, may_move } => {
                let mut arguments = [Word(ea), Word(length(ea)?), Word(new_len), Int(may_move.into())];
                let moved = libc.long("mremap", &mut arguments).inspect(|_| _ = lock(lengths).remove(&ea));
                moved.inspect(record(new_len))
            }
            MappingRequest::Synchronize { ea } => {
                libc.int("msync", &mut [Word(ea), Word(length(ea).unwrap_or(1)), Int(libc::MS_SYNC)])
            }
            MappingRequest::Unmap { ea, len } => {
                libc.unmap(ea, len).inspect(|_| _ = lock(lengths).remove(&ea))
            }
        }
    }

    /// An x86-64 heap lies above 4 GiB, out of reach of GCC's default `__ea` pointers.
    fn uses_program_heap(&self) -> bool {
        self.process.abi != Abi::X86_64
    }

    fn allocate_from_heap(&self, size: u64, align: u64) -> Result<u64> {
        let ea = self.libc().pointer("memalign", &mut [Word(align), Word(size)])?;
        self.libc().call("memset", &mut [Word(ea), Int(0), Word(size)]).map(|_| ea)
    }

    fn allocate_pages(&self, size: u64, align: u64) -> Result<u64> {
        const PAGE: u64 = 4096;
        let (size, slack) = (size.next_multiple_of(PAGE), align.saturating_sub(PAGE));
        let start = self.libc().map_low(size + slack, libc::PROT_READ | libc::PROT_WRITE, -1)?;
        let ea = start.next_multiple_of(align);
        for (unused, len) in [(start, ea - start), (ea + size, start + slack - ea)] {
            if len != 0 {
                self.libc().unmap(unused, len)?;
            }
        }
        if ea + size <= 1 << 32 { Ok(ea) } else { self.libc().unmap(ea, size).and(Err(Errno::NOMEM)) }
    }
}

impl HostServices for Services {
    fn request(&self, request: Request<'_>, _: Caller<'_>) -> Result<u64> {
        let libc = self.libc();
        match request {
            Request::OpenStream { path, mode } => self.open_stream(path, mode),
            Request::OpenTemporaryStream => self.open_temporary_stream(),
            Request::FlushStreams => libc.int("fflush", &mut [Word(0)]),
            Request::Stream(stream, request) => self.on_stream(stream, request),
            Request::File(fd, request) => self.on_file(fd, request),
            Request::Path(path, request) => self.may_name_files().and_then(|()| self.on_path(path, request)),
            Request::Directory(handle, request) => self.on_directory(handle, request),
            Request::Mapping(request) => self.on_mapping(request),
            Request::WorkingDirectory(path) => {
                path.resize(PATH_MAX, 0);
                libc.pointer("getcwd", &mut [Buffer(path), Word(PATH_MAX as u64)])?;
                path.truncate(path.iter().position(|&byte| byte == 0).unwrap_or(0));
                Ok(0)
            }
            Request::Umask(mask) => libc.int("umask", &mut [Word(mask.into())]),
            Request::ProcessId => libc.int("getpid", &mut []),
            Request::ThreadId => libc.int("gettid", &mut []),
        }
    }

    /// The streams are the program's, and so is the choice of when to flush them.
    fn flush(&self, _: Caller<'_>) -> io::Result<()> {
        Ok(())
    }

    fn serves(&self, code: u16, operand: u32) -> bool {
        (self.serves)(code, operand)
    }

    fn memory(&self) -> Option<&dyn EaMemory> {
        Some(self)
    }
}

impl EaMemory for Services {
    fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        if self.uses_program_heap() {
            return self.allocate_from_heap(size, align).ok();
        }
        self.allocate_pages(size, align).ok().inspect(|&ea| _ = lock(&self.resources.blocks).insert(ea, size))
    }

    fn allocated_size(&self, ea: u64) -> Option<u64> {
        if self.uses_program_heap() {
            return self.libc().long("malloc_usable_size", &mut [Word(ea)]).ok();
        }
        lock(&self.resources.blocks).get(&ea).copied()
    }

    fn free(&self, ea: u64) -> bool {
        if self.uses_program_heap() {
            self.libc().free(ea);
            return true;
        }
        let size = lock(&self.resources.blocks).remove(&ea);
        size.is_some_and(|size| self.libc().unmap(ea, size).is_ok())
    }

    fn read(&self, ea: u64, bytes: &mut [u8]) -> bool {
        self.process.memory.read(ea, bytes).is_ok()
    }

    fn write(&self, ea: u64, bytes: &[u8]) -> bool {
        self.process.memory.write(ea, bytes).is_ok()
    }

    fn pointer_size(&self) -> usize {
        if self.uses_program_heap() { self.process.abi.word_size() } else { 4 }
    }
}
