//! Files that are replaced in one step, so that a failure leaves the old one.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::Failure;

/// A file to be written later, which is known now to be writable.
pub(crate) struct OutputFile {
    path: PathBuf,
}

impl OutputFile {
    pub(crate) fn create(path: &Path) -> Result<OutputFile, Failure> {
        let file = OutputFile { path: path.into() };
        file.stage().map_err(|error| file.failure(&error))?;
        Ok(file)
    }

    pub(crate) fn finish(self, bytes: &[u8]) -> Result<(), Failure> {
        let written = self.stage().and_then(|staged| match staged {
            Some((mut file, target)) => {
                file.write_all(bytes)?;
                Ok(file.persist(target).map(drop)?)
            }
            None => fs::write(&self.path, bytes),
        });
        written.map_err(|error| self.failure(&error))
    }

    /// A temporary file and what it is to replace. `None` for a device or pipe, which must be written to.
    fn stage(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        let permissions = match fs::metadata(&self.path) {
            Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(existing) if !existing.is_file() => return Ok(None),
            Ok(existing) => existing.permissions(),
            Err(_) => Permissions::from_mode(0o666),
        };
        let target = fs::canonicalize(&self.path).or_else(|_| std::path::absolute(&self.path))?;
        let directory = target.parent().unwrap_or(&target);
        let file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory);
        // The error's own text would name the temporary file.
        Ok(Some((file.map_err(|error| error.kind())?, target)))
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Failure::unusable(format_args!("cannot write {}: {error}", self.path.display()))
    }
}
