//! Makes an SPU's Linux system calls in the program's process.
//!
//! Whatever the host, an SPU uses the numbers, flags and structures of 64-bit PowerPC. `table` lists the
//! calls, `calls` says which arguments each needs converted, and `conversion` converts them.

#![expect(non_upper_case_globals, reason = "the C library's names for the calls are used as patterns")]

mod calls;
mod conversion;
mod files;
mod formats;
mod ioctl;
mod layout;
mod process;
mod sockets;
mod table;

use libc::*;
use rustix::io::Errno;

use self::conversion::Conversion;
use self::table::Scope;
use super::Services;
use crate::{Result, lock, print_warning};

type Arguments = [u64; 6];

impl Services {
    /// Returns `None` for a plain `mmap` or `munmap`. The simulator then sends it as a `MappingRequest`, so
    /// that [`Services`] can track the mapping's length.
    pub(super) fn on_system_call(&self, number: u64, arguments: Arguments) -> Option<Result<u64>> {
        const MMAP: u64 = 90;
        const MUNMAP: u64 = 91;
        let [address, .., offset] = arguments;
        let is_plain_mapping = number == MMAP && address == 0 && i32::try_from(offset).is_ok();
        (!is_plain_mapping && number != MUNMAP).then(|| self.make_system_call(number, arguments))
    }

    /// Makes the call that PowerPC numbers `number`. One that x86-64 lacks is first rewritten as an
    /// equivalent.
    fn make_system_call(&self, number: u64, arguments: Arguments) -> Result<u64> {
        let [a, b, c, d, e, _] = arguments;
        let mut conversion = Conversion::new(self);
        let (call, arguments) = match number {
            7 /* waitpid */ => (SYS_wait4, [a, b, c, 0, 0, 0]),
            25 /* stime */ => return self.deny_in_sandbox().and_then(|()| conversion.stime(a)),
            34 /* nice */ => return self.deny_in_sandbox().and_then(|()| conversion.nice(a as i32)),
            68 /* sgetmask */ => return conversion.exchange_signal_mask(None),
            69 /* ssetmask */ => return conversion.exchange_signal_mask(Some(a as i32)),
            102 /* socketcall */ => {
                let (number, arguments) = conversion.unpack_socketcall(a, b)?;
                return self.make_system_call(number, arguments);
            }
            // It has had no effect since Linux 2.6.
            134 /* bdflush */ => return Ok(0),
            140 /* _llseek */ => {
                let position = conversion.call(SYS_lseek, [a, b << 32 | c, e, 0, 0, 0])?;
                return conversion.store(d, "q", &[position]).map(|()| 0);
            }
            252 /* statfs64 */ | 253 /* fstatfs64 */ if b != formats::STATFS_SIZE => return Err(Errno::INVAL),
            252 => (SYS_statfs, [a, c, 0, 0, 0, 0]),
            253 => (SYS_fstatfs, [a, c, 0, 0, 0, 0]),
            308 /* sync_file_range2 */ => (SYS_sync_file_range, [a, c, d, b, 0, 0]),
            334 /* send */ => (SYS_sendto, [a, b, c, d, 0, 0]),
            336 /* recv */ => (SYS_recvfrom, [a, b, c, d, 0, 0]),
            _ => (table::native_number(number).ok_or(Errno::NOSYS)?, arguments),
        };
        if table::scope(call) == Scope::System {
            self.deny_in_sandbox()?;
        }
        let result = conversion.call(call, arguments);
        conversion.copy_back(result)
    }

    /// Fails with `error`, and prints a warning the first time that `what` cannot be converted.
    fn cannot_convert<T>(&self, what: String, error: Errno) -> Result<T> {
        let message = format!(
            "an SPU's {what} fails, since its data cannot be converted for this host\n  \
             help: under `spe exec`, a 64-bit host needs no conversion"
        );
        if lock(&self.resources.warnings).insert(what) {
            print_warning(message);
        }
        Err(error)
    }
}
