//! Effective addresses. Only a context hands one out, and it then keeps the memory alive.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Context, Core};
use crate::backend::{Device, Memory, Register};
use crate::buffer::Region;
use crate::{Buffer, Ea, Error, Place, Plain, Result, Signal, lock};

/// The memory that one SPE may reach. It holds peers' devices rather than their contexts, so a ring of peers
/// is no reference cycle.
#[derive(Default)]
pub(super) struct SharedMemory {
    buffers: HashMap<Ea, Arc<dyn Memory>>,
    peers: HashMap<u32, Arc<dyn Device>>,
}

impl Core {
    pub(super) fn keep_alive(&self, region: &Region) -> Result<Ea> {
        self.machine.check_owns(&region.machine, "buffer")?;
        lock(&self.shared).buffers.insert(region.memory.ea(), region.memory.clone());
        Ok(region.give_to(Some(self.device.id())))
    }
}

impl Context {
    /// Gives `buffer` to this SPE, and returns the address to tell its program. The context keeps the memory
    /// alive from now on. A buffer has the same address for every context.
    pub fn share<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Ea> {
        self.core.keep_alive(&buffer.region)
    }

    /// Stops keeping alive the memory that `buffer` is part of, for a context that outlasts many buffers.
    ///
    /// The program must have finished with it. Once it is freed, DMA to it is a fault on the simulator, and
    /// breaks the promise made to [`Machine::hardware`](crate::Machine::hardware).
    pub fn unshare<T: Plain>(&self, buffer: &Buffer<T>) -> Result<()> {
        self.machine().check_owns(&buffer.region.machine, "buffer")?;
        lock(&self.core.shared).buffers.remove(&buffer.region.memory.ea());
        Ok(())
    }

    /// Lets this SPE reach `other` by DMA. The addresses stay valid as long as this context lives.
    pub fn connect<'a>(&self, other: &'a Context) -> Result<Peer<'a>> {
        self.machine().check_owns(other.machine(), "context")?;
        lock(&self.core.shared).peers.insert(other.id(), other.core.device.clone());
        Ok(Peer(other))
    }
}

/// The addresses at which one SPE reaches another. [`Context::connect`] gives them.
#[derive(Clone, Copy, Debug)]
pub struct Peer<'a>(&'a Context);

impl Peer<'_> {
    /// A place in its local store.
    pub fn local_store<'p>(self, place: impl Into<Place<'p>>) -> Result<Ea> {
        let address = place.into().resolve(0, || self.0.core.program())?;
        Ok(self.0.core.device.ls_ea().offset(address.into()))
    }

    /// One of its signals, for `mfc_sndsig` from a local-store address that ends in 0xC.
    /// It must have [mapped registers](crate::ContextBuilder::map_registers).
    pub fn signal(self, signal: Signal) -> Result<Ea> {
        self.register(Register::Signal(signal))
    }

    /// Its inbound mailbox, for a 4-byte `mfc_put` from a local-store address that ends in 0xC.
    /// It must have [mapped registers](crate::ContextBuilder::map_registers).
    pub fn inbound(self) -> Result<Ea> {
        self.register(Register::Inbound)
    }

    fn register(self, register: Register) -> Result<Ea> {
        if !self.0.core.maps_registers {
            return Err(Error::Invalid(format!(
                "the registers of SPE {} have no address\n  help: create its context with `map_registers`",
                self.0.id()
            )));
        }
        self.0.core.device.register_ea(register)
    }
}
