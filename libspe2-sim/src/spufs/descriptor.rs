//! The real files behind the program's spufs descriptors.
//!
//! All but `mem` and `psmap` are pipes through which no data passes. Their sticky bit tells them from the program's
//! own pipes, and their inode number says which file they stand for.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::sync::Arc;

use rustix::io::Errno;

use super::{NOT_SPUFS, errno};
use crate::Result;
use crate::host::Arg::{Bytes, Int, Word};
use crate::host::Libc;

pub(super) type Inode = u64;

/// The flags of `open` that matter here. PowerPC and x86-64 number them alike.
const KEPT_FLAGS: i32 = libc::O_ACCMODE | libc::O_NONBLOCK | libc::O_CLOEXEC;

/// A file that the program is to get a descriptor for.
pub(crate) struct Opened {
    file: Arc<File>,
    flags: i32,
}

impl Opened {
    pub(super) fn new(file: Arc<File>, flags: u32) -> Opened {
        Opened { file, flags: flags as i32 & KEPT_FLAGS }
    }

    /// Has a thread of the program open it, and returns the descriptor.
    pub(super) fn install(&self, libc: Libc<'_>) -> Result<u64> {
        const OPEN: u64 = 5;
        let path = format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd());
        libc.long("syscall", &mut [Word(OPEN), Bytes(path.as_bytes()), Int(self.flags)])
    }

    /// Opens it in this process, for a front end that can pass the descriptor on.
    pub(crate) fn reopen(&self) -> Result<File> {
        reopen(&*self.file, self.flags).map_err(errno)
    }

    pub(crate) fn closes_on_exec(&self) -> bool {
        self.flags & libc::O_CLOEXEC != 0
    }
}

fn reopen(file: &impl AsRawFd, flags: i32) -> io::Result<File> {
    let access = flags & libc::O_ACCMODE;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    File::options()
        .read(access != libc::O_WRONLY)
        .write(access != libc::O_RDONLY)
        .custom_flags(flags)
        .open(path)
}

/// The read end of a new pipe of ours, its write end, and its inode number.
pub(super) fn marked_pipe() -> io::Result<(File, File, Inode)> {
    let (reader, writer) = io::pipe()?;
    let [reader, writer] = [OwnedFd::from(reader), writer.into()].map(File::from);
    reader.set_permissions(Permissions::from_mode(libc::S_ISVTX | 0o600))?;
    let inode = reader.metadata()?.ino();
    Ok((reader, writer, inode))
}

/// A pipe whose one byte of room is filled and emptied, so that `poll` shows the state of a mailbox or a queue.
pub(super) struct StatePipe {
    /// Open for both reading and writing, so that the program's end never sees a hang-up.
    pub(super) file: Arc<File>,
    pub(super) inode: Inode,
    holds_byte: bool,
}

impl StatePipe {
    /// With a byte in it, it is readable and still writable.
    pub(super) fn new() -> io::Result<StatePipe> {
        let (reader, _writer, inode) = marked_pipe()?;
        Ok(StatePipe {
            file: Arc::new(reopen(&reader, libc::O_RDWR | libc::O_NONBLOCK)?),
            inode,
            holds_byte: false,
        })
    }

    /// Leaves it a single buffer, so that it is not writable with a byte in it.
    pub(super) fn shrink(&self) -> io::Result<()> {
        // SAFETY: the command takes no pointer.
        let size = unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_SETPIPE_SZ, 1) };
        if size < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub(super) fn set_holds_byte(&mut self, holds_byte: bool) {
        if std::mem::replace(&mut self.holds_byte, holds_byte) != holds_byte {
            // It can fail only if the program has used the pipe behind our back, and then there is nothing to keep.
            let _ = if holds_byte { (&*self.file).write(&[0]) } else { (&*self.file).read(&mut [0]) };
        }
    }
}

/// One of the program's descriptors for a pipe of ours.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    pub(super) inode: Inode,
    flags: i32,
}

impl Descriptor {
    pub(super) fn of(thread_id: i32, fd: i32) -> Result<Descriptor> {
        let metadata = fs::metadata(format!("/proc/{thread_id}/fd/{fd}")).map_err(|_| NOT_SPUFS)?;
        if !metadata.file_type().is_fifo() || metadata.mode() & libc::S_ISVTX == 0 {
            return Err(NOT_SPUFS);
        }
        let info = fs::read_to_string(format!("/proc/{thread_id}/fdinfo/{fd}")).map_err(|_| Errno::BADF)?;
        let flags =
            info.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        Ok(Descriptor { inode: metadata.ino(), flags: flags.ok_or(Errno::BADF)? })
    }

    pub(super) fn can_read(self) -> bool {
        self.flags & libc::O_ACCMODE != libc::O_WRONLY
    }

    pub(super) fn can_write(self) -> bool {
        self.flags & libc::O_ACCMODE != libc::O_RDONLY
    }

    pub(super) fn blocks(self) -> bool {
        self.flags & libc::O_NONBLOCK == 0
    }
}
