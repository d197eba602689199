//! The back end for a real Cell. It is written once, over the two ways in which contexts are made and run:
//! `libspe2.rs` and `spufs.rs`.

mod breakpoint;
mod calls;
mod device;
mod files;
mod heap;
mod interruption;
mod libspe2;
mod mappings;
mod memory;
mod native;
mod outcome;
mod spufs;
mod watch;

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use self::calls::CallServer;
use self::device::{HardwareSpe, Shared};
use self::libspe2::Library;
use self::memory::{Images, LowMemory};
use self::native::{Gang, Provider};
use self::spufs::Spufs;
use self::watch::{BUSY_POLL, LONGEST_POLL};
use crate::backend::{Backend, Device, Memory, Settings, WakeOn};
use crate::pinning::SpePool;
use crate::{Error, Machine, Result, lock};

/// The environment variable that chooses the driver.
const DRIVER_VARIABLE: &str = "PPU_HOST_BACKEND";
/// The environment variable that selects a library other than the system's libspe2.
const LIBRARY_VARIABLE: &str = "PPU_HOST_LIBSPE2";

/// The way in which [`Machine::hardware_with`] reaches the SPEs. Programs behave alike with either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// IBM's library, version 2.1 or later, which the PS3's `gdb` can follow into an SPE. The variable
    /// `PPU_HOST_LIBSPE2` may name its file. A static program cannot load it.
    Libspe2,
    /// The kernel's own interface, on any mount point. It needs no library.
    Spufs,
}

impl Machine {
    /// This machine's own Cell: through libspe2 where that loads and works, and otherwise directly through spufs.
    ///
    /// The variable `PPU_HOST_BACKEND` may demand a [`Driver`]: `libspe2` or `spufs`. Failing that, naming a
    /// library in `PPU_HOST_LIBSPE2` demands libspe2.
    ///
    /// On any other machine it fails with [`Error::Unavailable`], which says what is missing. It never falls
    /// back to the simulator. To cancel runs it takes one real-time signal that has no handler yet. It also
    /// handles the `SIGTRAP` of an SPU's breakpoint, and passes any other on.
    ///
    /// # Safety
    ///
    /// A real SPE can write anywhere in this process, and its library calls are served with the process's own
    /// files and memory. So the caller promises that every program run on this machine:
    ///
    /// - reaches, by DMA or through a library call, only memory that is [shared](crate::Context::share) with
    ///   its context, [peers](crate::Context::connect) of it, and what it has allocated itself;
    /// - closes no file descriptor that it did not open.
    ///
    /// The library, if one is used, must be a real libspe2 or behave as one.
    pub unsafe fn hardware() -> Result<Machine> {
        // SAFETY: the caller makes the same promises.
        let open = |driver| unsafe { Machine::hardware_with(driver) };
        match variable(DRIVER_VARIABLE) {
            Some(name) if name == "libspe2" => open(Driver::Libspe2),
            Some(name) if name == "spufs" => open(Driver::Spufs),
            Some(name) => Err(Error::Invalid(format!(
                "{DRIVER_VARIABLE} is {name:?}, which is no way to reach real SPEs\n  \
                 help: set it to `libspe2` or `spufs`, or leave it unset"
            ))),
            None if variable(LIBRARY_VARIABLE).is_some() => open(Driver::Libspe2),
            None => open(Driver::Libspe2).or_else(|_| open(Driver::Spufs)),
        }
    }

    /// [`hardware`](Self::hardware), through `driver` and no other.
    ///
    /// # Safety
    ///
    /// As for [`hardware`](Self::hardware).
    pub unsafe fn hardware_with(driver: Driver) -> Result<Machine> {
        let provider: Box<dyn Provider> = match driver {
            Driver::Libspe2 if cfg!(target_feature = "crt-static") => {
                return Err(Error::Unavailable(
                    "a static program cannot load libspe2\n  help: use spufs, or link dynamically".into(),
                ));
            }
            Driver::Libspe2 => {
                let name = variable(LIBRARY_VARIABLE).unwrap_or(libspe2_sys::SONAME.into());
                // SAFETY: the caller guarantees that the library is a libspe2.
                Box::new(unsafe { Library::open(&name) }?)
            }
            Driver::Spufs => Box::new(Spufs::open()?),
        };
        let shared = Shared {
            spes: SpePool::new(provider.spe_count().map_err(Error::system("count the SPEs"))?),
            images: Images::default(),
            // SAFETY: the caller guarantees what the programs do with descriptors.
            calls: unsafe { CallServer::new() },
        };
        Ok(Machine::new(Arc::new(HardwareBackend {
            provider,
            shared: Arc::new(shared),
            next_id: 0.into(),
            changes: Mutex::new(0),
            changed: Condvar::new(),
        })))
    }
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

struct HardwareBackend {
    provider: Box<dyn Provider>,
    shared: Arc<Shared>,
    next_id: AtomicU32,
    /// Counts notifications.
    changes: Mutex<u64>,
    changed: Condvar,
}

/// Explains why a context could not be created.
fn creation_error(cause: io::Error, settings: &Settings<'_>) -> Error {
    Error::Unavailable(String::from(match cause.raw_os_error() {
        Some(libc::EPERM) if settings.pinned => {
            "a pinned context needs CAP_SYS_NICE\n  help: run as root, or leave out `pinned`"
        }
        Some(libc::EINVAL | libc::ENOTSUP) if settings.has_affinity() => {
            "this machine does not know where its SPEs lie, as is so on a PS3\n  help: leave out `near` and `near_memory`"
        }
        _ => return Error::system("create a context")(cause),
    }))
}

impl Backend for HardwareBackend {
    fn spe_count(&self) -> Result<usize> {
        Ok(self.shared.spes.count)
    }

    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>> {
        Ok(Arc::new(LowMemory::new(len)?))
    }

    fn create_gang(&self) -> Result<Gang> {
        // A gang serves only affinity, which a PS3 lacks. It would also do harm: recent kernels remove a whole
        // gang when one member is closed.
        if libspe2_sys::internal::is_ps3() {
            return Ok(Arc::new(()));
        }
        self.provider.create_gang().map_err(Error::system("create a gang"))
    }

    fn create_device(&self, settings: &Settings<'_>) -> Result<Arc<dyn Device>> {
        let neighbour = settings.neighbour.and_then(|device| (device as &dyn Any).downcast_ref());
        let context = self.provider.create_context(settings, neighbour.map(HardwareSpe::spu));
        let context = context.map_err(|cause| creation_error(cause, settings))?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(HardwareSpe::new(id, context, self.shared.clone(), settings)?))
    }

    fn wait(
        &self,
        wake_on: WakeOn,
        deadline: Option<Instant>,
        ready: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let began = Instant::now();
        loop {
            let seen = *lock(&self.changes);
            if ready() {
                return Ok(());
            }
            let now = Instant::now();
            let mut sleep =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(now));
            if sleep.is_zero() {
                return Ok(());
            } else if wake_on == WakeOn::Mailbox && now - began < BUSY_POLL {
                thread::yield_now();
                continue;
            } else if wake_on == WakeOn::Mailbox {
                sleep = sleep.min(LONGEST_POLL).min((now - began) / 4);
            }
            let woken =
                self.changed.wait_timeout_while(lock(&self.changes), sleep, |changes| *changes == seen);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
        }
    }

    fn notify(&self) {
        *lock(&self.changes) += 1;
        self.changed.notify_all();
    }
}
