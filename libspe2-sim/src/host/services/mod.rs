//! Serves an SPU program's library calls with the C library of the thread that runs it.

mod files;
mod heap;
mod streams;
mod syscall;

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use spe_abi::calls::Caller;
use spe_abi::calls::memory::{EaMemory, Placement};
use spe_abi::calls::services::open_flags::{DIRECTORY, NO_FOLLOW};
use spe_abi::calls::services::{HostServices, MappingRequest, ProcessRequest, Request};

use self::streams::MAX_STREAMS;
use super::Arg::{Buffer, Int, Word};
use super::{Abi, Libc, PATH_MAX, Process, Thread};
use crate::{Result, lock};

/// The flags of `open` that x86-64 numbers differently, as pairs of PowerPC's bit and x86-64's.
const MOVED_OPEN_FLAGS: [(u32, i32); 4] = [
    (DIRECTORY, libc::O_DIRECTORY),
    (NO_FOLLOW, libc::O_NOFOLLOW),
    // `O_LARGEFILE`, which the C library of x86-64 defines as 0.
    (0x10000, 0x8000),
    (0x20000, libc::O_DIRECT),
];

/// The host resources that SPU programs have opened or allocated. All SPEs share them.
#[derive(Default)]
pub(crate) struct Resources {
    /// The `FILE` for each stream number from 4, or 0.
    streams: Mutex<[u64; MAX_STREAMS + 1]>,
    /// For each `DIR`, the number of entries that have been read.
    directories: Mutex<HashMap<u64, u32>>,
    /// The length of each mapping.
    mappings: Mutex<HashMap<u64, u64>>,
    /// The size of each of libea's blocks.
    blocks: Mutex<HashMap<u64, u64>>,
    /// The unsupported operations that have been warned about, so that each is reported once.
    warnings: Mutex<HashSet<String>>,
}

/// Serves the calls of one run.
pub(crate) struct Services {
    pub(crate) process: &'static Process,
    pub(crate) resources: &'static Resources,
    pub(crate) thread: Arc<dyn Thread>,
    pub(crate) sandboxed: bool,
    /// Whether to serve a `stop` code with this operand here, rather than return it to the program.
    pub(crate) serves: Box<dyn Fn(u16, u32) -> bool + Send + Sync>,
}

impl Services {
    fn libc(&self) -> Libc<'_> {
        Libc { process: self.process, thread: &*self.thread }
    }

    fn deny_in_sandbox(&self) -> Result<()> {
        if self.sandboxed { Err(Errno::ACCESS) } else { Ok(()) }
    }

    fn open_flags(&self, flags: u32) -> i32 {
        self.translate(flags, &MOVED_OPEN_FLAGS)
    }

    fn mapping_flags(&self, flags: u32) -> i32 {
        self.translate(flags, &[(0x40, libc::MAP_NORESERVE), (0x80, libc::MAP_LOCKED)])
    }

    /// Converts flags from PowerPC's numbering to the host's. `moved` pairs the bits that differ.
    fn translate(&self, flags: u32, moved: &[(u32, i32)]) -> i32 {
        if self.process.abi != Abi::X86_64 {
            return flags as i32;
        }
        let kept = moved.iter().fold(flags, |kept, (powerpc, _)| kept & !powerpc) as i32;
        moved.iter().filter(|(powerpc, _)| flags & powerpc != 0).fold(kept, |all, (_, native)| all | native)
    }

    fn on_mapping(&self, request: MappingRequest) -> Result<u64> {
        let (libc, lengths) = (self.libc(), &self.resources.mappings);
        let length = |ea| lock(lengths).get(&ea).copied().ok_or(Errno::INVAL);
        let record = |len| move |&ea: &u64| _ = lock(lengths).insert(ea, len);
        match request {
            // `MAP_FIXED` needs an address, and the request has none.
            MappingRequest::Map { flags, .. } if flags as i32 & libc::MAP_FIXED != 0 => Err(Errno::INVAL),
            MappingRequest::Map { len, protection, flags, fd, offset } => {
                let flags = self.mapping_flags(flags);
                libc.mmap_low(len, protection as i32, flags, fd, offset).inspect(record(len))
            }
            MappingRequest::Remap { ea, new_len, placement } => {
                let mut arguments = [
                    Word(ea),
                    Word(length(ea)?),
                    Word(new_len),
                    Int((placement == Placement::MayMove).into()),
                ];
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
            Request::Path(path, request) => self.deny_in_sandbox().and_then(|()| self.on_path(path, request)),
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

    fn process_request(&self, request: ProcessRequest<'_>) -> Result<u64> {
        self.on_process(request)
    }

    fn system_call(&self, number: u64, arguments: [u64; 6]) -> Option<Result<u64>> {
        match self.on_system_call(number, arguments) {
            // As on Linux, the signal ends the run, and the call gives the SPU no result.
            Some(Err(Errno::INTR)) => {
                self.thread.interrupt();
                Some(Err(Errno::RESTART))
            }
            result => result,
        }
    }

    /// Does nothing: the host program owns the streams, and decides when to flush them.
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
