//! The guest's root folder: links to the installed PowerPC libraries, and a Cell's `/proc` and `/sys`.

use std::num::NonZeroU32;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;

use super::InterfaceKind;
use super::error::{ExecError, cannot};
use super::program::{Linking, Program};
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
    pub(super) fn new(
        program: &Program,
        sysroot: Option<&Path>,
        interface: &InterfaceKind,
        spes: NonZeroU32,
    ) -> Result<Root, ExecError> {
        let libraries = match &program.linking {
            Linking::Dynamic { interpreter, libraries } => {
                Some(find_libraries(program.abi, interpreter, libraries, sysroot)?)
            }
            Linking::Static(_) => None,
        };
        let create = || {
            let root = Root(TempDir::with_prefix_in("spe-exec-", temporary_folder(program)?)?);
            fs::create_dir_all(root.path().join("proc"))?;
            let platform = interface.mount_point().map_or(cpu_info::CELL, |_| cpu_info::PS3);
            fs::write(root.path().join("proc/cpuinfo"), cpu_info::text(platform))?;
            interface.mount_point().map(|mount_point| root.add_spufs(mount_point, spes)).transpose()?;
            libraries.map(|libraries| root.link_libraries(&libraries, program.abi)).transpose()?;
            Ok(root)
        };
        create().map_err(cannot("make a temporary folder"))
    }

    pub(super) fn path(&self) -> PathBuf {
        self.0.path().join(ROOT)
    }

    fn link_libraries(&self, libraries: &Path, abi: Abi) -> io::Result<()> {
        let libraries = std::path::absolute(libraries)?;
        // Debian's dynamic linker searches `lib` for both widths, and Fedora's `lib64` for 64 bits.
        let searched: &[_] = if abi == Abi::PowerPc32 { &["lib"] } else { &["lib", "lib64"] };
        for folder in ["lib", "lib32", "lib64", "usr", "opt"] {
            let (installed, own) = (libraries.join(folder), self.path().join(folder));
            if !searched.contains(&folder) {
                symlink(installed, own)?;
                continue;
            }
            fs::create_dir(&own)?;
            for entry in fs::read_dir(&installed).into_iter().flatten().flatten() {
                symlink(entry.path(), own.join(entry.file_name()))?;
            }
            for (name, bytes) in sdk_libraries(abi) {
                if !own.join(name).is_symlink() && !libraries.join("usr").join(folder).join(name).exists() {
                    fs::write(own.join(name), bytes)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the mount point, its line in `/proc/mounts`, and the processors' entries in sysfs.
    fn add_spufs(&self, mount_point: &Path, spes: NonZeroU32) -> io::Result<()> {
        let (root, devices) = (self.path(), self.path().join("sys/devices/system"));
        fs::create_dir_all(root.join(mount_point.strip_prefix("/").unwrap_or(mount_point)))?;
        let line = format!("spufs {} spufs rw,relatime,mode=1777 0 0\n", mount_point.display());
        fs::write(root.join("proc/mounts"), [fs::read("/proc/mounts")?, line.into()].concat())?;
        for (kind, count) in [("cpu", 2), ("spu", spes.get())] {
            let entries = (0..count).map(|number| format!("{kind}{number}")).chain(["power".into()]);
            entries.into_iter().try_for_each(|entry| fs::create_dir_all(devices.join(kind).join(entry)))?;
            fs::write(devices.join(kind).join("uevent"), "")?;
        }
        Ok(())
    }
}

/// Under QEMU, a 32-bit `readdir` overflows on the positions that ext4 gives, and not on those of tmpfs. The
/// preloaded library corrects that, but a static program has none.
fn temporary_folder(program: &Program) -> io::Result<PathBuf> {
    const TMPFS: &str = "/dev/shm";
    let needs_tmpfs = program.abi == Abi::PowerPc32 && matches!(program.linking, Linking::Static(_));
    let has_tmpfs = rustix::fs::access(TMPFS, rustix::fs::Access::WRITE_OK).is_ok();
    if needs_tmpfs && has_tmpfs { Ok(TMPFS.into()) } else { std::path::absolute(env::temp_dir()) }
}

/// Our versions of the Cell SDK's shared libraries, for a program that finds no others.
fn sdk_libraries(abi: Abi) -> [(&'static str, &'static [u8]); 2] {
    let [misc, sync]: [&[u8]; 2] = if abi == Abi::PowerPc32 {
        [include_bytes!("../../guest/libmisc-powerpc.so"), include_bytes!("../../guest/libsync-powerpc.so")]
    } else {
        [
            include_bytes!("../../guest/libmisc-powerpc64.so"),
            include_bytes!("../../guest/libsync-powerpc64.so"),
        ]
    };
    [("libmisc.so", misc), ("libsync.so", sync)]
}

fn find_libraries(
    abi: Abi,
    interpreter: &str,
    needed: &[String],
    sysroot: Option<&Path>,
) -> Result<PathBuf, ExecError> {
    let (triple, debian) =
        if abi == Abi::PowerPc32 { ("powerpc", "powerpc") } else { ("powerpc64", "ppc64") };
    let missing = |file: &str, folder: &Path, package: &str| ExecError::Missing {
        what: format!("the program needs the PowerPC {file}, which is not in {}", folder.display()),
        cure: format!("apt-get install {package}-{debian}-cross, or name another folder with --sysroot"),
    };
    let cross = PathBuf::from(format!("/usr/{triple}-linux-gnu"));
    let chosen = sysroot.map(PathBuf::from).or_else(|| env::var_os("QEMU_LD_PREFIX").map(PathBuf::from));
    let candidates = chosen.map_or_else(|| vec![cross.clone(), "/".into()], |chosen| vec![chosen]);
    let found = candidates.iter().find(|folder| folder.join(interpreter.trim_start_matches('/')).is_file());
    let found = found.ok_or_else(|| missing(interpreter, &candidates[0], "libc6"))?;
    for (name, package) in
        PACKAGES.into_iter().filter(|(name, _)| needed.iter().any(|library| library == name))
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
