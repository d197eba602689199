//! What the user has installed for PowerPC, and the files that the guest sees in place of the host's.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use super::program::Program;
use super::{ExecError, cannot};
use crate::host::Abi;
use crate::library::cpu_info;

/// Older versions lose atomic updates.
const OLDEST_QEMU: [u32; 2] = [7, 2];
/// Debian's packages for the libraries that compilers bring, without the architecture.
const PACKAGES: [(&str, &str); 4] = [
    ("libstdc++.so.6", "libstdc++6"),
    ("libgcc_s.so.1", "libgcc-s1"),
    ("libgomp.so.1", "libgomp1"),
    ("libatomic.so.1", "libatomic1"),
];

fn search(variable: &str, name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os(variable)?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

pub(super) fn find_qemu(abi: Abi) -> Result<PathBuf, ExecError> {
    qemu(if abi == Abi::PowerPc32 { "qemu-ppc" } else { "qemu-ppc64" }).map(|(path, _)| path)
}

/// The path and version of the QEMU program `name`, if it will do.
pub fn qemu(name: &str) -> Result<(PathBuf, String), ExecError> {
    let path = search("PATH", name).or_else(|| search("PATH", &format!("{name}-static")));
    let path = path.ok_or_else(|| ExecError::Missing {
        what: format!("there is no {name} on PATH, and the PowerPC side of a program needs it"),
        cure: "apt-get install qemu-user".into(),
    })?;
    let answer = Command::new(&path).arg("--version").output().map_err(cannot("ask QEMU for its version"))?;
    let answer = String::from_utf8_lossy(&answer.stdout);
    let version = answer.split_whitespace().nth(2).unwrap_or("unknown");
    if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST_QEMU) {
        let what = format!("{} is too old: its version is {version}", path.display());
        return Err(ExecError::Missing { what, cure: "install qemu-user 7.2 or later".into() });
    }
    Ok((path, version.into()))
}

/// A folder in which QEMU looks for each absolute path before it tries the host's.
///
/// `guest/start.c` renames it for a moment, so it lies inside the temporary folder.
pub(super) struct Root(TempDir);

const ROOT: &str = "root";

impl Root {
    pub(super) fn new(program: &Program, sysroot: Option<&Path>) -> Result<Root, ExecError> {
        let libraries = find_libraries(program, sysroot)?;
        lay_out(&libraries).map(Root).map_err(cannot("make a temporary folder"))
    }

    pub(super) fn path(&self) -> PathBuf {
        self.0.path().join(ROOT)
    }
}

fn lay_out(libraries: &Path) -> io::Result<TempDir> {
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
