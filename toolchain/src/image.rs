//! A finished program, and handing it to Cargo.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;

/// An SPU executable.
#[derive(Clone, Debug)]
pub struct Image {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) inputs: Vec<PathBuf>,
    /// The generated headers, by name.
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) warnings: String,
    pub(crate) compiler: Option<PathBuf>,
    /// The environment variables that chose its tools.
    pub(crate) variables: BTreeSet<&'static str>,
}

impl Image {
    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The files that it was built from: the sources, and their headers other than the compiler's own.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// What the compiler said, if anything.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// The GCC that built it, and so may have linked its C library in; `None` if it needed none.
    pub fn compiler(&self) -> Option<&Path> {
        self.compiler.as_deref()
    }

    /// Saves the ELF file under its name in `folder`, whole or not at all, and gives its path.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let path = folder.as_ref().join(&self.name);
        replace_file(&path, &self.bytes)?;
        Ok(path)
    }

    /// For a build script: saves the file and any generated headers in `OUT_DIR`, passes the warnings on,
    /// and tells Cargo to run the script again when an input or the compiler changes.
    pub fn emit(&self) -> Result<PathBuf, Error> {
        let path = self.write(env::var_os("OUT_DIR").ok_or(Error::NotInBuildScript)?)?;
        for (name, text) in &self.headers {
            replace_file(&path.with_file_name(name), text.as_bytes())?;
        }
        for input in self.inputs.iter().chain(&self.compiler) {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        for variable in &self.variables {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        for line in self.warnings.lines() {
            println!("cargo::warning={line}");
        }
        Ok(path)
    }
}

/// Gives the file at `path` these contents atomically.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let replace = || {
        // Created with the usual permissions, not the owner-only ones of a temporary file.
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
        file.write_all(contents)?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(Error::io(path))
}
