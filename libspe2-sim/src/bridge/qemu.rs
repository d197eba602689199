//! Finds the QEMU that runs a PowerPC program, and checks its version.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::error::{ExecError, cannot};
use crate::host::Abi;

/// Older versions lose atomic updates.
const OLDEST_QEMU: [u32; 2] = [7, 2];

/// The file `name` in the first folder that has it, of those that the environment variable lists.
pub(super) fn search(variable: &str, name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os(variable)?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

pub(super) fn find_qemu(abi: Abi) -> Result<PathBuf, ExecError> {
    qemu(if abi == Abi::PowerPc32 { "qemu-ppc" } else { "qemu-ppc64" }).map(|(path, _)| path)
}

/// The path and version of the QEMU program `name`, if it is installed and recent enough.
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
