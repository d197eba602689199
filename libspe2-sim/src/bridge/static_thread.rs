//! A thread of a static program. It can make only system calls for us, so each C function is made of those.

use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use crate::Result;
use crate::host::{Helpers, Process, Returned, Scratch, Thread, Waker};

/// The functions that serve an SPU's system calls and deliver its faults. Each one's "address" is its index plus 1.
const FUNCTIONS: [&str; 13] = [
    "sigaction",
    "raise",
    "flush",
    "read",
    "syscall",
    "statx",
    "mmap",
    "munmap",
    "malloc",
    "calloc",
    "free",
    "pthread_sigmask",
    "sigprocmask",
];

/// PowerPC's numbers.
const READ: u64 = 3;
const GETPID: u64 = 20;
const MMAP: u64 = 90;
const MUNMAP: u64 = 91;
const RT_SIGACTION: u64 = 173;
const RT_SIGPROCMASK: u64 = 174;
const GETTID: u64 = 207;
const TGKILL: u64 = 250;
const STATX: u64 = 383;

const KERNEL_SET_SIZE: u64 = 8;
const GLIBC_SET_SIZE: u64 = 128;
/// Each block is a mapping of its own, which begins with its length.
const BLOCK_HEADER: u64 = 16;

pub(super) fn address_of(name: &str) -> u64 {
    FUNCTIONS.iter().position(|&function| function == name).map_or(0, |index| index as u64 + 1)
}

pub(super) fn helpers() -> Helpers {
    let [sigaction, raise, flush] = ["sigaction", "raise", "flush"].map(address_of);
    Helpers { sigaction, raise, flush, default_handlers: [0; 3] }
}

struct StaticThread {
    client: Arc<dyn Thread>,
    process: &'static Process,
}

pub(super) fn adapt(client: Arc<dyn Thread>, process: &'static Process) -> Arc<dyn Thread> {
    Arc::new(StaticThread { client, process })
}

impl StaticThread {
    /// `call` is the number, and then the arguments.
    fn system_call(&self, call: &[u64]) -> Result<u64> {
        let returned = self.client.invoke(address_of("syscall"), call);
        if returned.value == u64::MAX { Err(returned.error()) } else { Ok(returned.value) }
    }

    fn call(&self, name: &str, [a, b, c, d, e, f, g]: [u64; 7]) -> Result<u64> {
        match name {
            "syscall" => self.system_call(&[a, b, c, d, e, f, g]),
            "read" => self.system_call(&[READ, a, b, c]),
            "statx" => self.system_call(&[STATX, a, b, c, d, e]),
            "mmap" => self.system_call(&[MMAP, a, b, c, d, e, f]),
            "munmap" => self.system_call(&[MUNMAP, a, b]),
            "pthread_sigmask" | "sigprocmask" => {
                self.system_call(&[RT_SIGPROCMASK, a, b, c, KERNEL_SET_SIZE])
            }
            "malloc" => self.allocate(a),
            "calloc" => self.allocate(a * b),
            "free" if a != 0 => {
                self.system_call(&[MUNMAP, a - BLOCK_HEADER, self.process.load(a - BLOCK_HEADER, 8)?])
            }
            "sigaction" => self.read_action(a, c),
            "raise" => {
                self.system_call(&[TGKILL, self.system_call(&[GETPID])?, self.system_call(&[GETTID])?, a])
            }
            // The program's streams cannot be reached, and Linux would not flush them either.
            "free" | "flush" => Ok(0),
            _ => Err(Errno::NOSYS),
        }
    }

    fn allocate(&self, size: u64) -> Result<u64> {
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let len = BLOCK_HEADER + size;
        let start = self.system_call(&[MMAP, 0, len, protection as u64, flags as u64, u64::MAX, 0])?;
        self.process.store(start, 8, len).map(|()| start + BLOCK_HEADER)
    }

    /// Stores the handler and the flags of a signal where glibc's `struct sigaction` has them.
    fn read_action(&self, signal: u64, to: u64) -> Result<u64> {
        self.system_call(&[RT_SIGACTION, signal, 0, to, KERNEL_SET_SIZE])?;
        let flags = self.process.load_member(to, 1)?;
        self.process.store(to + self.process.abi.word_size() as u64 + GLIBC_SET_SIZE, 4, flags).map(|()| 0)
    }
}

impl Thread for StaticThread {
    fn look_up(&self, name: &str) -> u64 {
        address_of(name)
    }

    fn invoke(&self, function: u64, arguments: &[u64]) -> Returned {
        let name = FUNCTIONS.get((function as usize).wrapping_sub(1)).copied().unwrap_or_default();
        let result = self.call(name, std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0)));
        result.map_or_else(Returned::failure, |value| Returned { value, errno: 0 })
    }

    fn is_interrupted(&self) -> bool {
        self.client.is_interrupted()
    }

    fn interrupt(&self) {
        self.client.interrupt();
    }

    fn on_interruption(&self, waker: Option<Waker>) {
        self.client.on_interruption(waker);
    }

    fn scratch(&self) -> Option<&Mutex<Scratch>> {
        self.client.scratch()
    }
}
