//! The libspe2 back end. All of this crate's `unsafe` code is in this folder.

mod device;
mod interruption;
mod memory;
mod outcome;
mod watch;

use std::any::Any;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use libspe2_sys::{Libspe2, SPE_COUNT_USABLE_SPES, spe_gang_context_ptr_t};

use self::device::HardwareSpe;
use self::memory::{Images, LowMemory};
use crate::backend::{Backend, Device, Memory, Settings, WakeOn};
use crate::{Error, Machine, Result, lock};

/// The environment variable that selects a library other than the system's libspe2.
const LIBRARY_VARIABLE: &str = "PPU_HOST_LIBSPE2";
/// The outbound mailbox raises no interrupt, so mailboxes are polled: busily for this long, and then at
/// intervals that grow to [`LONGEST_POLL`].
const BUSY_POLL: Duration = Duration::from_micros(100);
const LONGEST_POLL: Duration = Duration::from_millis(1);

impl Machine {
    /// This machine's own Cell, through libspe2. The variable `PPU_HOST_LIBSPE2` may name the library's file.
    ///
    /// On any other machine it fails with [`Error::Unavailable`], which says what is missing. It never falls
    /// back to the simulator. To cancel runs it takes one real-time signal that has no handler yet.
    ///
    /// # Safety
    ///
    /// A real SPE can write anywhere in this process, and libspe2 serves its library calls with the process's
    /// own files and memory. So the caller promises that every program run on this machine:
    ///
    /// - reaches, by DMA or through a library call, only memory that is [shared](crate::Context::share) with
    ///   its context, [peers](crate::Context::connect) of it, and what it has allocated itself;
    /// - closes no file descriptor that it did not open.
    ///
    /// The library must be a real libspe2, or behave as one.
    pub unsafe fn hardware() -> Result<Machine> {
        let name = env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty());
        // SAFETY: the caller guarantees that the library is a libspe2.
        let library = unsafe { libspe2_sys::open_at(name.unwrap_or(libspe2_sys::SONAME.into())) };
        let library = Arc::new(library.map_err(|missing| Error::Unavailable(missing.to_string()))?);
        let cell = HardwareBackend {
            library,
            images: Arc::default(),
            next_id: 0.into(),
            changes: Mutex::new(0),
            changed: Condvar::new(),
        };
        Ok(Machine::new(Arc::new(cell)))
    }
}

struct HardwareBackend {
    library: Arc<Libspe2>,
    images: Arc<Images>,
    next_id: AtomicU32,
    /// Counts notifications.
    changes: Mutex<u64>,
    changed: Condvar,
}

/// Turns the -1 of a failed call into an error. Call it straight after that call, before `errno` changes.
fn checked(result: i32, action: &'static str) -> Result<usize> {
    usize::try_from(result).map_err(|_| last_error(action))
}

fn last_error(action: &'static str) -> Error {
    Error::system(action)(io::Error::last_os_error())
}

struct HardwareGang {
    library: Arc<Libspe2>,
    raw: spe_gang_context_ptr_t,
}

// SAFETY: libspe2 lets any thread use a gang.
unsafe impl Send for HardwareGang {}
// SAFETY: as above.
unsafe impl Sync for HardwareGang {}

impl Drop for HardwareGang {
    fn drop(&mut self) {
        // SAFETY: every member holds a reference to the gang, so none is left.
        unsafe { self.library.spe_gang_context_destroy(self.raw) };
    }
}

impl Backend for HardwareBackend {
    fn spe_count(&self) -> Result<usize> {
        // SAFETY: the call takes no pointers.
        checked(unsafe { self.library.spe_cpu_info_get(SPE_COUNT_USABLE_SPES as i32, -1) }, "count the SPEs")
    }

    fn allocate(&self, len: usize) -> io::Result<Arc<dyn Memory>> {
        Ok(Arc::new(LowMemory::new(len)?))
    }

    fn create_gang(&self) -> Result<Arc<dyn Any + Send + Sync>> {
        // SAFETY: the call takes no pointers.
        let raw = unsafe { self.library.spe_gang_context_create(0) };
        if raw.is_null() {
            return Err(last_error("create a gang"));
        }
        Ok(Arc::new(HardwareGang { library: self.library.clone(), raw }))
    }

    fn create_device(&self, settings: &Settings<'_>) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(HardwareSpe::new(self, settings)?))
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
