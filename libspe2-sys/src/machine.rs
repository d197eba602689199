//! What Linux says about its Cell.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where spufs is mounted so that this user can create contexts in it.
pub fn spufs_mount() -> Option<PathBuf> {
    spufs_mounts(Path::new("/")).into_iter().find(|mount| may_create_in(mount))
}

/// How many SPEs Linux has. libspe2's own count includes the other entries of their folder.
pub fn spe_count() -> io::Result<usize> {
    let is_spe = |name: &str| name.strip_prefix("spu").is_some_and(|number| number.parse::<u32>().is_ok());
    let entries: Vec<_> = fs::read_dir("/sys/devices/system/spu")?.collect::<io::Result<_>>()?;
    Ok(entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(is_spe)).count())
}

/// Whether this is a PS3, whose hypervisor hides where the SPEs lie.
pub fn is_ps3() -> bool {
    cpuinfo(Path::new("/")).lines().any(|line| line.split(':').map(str::trim).eq(["platform", "PS3"]))
}

pub(crate) fn cpuinfo(root: &Path) -> String {
    String::from_utf8_lossy(&fs::read(root.join("proc/cpuinfo")).unwrap_or_default()).into_owned()
}

pub(crate) fn spufs_mounts(root: &Path) -> Vec<PathBuf> {
    let table = fs::read(root.join("proc/mounts")).unwrap_or_default();
    let mounts = table.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ').skip(1);
        fields.next().filter(|_| fields.next() == Some(b"spufs"))
    });
    mounts.map(unescape).collect()
}

/// The table of mounts has white space and backslashes as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_first_chunk::<3>()) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

pub(crate) fn may_create_in(folder: &Path) -> bool {
    CString::new(folder.as_os_str().as_bytes()).is_ok_and(|folder| {
        // SAFETY: the path is a C string that outlives the call.
        unsafe { libc::access(folder.as_ptr(), libc::W_OK | libc::X_OK) == 0 }
    })
}
