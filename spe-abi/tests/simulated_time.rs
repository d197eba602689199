//! Calls that a host program serves still show simulated time.

use std::cell::RefCell;
use std::io;
use std::time::Duration;

use rustix::io::Errno;
use spe_abi::LocalStore;
use spe_abi::calls::memory::{EaMemory, FileSource, Mappings, Placement, Protection};
use spe_abi::calls::services::{HostServices, ProcessRequest, Request};
use spe_abi::calls::{CallClass, Caller, Outcome, SimulatedClock, serve};
use spe_isa::{CYCLES_PER_TICK, Ea, LsAddr, TIME_BASE};

const SECOND: u64 = TIME_BASE * CYCLES_PER_TICK;
const ARGUMENTS: LsAddr = LsAddr(0x10);

struct Store(RefCell<[u8; 256]>);

impl LocalStore for Store {
    fn read(&self, address: LsAddr, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.0.borrow()[address.0 as usize..][..bytes.len()]);
    }

    fn write(&self, address: LsAddr, bytes: &[u8]) {
        self.0.borrow_mut()[address.0 as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// Has no memory, fills `struct timex` with sevens, and gives 0 for every system call.
struct Host;

impl HostServices for Host {
    fn request(&self, _: Request<'_>, _: Caller<'_>) -> Result<u64, Errno> {
        Err(Errno::NOSYS)
    }

    fn flush(&self, _: Caller<'_>) -> io::Result<()> {
        Ok(())
    }

    fn process_request(&self, request: ProcessRequest<'_>) -> Result<u64, Errno> {
        let ProcessRequest::AdjustClock(members) = request else { return Err(Errno::NOSYS) };
        members.fill(7);
        Ok(0)
    }

    fn system_call(&self, _: u64, _: [u64; 6]) -> Option<Result<u64, Errno>> {
        Some(Ok(0))
    }
}

impl EaMemory for Host {
    fn allocate(&self, _: u64, _: u64) -> Option<u64> {
        None
    }

    fn allocated_size(&self, _: u64) -> Option<u64> {
        None
    }

    fn free(&self, _: u64) -> bool {
        false
    }

    fn read(&self, _: u64, _: &mut [u8]) -> bool {
        false
    }

    fn write(&self, _: u64, _: &[u8]) -> bool {
        false
    }
}

impl Mappings for Host {
    fn map(&self, _: u64, _: Protection, _: Option<FileSource>) -> Result<Ea, Errno> {
        Err(Errno::NOMEM)
    }

    fn remap(&self, _: Ea, _: u64, _: Placement) -> Result<Ea, Errno> {
        Err(Errno::NOMEM)
    }

    fn unmap(&self, _: Ea, _: u64) -> Result<(), Errno> {
        Err(Errno::INVAL)
    }

    fn synchronize(&self, _: Ea) -> Result<io::Result<()>, Errno> {
        Err(Errno::NOMEM)
    }
}

fn call(class: CallClass, opcode: u32, arguments: &[u8], clock: &SimulatedClock) -> Store {
    let ls = Store([0; 256].into());
    ls.write(LsAddr(0), &(opcode << 24 | ARGUMENTS.0).to_be_bytes());
    ls.write(ARGUMENTS, arguments);
    let caller = Caller { memory: &Host, mappings: &Host, clock: Some(clock), stop_requested: &|| false };
    assert_eq!(serve(class.stop_code(), LsAddr(0), &ls, &Host, caller), Outcome::Done);
    ls
}

#[test]
fn adjtimex_gives_the_simulated_time_of_day() {
    let ls = call(CallClass::Posix, 1, &0x80u32.to_be_bytes(), &SimulatedClock::new(5 * SECOND / 2, 0));
    let mut members = [0; 12];
    ls.read(LsAddr(0x80 + 9 * 4), &mut members);
    assert_eq!(members[..], [1_262_304_002u32, 500_000, 7].map(u32::to_be_bytes).concat());
}

#[test]
fn a_poll_that_times_out_advances_the_clock_and_asks_for_no_second_wait() {
    let clock = SimulatedClock::new(0, 0);
    call(CallClass::SystemCall, 0, &[167u64, 0, 0, 3000].map(u64::to_be_bytes).concat(), &clock);
    assert_eq!((clock.cycle(), clock.slept()), (3 * SECOND, Duration::ZERO));
}
