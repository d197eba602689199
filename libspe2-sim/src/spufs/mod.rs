//! The simulated spufs: the kernel's own interface to SPEs, for `spe exec --spufs`.
//!
//! Its files are real descriptors in the program, so `poll`, `mmap`, `dup` and `close` need no help. A front end
//! passes it `spu_create`, `spu_run`, and the calls that open, read and write those files.

mod context;
mod descriptor;
mod files;
mod mappings;
mod mount;
mod proxy;
mod run;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

pub(crate) use self::descriptor::Opened;
use self::files::Request;
use self::mount::Mount;
use crate::call::{Attempt, Call, Function};
use crate::host::{Libc, Thread};
use crate::kernel::{Interface, Kernel};
use crate::{Result, threads};

/// The error of a call on a path or a descriptor of some other file system. The front end then lets the real
/// call decide.
pub(crate) const NOT_SPUFS: Errno = Errno::NOTTY;

pub(crate) struct Spufs {
    kernel: &'static Kernel,
    mount_point: PathBuf,
    mount: Mutex<Mount>,
    /// An epoll instance that is ready once the program has closed a context or a gang.
    closures: File,
}

impl Spufs {
    pub(crate) fn new(kernel: &'static Kernel, mount_point: PathBuf) -> io::Result<&'static Spufs> {
        let closures = rustix::event::epoll::create(rustix::event::epoll::CreateFlags::CLOEXEC)?.into();
        let spufs = &*Box::leak(Box::new(Spufs { kernel, mount_point, mount: Mutex::default(), closures }));
        threads::spawn("spufs", || spufs.watch_closures())?;
        Ok(spufs)
    }
}

impl Interface for Spufs {
    fn kernel(&self) -> &'static Kernel {
        self.kernel
    }

    fn dispatch(&'static self, call: &mut Call, thread: &Arc<dyn Thread>) -> Attempt {
        let libc = Libc { process: &self.kernel.process, thread: &**thread };
        let [a, b, c, d, e, f, _] = call.arguments;
        let (thread_id, fd) = (a as i32, b as i32);
        // An offset of all ones stands for the file's own position.
        let request = Request { buffer: c, len: d, offset: Some(e).filter(|&offset| offset != u64::MAX) };
        let result = match call.function {
            Function::SpuCreate => self.create(b, c as u32, |opened| opened.install(libc)),
            Function::SpuRun => self.run(thread, thread_id, fd, c, d),
            Function::OpenAt => self.open(thread_id, fd, c, d as u32).and_then(|opened| opened.install(libc)),
            Function::Read => return self.find_file(thread_id, fd)?.read(request, call),
            Function::Write => return self.find_file(thread_id, fd)?.write(request, call),
            Function::Fsync => self.find_file(thread_id, fd)?.fsync(),
            Function::LoadRegister | Function::StoreRegister => return self.access_register(call),
            Function::CorrectMapping => self.kernel.process.memory.correct_mapping([a, b, c, d, e, f]),
            _ => Err(Errno::NOSYS),
        };
        Ok(result?)
    }
}

/// Converts the error of one of our own system calls to the program's.
fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

/// Copies `bytes` to the program's memory, and returns their number.
fn copy_out(kernel: &Kernel, address: u64, bytes: &[u8]) -> Result<u64> {
    kernel.process.memory.write(address, bytes).map(|()| bytes.len() as u64)
}
