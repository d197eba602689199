//! The files in a context's directory of spufs.
//!
//! Mail goes through the files and never through the mapped registers, since a thread that touches those sleeps
//! until the context has an SPE. They are mapped only to give peers an address.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::sync::Arc;

use libc::{O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY};
use spe_isa::problem_state;

use super::memory::LowMemory;
use super::native::{InterruptWaiter, Ports, checked};
use crate::backend::{Memory, OutboundMailbox, Register, Settings};
use crate::{Ea, LOCAL_STORE_SIZE, Signal};

/// Opens one file of the context whose descriptor is `directory`.
pub(super) fn open(directory: BorrowedFd<'_>, name: &CStr, flags: i32) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = checked(unsafe { libc::openat(directory.as_raw_fd(), name.as_ptr(), flags | libc::O_CLOEXEC) })?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { File::from_raw_fd(fd as i32) })
}

/// Keeps a child process from inheriting a descriptor of `spu_create`, and with it the context and its SPE.
pub(super) fn close_on_exec(directory: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::fcntl(directory.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) }).map(drop)
}

/// They are all opened at once, since recent kernels remove their names when a member of the gang is closed.
pub(super) struct Files {
    local_store: LowMemory,
    registers: Option<LowMemory>,
    inbound: File,
    inbound_free: File,
    outbound: File,
    interrupt: File,
    signals: [File; 2],
}

impl Files {
    pub(super) fn open(directory: BorrowedFd<'_>, settings: &Settings<'_>) -> io::Result<Files> {
        let open = |name, flags| open(directory, name, flags);
        let map = |name, len: u32| LowMemory::of_file(open(name, O_RDWR)?.as_fd(), len as usize);
        Ok(Files {
            local_store: map(c"mem", LOCAL_STORE_SIZE)?,
            registers: settings.map_registers.then(|| map(c"psmap", problem_state::SIZE)).transpose()?,
            inbound: open(c"wbox", O_WRONLY | O_NONBLOCK)?,
            inbound_free: open(c"wbox_stat", O_RDONLY)?,
            outbound: open(c"mbox", O_RDONLY)?,
            interrupt: open(c"ibox", O_RDONLY | O_NONBLOCK)?,
            signals: [open(c"signal1", O_WRONLY)?, open(c"signal2", O_WRONLY)?],
        })
    }
}

/// Gives `None` for a transfer that would have had to wait.
fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}

fn read_word(mut file: &File) -> io::Result<u32> {
    let mut bytes = [0; 4];
    file.read_exact(&mut bytes).map(|()| u32::from_be_bytes(bytes))
}

fn write_word(mut file: &File, word: u32) -> io::Result<()> {
    file.write_all(&word.to_be_bytes())
}

impl Ports for Files {
    fn local_store(&self) -> &LowMemory {
        &self.local_store
    }

    fn register_ea(&self, register: Register) -> io::Result<Ea> {
        Ok(self.registers.as_ref().ok_or(ErrorKind::NotFound)?.ea().offset(register.offset().into()))
    }

    fn write_inbound(&self, word: u32) -> io::Result<bool> {
        Ok(unless_blocked(write_word(&self.inbound, word))?.is_some())
    }

    fn inbound_free(&self) -> io::Result<usize> {
        Ok(read_word(&self.inbound_free)? as usize)
    }

    fn read_outbound(&self, mailbox: OutboundMailbox) -> io::Result<Option<u32>> {
        unless_blocked(read_word(match mailbox {
            OutboundMailbox::Plain => &self.outbound,
            OutboundMailbox::Interrupt => &self.interrupt,
        }))
    }

    fn signal(&self, signal: Signal, word: u32) -> io::Result<()> {
        write_word(&self.signals[signal as usize], word)
    }

    fn interrupt_waiter(self: Arc<Self>) -> io::Result<InterruptWaiter> {
        Ok(Box::new(move |timeout| {
            let mut file = libc::pollfd { fd: self.interrupt.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the count is that of the one entry.
            checked(unsafe { libc::poll(&mut file, 1, timeout.as_millis() as i32) }).map(drop)
        }))
    }
}
