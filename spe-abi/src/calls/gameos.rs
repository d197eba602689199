//! The PS3's `spu_printf`, whose format and arguments lie in consecutive quadwords.

use std::io;

use rustix::io::Errno;
use spe_isa::LsAddr;

use super::call::{Call, VaList};
use super::services::STDOUT;
use super::{Caller, HostServices, c99};
use crate::LocalStore;

/// Serves GameOS's `spu_printf`, and gives the count of characters or -1. Only a closed pipe is an error.
pub fn spu_printf(
    slots: LsAddr,
    ls: &dyn LocalStore,
    host: &dyn HostServices,
    caller: Caller<'_>,
) -> io::Result<u32> {
    let call = Call { ls, block: slots.wrapped().0, host, caller };
    match c99::print_to(&call, STDOUT, &call.string(0), &mut VaList::of_slots(ls, call.block + 16)) {
        Err(Errno::PIPE) => Err(io::ErrorKind::BrokenPipe.into()),
        count => Ok(count.unwrap_or(u64::MAX) as u32),
    }
}
