//! The guest's root folder: links to the installed PowerPC libraries, and a Cell's `/proc/cpuinfo`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;

use super::error::{ExecError, cannot};
use super::program::Program;
use super::qemu::search;
use crate::host::{Abi, cpu_info};

/// The compiler's run-time libraries, and their Debian packages without the architecture suffix.
const PACKAGES: [(&str, &str); 4] = [
    ("libstdc++.so.6", "libstdc++6"),
    ("libgcc_s.so.1", "libgcc-s1"),
    ("libgomp.so.1", "libgomp1"),
    ("libatomic.so.1", "libatomic1"),
];

/// A folder in which QEMU looks for each absolute path before it tries the host's.
///
/// `guest/start.c` renames it briefly, so it is a subfolder of the temporary folder.
pub(super) struct Root(TempDir);

const ROOT: &str = "root";

impl Root {
    pub(super) fn new(program: &Program, sysroot: Option<&Path>) -> Result<Root, ExecError> {
        let libraries = find_libraries(program, sysroot)?;
        create_root(&libraries).map(Root).map_err(cannot("make a temporary folder"))
    }

    pub(super) fn path(&self) -> PathBuf {
        self.0.path().join(ROOT)
    }
}

fn create_root(libraries: &Path) -> io::Result<TempDir> {
    let temporary = TempDir::with_prefix_in("spe-exec-", std::path::absolute(env::temp_dir())?)?;
    let root = temporary.path().join(ROOT);
    fs::create_dir_all(root.join("proc"))?;
    for folder in ["lib", "lib32", "lib64", "usr", "opt"] {
        symlink(std::path::absolute(libraries.join(folder))?, root.join(folder))?;
    }
    fs::write(root.join("proc/cpuinfo"), cpu_info::text())?;
    Ok(temporary)
}

fn find_libraries(program: &Program, sysroot: Option<&Path>) -> Result<PathBuf, ExecError> {
    let (triple, debian) =
        if program.abi == Abi::PowerPc32 { ("powerpc", "powerpc") } else { ("powerpc64", "ppc64") };
    let missing = |file: &str, folder: &Path, package: &str| ExecError::Missing {
        what: format!("the program needs the PowerPC {file}, which is not in {}", folder.display()),
        cure: format!("apt-get install {package}-{debian}-cross, or name another folder with --sysroot"),
    };
    let cross = PathBuf::from(format!("/usr/{triple}-linux-gnu"));
    let chosen = sysroot.map(PathBuf::from).or_else(|| env::var_os("QEMU_LD_PREFIX").map(PathBuf::from));
    let candidates = chosen.map_or_else(|| vec![cross.clone(), "/".into()], |chosen| vec![chosen]);
    let found =
        candidates.iter().find(|folder| folder.join(program.interpreter.trim_start_matches('/')).is_file());
    let found = found.ok_or_else(|| missing(&program.interpreter, &candidates[0], "libc6"))?;
    for (name, package) in
        PACKAGES.into_iter().filter(|(name, _)| program.libraries.iter().any(|needed| needed == name))
    {
        if *found == cross
            && !cross.join("lib").join(name).exists()
            && search("LD_LIBRARY_PATH", name).is_none()
        {
            return Err(missing(name, &cross, package));
        }
    }
    Ok(found.clone())
}
