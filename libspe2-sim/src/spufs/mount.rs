//! The mount's tree of gangs and contexts: `spu_create`, opening a context's files, and closing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard};

use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::Errno;

use super::context::Context;
use super::descriptor::{Descriptor, Inode, Opened, marked_pipe};
use super::files::{FileKind, OpenFile};
use super::{NOT_SPUFS, Spufs, errno};
use crate::kernel::{FaultDelivery, Scheduling, Settings};
use crate::{Result, lock};

/// The flags of `spu_create`.
const EVENTS: u32 = 1;
const GANG: u32 = 2;
const NO_SCHEDULING: u32 = 4;
const ISOLATE: u32 = 8;

/// A gang or a context.
struct Directory {
    /// Relative to the mount point. It is `None` once the directory has lost its files.
    path: Option<PathBuf>,
    context: Option<Arc<Context>>,
    /// The read end of the pipe that is the program's descriptor. It hangs up when the program closes that.
    _pipe: File,
}

#[derive(Default)]
pub(super) struct Mount {
    /// By the inodes of their pipes.
    directories: HashMap<Inode, Directory>,
    /// What each pipe of a file stands for.
    files: HashMap<Inode, (Arc<Context>, FileKind)>,
}

impl Mount {
    fn at(&self, path: &Path) -> Option<&Directory> {
        self.directories.values().find(|directory| directory.path.as_deref() == Some(path))
    }

    fn remove(&mut self, inode: Inode) {
        let Some(Directory { path, context: Some(context), .. }) = self.directories.remove(&inode) else {
            return;
        };
        self.files.retain(|_, (owner, _)| !Arc::ptr_eq(owner, &context));
        context.core.wakeups.notify_all();
        // Recent kernels drop one reference too many to a gang when a member is closed, and so remove all its files.
        if let Some(gang) = path.as_deref().and_then(Path::parent).filter(|gang| !gang.as_os_str().is_empty())
        {
            for directory in self.directories.values_mut() {
                directory.path.take_if(|path| path.starts_with(gang));
            }
        }
    }
}

impl Spufs {
    /// Locks the mount, after removing what the program has closed.
    fn current_mount(&self) -> MutexGuard<'_, Mount> {
        let (mut mount, mut closed) = (lock(&self.mount), Vec::with_capacity(16));
        let at_once = Some(&Timespec::default());
        while epoll::wait(&self.closures, rustix::buffer::spare_capacity(&mut closed), at_once).unwrap_or(0)
            != 0
        {
            closed.drain(..).for_each(|event| mount.remove(event.data.u64()));
        }
        mount
    }

    /// The body of a thread that frees each context, and so its SPE, as soon as the program closes it.
    pub(super) fn watch_closures(&self) {
        loop {
            let _ = poll(&mut [PollFd::new(&self.closures, PollFlags::IN)], None);
            drop(self.current_mount());
        }
    }

    pub(super) fn contexts(&self) -> Vec<Arc<Context>> {
        lock(&self.mount).directories.values().filter_map(|directory| directory.context.clone()).collect()
    }

    fn load_path(&self, address: u64) -> Result<PathBuf> {
        Ok(OsStr::from_bytes(&self.kernel.process.load_string(address)?).into())
    }

    /// `spu_create`. `install` gives the program its descriptor.
    pub(super) fn create(
        &'static self,
        path: u64,
        flags: u32,
        install: impl FnOnce(Opened) -> Result<u64>,
    ) -> Result<u64> {
        let path = self.load_path(path)?;
        let Some(path) = path.strip_prefix(&self.mount_point).ok().filter(|path| path.file_name().is_some())
        else {
            return Err(if path.parent().is_some_and(Path::is_dir) { Errno::INVAL } else { Errno::NOENT });
        };
        let mut mount = self.current_mount();
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let parent = parent.map(|parent| mount.at(parent).ok_or(Errno::NOENT)).transpose()?;
        if mount.at(path).is_some() {
            return Err(Errno::EXIST);
        }
        let context = match parent {
            None if flags == GANG => None,
            Some(Directory { context: Some(_), .. }) => return Err(Errno::INVAL),
            _ => Some(Context::new(self, settings(flags)?)?),
        };
        let (reader, writer, inode) = marked_pipe().map_err(errno)?;
        epoll::add(&self.closures, &reader, epoll::EventData::new_u64(inode), epoll::EventFlags::HUP)?;
        mount.directories.insert(inode, Directory { path: Some(path.into()), context, _pipe: reader });
        drop(mount);
        install(Opened::new(Arc::new(writer), libc::O_WRONLY as u32))
    }

    /// `openat`.
    pub(crate) fn open(&self, thread_id: i32, directory: i32, path: u64, flags: u32) -> Result<Opened> {
        let path = self.load_path(path).map_err(|_| NOT_SPUFS)?;
        let (mut mount, path) = if path.is_absolute() {
            let path = path.strip_prefix(&self.mount_point).map_err(|_| NOT_SPUFS)?;
            (self.current_mount(), path.to_owned())
        } else {
            let inode = Descriptor::of(thread_id, directory)?.inode;
            let mount = self.current_mount();
            let base = mount.directories.get(&inode).ok_or(Errno::NOTDIR)?.path.as_ref();
            let path = base.ok_or(Errno::NOENT)?.join(path);
            (mount, path)
        };
        let name = path.file_name().ok_or(NOT_SPUFS)?;
        let context =
            path.parent().and_then(|parent| mount.at(parent)?.context.clone()).ok_or(Errno::NOENT)?;
        let kind = FileKind::named(name, context.core.settings.scheduling).ok_or(Errno::NOENT)?;
        let (file, pipe) = context.open(kind).map_err(errno)?;
        mount.files.extend(pipe.map(|inode| (inode, (context, kind))));
        Ok(Opened::new(file, flags))
    }

    /// The context whose descriptor `spu_create` has returned as `fd`.
    pub(super) fn find_context(&self, thread_id: i32, fd: i32) -> Result<Arc<Context>> {
        let is_open = || Path::new(&format!("/proc/{thread_id}/fd/{fd}")).is_symlink();
        let descriptor =
            Descriptor::of(thread_id, fd).map_err(|_| if is_open() { Errno::INVAL } else { Errno::BADF })?;
        let mount = lock(&self.mount);
        mount
            .directories
            .get(&descriptor.inode)
            .and_then(|directory| directory.context.clone())
            .ok_or(Errno::INVAL)
    }

    pub(super) fn find_file(&self, thread_id: i32, fd: i32) -> Result<OpenFile> {
        let descriptor = Descriptor::of(thread_id, fd)?;
        let mount = lock(&self.mount);
        match mount.files.get(&descriptor.inode).cloned() {
            Some((context, kind)) => Ok(OpenFile { context, kind, descriptor }),
            None if mount.directories.contains_key(&descriptor.inode) => Err(Errno::ISDIR),
            // Its context has been closed.
            None => Err(Errno::BADF),
        }
    }
}

/// A PS3 has no isolated mode and does not know where its SPEs lie, so it refuses the flags for those.
fn settings(flags: u32) -> Result<Settings> {
    match flags & !EVENTS {
        0 | NO_SCHEDULING => Ok(Settings {
            fault_delivery: if flags & EVENTS == 0 { FaultDelivery::Signal } else { FaultDelivery::Event },
            scheduling: if flags & NO_SCHEDULING == 0 { Scheduling::TimeSliced } else { Scheduling::Pinned },
        }),
        others if others == ISOLATE | NO_SCHEDULING => Err(Errno::NODEV),
        _ => Err(Errno::INVAL),
    }
}
