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

/// A file to be written later, which is known now to be writable.
pub struct OutputFile {
    /// As the user gave it.
    name: PathBuf,
    /// Absolute, since a host program may change its directory meanwhile.
    path: PathBuf,
    /// The standard stream that it is, if any, which the process may close or redirect meanwhile.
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

    /// Makes it a file that can be executed, as libspe2 wants of a program.
    pub fn executable(self) -> OutputFile {
        OutputFile { executable: true, ..self }
    }

    /// Fails if this is the very file that its contents are made from.
    pub fn made_from(self, source: &Path) -> Result<OutputFile, WriteError> {
        let cause = "it would replace its source\n  help: name another file for the output";
        self.apart_from(source, cause)
    }

    /// Fails with `cause` if writing this would replace the file `other`, which need not exist yet.
    pub(crate) fn apart_from(self, other: &Path, cause: &str) -> Result<OutputFile, WriteError> {
        if !self.is_stream()
            && std::path::absolute(other).is_ok_and(|other| resolve(&other) == resolve(&self.path))
        {
            return Err(self.error(io::Error::other(cause)));
        }
        Ok(self)
    }

    /// Gives the file these contents.
    pub fn finish(self, bytes: &[u8]) -> Result<(), WriteError> {
        self.finish_with(|file| file.write_all(bytes))
    }

    pub(crate) fn finish_with(
        self,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let written = self.stage().and_then(|staged| match staged {
            Some((mut draft, target)) => write(draft.file()).and_then(|()| draft.replace(&target)),
            None => {
                write(&mut self.stream.as_ref().map_or_else(|| File::create(&self.path), File::try_clone)?)
            }
        });
        written.map_err(|cause| self.error(cause))
    }

    /// A file with no name for contents that are too large for memory, on the same disk if it can be.
    pub(crate) fn scratch(&self) -> Result<File, WriteError> {
        let beside = self.stage().and_then(|staged| match staged {
            Some((Draft::Nameless(file), _)) => Ok(file),
            Some((Draft::Named(file), _)) => Ok(file.into_file()),
            None => tempfile::tempfile(),
        });
        beside.map_err(|cause| self.error(cause))
    }

    /// A draft and what it is to replace. `None` for a device, pipe or stream, which must be written to.
    fn stage(&self) -> io::Result<Option<(Draft, PathBuf)>> {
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
        Ok(Some((Draft::new(folder_of(&target), mode)?, target)))
    }

    fn is_stream(&self) -> bool {
        self.stream.is_some() || fs::metadata(&self.path).is_ok_and(|existing| !existing.is_file())
    }

    fn error(&self, cause: io::Error) -> WriteError {
        WriteError { path: self.name.clone(), cause }
    }
}

/// Contents on their way to a file.
enum Draft {
    /// Nothing is left of it if the process is killed.
    Nameless(File),
    /// For kernels and file systems that have no such files.
    Named(NamedTempFile),
}

impl Draft {
    fn new(folder: &Path, mode: u32) -> io::Result<Draft> {
        match rustix::fs::open(
            folder,
            OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
            Mode::from_raw_mode(mode),
        ) {
            Ok(file) if Path::new(OPEN_FILES).exists() => Ok(Draft::Nameless(file.into())),
            _ => {
                // Unlike `tempfile_in`, this keeps the temporary name out of the error.
                let open = |name: &Path| {
                    File::options().read(true).write(true).create_new(true).mode(mode).open(name)
                };
                tempfile::Builder::new().make_in(folder, open).map(Draft::Named)
            }
        }
    }

    fn file(&mut self) -> &mut File {
        match self {
            Draft::Nameless(file) => file,
            Draft::Named(file) => file.as_file_mut(),
        }
    }

    fn replace(self, target: &Path) -> io::Result<()> {
        let named = match self {
            Draft::Named(file) => file.into_temp_path(),
            // A link cannot replace a file, so it has another name for a moment.
            Draft::Nameless(file) => {
                let open = format!("{OPEN_FILES}/{}", file.as_raw_fd());
                let link =
                    |name: &Path| Ok(rustix::fs::linkat(CWD, &open, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                tempfile::Builder::new().make_in(folder_of(target), link)?.into_temp_path()
            }
        };
        Ok(named.persist(target)?)
    }
}

/// The stream that leads to a file, as with `/dev/stdout`. Replacing the file would lose its text.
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
