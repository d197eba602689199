//! Kernels: finding them in a program, checking a launch, and sharing it among SPEs.

pub(crate) mod args;
pub(crate) mod dispatcher;
mod fault;
pub(crate) mod launch;
pub(crate) mod range;
mod registry;

use std::fmt;
use std::sync::Arc;

use self::registry::Record;
use crate::{Error, Program, Result};

/// A `__kernel` function of a program. `Display` prints its signature.
///
/// It holds no arguments and belongs to no device, so any thread can [launch](crate::Queue::launch) it on any
/// queue. A device changes program only between kernels of different [`Program`]s, so make each of those once.
#[derive(Clone)]
pub struct Kernel {
    program: Program,
    record: Arc<Record>,
}

impl Kernel {
    /// The kernel of `program` that is called `name`.
    pub fn new(program: &Program, name: &str) -> Result<Kernel> {
        let kernels = Kernel::all(program)?;
        kernels.iter().find(|kernel| kernel.name() == name).cloned().ok_or_else(|| Error::UnknownKernel {
            name: name.into(),
            known: kernels.iter().map(|kernel| kernel.name().into()).collect(),
        })
    }

    /// All the kernels of `program`.
    pub fn all(program: &Program) -> Result<Vec<Kernel>> {
        let kernel = |record| Kernel { program: program.clone(), record: Arc::new(record) };
        Ok(registry::read(program)?.into_iter().map(kernel).collect())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.record.name
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.record.fmt(f)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({self})")
    }
}
