//! Files that are replaced in one step, so that a failure leaves the old one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;
use tempfile::NamedTempFile;

const OPEN_FILES: &str = "/proc/self/fd";

/// A file cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file, as the user named it.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// A file that has been checked to be writable, and is written later.
pub struct OutputFile {
    /// The path as the user gave it, for messages.
    name: PathBuf,
    /// Absolute, since a host program may change its directory meanwhile.
    path: PathBuf,
    /// A duplicate of the standard stream that `path` leads to, if any. The process may close or redirect the
    /// original meanwhile.
    stream: Option<File>,
    executable: bool,
}

impl OutputFile {
    /// Checks that `name` can be written, and leaves it as it is.
    pub fn create(name: &Path) -> Result<OutputFile, WriteError> {
        let path = std::path::absolute(name).map_err(|cause| WriteError { path: name.into(), cause })?;
        let file = OutputFile { name: name.into(), stream: standard_stream(&path), path, executable: false };
        file.stage().map_err(|cause| file.error(cause))?;
        Ok(file)
    }

    /// Sets the execute bits, without which libspe2 refuses a program.
    pub fn executable(self) -> OutputFile {
        OutputFile { executable: true, ..self }
    }

    /// Fails if writing this file would replace `source`.
    pub fn made_from(self, source: &Path) -> Result<OutputFile, WriteError> {
        let cause = "it would replace its source\n  help: name another file for the output";
        self.distinct_from(source, cause)
    }

    /// Fails with `cause` if writing this would replace the file `other`, which need not exist yet.
    pub(crate) fn distinct_from(self, other: &Path, cause: &str) -> Result<OutputFile, WriteError> {
        if !self.is_stream()
            && std::path::absolute(other).is_ok_and(|other| resolve(&other) == resolve(&self.path))
        {
            return Err(self.error(io::Error::other(cause)));
        }
        Ok(self)
    }

    /// Replaces the file's contents with `bytes`.
    pub fn finish(self, bytes: &[u8]) -> Result<(), WriteError> {
        self.finish_with(|file| file.write_all(bytes))
    }

    pub(crate) fn finish_with(
        self,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let written = self.stage().and_then(|staged| match staged {
            Some((mut staged, target)) => write(staged.file()).and_then(|()| staged.replace(&target)),
            None => {
                write(&mut self.stream.as_ref().map_or_else(|| File::create(&self.path), File::try_clone)?)
            }
        });
        written.map_err(|cause| self.error(cause))
    }

    /// Creates an unnamed temporary file, on the same file system if possible, for contents too large for
    /// memory.
    pub(crate) fn scratch(&self) -> Result<File, WriteError> {
        let beside = self.stage().and_then(|staged| match staged {
            Some((StagedFile::Unnamed(file), _)) => Ok(file),
            Some((StagedFile::Named(file), _)) => Ok(file.into_file()),
            None => tempfile::tempfile(),
        });
        beside.map_err(|cause| self.error(cause))
    }

    /// Creates the temporary file, and returns it with the path that it is to replace. Returns `None` for a
    /// device, pipe or stream, which is written in place.
    fn stage(&self) -> io::Result<Option<(StagedFile, PathBuf)>> {
        let mode = match fs::metadata(&self.path) {
            Ok(existing) if existing.is_dir() => return Err(Errno::ISDIR.into()),
            _ if self.is_stream() => return Ok(None),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if self.path.as_os_str().as_bytes().ends_with(b"/") => return Err(Errno::ISDIR.into()),
            _ if self.executable => 0o777,
            Ok(existing) => existing.mode(),
            Err(_) => 0o666,
        };
        let target = resolve(&self.path);
        Ok(Some((StagedFile::new(folder_of(&target), mode)?, target)))
    }

    fn is_stream(&self) -> bool {
        self.stream.is_some() || fs::metadata(&self.path).is_ok_and(|existing| !existing.is_file())
    }

    fn error(&self, cause: io::Error) -> WriteError {
        WriteError { path: self.name.clone(), cause }
    }
}

/// A temporary file that is renamed over the output once it is complete.
enum StagedFile {
    /// Made with `O_TMPFILE`, so nothing is left behind if the process is killed.
    Unnamed(File),
    /// For kernels and file systems without `O_TMPFILE`.
    Named(NamedTempFile),
}

impl StagedFile {
    fn new(folder: &Path, mode: u32) -> io::Result<StagedFile> {
        match rustix::fs::open(
            folder,
            OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
            Mode::from_raw_mode(mode),
        ) {
            Ok(file) if Path::new(OPEN_FILES).exists() => Ok(StagedFile::Unnamed(file.into())),
            _ => {
                // Unlike `tempfile_in`, this keeps the temporary name out of the error.
                let open = |name: &Path| {
                    File::options().read(true).write(true).create_new(true).mode(mode).open(name)
                };
                tempfile::Builder::new().make_in(folder, open).map(StagedFile::Named)
            }
        }
    }

    fn file(&mut self) -> &mut File {
        match self {
            StagedFile::Unnamed(file) => file,
            StagedFile::Named(file) => file.as_file_mut(),
        }
    }

    fn replace(self, target: &Path) -> io::Result<()> {
        let named = match self {
            StagedFile::Named(file) => file.into_temp_path(),
            // `linkat` cannot replace a file, so link under a temporary name and then rename.
            StagedFile::Unnamed(file) => {
                let open = format!("{OPEN_FILES}/{}", file.as_raw_fd());
                let link =
                    |name: &Path| Ok(rustix::fs::linkat(CWD, &open, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                tempfile::Builder::new().make_in(folder_of(target), link)?.into_temp_path()
            }
        };
        Ok(named.persist(target)?)
    }
}

/// The standard stream that `path` leads to, as `/dev/stdout` does. Replacing such a file would lose what the
/// stream has written.
fn standard_stream(path: &Path) -> Option<File> {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let wanted = identity(fs::metadata(path).ok()?);
    let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    streams.into_iter().flatten().map(File::from).find(|it| it.metadata().map(identity).ok() == Some(wanted))
}

/// Follows the links in an absolute path, as far as they exist.
fn resolve(path: &Path) -> PathBuf {
    let in_folder = || Some(fs::canonicalize(folder_of(path)).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
