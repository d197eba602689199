//! Writes files and links into the folder of `spe sdk`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use spe_tools::internal::OutputFile;

use crate::failure::Failure;

pub(super) struct Layout(pub(super) PathBuf);

/// Whether [`Layout::clear`] removes the folder as well as its contents.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Folder {
    Keep,
    Remove,
}

impl Layout {
    /// Removes an unfinished layout from a folder that held nothing else.
    pub(super) fn clear(&self, folder: Folder) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        if folder == Folder::Remove {
            let _ = fs::remove_dir(&self.0);
        }
    }

    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
        Ok(OutputFile::create(&self.prepare_path(name)?)?.finish(contents.as_ref())?)
    }

    pub(super) fn write_script(&self, name: &str, text: &str) -> Result<(), Failure> {
        Ok(OutputFile::create(&self.prepare_path(name)?)?.executable().finish(text.as_bytes())?)
    }

    /// `target` is an absolute path, or one from the top of the layout.
    pub(super) fn link(&self, name: &str, target: impl AsRef<Path>) -> Result<(), Failure> {
        let path = self.prepare_path(name)?;
        let target = Path::new(&"../".repeat(name.matches('/').count())).join(target);
        self.remove(name)?;
        symlink(target, &path).map_err(|error| Failure::file(&path, error))
    }

    /// Removes a file, if it is there.
    pub(super) fn remove(&self, name: &str) -> Result<(), Failure> {
        let path = self.0.join(name);
        let removed = if path.symlink_metadata().is_ok() { fs::remove_file(&path) } else { Ok(()) };
        removed.map_err(|error| Failure::file(&path, error))
    }

    /// The path of `name`, after creating the folder that it is in. A link there is removed, or writing would
    /// follow it.
    fn prepare_path(&self, name: &str) -> Result<PathBuf, Failure> {
        let path = self.0.join(name);
        let folder = path.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder).map_err(|error| Failure::file(folder, error))?;
        if path.is_symlink() {
            self.remove(name)?;
        }
        Ok(path)
    }
}
