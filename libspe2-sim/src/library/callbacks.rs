//! The table of functions that serve `stop 0x21nn`.

use std::sync::Mutex;

use libspe2_sys::{SPE_CALLBACK_NEW, SPE_CALLBACK_UPDATE};
use rustix::io::Errno;
use spe_abi::calls::CallClass;

use crate::{Result, lock};

/// The classes that start with a handler.
const DEFAULT_CLASSES: [u8; 3] = [CallClass::C99 as u8, CallClass::Posix as u8, CallClass::Libea as u8];
/// Handlers below this number can be replaced, but not added or removed.
const RESERVED: u32 = 4;

pub(super) struct Callbacks {
    /// For each class, the address of its handler in the program, or 0.
    handlers: Mutex<[u64; 256]>,
    defaults: [u64; 3],
}

impl Callbacks {
    pub(super) fn new(defaults: [u64; 3]) -> Callbacks {
        let mut handlers = [0; 256];
        for (class, handler) in DEFAULT_CLASSES.into_iter().zip(defaults) {
            handlers[usize::from(class)] = handler;
        }
        Callbacks { handlers: Mutex::new(handlers), defaults }
    }

    pub(super) fn register(&self, handler: u64, class: u32, mode: u32) -> Result<u64> {
        let mut handlers = lock(&self.handlers);
        let slot = handlers.get_mut(class as usize).ok_or(Errno::INVAL)?;
        match mode {
            SPE_CALLBACK_NEW if class < RESERVED || *slot != 0 => Err(Errno::ACCESS),
            SPE_CALLBACK_UPDATE if *slot == 0 => Err(Errno::SRCH),
            SPE_CALLBACK_NEW | SPE_CALLBACK_UPDATE if handler != 0 => {
                *slot = handler;
                Ok(0)
            }
            _ => Err(Errno::INVAL),
        }
    }

    pub(super) fn deregister(&self, class: u32) -> Result<u64> {
        if class < RESERVED {
            return Err(Errno::ACCESS);
        }
        let handler = lock(&self.handlers).get_mut(class as usize).map(std::mem::take).ok_or(Errno::INVAL)?;
        if handler == 0 { Err(Errno::SRCH) } else { Ok(0) }
    }

    pub(super) fn query(&self, class: u32) -> Result<u64> {
        let handler = *lock(&self.handlers).get(class as usize).ok_or(Errno::INVAL)?;
        if handler == 0 { Err(Errno::SRCH) } else { Ok(handler) }
    }

    /// Whether `class` still has its default handler. The simulator then serves the call without calling the
    /// handler.
    pub(super) fn has_default(&self, class: u8) -> bool {
        let handler = lock(&self.handlers)[usize::from(class)];
        DEFAULT_CLASSES.into_iter().zip(self.defaults).any(|default| default == (class, handler))
    }
}
