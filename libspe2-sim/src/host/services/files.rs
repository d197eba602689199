//! Serves an SPU program's calls on descriptors, paths and directories, which it shares with the host
//! program.

use std::io::SeekFrom;

use rustix::io::Errno;
use spe_abi::calls::services::{DirectoryRequest, FileRequest, Owner, PathRequest, Status, Symlink};

use super::Services;
use crate::host::Arg::{self, Buffer, Bytes, Int, Word};
use crate::host::{Abi, Libc, PATH_MAX};
use crate::{Result, lock};

/// The offset of the name in `struct dirent64`, which begins with the inode's number.
const ENTRY_NAME: u64 = 19;

pub(super) fn offset_and_whence(to: SeekFrom) -> [Arg<'static>; 2] {
    match to {
        SeekFrom::Start(offset) => [Word(offset), Int(libc::SEEK_SET)],
        SeekFrom::Current(offset) => [Word(offset as u64), Int(libc::SEEK_CUR)],
        SeekFrom::End(offset) => [Word(offset as u64), Int(libc::SEEK_END)],
    }
}

impl Libc<'_> {
    /// `fstatat`, by way of `statx`, whose structure has the same layout on every architecture.
    fn status(self, directory: i32, path: &[u8], flags: i32) -> Result<Status> {
        let mut bytes = [0; 256];
        let wanted = Word(libc::STATX_BASIC_STATS.into());
        self.int("statx", &mut [Int(directory), Bytes(path), Int(flags), wanted, Buffer(&mut bytes)])?;
        let field = |offset: usize, size| self.process.abi.decode(&bytes[offset..][..size]);
        let device = |offset| libc::makedev(field(offset, 4) as u32, field(offset + 4, 4) as u32);
        let (inode, mode, links) = (field(32, 8), field(28, 2), field(16, 4));
        let (user, group, size) = (field(20, 4), field(24, 4), field(40, 8));
        let (block_size, blocks) = (field(4, 4), field(48, 8));
        let (accessed, modified, changed) = (field(64, 8), field(112, 8), field(96, 8));
        if size > i32::MAX as u64 {
            return Err(Errno::OVERFLOW);
        }
        let (containing_device, represented_device) = (device(136), device(128));
        let status = [
            containing_device,
            inode,
            mode,
            links,
            user,
            group,
            represented_device,
            size,
            block_size,
            blocks,
            accessed,
            modified,
            changed,
        ];
        Ok(status.map(|field| field as u32))
    }

    pub(crate) fn file_status(self, fd: i32) -> Result<Status> {
        self.status(fd, b"", libc::AT_EMPTY_PATH)
    }
}

impl Services {
    pub(super) fn on_file(&self, fd: i32, request: FileRequest<'_>) -> Result<u64> {
        let libc = self.libc();
        let transfer = |[plain, positioned]: [&'static str; 2], len: usize, data, offset: Option<u64>| {
            let name = if offset.is_some() { positioned } else { plain };
            libc.long(name, &mut [Int(fd), data, Word(len as u64), Word(offset.unwrap_or(0))])
        };
        match request {
            FileRequest::Read { into, offset } => {
                transfer(["read", "pread"], into.len(), Buffer(into), offset)
            }
            FileRequest::Write { bytes, offset } => {
                transfer(["write", "pwrite"], bytes.len(), Bytes(bytes), offset)
            }
            FileRequest::Seek(to) => {
                let [offset, whence] = offset_and_whence(to);
                libc.long("lseek", &mut [Int(fd), offset, whence])
            }
            FileRequest::Close => libc.int("close", &mut [Int(fd)]),
            FileRequest::Duplicate(None) => libc.int("dup", &mut [Int(fd)]),
            FileRequest::Duplicate(Some(to)) => libc.int("dup2", &mut [Int(fd), Int(to)]),
            FileRequest::Status(into) => libc.file_status(fd).map(|status| *into = status).map(|()| 0),
            FileRequest::Truncate(len) => libc.int("ftruncate", &mut [Int(fd), Word(len)]),
            FileRequest::SetMode(mode) => libc.int("fchmod", &mut [Int(fd), Word(mode.into())]),
            FileRequest::SetOwner(Owner { user, group }) => {
                libc.int("fchown", &mut [Int(fd), Word(user.into()), Word(group.into())])
            }
            FileRequest::Synchronize => libc.int("fsync", &mut [Int(fd)]),
            FileRequest::Lock { command, len } => libc.int("lockf", &mut [Int(fd), Int(command), Int(len)]),
            FileRequest::Enter => libc.int("fchdir", &mut [Int(fd)]),
        }
    }

    pub(super) fn on_path(&self, path: &[u8], request: PathRequest<'_>) -> Result<u64> {
        let (libc, abi) = (self.libc(), self.process.abi);
        let with = |name, argument| libc.int(name, &mut [Bytes(path), argument]);
        match request {
            PathRequest::Open { flags, mode } => {
                libc.int("open64", &mut [Bytes(path), Int(self.open_flags(flags)), Word(mode.into())])
            }
            PathRequest::OpenDirectory => {
                let handle = libc.pointer("opendir", &mut [Bytes(path)])?;
                lock(&self.resources.directories).insert(handle, 0);
                Ok(handle)
            }
            PathRequest::Status { into, symlink } => {
                *into = libc.status(
                    libc::AT_FDCWD,
                    path,
                    if symlink == Symlink::Follow { 0 } else { libc::AT_SYMLINK_NOFOLLOW },
                )?;
                Ok(0)
            }
            PathRequest::Access(mode) => with("access", Word(mode.into())),
            PathRequest::Truncate(len) => with("truncate", Word(len)),
            PathRequest::SetMode(mode) => with("chmod", Word(mode.into())),
            PathRequest::SetOwner { owner: Owner { user, group }, symlink } => {
                let name = if symlink == Symlink::Follow { "chown" } else { "lchown" };
                libc.int(name, &mut [Bytes(path), Word(user.into()), Word(group.into())])
            }
            PathRequest::SetTimes(None) => with("utimes", Word(0)),
            PathRequest::SetTimes(Some([accessed, modified])) => {
                let mut times = [0; 32];
                let fields = [accessed.0, accessed.1, modified.0, modified.1];
                for (field_bytes, field) in times.chunks_mut(abi.word_size()).zip(fields) {
                    abi.encode(field as u64, field_bytes);
                }
                libc.int("utimes", &mut [Bytes(path), Bytes(&times)])
            }
            PathRequest::MakeDirectory(mode) => with("mkdir", Word(mode.into())),
            PathRequest::MakeNode { mode, device } => {
                // `dev_t` takes two registers of a 32-bit program, the low half last.
                let first = if abi == Abi::PowerPc32 { 0 } else { device.into() };
                libc.int("mknod", &mut [Bytes(path), Word(mode.into()), Word(first), Word(device.into())])
            }
            PathRequest::MakeSymlink { target } => libc.int("symlink", &mut [Bytes(target), Bytes(path)]),
            PathRequest::ReadLink(target) => {
                target.resize(PATH_MAX, 0);
                let len = libc.long("readlink", &mut [Bytes(path), Buffer(target), Word(PATH_MAX as u64)])?;
                target.truncate(len as usize);
                Ok(len)
            }
            PathRequest::Link { to } => with("link", Bytes(to)),
            PathRequest::Rename { to } => with("rename", Bytes(to)),
            PathRequest::Unlink => libc.int("unlink", &mut [Bytes(path)]),
            PathRequest::RemoveDirectory => libc.int("rmdir", &mut [Bytes(path)]),
            PathRequest::Enter => libc.int("chdir", &mut [Bytes(path)]),
        }
    }

    /// A position is a count of entries, because the file system's own positions may not fit in the SPU's 32
    /// bits.
    pub(super) fn on_directory(&self, handle: u64, request: DirectoryRequest<'_>) -> Result<u64> {
        let (libc, directories) = (self.libc(), &self.resources.directories);
        let position = *lock(directories).get(&handle).ok_or(Errno::BADF)?;
        let move_to = |position| lock(directories).insert(handle, position);
        match request {
            DirectoryRequest::Read { name } => {
                let entry = libc.call("readdir64", &mut [Word(handle)])?;
                if entry.value == 0 {
                    return if entry.errno == 0 { Ok(0) } else { Err(entry.error()) };
                }
                move_to(position + 1);
                *name = self.process.load_string(entry.value.wrapping_add(ENTRY_NAME))?;
                self.process.load(entry.value, 8)
            }
            DirectoryRequest::Seek(to) => {
                libc.call("rewinddir", &mut [Word(handle)])?;
                move_to(
                    (0..to).take_while(|_| libc.pointer("readdir64", &mut [Word(handle)]).is_ok()).count()
                        as u32,
                );
                Ok(0)
            }
            DirectoryRequest::Tell => Ok(position.into()),
            DirectoryRequest::Close => {
                lock(directories).remove(&handle);
                libc.int("closedir", &mut [Word(handle)])
            }
        }
    }
}
