//! Contexts that libspe2 makes, loads and runs.
//!
//! IBM's library maps local store and registers above 4 GiB, and with mapped registers its mailbox functions can
//! hang. So the rest of a context is reached through its files, unless the library simulates and has none.

mod ports;

use std::any::Any;
use std::ffi::OsStr;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::{io, ptr};

use libspe2_sys::internal::{DirectoryOf, directory_function, spe_count};
use libspe2_sys::{
    Libspe2, SPE_AFFINITY_MEMORY, SPE_CFG_SIGNOTIFY1_OR, SPE_CFG_SIGNOTIFY2_OR, SPE_COUNT_USABLE_SPES,
    SPE_EVENTS_ENABLE, SPE_MAP_PS, SPE_NO_CALLBACKS, SPE_NOSCHED, SPE_RUNTIME_EXCEPTION, SPE_RUNTIME_FATAL,
    spe_context_ptr_t, spe_gang_context_ptr_t, spe_program_handle_t, spe_stop_info_t,
};

use self::ports::LibraryPorts;
use super::files::{self, Files};
use super::memory::LowMemory;
use super::native::{Gang, NativeContext, Provider, Spu, checked};
use super::outcome::Return;
use super::spufs::Spufs;
use crate::backend::{Memory, Settings};
use crate::{Error, Program, Result, SignalMode};

pub(super) struct Library {
    functions: Arc<Libspe2>,
    /// Absent if the library simulates.
    directory_of: Option<DirectoryOf>,
}

impl Library {
    /// # Safety
    /// The library is a libspe2.
    pub(super) unsafe fn open(name: &OsStr) -> Result<Library> {
        // SAFETY: the caller guarantees the library.
        let functions = unsafe { libspe2_sys::open_at(name) };
        let functions = functions.map_err(|missing| Error::Unavailable(missing.to_string()))?;
        Ok(Library { directory_of: directory_function(&functions), functions: Arc::new(functions) })
    }

    fn flags(&self, settings: &Settings<'_>) -> u32 {
        let chosen = [
            // Without this, a fault would be a fatal signal to the process.
            (true, SPE_EVENTS_ENABLE),
            (settings.signal_modes[0] == SignalMode::Or, SPE_CFG_SIGNOTIFY1_OR),
            (settings.signal_modes[1] == SignalMode::Or, SPE_CFG_SIGNOTIFY2_OR),
            (settings.map_registers && self.directory_of.is_none(), SPE_MAP_PS),
            (settings.pinned, SPE_NOSCHED),
            (settings.near_memory, SPE_AFFINITY_MEMORY),
        ];
        chosen.into_iter().filter(|&(wanted, _)| wanted).fold(0, |flags, (_, flag)| flags | flag)
    }
}

fn non_null<T>(pointer: *mut T) -> io::Result<*mut T> {
    if pointer.is_null() { Err(io::Error::last_os_error()) } else { Ok(pointer) }
}

impl Provider for Library {
    fn spe_count(&self) -> io::Result<usize> {
        if self.directory_of.is_some() {
            return spe_count();
        }
        // SAFETY: the call takes no pointers.
        checked(unsafe { self.functions.spe_cpu_info_get(SPE_COUNT_USABLE_SPES as i32, -1) })
    }

    fn create_gang(&self) -> io::Result<Gang> {
        // SAFETY: the call takes no pointers.
        let raw = non_null(unsafe { self.functions.spe_gang_context_create(0) })?;
        Ok(Arc::new(LibraryGang { functions: self.functions.clone(), raw }))
    }

    fn create_context(
        &self,
        settings: &Settings<'_>,
        neighbour: Option<&dyn Spu>,
    ) -> io::Result<NativeContext> {
        let gang = settings.gang.as_ref().and_then(|gang| gang.downcast_ref::<LibraryGang>());
        let (gang, flags) = (gang.map_or(ptr::null_mut(), |gang| gang.raw), self.flags(settings));
        let neighbour = neighbour.and_then(|spu| (spu as &dyn Any).downcast_ref::<Context>());
        if settings.has_affinity() && gang.is_null() {
            return Err(io::Error::from_raw_os_error(libc::ENOTSUP));
        }
        // SAFETY: the gang and the neighbour are null or alive.
        let raw = non_null(unsafe {
            if settings.has_affinity() {
                let neighbour = neighbour.map_or(ptr::null_mut(), |neighbour| neighbour.raw);
                self.functions.spe_context_create_affinity(flags, neighbour, gang)
            } else {
                self.functions.spe_context_create(flags, gang)
            }
        })?;
        let spu = Arc::new(Context { functions: self.functions.clone(), raw });
        let Some(directory_of) = self.directory_of else {
            return Ok(NativeContext { ports: Arc::new(LibraryPorts::new(spu.clone())?), spu });
        };
        // SAFETY: the context is alive, and keeps its descriptor open.
        let directory = unsafe { BorrowedFd::borrow_raw(directory_of(raw)) };
        // Before 2.2.80-132 the library ignores `SPE_NOSCHED`. Only a pinned context lacks this file.
        if settings.pinned && files::open(directory, c"regs", libc::O_RDONLY).is_ok() {
            return Spufs::find()?.create_context(settings, None);
        }
        files::close_on_exec(directory)?;
        Ok(NativeContext { ports: Arc::new(Files::open(directory, settings)?), spu })
    }
}

struct LibraryGang {
    functions: Arc<Libspe2>,
    raw: spe_gang_context_ptr_t,
}

// SAFETY: libspe2 lets any thread use a gang.
unsafe impl Send for LibraryGang {}
// SAFETY: as above.
unsafe impl Sync for LibraryGang {}

impl Drop for LibraryGang {
    fn drop(&mut self) {
        // SAFETY: every member holds a reference to the gang, so none is left.
        unsafe { self.functions.spe_gang_context_destroy(self.raw) };
    }
}

struct Context {
    functions: Arc<Libspe2>,
    raw: spe_context_ptr_t,
}

// SAFETY: libspe2 lets any thread use a context, and the device keeps loads and runs apart.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Spu for Context {
    fn load(&self, program: &Program, image: &LowMemory, _: &LowMemory) -> io::Result<()> {
        let mut toe = vec![[image.ea().get(), 0]; program.toe_entries()];
        let mut handle = spe_program_handle_t {
            handle_size: size_of::<spe_program_handle_t>() as u32,
            elf_image: image.at(0, 0).cast(),
            toe_shadow: if toe.is_empty() { ptr::null_mut() } else { toe.as_mut_ptr().cast() },
        };
        // SAFETY: `Program` has checked that its segments lie within the file and within local store.
        checked(unsafe { self.functions.spe_program_load(self.raw, &mut handle) }).map(drop)
    }

    fn run(&self, pc: &mut u32) -> Return {
        let (mut info, none) = (spe_stop_info_t::default(), ptr::null_mut());
        // SAFETY: the pointers outlive the call, and the caller of `Machine::hardware` guarantees the program's
        // behaviour.
        unsafe { self.functions.spe_context_run(self.raw, pc, SPE_NO_CALLBACKS, none, none, &mut info) };
        let errno = io::Error::last_os_error();
        // Up to 2.2.80-121 the library writes each record to a pipe, and would block once that is full.
        // SAFETY: the record is written to a temporary.
        unsafe { self.functions.spe_stop_info_read(self.raw, &mut spe_stop_info_t::default()) };

        // SAFETY: the record starts zeroed, and every reason's result is an `int`.
        match (info.stop_reason, unsafe { info.result.spe_exit_code }) {
            (0, _) => Return::failed(errno),
            (SPE_RUNTIME_FATAL, errno @ 1..) => Return::failed(io::Error::from_raw_os_error(errno)),
            (SPE_RUNTIME_FATAL, _) => Return::stopped(0, 0),
            // This is how 2.1 reports `EINTR`.
            (SPE_RUNTIME_EXCEPTION, 0) => Return::Interrupted,
            (SPE_RUNTIME_EXCEPTION, events) => Return::stopped(0, events as u32),
            _ => Return::stopped(info.spu_status as u32, 0),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: no run or event handler is using the context, since each holds a reference to `self`.
        unsafe { self.functions.spe_context_destroy(self.raw) };
    }
}
