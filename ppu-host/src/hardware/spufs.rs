//! Contexts that are made and run by the kernel's two system calls, with no library.

use std::any::Any;
use std::ffi::{CString, c_long};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use libspe2_sys::internal::{explain_refusal, spe_count, spufs_mount};
use spe_abi::load::{self, Links};

use super::files::{self, Files};
use super::memory::LowMemory;
use super::native::{Gang, NativeContext, Provider, Spu, checked};
use super::outcome::Return;
use crate::backend::{Memory, Settings};
use crate::{Error, Program, Result, SignalMode};

/// The numbers of the system calls, which only PowerPC has.
const SPU_RUN: c_long = 278;
const SPU_CREATE: c_long = 279;
const HAS_SYSTEM_CALLS: bool = cfg!(any(target_arch = "powerpc", target_arch = "powerpc64"));

/// The flags of `spu_create`. Without the first, a fault would be a fatal signal to the process.
const EVENTS_ENABLED: u32 = 1;
const GANG: u32 = 2;
const NO_SCHEDULING: u32 = 4;
const NEXT_TO_NEIGHBOUR: u32 = 0x10;
const NEXT_TO_MEMORY: u32 = 0x20;

/// A context or a gang. Closing the descriptor removes it.
struct Directory {
    fd: OwnedFd,
    path: PathBuf,
}

impl Directory {
    fn create(parent: &Path, flags: u32, neighbour: Option<&Directory>) -> io::Result<Directory> {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        const MODE: c_long = 0o700;
        if !HAS_SYSTEM_CALLS {
            return Err(io::Error::from_raw_os_error(libc::ENOSYS));
        }
        let path =
            parent.join(format!("ppu-host-{}-{}", process::id(), CREATED.fetch_add(1, Ordering::Relaxed)));
        let name = CString::new(path.as_os_str().as_bytes())?;
        let neighbour = neighbour.map_or(-1, |neighbour| neighbour.fd.as_raw_fd());
        // SAFETY: the name is a C string, and the call takes no other pointer.
        let fd =
            unsafe { libc::syscall(SPU_CREATE, name.as_ptr(), flags as c_long, MODE, neighbour as c_long) };
        // SAFETY: the descriptor is new.
        let fd = unsafe { OwnedFd::from_raw_fd(checked(fd as i32)? as i32) };
        files::close_on_exec(fd.as_fd()).map(|()| Directory { fd, path })
    }
}

pub(super) struct Spufs {
    mount: PathBuf,
}

impl Spufs {
    /// Finds spufs, and tests it by creating one context.
    pub(super) fn open() -> Result<Spufs> {
        let tested = Spufs::find().and_then(|spufs| Directory::create(&spufs.mount, 0, None).map(|_| spufs));
        tested.map_err(|error| Error::Unavailable(explain_refusal(&error).to_string()))
    }

    pub(super) fn find() -> io::Result<Spufs> {
        Ok(Spufs { mount: spufs_mount().ok_or(io::ErrorKind::NotFound)? })
    }
}

impl Provider for Spufs {
    fn spe_count(&self) -> io::Result<usize> {
        spe_count()
    }

    fn create_gang(&self) -> io::Result<Gang> {
        Ok(Arc::new(Directory::create(&self.mount, GANG, None)?))
    }

    fn create_context(
        &self,
        settings: &Settings<'_>,
        neighbour: Option<&dyn Spu>,
    ) -> io::Result<NativeContext> {
        let gang = settings.gang.as_ref().and_then(|gang| gang.downcast_ref::<Directory>());
        let neighbour = neighbour.and_then(|spu| (spu as &dyn Any).downcast_ref::<Context>());
        let flag = |is_wanted, flag| if is_wanted { flag } else { 0 };
        let flags = EVENTS_ENABLED
            | flag(settings.pinned, NO_SCHEDULING)
            | flag(settings.neighbour.is_some(), NEXT_TO_NEIGHBOUR)
            | flag(settings.near_memory, NEXT_TO_MEMORY);
        let parent = gang.map_or(&self.mount, |gang| &gang.path);
        let directory = Directory::create(parent, flags, neighbour.map(|neighbour| &neighbour.directory))?;

        let fd = directory.fd.as_fd();
        for (mode, name) in settings.signal_modes.into_iter().zip([c"signal1_type", c"signal2_type"]) {
            if mode == SignalMode::Or {
                files::open(fd, name, libc::O_RDWR)?.write_all(b"1")?;
            }
        }
        let ports = Arc::new(Files::open(fd, settings)?);
        let object_id = files::open(fd, c"object-id", libc::O_RDWR).ok();
        Ok(NativeContext { ports, spu: Arc::new(Context { object_id, directory }) })
    }
}

struct Context {
    /// Tells debuggers and profilers where the program's file lies.
    object_id: Option<File>,
    directory: Directory,
}

impl Spu for Context {
    fn load(&self, program: &Program, image: &LowMemory, local_store: &LowMemory) -> io::Result<()> {
        let image_ea = spe_isa::Ea(image.ea().get());
        load::load(local_store, program.image(), &Links::default(), || Ok(image_ea))
            .map_err(io::Error::other)?;
        if let Some(mut file) = self.object_id.as_ref() {
            // The program runs without it.
            let _ = file.write_all(format!("{:#x}", image_ea.0).as_bytes());
        }
        Ok(())
    }

    fn run(&self, pc: &mut u32) -> Return {
        let (fd, mut events) = (self.directory.fd.as_raw_fd(), 0u32);
        // SAFETY: both pointers are to words, and the caller of `Machine::hardware` guarantees the program's
        // behaviour.
        let status = unsafe { libc::syscall(SPU_RUN, fd as c_long, &raw mut *pc, &raw mut events) };
        match checked(status as i32) {
            Ok(status) => Return::stopped(status as u32, events),
            Err(_) if events != 0 => Return::stopped(0, events),
            Err(error) => Return::failed(error),
        }
    }
}
