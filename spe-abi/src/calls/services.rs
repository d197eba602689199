//! What the decoded calls ask of a host. Numbers are in host order; flags are those of PowerPC Linux.

use std::io::{self, SeekFrom};

use super::memory::{EaMemory, Placement};
use super::{Caller, Result};

/// The numbers of the standard `FILE`s.
pub const STDIN: u32 = 1;
pub const STDOUT: u32 = 2;
pub const STDERR: u32 = 3;

/// The flags of `open`.
pub mod open_flags {
    pub const ACCESS: u32 = 3;
    pub const READ_ONLY: u32 = 0;
    pub const WRITE_ONLY: u32 = 1;
    pub const READ_WRITE: u32 = 2;
    pub const CREATE: u32 = 0x40;
    pub const EXCLUSIVE: u32 = 0x80;
    pub const TRUNCATE: u32 = 0x200;
    pub const APPEND: u32 = 0x400;
    pub const SYNC: u32 = 0x1000;
    pub const DIRECTORY: u32 = 0x4000;
    pub const NO_FOLLOW: u32 = 0x8000;
}

/// Whoever carries out the calls.
pub trait HostServices: Send + Sync {
    /// Gives what the C function of the same name returns, unless the request says otherwise.
    ///
    /// A request that was waiting when a stop was asked for, and has had no effect, fails with `ERESTART`.
    fn request(&self, request: Request<'_>, caller: Caller<'_>) -> Result<u64>;

    /// Writes out all that is buffered; due whenever a run ends. An error is output that was lost,
    /// now or since the last flush.
    fn flush(&self, caller: Caller<'_>) -> io::Result<()>;

    /// As [`Self::request`], for the requests that only a host program can grant, since it owns its process.
    fn process_request(&self, _request: ProcessRequest<'_>) -> Result<u64> {
        Err(rustix::io::Errno::NOSYS)
    }

    /// Makes a Linux system call in the host's process, given the number and arguments of 64-bit PowerPC.
    /// With `None`, the few calls that amount to a [`Request`] are made as one.
    fn system_call(&self, _number: u64, _arguments: [u64; 6]) -> Option<Result<u64>> {
        None
    }

    /// Whether `stop code`, a library call with this operand, is to be served here instead of ending the run.
    fn serves(&self, _code: u16, _operand: u32) -> bool {
        true
    }

    /// The host's own memory and heap, if calls are not to use the system's.
    fn memory(&self) -> Option<&dyn EaMemory> {
        None
    }
}

pub enum Request<'a> {
    /// `fopen`, which gives a stream's number.
    OpenStream {
        path: &'a [u8],
        mode: &'a [u8],
    },
    /// `tmpfile`.
    OpenTemporaryStream,
    /// `fflush(NULL)`.
    FlushStreams,
    Stream(u32, StreamRequest<'a>),
    File(i32, FileRequest<'a>),
    Path(&'a [u8], PathRequest<'a>),
    Directory(u64, DirectoryRequest<'a>),
    Mapping(MappingRequest),
    /// `getcwd`.
    WorkingDirectory(&'a mut Vec<u8>),
    Umask(u32),
    ProcessId,
    ThreadId,
}

/// A request that concerns other processes, or the whole machine.
pub enum ProcessRequest<'a> {
    /// `system`. With no command, it asks whether there is a shell.
    Shell(Option<&'a [u8]>),
    Kill {
        process: i32,
        signal: i32,
    },
    /// `waitpid`.
    Wait {
        process: i32,
        options: i32,
        status: &'a mut u32,
    },
    /// `adjtimex`, with the members of `struct timex` from `modes` to `stbcnt`.
    AdjustClock(&'a mut [u32; 20]),
}

/// A request on a `FILE`.
pub enum StreamRequest<'a> {
    /// Gives the number of bytes read: at least one, or none at the end of the file.
    Read {
        into: &'a mut [u8],
        until: ReadUntil,
    },
    /// `ungetc` of each byte, the last first.
    Unread(&'a [u8]),
    /// Writes all the bytes, or fails.
    Write(&'a [u8]),
    Flush,
    Close,
    /// `freopen`. With no path, only the mode changes.
    Reopen {
        path: Option<&'a [u8]>,
        mode: &'a [u8],
    },
    Seek(SeekFrom),
    Tell,
    SetBuffering(Buffering),
    ClearIndicators,
    EndIndicator,
    ErrorIndicator,
    /// `fileno`.
    Descriptor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    Full,
    Line,
    None,
}

/// Where a read from a stream ends, if the file does not end first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadUntil {
    /// When the buffer is full.
    Full,
    /// Then, or after a newline.
    Newline,
}

/// Whether a request on a path that names a symbolic link concerns the link's target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symlink {
    Follow,
    NoFollow,
}

/// A request on a file descriptor.
pub enum FileRequest<'a> {
    /// `read`, or `pread` with an offset.
    Read {
        into: &'a mut [u8],
        offset: Option<u64>,
    },
    /// `write`, or `pwrite` with an offset.
    Write {
        bytes: &'a [u8],
        offset: Option<u64>,
    },
    Seek(SeekFrom),
    Close,
    /// `dup`, or `dup2` with a number.
    Duplicate(Option<i32>),
    Status(&'a mut Status),
    Truncate(u64),
    SetMode(u32),
    SetOwner(Owner),
    /// `fsync` and `fdatasync`.
    Synchronize,
    /// `lockf`.
    Lock {
        command: i32,
        len: i32,
    },
    /// `fchdir`.
    Enter,
}

/// A request on a file's name.
pub enum PathRequest<'a> {
    Open {
        flags: u32,
        mode: u32,
    },
    OpenDirectory,
    Status {
        into: &'a mut Status,
        symlink: Symlink,
    },
    Access(u32),
    Truncate(u64),
    SetMode(u32),
    SetOwner {
        owner: Owner,
        symlink: Symlink,
    },
    /// Seconds and microseconds of the last access, then of the last change; `None` is now.
    SetTimes(Option<[(i32, i32); 2]>),
    MakeDirectory(u32),
    MakeNode {
        mode: u32,
        device: u32,
    },
    MakeSymlink {
        target: &'a [u8],
    },
    ReadLink(&'a mut Vec<u8>),
    Link {
        to: &'a [u8],
    },
    Rename {
        to: &'a [u8],
    },
    Unlink,
    RemoveDirectory,
    /// `chdir`.
    Enter,
}

/// A request on a `DIR`.
pub enum DirectoryRequest<'a> {
    /// Gives the next entry's inode number. At the end, `name` stays empty.
    Read {
        name: &'a mut Vec<u8>,
    },
    /// Goes to a position that `Tell` gave, or to the start for 0.
    Seek(u32),
    Tell,
    Close,
}

/// A request on memory that is mapped at effective addresses.
pub enum MappingRequest {
    Map { len: u64, protection: u32, flags: u32, fd: i32, offset: u64 },
    Remap { ea: u64, new_len: u64, placement: Placement },
    Synchronize { ea: u64 },
    Unmap { ea: u64, len: u64 },
}

/// A user and a group; all ones leaves either as it is.
#[derive(Clone, Copy)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
}

/// The SPU's `struct stat`: dev, ino, mode, nlink, uid, gid, rdev, size, blksize, blocks, atime, mtime, ctime.
pub type Status = [u32; 13];
