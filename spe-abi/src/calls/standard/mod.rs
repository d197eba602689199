//! Our own host: a small C library and kernel.

mod descriptor;
mod descriptors;
mod directory;
mod files;
mod mapping;
mod namespace;
mod process;
mod stream;
mod table;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use self::descriptor::Descriptor;
pub use self::descriptor::with_terminal_input;
use self::descriptors::Descriptors;
use self::directory::Directory;
use self::namespace::Namespace;
use self::stream::Stream;
use self::table::Table;
use super::services::{HostServices, ProcessRequest, Request};
use super::{Caller, Result};
use crate::lock;

/// The most descriptors that programs can hold, and apart from those the most open directories.
const MAX_OPEN: u64 = 256;
/// libspe2's limit, which counts the three standard streams.
const MAX_STREAMS: u64 = 16;

/// Where a program's standard streams lead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StandardStreams {
    /// To those of this process.
    Inherit,
    /// To memory, up to 256 MiB each: see [`StandardHost::take_stdout`].
    Capture {
        /// All that the program can read from its standard input.
        stdin: Vec<u8>,
    },
}

/// The files that a program can reach.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FileAccess {
    /// Whatever this process can, starting in its working directory.
    Everywhere,
    /// Only those below this directory, in which the program starts.
    Below(PathBuf),
    /// None: only the standard streams are left.
    None,
}

/// The C library and kernel that SPU programs see. SPEs that share their memory can share one.
pub struct StandardHost {
    namespace: Namespace,
    descriptors: Box<dyn Descriptors>,
    streams: Table<Mutex<Stream>>,
    directories: Table<Mutex<Directory>>,
    /// What descriptors 0 to 2 were at first.
    standard: [Arc<Descriptor>; 3],
    /// The first failure to write since the last flush. Few programs look at what `printf` returns.
    lost_output: Mutex<Option<Errno>>,
}

impl StandardHost {
    /// A host with its own descriptors, working directory and file mode mask; no call changes the process's.
    ///
    /// Fails if the directory that `files` names cannot be opened.
    pub fn new(streams: StandardStreams, files: FileAccess) -> io::Result<StandardHost> {
        let standard = Descriptor::standard(streams).map(Arc::new);
        let descriptors = Box::new(Table::new(0..MAX_OPEN, standard.clone()));
        Ok(StandardHost::with(Namespace::new(files)?, descriptors, standard))
    }

    fn with(namespace: Namespace, descriptors: Box<dyn Descriptors>, standard: [Arc<Descriptor>; 3]) -> Self {
        StandardHost {
            namespace,
            descriptors,
            streams: Table::new(1..MAX_STREAMS + 1, Stream::standard().map(|stream| Arc::new(stream.into()))),
            directories: Table::new(1..MAX_OPEN + 1, []),
            standard,
            lost_output: Mutex::new(None),
        }
    }

    /// Removes and returns the standard output captured so far.
    pub fn take_stdout(&self) -> Vec<u8> {
        self.standard[1].take_captured()
    }

    /// Removes and returns the standard error captured so far.
    pub fn take_stderr(&self) -> Vec<u8> {
        self.standard[2].take_captured()
    }

    /// Passes `result` on, and keeps its error for [`HostServices::flush`].
    fn note_loss<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|&error| {
            if !matches!(error, Errno::AGAIN | Errno::RESTART | Errno::BADF | Errno::SPIPE) {
                lock(&self.lost_output).get_or_insert(error);
            }
        })
    }
}

impl std::fmt::Debug for StandardHost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("StandardHost").finish_non_exhaustive()
    }
}

impl HostServices for StandardHost {
    fn request(&self, request: Request<'_>, caller: Caller<'_>) -> Result<u64> {
        match request {
            Request::OpenStream { path, mode } => self.open_stream(path, mode, caller),
            Request::OpenTemporaryStream => self.open_temporary_stream(),
            Request::FlushStreams => self.flush_streams(caller).map(|()| 0),
            Request::Stream(stream, request) => self.on_stream(stream, request, caller),
            Request::File(fd, request) => self.on_file(fd, request, caller),
            Request::Path(path, request) => self.on_path(path, request, caller),
            Request::Directory(handle, request) => self.on_directory(handle, request),
            Request::Mapping(request) => self.on_mapping(request, caller),
            Request::WorkingDirectory(path) => {
                *path = self.namespace.working_directory()?;
                Ok(0)
            }
            Request::Umask(mask) => Ok(self.namespace.replace_umask(mask).into()),
            Request::ProcessId => Ok(std::process::id().into()),
            Request::ThreadId => Ok(rustix::thread::gettid().as_raw_nonzero().get() as u64),
        }
    }

    fn process_request(&self, request: ProcessRequest<'_>) -> Result<u64> {
        if self.namespace.is_the_process() { process::grant(request) } else { Err(Errno::NOSYS) }
    }

    fn flush(&self, caller: Caller<'_>) -> io::Result<()> {
        let stalled = self.flush_streams(caller) == Err(Errno::RESTART);
        match lock(&self.lost_output).take() {
            Some(error) => Err(error.into()),
            None if stalled => Err(io::Error::new(io::ErrorKind::Interrupted, "its reader has stalled")),
            None => Ok(()),
        }
    }
}

/// cap-std reports a path that leaves its directory with no error number.
fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::ACCESS)
}
