//! What a file descriptor leads to.
//!
//! No read or write here blocks. One that would fails with `EAGAIN`, and its caller lets go of every
//! lock before [`Descriptor::wait`].

use std::io::{Cursor, IsTerminal, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, FileType};
use rustix::io::{self, Errno};
use rustix::stdio;

use super::{Result, StandardStreams, errno, lock};
use crate::calls::Caller;
use crate::calls::call::narrow_offset;
use crate::calls::clock::POLL_INTERVAL;
use crate::calls::services::{Buffering, Status};
use crate::calls::transfer::Direction;

/// The most output that is held for one captured stream. Beyond it, the "disk" is full.
const MAX_CAPTURED: usize = 256 << 20;
/// What a pipe that polls as writable is sure to take without blocking.
const PIPE_BUF: usize = 4096;

pub(super) enum Descriptor {
    Kernel(KernelFile),
    Input(Mutex<Cursor<Vec<u8>>>),
    Captured(Mutex<Vec<u8>>),
}

pub(super) struct KernelFile {
    fd: Handle,
    /// Present if the file can block. It is locked from the poll to the transfer, so that the poll stays true.
    transfer_lock: Option<Arc<Mutex<()>>>,
    terminal: bool,
}

enum Handle {
    Owned(OwnedFd),
    /// A descriptor of the process, such as one of its standard streams.
    Borrowed(BorrowedFd<'static>),
}

impl AsFd for Handle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Handle::Owned(fd) => fd.as_fd(),
            Handle::Borrowed(fd) => *fd,
        }
    }
}

/// Set while a debugger reads commands, so that a program that is stopped in a read does not consume them.
static TERMINAL_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Runs `read`, and meanwhile keeps this process's terminal input from every SPU program.
pub fn with_terminal_input<T>(read: impl FnOnce() -> T) -> T {
    TERMINAL_IS_TAKEN.store(true, Ordering::SeqCst);
    let result = read();
    TERMINAL_IS_TAKEN.store(false, Ordering::SeqCst);
    result
}

impl KernelFile {
    fn new(fd: Handle, transfer_lock: Arc<Mutex<()>>) -> KernelFile {
        let kind = fs::fstat(&fd).map(|status| FileType::from_raw_mode(status.st_mode));
        let blocks = matches!(kind, Ok(FileType::Fifo | FileType::Socket | FileType::CharacterDevice));
        let terminal = blocks && fd.as_fd().is_terminal();
        KernelFile { fd, transfer_lock: blocks.then_some(transfer_lock), terminal }
    }

    fn is_ready(&self, direction: Direction, timeout: Duration) -> bool {
        if self.terminal && direction == Direction::Read && TERMINAL_IS_TAKEN.load(Ordering::SeqCst) {
            std::thread::sleep(timeout);
            return false;
        }
        let flags = if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
        let timeout = Timespec { tv_sec: 0, tv_nsec: timeout.subsec_nanos() as _ };
        poll(&mut [PollFd::new(&self.fd, flags)], Some(&timeout)).is_ok_and(|ready| ready > 0)
    }

    fn if_ready(&self, direction: Direction, transfer: impl FnOnce() -> Result<usize>) -> Result<usize> {
        let transfer_lock = self.transfer_lock.as_deref().map(lock);
        if transfer_lock.is_some() && !self.is_ready(direction, Duration::ZERO) {
            // The wrong end of a pipe is never ready.
            let mode = fs::fcntl_getfl(&self.fd)? & fs::OFlags::ACCMODE;
            let wrong = if direction == Direction::Read { fs::OFlags::WRONLY } else { fs::OFlags::RDONLY };
            return Err(if mode == wrong { Errno::BADF } else { Errno::AGAIN });
        }
        transfer().map_err(|error| if error == Errno::INTR { Errno::AGAIN } else { error })
    }
}

impl Descriptor {
    pub(super) fn standard(streams: StandardStreams) -> [Descriptor; 3] {
        let captured = || Descriptor::Captured(Mutex::default());
        match streams {
            StandardStreams::Inherit => [stdio::stdin(), stdio::stdout(), stdio::stderr()]
                .map(|fd| Descriptor::borrowed(fd, Arc::default())),
            StandardStreams::Capture { stdin } => {
                [Descriptor::Input(Cursor::new(stdin).into()), captured(), captured()]
            }
        }
    }

    pub(super) fn opened(fd: OwnedFd) -> Descriptor {
        Descriptor::Kernel(KernelFile::new(Handle::Owned(fd), Arc::default()))
    }

    pub(super) fn borrowed(fd: BorrowedFd<'static>, transfer_lock: Arc<Mutex<()>>) -> Descriptor {
        Descriptor::Kernel(KernelFile::new(Handle::Borrowed(fd), transfer_lock))
    }

    /// The reverse of [`Self::opened`].
    pub(super) fn into_owned(self) -> Option<OwnedFd> {
        let Descriptor::Kernel(KernelFile { fd: Handle::Owned(fd), .. }) = self else { return None };
        Some(fd)
    }

    /// Whether it is one of the streams that programs started with.
    pub(super) fn is_standard(&self) -> bool {
        match self {
            Descriptor::Kernel(KernelFile { fd: Handle::Owned(_), .. }) => false,
            Descriptor::Kernel(KernelFile { fd: Handle::Borrowed(fd), .. }) => fd.as_raw_fd() <= 2,
            Descriptor::Input(_) | Descriptor::Captured(_) => true,
        }
    }

    pub(super) fn kernel_fd(&self) -> Result<BorrowedFd<'_>> {
        match self {
            Descriptor::Kernel(file) => Ok(file.fd.as_fd()),
            _ => Err(Errno::INVAL),
        }
    }

    /// The buffering of a stream that has not chosen any.
    pub(super) fn buffering(&self) -> Buffering {
        match self {
            Descriptor::Kernel(file) if file.terminal => Buffering::Line,
            Descriptor::Kernel(_) => Buffering::Full,
            _ => Buffering::None,
        }
    }

    pub(super) fn is_captured(&self) -> bool {
        matches!(self, Descriptor::Captured(_))
    }

    pub(super) fn take_captured(&self) -> Vec<u8> {
        match self {
            Descriptor::Captured(bytes) => std::mem::take(&mut lock(bytes)),
            _ => Vec::new(),
        }
    }

    pub(super) fn read(&self, into: &mut [u8], offset: Option<u64>) -> Result<usize> {
        match (self, offset) {
            (Descriptor::Kernel(file), Some(offset)) => io::pread(&file.fd, into, offset),
            (Descriptor::Kernel(_), None) if into.is_empty() => Ok(0),
            (Descriptor::Kernel(file), None) => file.if_ready(Direction::Read, || io::read(&file.fd, into)),
            (_, Some(_)) => Err(Errno::SPIPE),
            (Descriptor::Input(input), None) => lock(input).read(into).map_err(errno),
            (Descriptor::Captured(_), None) => Err(Errno::BADF),
        }
    }

    pub(super) fn write(&self, bytes: &[u8], offset: Option<u64>) -> Result<usize> {
        match (self, offset) {
            (Descriptor::Kernel(file), Some(offset)) => io::pwrite(&file.fd, bytes, offset),
            (Descriptor::Kernel(file), None) => {
                let len = if file.transfer_lock.is_some() { bytes.len().min(PIPE_BUF) } else { bytes.len() };
                file.if_ready(Direction::Write, || io::write(&file.fd, &bytes[..len]))
            }
            (_, Some(_)) => Err(Errno::SPIPE),
            (Descriptor::Input(_), None) => Err(Errno::BADF),
            (Descriptor::Captured(captured), None) => {
                let mut captured = lock(captured);
                if captured.len() + bytes.len() > MAX_CAPTURED {
                    return Err(Errno::NOSPC);
                }
                captured.extend_from_slice(bytes);
                Ok(bytes.len())
            }
        }
    }

    /// Waits a short while for a transfer that gave `EAGAIN` to become possible.
    pub(super) fn wait(&self, direction: Direction, caller: Caller<'_>) -> Result<()> {
        let Descriptor::Kernel(file) = self else { return Ok(()) };
        // Polling first lets a stopped run still hand its output to a reader that keeps up.
        if !file.is_ready(direction, POLL_INTERVAL) && (caller.stop_requested)() {
            return Err(Errno::RESTART);
        }
        Ok(())
    }

    pub(super) fn seek(&self, to: SeekFrom) -> Result<u64> {
        match (self, to) {
            (Descriptor::Kernel(file), SeekFrom::Start(to)) => fs::seek(&file.fd, fs::SeekFrom::Start(to)),
            (Descriptor::Kernel(file), SeekFrom::Current(by)) => {
                fs::seek(&file.fd, fs::SeekFrom::Current(by))
            }
            (Descriptor::Kernel(file), SeekFrom::End(by)) => fs::seek(&file.fd, fs::SeekFrom::End(by)),
            (Descriptor::Input(input), _) => lock(input).seek(to).map_err(|_| Errno::INVAL),
            (Descriptor::Captured(_), _) => Err(Errno::SPIPE),
        }
    }

    /// A stream in memory is described as a pipe.
    pub(super) fn status(&self) -> Result<Status> {
        match self {
            Descriptor::Kernel(file) => narrow_status(&fs::fstat(&file.fd)?),
            _ => Ok([0, 0, FileType::Fifo.as_raw_mode() | 0o600, 1, 0, 0, 0, 0, PIPE_BUF as u32, 0, 0, 0, 0]),
        }
    }
}

pub(super) fn narrow_status(status: &fs::Stat) -> Result<Status> {
    Ok([
        status.st_dev as _,
        status.st_ino as _,
        status.st_mode as _,
        status.st_nlink as _,
        status.st_uid as _,
        status.st_gid as _,
        status.st_rdev as _,
        narrow_offset(status.st_size as _)? as _,
        status.st_blksize as _,
        status.st_blocks as _,
        status.st_atime as _,
        status.st_mtime as _,
        status.st_ctime as _,
    ])
}
