//! Requests on descriptors and on paths.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use rustix::fs::{self, Access, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::descriptor::{Descriptor, narrow_status};
use super::namespace::{as_path, path_of};
use super::{Result, StandardHost, errno};
use crate::calls::clock::POLL_INTERVAL;
use crate::calls::services::{FileRequest, Owner, PathRequest, Symlink, open_flags};
use crate::calls::transfer::Direction;
use crate::calls::{Caller, host_libc};

impl StandardHost {
    pub(super) fn descriptor(&self, fd: i32) -> Result<Arc<Descriptor>> {
        self.descriptors.get(fd)
    }

    /// The kernel's descriptor, for an operation other than reading, writing or seeking. A confined program
    /// may not do those to the files behind its standard streams.
    pub(super) fn whole_file<'a>(&self, descriptor: &'a Descriptor) -> Result<BorrowedFd<'a>> {
        if descriptor.is_standard() && self.namespace.is_confined() {
            return Err(Errno::ACCESS);
        }
        descriptor.kernel_fd()
    }

    pub(super) fn on_file(&self, fd: i32, request: FileRequest<'_>, caller: Caller<'_>) -> Result<u64> {
        let descriptor = self.descriptor(fd)?;
        if matches!(request, FileRequest::Write { .. } | FileRequest::Close | FileRequest::Duplicate(_)) {
            self.flush_stdout(caller)?;
        }
        let file = self.whole_file(&descriptor);
        match request {
            FileRequest::Read { into, offset } => loop {
                match descriptor.read(into, offset) {
                    Err(Errno::AGAIN) => self.wait_for_input(&descriptor, caller)?,
                    result => return result.map(|count| count as u64),
                }
            },
            FileRequest::Write { bytes, offset } => return self.write(&descriptor, bytes, offset, caller),
            FileRequest::Seek(to) => return descriptor.seek(to),
            FileRequest::Duplicate(to) => return self.descriptors.duplicate(descriptor, to),
            FileRequest::Close => self.descriptors.close(fd)?,
            FileRequest::Status(into) => *into = descriptor.status()?,
            FileRequest::Truncate(len) => fs::ftruncate(file?, len)?,
            FileRequest::SetMode(mode) => fs::fchmod(file?, self.namespace.mode(mode))?,
            FileRequest::SetOwner(owner) => fs::fchown(file?, user(owner), group(owner))?,
            FileRequest::Synchronize => fs::fsync(descriptor.kernel_fd()?)?,
            FileRequest::Lock { command, len } => lock_region(file?, command, len, caller)?,
            FileRequest::Enter => self.namespace.enter(&path_of(file?))?,
        }
        Ok(0)
    }

    /// Shows any prompt first.
    pub(super) fn wait_for_input(&self, descriptor: &Descriptor, caller: Caller<'_>) -> Result<()> {
        self.flush_stdout(caller)?;
        descriptor.wait(Direction::Read, caller)
    }

    fn write(
        &self,
        descriptor: &Descriptor,
        bytes: &[u8],
        offset: Option<u64>,
        caller: Caller<'_>,
    ) -> Result<u64> {
        let mut done = 0;
        loop {
            let mut result = descriptor.write(&bytes[done..], offset.map(|offset| offset + done as u64));
            if descriptor.is_standard() {
                result = self.note_loss(result);
            }
            let step = match result {
                Ok(count) if count == 0 || done + count == bytes.len() => return Ok((done + count) as u64),
                Err(Errno::AGAIN) => descriptor.wait(Direction::Write, caller),
                result => result.map(|count| done += count),
            };
            match step {
                Ok(()) => {}
                Err(error) if done == 0 || error == Errno::PIPE => return Err(error),
                Err(_) => return Ok(done as u64),
            }
        }
    }

    pub(super) fn open(&self, path: &[u8], flags: u32, mode: u32, caller: Caller<'_>) -> Result<Descriptor> {
        let flags = host_flags(flags)?;
        let is_fifo = || {
            let status = self.namespace.target(path).and_then(|place| fs::stat(&place.path));
            status.is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::Fifo)
        };
        loop {
            match self.namespace.create(path, mode, |mode| self.namespace.open(path, flags, mode)) {
                // It has no reader yet.
                Err(Errno::NXIO) if is_fifo() => pause(caller)?,
                result => return result.map(Descriptor::opened),
            }
        }
    }

    pub(super) fn on_path(&self, path: &[u8], request: PathRequest<'_>, caller: Caller<'_>) -> Result<u64> {
        let names = &self.namespace;
        let place = |symlink| if symlink == Symlink::Follow { names.target(path) } else { names.entry(path) };
        let at =
            |symlink| if symlink == Symlink::Follow { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        match request {
            PathRequest::Open { flags, mode } => {
                self.descriptors.check_room()?;
                return self.descriptors.add(self.open(path, flags, mode, caller)?);
            }
            PathRequest::OpenDirectory => return self.open_directory(path),
            PathRequest::Status { into, symlink } => {
                *into = narrow_status(&fs::statat(CWD, &place(symlink)?.path, at(symlink))?)?;
            }
            PathRequest::Access(mode) if mode > 7 => return Err(Errno::INVAL),
            PathRequest::Access(mode) => {
                fs::access(&names.target(path)?.path, Access::from_bits_retain(mode as _))?
            }
            PathRequest::Truncate(len) => {
                fs::ftruncate(names.open(path, host_flags(open_flags::WRITE_ONLY)?, Mode::empty())?, len)?;
            }
            PathRequest::SetMode(mode) => fs::chmod(&names.target(path)?.path, names.mode(mode))?,
            PathRequest::SetOwner { owner, symlink } => {
                fs::chownat(CWD, &place(symlink)?.path, user(owner), group(owner), at(symlink))?;
            }
            PathRequest::SetTimes(times) => {
                fs::utimensat(CWD, &names.target(path)?.path, &timestamps(times)?, AtFlags::empty())?;
            }
            PathRequest::MakeDirectory(mode) => {
                names.create(path, mode, |mode| fs::mkdir(&names.entry(path)?.path, mode))?
            }
            PathRequest::MakeNode { mode, device } => {
                let kind =
                    if mode >> 12 == 0 { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
                // A device node would be a way to everything on the disk.
                if names.is_confined() && !matches!(kind, FileType::RegularFile | FileType::Fifo) {
                    return Err(Errno::PERM);
                }
                names.create(path, mode, |mode| {
                    fs::mknodat(CWD, &names.entry(path)?.path, kind, mode, device.into())
                })?;
            }
            PathRequest::MakeSymlink { target } => {
                names.check_link_target(target)?;
                fs::symlink(as_path(target), &names.entry(path)?.path)?;
            }
            PathRequest::ReadLink(into) => *into = fs::readlink(&names.entry(path)?.path, [])?.into_bytes(),
            PathRequest::Link { to } => fs::link(&names.entry(path)?.path, &names.entry(to)?.path)?,
            PathRequest::Rename { to } => fs::rename(&names.entry(path)?.path, &names.entry(to)?.path)?,
            PathRequest::Unlink => fs::unlink(&names.entry(path)?.path)?,
            PathRequest::RemoveDirectory => fs::rmdir(&names.entry(path)?.path)?,
            PathRequest::Enter => names.enter(&names.target(path)?.path)?,
        }
        Ok(0)
    }
}

/// Every file is opened not to block, so that a wait for a FIFO can be cut short.
fn host_flags(flags: u32) -> Result<OFlags> {
    let access = [OFlags::RDONLY, OFlags::WRONLY, OFlags::RDWR];
    let access = *access.get((flags & open_flags::ACCESS) as usize).ok_or(Errno::INVAL)?;
    let options = [
        (open_flags::CREATE, OFlags::CREATE),
        (open_flags::EXCLUSIVE, OFlags::EXCL),
        (open_flags::TRUNCATE, OFlags::TRUNC),
        (open_flags::APPEND, OFlags::APPEND),
        (open_flags::SYNC, OFlags::SYNC),
        (open_flags::DIRECTORY, OFlags::DIRECTORY),
        (open_flags::NO_FOLLOW, OFlags::NOFOLLOW),
    ];
    let chosen = options.into_iter().filter(|(bit, _)| flags & bit != 0).map(|(_, flag)| flag);
    Ok(access | OFlags::NONBLOCK | OFlags::NOCTTY | chosen.collect())
}

fn user(owner: Owner) -> Option<Uid> {
    (owner.user != u32::MAX).then(|| Uid::from_raw(owner.user))
}

fn group(owner: Owner) -> Option<Gid> {
    (owner.group != u32::MAX).then(|| Gid::from_raw(owner.group))
}

fn timestamps(times: Option<[(i32, i32); 2]>) -> Result<Timestamps> {
    let convert = |index: usize| match times.map(|times| times[index]) {
        None => Ok(Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW }),
        Some((seconds, micros @ 0..1_000_000)) => {
            Ok(Timespec { tv_sec: seconds.into(), tv_nsec: (micros * 1000) as _ })
        }
        Some(_) => Err(Errno::INVAL),
    };
    Ok(Timestamps { last_access: convert(0)?, last_modification: convert(1)? })
}

fn lock_region(file: BorrowedFd<'_>, command: i32, len: i32, caller: Caller<'_>) -> Result<()> {
    let waits = command == libc::F_LOCK;
    loop {
        match host_libc::lockf(file, if waits { libc::F_TLOCK } else { command }, len).map_err(errno) {
            Err(Errno::AGAIN | Errno::ACCESS) if waits => pause(caller)?,
            result => return result,
        }
    }
}

/// Waits before another try at something that cannot be polled.
fn pause(caller: Caller<'_>) -> Result<()> {
    std::thread::sleep(POLL_INTERVAL);
    if (caller.stop_requested)() { Err(Errno::RESTART) } else { Ok(()) }
}
