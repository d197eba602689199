//! Finds out why a process cannot use real SPEs, and what to do about each reason.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::machine::{cpuinfo, may_create_in, spufs_mounts};

/// One reason why no SPE can be used. `Display` states the problem, and [`cure`](Self::cure) says what to
/// do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// The processor is something else.
    #[error("this machine has no Cell processor")]
    NoCell,
    /// The dynamic linker cannot load the library.
    #[error("libspe2 cannot be loaded: {reason}")]
    #[non_exhaustive]
    NoLibrary {
        /// What the dynamic linker said.
        reason: String,
    },
    /// The library lacks one of the functions.
    #[error("the library is not a complete libspe2: {reason}")]
    #[non_exhaustive]
    MissingFunction {
        /// What the dynamic linker said.
        reason: String,
    },
    /// The file system through which Linux offers SPEs is mounted nowhere.
    #[error("spufs is not mounted")]
    SpufsNotMounted,
    /// It is mounted, but not where libspe2 looks.
    #[error("libspe2 looks for spufs on /spu, but it is mounted on {}", mount.display())]
    #[non_exhaustive]
    SpufsElsewhere {
        /// Where it is.
        mount: PathBuf,
    },
    /// spufs is mounted, and this user cannot create contexts in it.
    #[error("access denied: this user may not write to spufs")]
    AccessDenied,
    /// Nothing is missing, but a context still cannot be created.
    #[error("a context cannot be created: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The `errno` of the failure, in words.
        reason: String,
    },
}

impl Obstacle {
    /// What to do about it, in one line.
    pub fn cure(&self) -> &'static str {
        match self {
            Obstacle::NoCell => "use the simulator here, or run on a PS3 or a Cell blade under Linux",
            Obstacle::NoLibrary { .. } => {
                "install libspe2 at this program's width (32 or 64 bits), or name its folder in \
                 LD_LIBRARY_PATH; `spe sdk DIR` provides one that simulates"
            }
            Obstacle::MissingFunction { .. } => "install libspe2 2.1 or later",
            Obstacle::SpufsNotMounted => {
                "on a Cell, as root: `modprobe spufs; mkdir -p /spu; mount -t spufs -o mode=1777 spufs /spu` \
                 (the kernel needs CONFIG_SPU_FS)"
            }
            Obstacle::SpufsElsewhere { .. } => {
                "as root: `mkdir -p /spu; mount -t spufs -o mode=1777 spufs /spu`"
            }
            Obstacle::AccessDenied => {
                "join the group that owns its mount point, or as root: `chmod 1777` that folder"
            }
            Obstacle::Refused { .. } => {
                "look at `dmesg`, and at the limits on open files and memory in `ulimit -a`"
            }
        }
    }
}

/// Why no SPE can be used. It displays as every obstacle with its cure.
#[derive(Clone, PartialEq, Eq)]
pub struct Unavailable {
    pub(crate) obstacles: Vec<Obstacle>,
}

impl Unavailable {
    /// What is wrong: at least one thing, the most basic first.
    pub fn obstacles(&self) -> &[Obstacle] {
        &self.obstacles
    }

    /// Explains a failure of `spe_context_create`, whose own `errno` is nearly always `EFAULT`.
    pub(crate) fn after_refusal(error: &io::Error) -> Unavailable {
        let mounts = spufs_mounts(Path::new("/"));
        let is_elsewhere = !mounts.iter().any(|mount| mount == Path::new("/spu"));
        match mounts.into_iter().next().filter(|_| is_elsewhere) {
            Some(mount) => {
                Unavailable { obstacles: [diagnose(), vec![Obstacle::SpufsElsewhere { mount }]].concat() }
            }
            None => explain_refusal(error),
        }
    }
}

/// Explains why creating a context failed with `error`.
pub fn explain_refusal(error: &io::Error) -> Unavailable {
    let mut obstacles = diagnose();
    if obstacles.is_empty() {
        obstacles.push(Obstacle::Refused { reason: error.to_string() });
    }
    Unavailable { obstacles }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no SPE can be reached")?;
        self.obstacles
            .iter()
            .try_for_each(|obstacle| write!(f, "\nnote: {obstacle}\nhelp: {}", obstacle.cure()))
    }
}

/// The same text as `Display`, because this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Unavailable {}

/// Lists what the processor and the kernel lack. The list is empty on a Cell that is ready. It loads no
/// library.
pub fn diagnose() -> Vec<Obstacle> {
    diagnose_under(Path::new("/"), may_create_in)
}

fn diagnose_under(root: &Path, may_create_in: impl Fn(&Path) -> bool) -> Vec<Obstacle> {
    let mut obstacles = Vec::new();
    // A PowerXCell 8i gives the same name.
    if !cpuinfo(root).contains("Cell Broadband Engine") {
        obstacles.push(Obstacle::NoCell);
    }
    let mounts = spufs_mounts(root);
    if mounts.is_empty() {
        obstacles.push(Obstacle::SpufsNotMounted);
    } else if !mounts.iter().any(|mount| may_create_in(mount)) {
        obstacles.push(Obstacle::AccessDenied);
    }
    obstacles
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::{Obstacle, diagnose_under, may_create_in};

    const CELL: &str = "processor\t: 0\ncpu\t\t: Cell Broadband Engine, altivec supported\n";
    const SPUFS: &str = "proc /proc proc rw 0 0\nspufs /spu spufs rw,relatime 0 0\n";

    fn machine(cpuinfo: &str, mounts: &str, may_write: fn(&Path) -> bool) -> Vec<Obstacle> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("proc")).unwrap();
        fs::write(root.path().join("proc/cpuinfo"), cpuinfo).unwrap();
        fs::write(root.path().join("proc/mounts"), mounts).unwrap();
        diagnose_under(root.path(), may_write)
    }

    #[test]
    fn a_ready_cell_lacks_nothing() {
        assert_eq!(machine(CELL, SPUFS, |_| true), []);
    }

    #[test]
    fn another_processor_lacks_the_cell_and_spufs() {
        assert_eq!(machine("cpu\t: POWER7\n", "", |_| true), [Obstacle::NoCell, Obstacle::SpufsNotMounted]);
    }

    #[test]
    fn spufs_is_known_by_its_type_on_any_mount_point() {
        assert_eq!(machine(CELL, "spufs /spu tmpfs rw 0 0\n", |_| true), [Obstacle::SpufsNotMounted]);
        let mounts = "none /dev/spu spufs rw 0 0\nnone /my\\040spu spufs rw 0 0\n";
        assert_eq!(machine(CELL, mounts, |mount| mount == Path::new("/my spu")), []);
    }

    #[test]
    fn the_mount_that_is_advised_lets_any_user_create_contexts() {
        assert!(Obstacle::SpufsNotMounted.cure().contains("-o mode=1777"));
    }

    #[test]
    fn a_mount_that_cannot_be_written_is_access_denied() {
        assert_eq!(machine(CELL, SPUFS, |_| false), [Obstacle::AccessDenied]);
    }

    #[test]
    fn contexts_can_be_created_only_in_a_folder_that_exists() {
        let folder = tempfile::tempdir().unwrap();
        assert!(may_create_in(folder.path()));
        assert!(!may_create_in(&folder.path().join("absent")));
    }
}
