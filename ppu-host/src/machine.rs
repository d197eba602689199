//! A Cell, real or simulated.

use std::fmt;
use std::sync::Arc;

use crate::backend::Backend;
use crate::{Buffer, Context, ContextBuilder, Error, Gang, Plain, Program, Result};

/// A Cell processor: the source of contexts and buffers. Clones refer to the same one.
///
/// Code that takes a `&Machine` runs on either back end. [`Machine::hardware`] gives the real one, and a
/// `Simulator` dereferences to a simulated one.
#[derive(Clone)]
pub struct Machine {
    pub(crate) backend: Arc<dyn Backend>,
}

impl Machine {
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

    /// Fails unless `owner`, to which the `thing` belongs, is this machine.
    pub(crate) fn check_owns(&self, owner: &Machine, thing: &str) -> Result<()> {
        if Arc::ptr_eq(&self.backend, &owner.backend) {
            return Ok(());
        }
        Err(Error::Invalid(format!("the {thing} belongs to another machine")))
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}
