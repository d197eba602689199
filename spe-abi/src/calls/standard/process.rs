//! What a program on a real SPE shares with its host's process: descriptors, children and the machine's clock.
//!
//! Linux serves such a program's system calls itself, so its library calls must use the same descriptors.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{io, mem};

use rustix::fs::{self, OFlags};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::descriptors::Descriptors;
use super::namespace::Namespace;
use super::{Result, StandardHost, StandardStreams, errno};
use crate::calls::services::ProcessRequest;

impl StandardHost {
    /// A host whose descriptors, working directory and file mode mask are the process's, and which grants every
    /// [`ProcessRequest`].
    ///
    /// # Safety
    ///
    /// The programs must close or replace no descriptor that other code owns.
    pub unsafe fn of_process() -> StandardHost {
        let standard = Descriptor::standard(StandardStreams::Inherit).map(Arc::new);
        StandardHost::with(Namespace::of_process(), Box::new(ProcessDescriptors::default()), standard)
    }
}

#[derive(Default)]
struct ProcessDescriptors {
    /// One for all files, since the process may give a number to another file at any time.
    transfer_lock: Arc<Mutex<()>>,
}

fn checked(result: libc::c_int) -> Result<u64> {
    u64::try_from(result).map_err(|_| errno(io::Error::last_os_error()))
}

impl Descriptors for ProcessDescriptors {
    fn get(&self, fd: i32) -> Result<Arc<Descriptor>> {
        // SAFETY: the call takes no pointer, and changes nothing.
        checked(unsafe { libc::fcntl(fd, libc::F_GETFD) })?;
        // SAFETY: it is open, and the value lasts for one call of the program that names it.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        Ok(Arc::new(Descriptor::borrowed(fd, self.transfer_lock.clone())))
    }

    fn add(&self, descriptor: Descriptor) -> Result<u64> {
        let fd = descriptor.into_owned().ok_or(Errno::INVAL)?;
        // A system call of the program must wait for the file, rather than fail with `EAGAIN`.
        fs::fcntl_setfl(&fd, fs::fcntl_getfl(&fd)? - OFlags::NONBLOCK)?;
        Ok(fd.into_raw_fd() as u64)
    }

    /// Linux checks that before it touches the file.
    fn check_room(&self) -> Result<()> {
        Ok(())
    }

    fn duplicate(&self, descriptor: Arc<Descriptor>, number: Option<i32>) -> Result<u64> {
        let fd = descriptor.kernel_fd()?.as_raw_fd();
        // SAFETY: the caller of `of_process` guarantees that nothing else owns `number`.
        checked(unsafe { number.map_or_else(|| libc::dup(fd), |number| libc::dup2(fd, number)) })
    }

    fn close(&self, fd: i32) -> Result<()> {
        // SAFETY: the caller of `of_process` guarantees that nothing else owns it.
        checked(unsafe { libc::close(fd) }).map(drop)
    }
}

pub(super) fn replace_umask(mask: u32) -> u32 {
    // SAFETY: the call takes no pointer.
    unsafe { libc::umask(mask & 0o777) }
}

pub(super) fn grant(request: ProcessRequest<'_>) -> Result<u64> {
    const SHELL: &str = "/bin/sh";
    match request {
        ProcessRequest::Shell(None) => Ok(fs::access(SHELL, fs::Access::EXEC_OK).is_ok().into()),
        ProcessRequest::Shell(Some(command)) => {
            let status = Command::new(SHELL).arg("-c").arg(OsStr::from_bytes(command)).status();
            Ok(status.map_err(errno)?.into_raw() as u64)
        }
        // SAFETY: the call takes no pointer.
        ProcessRequest::Kill { process, signal } => checked(unsafe { libc::kill(process, signal) }),
        ProcessRequest::Wait { process, options, status } => {
            // SAFETY: `status` is a place for one `int`.
            checked(unsafe { libc::waitpid(process, (&raw mut *status).cast(), options) })
        }
        ProcessRequest::AdjustClock(members) => adjust_clock(members),
    }
}

fn adjust_clock(members: &mut [u32; 20]) -> Result<u64> {
    // SAFETY: the struct holds only integers.
    let mut timex: libc::timex = unsafe { mem::zeroed() };
    macro_rules! through {
        ($($($field:ident).+),*) => {{
            let mut given = members.iter();
            $(timex.$($field).+ = given.next().map_or(0, |&member| member as i32) as _;)*
            // SAFETY: the pointer is to a whole struct.
            let state = checked(unsafe { libc::adjtimex(&mut timex) })?;
            *members = [$(timex.$($field).+ as u32),*];
            Ok(state)
        }};
    }
    through!(
        modes,
        offset,
        freq,
        maxerror,
        esterror,
        status,
        constant,
        precision,
        tolerance,
        time.tv_sec,
        time.tv_usec,
        tick,
        ppsfreq,
        jitter,
        shift,
        stabil,
        jitcnt,
        calcnt,
        errcnt,
        stbcnt
    )
}

#[cfg(test)]
mod tests {
    use std::io::{self, Read};
    use std::os::fd::AsRawFd;

    use rustix::io::Errno;

    use super::{Descriptors, ProcessDescriptors, grant};
    use crate::calls::services::ProcessRequest;

    #[test]
    fn a_program_can_use_and_duplicate_a_descriptor_of_its_host() {
        let (descriptors, (mut reader, writer)) = (ProcessDescriptors::default(), io::pipe().unwrap());
        let copy = descriptors.duplicate(descriptors.get(writer.as_raw_fd()).unwrap(), None).unwrap() as i32;
        drop(writer);
        assert_eq!(descriptors.get(copy).unwrap().write(b"abc", None), Ok(3));
        descriptors.close(copy).unwrap();
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(text, "abc");
        assert_eq!(descriptors.get(-1).err(), Some(Errno::BADF));
    }

    #[test]
    fn a_command_gives_its_wait_status() {
        assert_eq!(grant(ProcessRequest::Shell(None)), Ok(1));
        assert_eq!(grant(ProcessRequest::Shell(Some(b"exit 3"))), Ok(3 << 8));
    }
}
