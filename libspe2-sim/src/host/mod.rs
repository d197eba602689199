//! The program that calls libspe2: its memory, its data layout, and its C library.

pub(crate) mod emulator;
mod files;
pub(crate) mod guarded;
mod heap;
mod line;
pub(crate) mod memory;
pub(crate) mod services;
mod streams;
mod system;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use self::memory::Memory;
use crate::{Result, lock};

/// Linux's limit on a path, with its terminator.
const PATH_MAX: usize = 4096;

/// What a C function left behind. Only as much of `value` counts as its type has.
#[derive(Clone, Copy)]
pub(crate) struct Returned {
    pub(crate) value: u64,
    pub(crate) errno: i32,
}

impl Returned {
    pub(crate) fn failure(error: Errno) -> Returned {
        Returned { value: u64::MAX, errno: error.raw_os_error() }
    }

    pub(crate) fn error(self) -> Errno {
        if (1..4096).contains(&self.errno) { Errno::from_raw_os_error(self.errno) } else { Errno::IO }
    }
}

pub(crate) type Waker = Box<dyn Fn() + Send>;

/// A thread of the program that is inside libspe2.
pub(crate) trait Thread: Send + Sync {
    /// `dlsym`.
    fn look_up(&self, name: &str) -> u64;

    /// Calls a function that takes up to seven integers or pointers.
    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned;

    /// Whether a signal has interrupted the thread's call, or the thread is leaving it.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Has `waker` called when [`Self::is_interrupted`] turns true, or now if it is.
    fn on_interruption(&self, _waker: Option<Waker>) {}

    /// Where to keep a block of the program's heap between calls, if `malloc` is costly to reach.
    fn scratch(&self) -> Option<&Mutex<(u64, usize)>> {
        None
    }
}

/// The kinds of program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abi {
    X86_64,
    PowerPc32,
    PowerPc64,
}

impl Abi {
    /// The bytes in a pointer or a `long`.
    pub(crate) fn word_size(self) -> usize {
        if self == Abi::PowerPc32 { 4 } else { 8 }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> u64 {
        let append = |value, &byte| value << 8 | u64::from(byte);
        if self == Abi::X86_64 { bytes.iter().rev().fold(0, append) } else { bytes.iter().fold(0, append) }
    }

    pub(crate) fn encode(self, value: u64, place: &mut [u8]) {
        place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
        if self != Abi::X86_64 {
            place.reverse();
        }
    }
}

/// The addresses of the front end's own functions in the program.
#[derive(Clone, Copy)]
pub(crate) struct Helpers {
    /// `sigaction`, showing the program's handlers and not the front end's.
    pub(crate) sigaction: u64,
    /// Sends the calling thread a signal, given its number, `si_code` and `si_addr`.
    pub(crate) raise: u64,
    /// Writes out the streams of a program that is about to end, and leaves them locked.
    pub(crate) flush: u64,
    /// The callbacks for C99, POSIX and libea that a program finds registered.
    pub(crate) default_handlers: [u64; 3],
}

/// Why the program cannot go on. The reason has been printed.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    /// An SPE's fault raised a signal that the program does not catch.
    Signal(i32),
    Status(u8),
}

impl Ending {
    pub(crate) const TIMEOUT: Ending = Ending::Status(124);
    pub(crate) const FAULT: Ending = Ending::Status(125);

    /// What a shell would report.
    pub(crate) fn status(self) -> u8 {
        match self {
            Ending::Signal(number) => 128 + number as u8,
            Ending::Status(status) => status,
        }
    }
}

pub(crate) struct Process {
    pub(crate) abi: Abi,
    pub(crate) memory: Arc<Memory>,
    pub(crate) helpers: Helpers,
    symbols: Mutex<HashMap<&'static str, u64>>,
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

/// An argument of a C function.
pub(crate) enum Arg<'a> {
    Word(u64),
    Int(i32),
    /// A pointer to these bytes and a terminator.
    Bytes(&'a [u8]),
    /// A pointer to these bytes, which the function may change.
    Buffer(&'a mut [u8]),
}

impl Arg<'_> {
    fn room(&self) -> usize {
        match self {
            Arg::Word(_) | Arg::Int(_) => 0,
            Arg::Bytes(bytes) => (bytes.len() + 1).next_multiple_of(16),
            Arg::Buffer(bytes) => bytes.len().max(1).next_multiple_of(16),
        }
    }
}

/// The program's C library, as one of its threads reaches it.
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

    pub(crate) fn call_at(self, function: u64, arguments: &mut [Arg<'_>]) -> Result<Returned> {
        let needed: usize = arguments.iter().map(Arg::room).sum();
        if needed == 0 {
            return self.call_with_scratch(function, arguments, 0);
        }
        let kept = self.thread.scratch();
        let (mut block, mut size) = kept.map_or((0, 0), |kept| std::mem::take(&mut *lock(kept)));
        if size < needed {
            self.free(block);
            size = needed.next_power_of_two();
            block = self.pointer("malloc", &mut [Arg::Word(size as u64)])?;
        }
        let returned = self.call_with_scratch(function, arguments, block);
        match kept {
            Some(kept) => *lock(kept) = (block, size),
            None => self.free(block),
        }
        returned
    }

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
            next += argument.room() as u64;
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

    fn mmap_low(self, len: u64, protection: i32, flags: i32, fd: i32, offset: u64) -> Result<u64> {
        use Arg::{Int, Word};
        let mmap = |hint, more| {
            let mut arguments =
                [Word(hint), Word(len), Int(protection), Int(flags | more), Int(fd), Word(offset)];
            self.long("mmap", &mut arguments)
        };
        match self.process.abi {
            Abi::X86_64 => mmap(0, libc::MAP_32BIT).or_else(|_| mmap(0, 0)),
            Abi::PowerPc32 => mmap(0, 0),
            // QEMU searches downward from the end of the range that is hinted at.
            Abi::PowerPc64 => mmap(0x8000_0000_u64.saturating_sub(len), 0),
        }
    }

    pub(crate) fn unmap(self, address: u64, len: u64) -> Result<u64> {
        self.int("munmap", &mut [Arg::Word(address), Arg::Word(len)])
    }
}
