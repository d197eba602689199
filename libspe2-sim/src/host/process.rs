//! The host program's process: typed access to its memory, and the addresses of its functions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use super::abi::Abi;
use super::memory::Memory;
use crate::Result;

/// Linux's limit on a path, with its terminator.
pub(super) const PATH_MAX: usize = 4096;

/// The addresses of the front end's own functions in the program.
#[derive(Clone, Copy)]
pub(crate) struct Helpers {
    /// A `sigaction` that reports the program's own handlers, not the front end's.
    pub(crate) sigaction: u64,
    /// Sends the calling thread a signal, given its number, `si_code` and `si_addr`.
    pub(crate) raise: u64,
    /// Writes out the streams of a program that is about to end, and leaves them locked.
    pub(crate) flush: u64,
    /// The callback handlers for C99, POSIX and libea, which are registered from the start.
    pub(crate) default_handlers: [u64; 3],
}

pub(crate) struct Process {
    pub(crate) abi: Abi,
    pub(crate) memory: Arc<Memory>,
    pub(crate) helpers: Helpers,
    /// Caches the results of `dlsym`.
    pub(super) symbols: Mutex<HashMap<&'static str, u64>>,
}

impl Process {
    pub(crate) fn new(abi: Abi, memory: Memory, helpers: Helpers) -> Process {
        Process { abi, memory: Arc::new(memory), helpers, symbols: Mutex::default() }
    }

    /// Reads an unsigned integer of `size` bytes.
    pub(crate) fn load(&self, address: u64, size: usize) -> Result<u64> {
        let bytes = &mut [0; 8][..size];
        self.memory.read(address, bytes).map(|()| self.abi.decode(bytes))
    }

    pub(crate) fn store(&self, address: u64, size: usize, value: u64) -> Result<()> {
        let bytes = &mut [0; 8][..size];
        self.abi.encode(value, bytes);
        self.memory.write(address, bytes)
    }

    /// Reads member `index` of a structure whose members each take a word.
    pub(crate) fn load_member(&self, structure: u64, index: usize) -> Result<u64> {
        self.load(structure.wrapping_add((index * self.abi.word_size()) as u64), self.abi.word_size())
    }

    /// Reads a path or a name, without its terminator.
    pub(crate) fn load_string(&self, address: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            match self.load(address.wrapping_add(text.len() as u64), 1)? {
                0 => return Ok(text),
                byte => text.push(byte as u8),
            }
        }
        Err(Errno::NAMETOOLONG)
    }
}
