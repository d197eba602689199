//! Finding the SPU compiler.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Error;

/// The variable that names the compiler.
pub(crate) const VARIABLE: &str = "SPU_CC";

/// An installed GCC for the SPU.
#[derive(Clone, Debug)]
pub struct Compiler {
    path: PathBuf,
    version: String,
    is_repaired: bool,
}

impl Compiler {
    /// Takes the program that the variable `SPU_CC` names. Without it, looks for `spu-elf-gcc` and then
    /// `spu-gcc`, on `PATH` and in `~/.cache/spu-toolchain/bin`, where `build-compiler` installs.
    pub fn find() -> Result<Compiler, Error> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let mut folders: Vec<_> = variable("PATH").iter().flat_map(env::split_paths).collect();
        folders.extend(cache.map(|cache| cache.join("spu-toolchain/bin")));
        let search = |name: &Path| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());

        Compiler::at(&match variable(VARIABLE) {
            Some(path) if path.components().count() > 1 && path.is_file() => path,
            Some(name) => search(&name).ok_or(Error::NoSuchCompiler(name))?,
            None => search("spu-elf-gcc".as_ref())
                .or_else(|| search("spu-gcc".as_ref()))
                .ok_or(Error::NoCompiler)?,
        })
    }

    fn at(path: &Path) -> Result<Compiler, Error> {
        // Builds run in other folders.
        let path = std::path::absolute(path).map_err(Error::io(path))?;
        let compiler = Compiler { path, version: String::new(), is_repaired: false };
        let target = compiler.query(&["-dumpmachine"])?;
        if !target.starts_with("spu") {
            return Err(Error::WrongTarget { compiler: compiler.path, target });
        }
        let is_repaired = compiler.query(&["-E", "-dM", "-xc", "-"])?.contains("__SPU_REPAIRED__");
        Ok(Compiler { version: compiler.query(&["-dumpversion"])?, is_repaired, ..compiler })
    }

    /// What it prints when it is given `flags` and no input.
    pub(crate) fn query(&self, flags: &[&str]) -> Result<String, Error> {
        let output = Command::new(&self.path).args(flags).output().map_err(Error::io(&self.path))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The program.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// GCC's version, such as `9.3.0`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether it has the repairs that `build-compiler` makes. [`Build`](crate::Build) works round the faults of
    /// one that does not, and refuses the uses of `__ea` that it would miscompile.
    pub fn is_repaired(&self) -> bool {
        self.is_repaired
    }

    /// The flags that keep `folder`, `scratch` and the place where the compiler is installed out of an object file.
    pub(crate) fn path_hiding_flags(&self, folder: &Path, scratch: &Path) -> Vec<String> {
        let version: Vec<u32> = self.version.split('.').map_while(|part| part.parse().ok()).collect();
        let kinds = [("debug", [4, 3].as_slice()), ("macro", &[8])];
        let program = self.path.canonicalize().ok();
        let installed = program.as_deref().and_then(|program| program.parent()?.parent());
        let mut renames = vec![(folder, "."), (scratch, "/spu-toolchain")];
        renames.extend(installed.map(|prefix| (prefix, "/spu-toolchain")));
        // The last match wins, and one folder may lie inside the other.
        renames.sort_by_key(|(from, _)| from.as_os_str().len());

        let mut flags = Vec::new();
        for (kind, _) in kinds.iter().filter(|(_, since)| version[..] >= **since) {
            flags.extend(
                renames.iter().map(|(from, to)| format!("-f{kind}-prefix-map={}={to}", from.display())),
            );
        }
        flags
    }
}
