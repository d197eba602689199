//! The PS3's `spu_printf`, whose format and arguments lie in consecutive quadwords.

use std::io;

use rustix::io::Errno;

use super::call::{Call, VaList};
use super::services::STDOUT;
use super::{Caller, HostServices, c99};
use crate::local_store::LocalStore;

/// Gives the count of characters, or -1. Only a reader that has left is an error.
pub(crate) fn spu_printf(
    slots: u32,
    ls: &LocalStore,
    host: &dyn HostServices,
    caller: Caller<'_>,
) -> io::Result<u32> {
    let call = Call { ls, block: slots % spe_isa::LS_SIZE, host, caller };
    match c99::print_to(&call, STDOUT, &call.string(0), &mut VaList::of_slots(ls, call.block + 16)) {
        Err(Errno::PIPE) => Err(io::ErrorKind::BrokenPipe.into()),
        count => Ok(count.unwrap_or(u64::MAX) as u32),
    }
}
