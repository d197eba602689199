//! Turns a program's paths into the host's, within the access that the program was given.
//!
//! Below a named directory, cap-std does all the resolving. What it finds is held open and named
//! through `/proc/self/fd`, so that nothing can be swapped for a symbolic link in the meantime.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::{self, Access, Mode, OFlags};
use rustix::io::Errno;

use super::{FileAccess, Result, errno, lock, process};

const PATH_MAX: usize = 4096;

pub(super) struct Namespace {
    access: Scope,
    /// Empty if it is the process's, so that relative paths stay as they are.
    working_directory: Mutex<PathBuf>,
    /// `None` until the program sets one; the process's applies meanwhile.
    umask: Mutex<Option<u32>>,
}

enum Scope {
    /// Everywhere, with the process's own working directory and file mode mask.
    Process,
    Everywhere,
    /// `names` are the directory's absolute paths: without symbolic links, and as it was given.
    Below {
        root: Dir,
        names: [PathBuf; 2],
    },
    Nowhere,
}

/// A path for the host's system calls, which is good while this value lives.
pub(super) struct Place {
    pub(super) path: PathBuf,
    _held: Option<OwnedFd>,
}

impl Namespace {
    pub(super) fn new(files: FileAccess) -> io::Result<Namespace> {
        let (access, start) = match files {
            FileAccess::Everywhere => (Scope::Everywhere, std::env::current_dir().unwrap_or_default()),
            FileAccess::Below(path) => {
                let root = Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
                let canonical = path.canonicalize()?;
                (Scope::Below { root, names: [canonical.clone(), std::path::absolute(path)?] }, canonical)
            }
            FileAccess::None => (Scope::Nowhere, PathBuf::new()),
        };
        Ok(Namespace { access, working_directory: start.into(), umask: Mutex::default() })
    }

    pub(super) fn of_process() -> Namespace {
        Namespace { access: Scope::Process, working_directory: Mutex::default(), umask: Mutex::default() }
    }

    pub(super) fn is_the_process(&self) -> bool {
        matches!(self.access, Scope::Process)
    }

    pub(super) fn is_confined(&self) -> bool {
        !matches!(self.access, Scope::Process | Scope::Everywhere)
    }

    pub(super) fn replace_umask(&self, mask: u32) -> u32 {
        if self.is_the_process() {
            return process::replace_umask(mask);
        }
        lock(&self.umask).replace(mask & 0o777).or_else(process_umask).unwrap_or(0o022)
    }

    /// A confined program cannot make a file that runs with its owner's rights.
    pub(super) fn mode(&self, mode: u32) -> Mode {
        Mode::from_raw_mode(mode & if self.is_confined() { 0o777 } else { 0o7777 })
    }

    /// Has `make` create `path` with `mode`, less the program's `umask` rather than the process's.
    pub(super) fn create<T>(
        &self,
        path: &[u8],
        mode: u32,
        make: impl FnOnce(Mode) -> Result<T>,
    ) -> Result<T> {
        let Some(umask) = *lock(&self.umask) else { return make(self.mode(mode)) };
        let wanted = self.mode(mode & !umask);
        let status = || self.target(path).and_then(|place| Ok((fs::stat(&place.path)?, place)));
        let is_new = status().is_err();
        let made = make(wanted)?;
        if is_new && let Ok((status, place)) = status() {
            // Some file systems have no modes, which is no reason for the creation to fail.
            let _ = fs::chmod(&place.path, Mode::from_raw_mode(status.st_mode) | wanted);
        }
        Ok(made)
    }

    /// A confined program cannot leave a link that would lead a later reader out of the directory.
    pub(super) fn check_link_target(&self, target: &[u8]) -> Result<()> {
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if self.is_confined() && !as_path(target).components().all(descends) {
            Err(Errno::ACCESS)
        } else {
            Ok(())
        }
    }

    pub(super) fn working_directory(&self) -> Result<Vec<u8>> {
        let here = std::path::absolute(self.absolute(b".")?).map_err(errno)?;
        Ok(here.components().collect::<PathBuf>().into_os_string().into_vec())
    }

    /// Makes `directory` the working directory.
    pub(super) fn enter(&self, directory: &Path) -> Result<()> {
        if self.is_the_process() {
            return std::env::set_current_dir(directory).map_err(errno);
        }
        fs::access(directory.join("."), Access::EXEC_OK)?;
        *lock(&self.working_directory) = directory.canonicalize().map_err(errno)?;
        Ok(())
    }

    fn absolute(&self, path: &[u8]) -> Result<PathBuf> {
        match (&self.access, path.len()) {
            (Scope::Nowhere, _) => Err(Errno::ACCESS),
            (_, 0) => Err(Errno::NOENT),
            (_, PATH_MAX..) => Err(Errno::NAMETOOLONG),
            _ => Ok(lock(&self.working_directory).join(as_path(path))),
        }
    }

    pub(super) fn open(&self, path: &[u8], flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let file = self.open_absolute(&self.absolute(path)?, flags, mode)?;
        // `/proc/PID/mem` is the one file that would hand over the simulator's own memory.
        let in_proc = fs::fstatfs(&file).is_ok_and(|status| status.f_type == fs::PROC_SUPER_MAGIC);
        if in_proc && path_of(&file).read_link().map_err(errno)?.ends_with("mem") {
            return Err(Errno::ACCESS);
        }
        Ok(file)
    }

    fn open_absolute(&self, path: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
        let Scope::Below { root, names } = &self.access else {
            return fs::open(path, flags | OFlags::CLOEXEC, mode);
        };
        let relative = names.iter().find_map(|name| path.strip_prefix(name).ok()).ok_or(Errno::ACCESS)?;
        let access = flags & OFlags::ACCMODE;
        let mut options = OpenOptions::new();
        options.read(access != OFlags::WRONLY).write(access == OFlags::WRONLY || access == OFlags::RDWR);
        options.custom_flags(flags.bits() as i32).mode(mode.as_raw_mode());
        let mut relative = Path::new(".").join(relative);
        // Without `openat2`, cap-std follows a link to a directory only if more of the path comes after it.
        if flags & (OFlags::DIRECTORY | OFlags::NOFOLLOW) == OFlags::DIRECTORY {
            relative.push(".");
        }
        Ok(root.open_with(relative, &options).map_err(errno)?.into())
    }

    fn hold(&self, path: &Path) -> Result<Place> {
        let held = self.open_absolute(path, OFlags::PATH, Mode::empty())?;
        // Where the kernel has no `openat2`, `O_PATH` may stop at a link, which /proc would then expose.
        if fs::FileType::from_raw_mode(fs::fstat(&held)?.st_mode) == fs::FileType::Symlink {
            return Err(Errno::LOOP);
        }
        Ok(Place { path: path_of(&held), _held: Some(held) })
    }

    /// The file that `path` leads to, for a system call that follows symbolic links.
    pub(super) fn target(&self, path: &[u8]) -> Result<Place> {
        let path = self.absolute(path)?;
        if self.is_confined() { self.hold(&path) } else { Ok(Place { path, _held: None }) }
    }

    /// The directory entry that `path` names, for a system call that does not follow a link there.
    pub(super) fn entry(&self, path: &[u8]) -> Result<Place> {
        let path = self.absolute(path)?;
        let Scope::Below { names, .. } = &self.access else { return Ok(Place { path, _held: None }) };
        // `file_name` is never `..` and has no final slash, with which the kernel would follow a link.
        let (directory, name) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !names.contains(&path) => (parent, name),
            _ => (path.as_path(), OsStr::new(".")),
        };
        let mut place = self.hold(directory)?;
        place.path.push(name);
        Ok(place)
    }

    /// A new file with no name.
    pub(super) fn open_temporary(&self) -> Result<OwnedFd> {
        let file = match &self.access {
            Scope::Process | Scope::Everywhere => tempfile::tempfile(),
            Scope::Below { root, .. } => tempfile::tempfile_in(path_of(root)),
            Scope::Nowhere => return Err(Errno::ACCESS),
        };
        Ok(file.map_err(errno)?.into())
    }
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A path to the file that `fd` has open.
pub(super) fn path_of(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// The `umask` system call cannot read the mask without changing it under other threads.
fn process_umask() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u32::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:"))?.trim(), 8).ok()
}
