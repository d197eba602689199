//! Open directories.

use std::sync::Mutex;

use rustix::fs::{Dir, Mode, OFlags};

use super::{Result, StandardHost, lock};
use crate::calls::services::DirectoryRequest;

pub(super) struct Directory {
    entries: Dir,
    /// The number of entries read. The kernel's own positions do not fit the SPU's `off_t`.
    position: u32,
}

impl StandardHost {
    pub(super) fn open_directory(&self, path: &[u8]) -> Result<u64> {
        let entries = Dir::new(self.namespace.open(path, OFlags::DIRECTORY, Mode::empty())?)?;
        self.directories.insert(1, Mutex::new(Directory { entries, position: 0 }))
    }

    pub(super) fn on_directory(&self, handle: u64, request: DirectoryRequest<'_>) -> Result<u64> {
        let directory = self.directories.get(handle)?;
        let Directory { entries, position } = &mut *lock(&directory);
        match request {
            DirectoryRequest::Read { name } => {
                let Some(entry) = entries.read().transpose()? else { return Ok(0) };
                *position = position.saturating_add(1);
                name.extend_from_slice(entry.file_name().to_bytes());
                Ok(entry.ino())
            }
            DirectoryRequest::Seek(to) => {
                entries.rewind();
                *position = entries.take(to as usize).count() as u32;
                Ok(0)
            }
            DirectoryRequest::Tell => Ok((*position).into()),
            DirectoryRequest::Close => self.directories.remove(handle).map(|_| 0),
        }
    }
}
