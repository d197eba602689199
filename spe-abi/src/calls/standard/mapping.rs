//! `mmap` and its kin: the checks that Linux makes, in front of the caller's mappings.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;
use spe_isa::Ea;

use super::descriptor::Descriptor;
use super::{Result, StandardHost, errno};
use crate::calls::Caller;
use crate::calls::memory::{FileSource, PAGE_SIZE, Protection, Sharing};
use crate::calls::services::MappingRequest;

const PROT_WRITE: u32 = 2;
const MAP_SHARED: u32 = 1;
const MAP_PRIVATE: u32 = 2;
const MAP_FIXED: u32 = 0x10;
const MAP_ANONYMOUS: u32 = 0x20;

/// A descriptor that is known to be the kernel's.
struct OpenFile(Arc<Descriptor>);

impl AsFd for OpenFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.kernel_fd().expect("`source` checked it")
    }
}

impl StandardHost {
    pub(super) fn on_mapping(&self, request: MappingRequest, caller: Caller<'_>) -> Result<u64> {
        match request {
            MappingRequest::Map { len, protection, flags, fd, offset } => {
                if flags & MAP_FIXED != 0 || flags & (MAP_SHARED | MAP_PRIVATE) == 0 {
                    return Err(Errno::INVAL);
                }
                let protection = match protection {
                    0 => Protection::NoAccess,
                    _ if protection & PROT_WRITE == 0 => Protection::ReadOnly,
                    _ => Protection::ReadWrite,
                };
                let sharing = if flags & MAP_SHARED != 0 { Sharing::Shared } else { Sharing::Private };
                let source = (flags & MAP_ANONYMOUS == 0).then(|| self.source(fd, offset, sharing));
                caller.mappings.map(len, protection, source.transpose()?).map(|ea| ea.0)
            }
            MappingRequest::Remap { ea, .. }
            | MappingRequest::Synchronize { ea }
            | MappingRequest::Unmap { ea, .. }
                if !ea.is_multiple_of(PAGE_SIZE) =>
            {
                Err(Errno::INVAL)
            }
            MappingRequest::Remap { ea, new_len, placement } => {
                caller.mappings.remap(Ea(ea), new_len, placement).map(|ea| ea.0)
            }
            MappingRequest::Synchronize { ea } => {
                self.note_loss(caller.mappings.synchronize(Ea(ea))?.map_err(errno)).map(|()| 0)
            }
            MappingRequest::Unmap { ea, len } => caller.mappings.unmap(Ea(ea), len).map(|()| 0),
        }
    }

    fn source(&self, fd: i32, offset: u64, sharing: Sharing) -> Result<FileSource> {
        let file = self.descriptor(fd)?;
        let fd = self.whole_file(&file)?;
        if !offset.is_multiple_of(PAGE_SIZE) || offset > i64::MAX as u64 {
            return Err(Errno::INVAL);
        }
        if FileType::from_raw_mode(fs::fstat(fd)?.st_mode) != FileType::RegularFile {
            return Err(Errno::NODEV);
        }
        if fs::fcntl_getfl(fd)? & OFlags::ACCMODE == OFlags::WRONLY {
            return Err(Errno::ACCESS);
        }
        Ok(FileSource { file: Arc::new(OpenFile(file)), offset, sharing })
    }
}
