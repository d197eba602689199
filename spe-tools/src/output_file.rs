//! Files that are replaced in one step, so that a failure leaves the old one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

/// A file to be written later, which is known now to be writable.
pub struct OutputFile {
    /// As the user gave it.
    name: PathBuf,
    /// Absolute, since a host program may change its directory meanwhile.
    path: PathBuf,
    executable: bool,
}

impl OutputFile {
    /// Checks that `name` can be written, and leaves it as it is.
    pub fn create(name: &Path) -> Result<OutputFile, Error> {
        let path = std::path::absolute(name).map_err(|cause| Error::Write { path: name.into(), cause })?;
        let file = OutputFile { name: name.into(), path, executable: false };
        file.stage().map_err(|cause| file.error(cause))?;
        Ok(file)
    }

    /// Makes it a file that can be executed, as libspe2 wants of a program.
    pub fn executable(self) -> OutputFile {
        OutputFile { executable: true, ..self }
    }

    /// Gives the file these contents.
    pub fn finish(self, bytes: &[u8]) -> Result<(), Error> {
        self.finish_with(|file| file.write_all(bytes))
    }

    pub(crate) fn finish_with(self, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), Error> {
        let written = self.stage().and_then(|staged| match staged {
            Some((mut file, target)) => {
                write(file.as_file_mut())?;
                Ok(file.persist(target).map(drop)?)
            }
            None => write(&mut File::create(&self.path)?),
        });
        written.map_err(|cause| self.error(cause))
    }

    /// A file with no name for contents that are too large for memory, on the same disk if it can be.
    pub(crate) fn scratch(&self) -> Result<File, Error> {
        let beside = self.stage().and_then(|staged| match staged {
            Some((file, _)) => Ok(file.into_file()),
            None => tempfile::tempfile(),
        });
        beside.map_err(|cause| self.error(cause))
    }

    /// A temporary file and what it is to replace. `None` for a device or pipe, which must be written to.
    fn stage(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        let permissions = match fs::metadata(&self.path) {
            Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(existing) if !existing.is_file() => return Ok(None),
            _ if self.executable => Permissions::from_mode(0o777),
            Ok(existing) => existing.permissions(),
            Err(_) => Permissions::from_mode(0o666),
        };
        let target = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let directory = target.parent().unwrap_or(&target);
        let file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory);
        // The error's own text would name the temporary file.
        Ok(Some((file.map_err(|error| error.kind())?, target)))
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::Write { path: self.name.clone(), cause }
    }
}
