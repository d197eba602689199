//! Calls the host program's C library, copying pointer arguments into the program's memory and back.

use rustix::io::Errno;

use super::abi::Abi;
use super::memory::{LOCAL_STORE, PROBLEM_STATE_SIZE};
use super::process::Process;
use super::thread::{Returned, Scratch, Thread};
use crate::{Result, lock};

/// An argument of a C function.
pub(crate) enum Arg<'a> {
    Word(u64),
    Int(i32),
    /// A pointer to a copy of these bytes, with a NUL after them.
    Bytes(&'a [u8]),
    /// A pointer to a copy of these bytes, which is copied back after the call.
    Buffer(&'a mut [u8]),
}

impl Arg<'_> {
    fn scratch_size(&self) -> usize {
        match self {
            Arg::Word(_) | Arg::Int(_) => 0,
            Arg::Bytes(bytes) => (bytes.len() + 1).next_multiple_of(16),
            Arg::Buffer(bytes) => bytes.len().max(1).next_multiple_of(16),
        }
    }
}

/// The program's C library, called on one of the program's threads.
#[derive(Clone, Copy)]
pub(crate) struct Libc<'a> {
    pub(crate) process: &'a Process,
    pub(crate) thread: &'a dyn Thread,
}

impl Libc<'_> {
    pub(crate) fn symbol(self, name: &'static str) -> Result<u64> {
        if let Some(&address) = lock(&self.process.symbols).get(name) {
            return Ok(address);
        }
        match self.thread.look_up(name) {
            0 | u64::MAX => Err(Errno::NOSYS),
            address => Ok(*lock(&self.process.symbols).entry(name).or_insert(address)),
        }
    }

    /// Calls a function that returns an `int`, which is -1 on failure.
    pub(crate) fn int(self, name: &'static str, arguments: &mut [Arg<'_>]) -> Result<u64> {
        let returned = self.call(name, arguments)?;
        if returned.value as i32 == -1 { Err(returned.error()) } else { Ok((returned.value as u32).into()) }
    }

    /// Calls a function that returns a `long`, or an address as `mmap` does.
    pub(crate) fn long(self, name: &'static str, arguments: &mut [Arg<'_>]) -> Result<u64> {
        let returned = self.call(name, arguments)?;
        let minus_one = u64::MAX >> (64 - 8 * self.process.abi.word_size());
        if returned.value & minus_one == minus_one { Err(returned.error()) } else { Ok(returned.value) }
    }

    /// Calls a function that returns a pointer, which is null on failure.
    pub(crate) fn pointer(self, name: &'static str, arguments: &mut [Arg<'_>]) -> Result<u64> {
        let returned = self.call(name, arguments)?;
        if matches!(returned.value, 0 | u64::MAX) { Err(returned.error()) } else { Ok(returned.value) }
    }

    pub(crate) fn free(self, address: u64) {
        let _ = self.call("free", &mut [Arg::Word(address)]);
    }

    pub(crate) fn call(self, name: &'static str, arguments: &mut [Arg<'_>]) -> Result<Returned> {
        self.call_at(self.symbol(name)?, arguments)
    }

    /// Calls the function at an address.
    pub(crate) fn call_at(self, function: u64, arguments: &mut [Arg<'_>]) -> Result<Returned> {
        let needed: usize = arguments.iter().map(Arg::scratch_size).sum();
        if needed == 0 {
            return self.call_with_scratch(function, arguments, 0);
        }
        let cache = self.thread.scratch();
        let mut scratch = cache.map(|cache| std::mem::take(&mut *lock(cache))).unwrap_or_default();
        if scratch.size < needed {
            self.free(scratch.address);
            let size = needed.next_power_of_two();
            scratch = Scratch { address: self.pointer("malloc", &mut [Arg::Word(size as u64)])?, size };
        }
        let returned = self.call_with_scratch(function, arguments, scratch.address);
        match cache {
            Some(cache) => *lock(cache) = scratch,
            None => self.free(scratch.address),
        }
        returned
    }

    /// Copies the pointer arguments to the scratch block at `next`, and makes the call.
    fn call_with_scratch(self, function: u64, arguments: &mut [Arg<'_>], mut next: u64) -> Result<Returned> {
        let memory = &self.process.memory;
        let mut words = [0; 7];
        for (word, argument) in words.iter_mut().zip(&*arguments) {
            *word = match argument {
                Arg::Word(word) => *word,
                Arg::Int(int) => *int as u64,
                Arg::Bytes(bytes) => {
                    memory.write(next + bytes.len() as u64, &[0])?;
                    memory.write(next, bytes).map(|()| next)?
                }
                Arg::Buffer(bytes) => memory.write(next, bytes).map(|()| next)?,
            };
            next += argument.scratch_size() as u64;
        }
        let returned = self.thread.invoke(function, &words);
        for (word, argument) in words.into_iter().zip(arguments) {
            if let Arg::Buffer(bytes) = argument {
                memory.read(word, bytes)?;
            }
        }
        Ok(returned)
    }

    /// A private mapping of `fd`, or of zeroes for -1. It lies below 4 GiB if there is room there.
    pub(crate) fn map_low(self, len: u64, protection: i32, fd: i32) -> Result<u64> {
        let flags = libc::MAP_PRIVATE | if fd < 0 { libc::MAP_ANONYMOUS } else { 0 };
        self.mmap_low(len, protection, flags, fd, 0)
    }

    pub(super) fn mmap_low(self, len: u64, protection: i32, flags: i32, fd: i32, offset: u64) -> Result<u64> {
        use Arg::{Int, Word};
        let mmap = |hint, more| {
            let mut arguments =
                [Word(hint), Word(len), Int(protection), Int(flags | more), Int(fd), Word(offset)];
            self.long("mmap", &mut arguments)
        };
        match self.process.abi {
            Abi::X86_64 => mmap(0, libc::MAP_32BIT).or_else(|_| mmap(0, 0)),
            Abi::PowerPc32 => mmap(0, 0),
            // QEMU searches downward from the end of the hinted range, so this asks for one that ends at 2
            // GiB.
            Abi::PowerPc64 => mmap(0x8000_0000_u64.saturating_sub(len), 0),
        }
    }

    /// Makes sure that the address space has a spare local store, from which the next SPE can be created.
    pub(crate) fn provide_local_store(self) -> Result<()> {
        self.process.memory.ensure_spare_local_store(|| {
            let reserved = self.map_low(2 * LOCAL_STORE + PROBLEM_STATE_SIZE, libc::PROT_NONE, -1)?;
            let start = reserved.next_multiple_of(LOCAL_STORE);
            let access = Arg::Int(libc::PROT_READ | libc::PROT_WRITE);
            self.int("mprotect", &mut [Arg::Word(start), Arg::Word(LOCAL_STORE), access]).map(|_| start)
        })
    }

    pub(crate) fn unmap(self, address: u64, len: u64) -> Result<u64> {
        self.int("munmap", &mut [Arg::Word(address), Arg::Word(len)])
    }
}
