//! A Cell, real or simulated.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::backend::{Backend, WakeOn};
use crate::receipt::Recipient;
use crate::{Buffer, Context, ContextBuilder, Error, Gang, Plain, Program, Result};

/// A Cell processor: the source of contexts and buffers. Clones refer to the same one.
///
/// Code that takes a `&Machine` runs on any back end. [`Machine::hardware`] gives the real one, and a
/// `Simulator` dereferences to a simulated one.
#[derive(Clone)]
pub struct Machine {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) recipient: Arc<Recipient>,
}

impl Machine {
    pub(crate) fn new(backend: Arc<dyn Backend>) -> Machine {
        Machine { backend, recipient: Recipient::new() }
    }

    /// How many SPEs can run at once: 6 on a PS3. Any more contexts are time-sliced.
    pub fn spe_count(&self) -> Result<usize> {
        self.backend.spe_count()
    }

    /// A new context with the default settings and `program` loaded.
    pub fn load(&self, program: &Program) -> Result<Context> {
        self.context().load(program)
    }

    /// A builder for a context with other settings.
    pub fn context(&self) -> ContextBuilder<'_> {
        self.note_caller();
        ContextBuilder::new(self)
    }

    /// A new, empty gang.
    pub fn gang(&self) -> Result<Gang> {
        Gang::new(self)
    }

    /// A buffer of `len` zeroed elements.
    pub fn buffer<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len)
    }

    /// A buffer that holds a copy of `values`.
    pub fn buffer_from<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.buffer(values.len())?;
        buffer.write(0, values).map(|()| buffer)
    }

    /// Waits until `ready` gives a value, or until `deadline`. On a deadlock, `what` says what was awaited.
    pub(crate) fn wait_on<T>(
        &self,
        wake_on: WakeOn,
        deadline: Option<Instant>,
        what: impl FnOnce() -> String,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        let mut value = None;
        let waited = self.backend.wait(wake_on, deadline, &mut || {
            value = ready();
            value.is_some()
        });
        waited.map(|()| value).map_err(|error| error.awaiting(&what()))
    }

    /// Fails unless `owner`, to which the `thing` belongs, is this machine.
    pub(crate) fn check_owns(&self, owner: &Machine, thing: &str) -> Result<()> {
        self.note_caller();
        if self.is(owner) {
            return Ok(());
        }
        Err(Error::Invalid(format!("the {thing} belongs to another machine")))
    }
}

/// For `spe-rt` alone, whose threads and waits must count when the simulator looks for a deadlock.
#[doc(hidden)]
impl Machine {
    /// Waits until `ready` gives a value, or until `deadline`. It is asked again after each [`Self::notify`] and
    /// each [`Event`](crate::Event). On a deadlock, `what` says what was awaited.
    pub fn wait_until<T>(
        &self,
        deadline: Option<Instant>,
        what: impl FnOnce() -> String,
        ready: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        self.wait_on(WakeOn::Stop, deadline, what, ready)
    }

    /// Waits for a service thread that has been told to end. A deadlock fails that thread's own wait, and so
    /// frees this one.
    pub fn await_service(&self, mut has_ended: impl FnMut() -> bool) {
        while !has_ended() && self.backend.wait(WakeOn::Stop, None, &mut has_ended).is_err() {}
    }

    /// Makes every wait test its condition again.
    pub fn notify(&self) {
        self.backend.notify();
    }

    /// Records that the calling thread uses the machine, and so may end any wait.
    pub fn note_caller(&self) {
        self.backend.note_caller();
    }

    /// Records that the calling thread acts only while it has a guard of [`Self::begin_work`].
    pub fn note_service_thread(&self) {
        self.backend.note_service_thread();
    }

    /// Announces work for a service thread, before that is woken. It lasts until the guard is dropped.
    pub fn begin_work(&self) -> Box<dyn Any + Send + Sync> {
        self.backend.begin_work()
    }

    /// Whether `other` is a clone of this machine.
    pub fn is(&self, other: &Machine) -> bool {
        Arc::ptr_eq(&self.backend, &other.backend)
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}
