//! The calls that concern processes, signals and the machine, and need more than a change of layout.

use libc::*;
use rustix::io::Errno;
use spe_abi::calls::services::ProcessRequest;

use super::Arguments;
use super::conversion::{Conversion, SPU};
use super::formats::{TIME, TIMEX};
use super::layout::Layout;
use crate::Result;
use crate::host::Abi;
use crate::host::Arg::{Buffer, Bytes, Int, Word};
use crate::host::services::Services;

impl Services {
    pub(in crate::host::services) fn on_process(&self, request: ProcessRequest<'_>) -> Result<u64> {
        self.deny_in_sandbox()?;
        let (libc, abi) = (self.libc(), self.process.abi);
        match request {
            ProcessRequest::Shell(command) => libc.int("system", &mut [command.map_or(Word(0), Bytes)]),
            ProcessRequest::Kill { process, signal } => libc.int("kill", &mut [Int(process), Int(signal)]),
            ProcessRequest::Wait { process, options, status } => {
                let mut bytes = [0; 4];
                let child = libc.int("waitpid", &mut [Int(process), Buffer(&mut bytes), Int(options)])?;
                *status = abi.decode(&bytes) as u32;
                Ok(child)
            }
            ProcessRequest::AdjustClock(members) => {
                let layout = Layout::new(TIMEX, abi);
                let mut bytes = layout.encode(&members.map(|member| member as i32 as u64));
                let state = libc.int("adjtimex", &mut [Buffer(&mut bytes)])?;
                members
                    .iter_mut()
                    .zip(layout.decode(&bytes))
                    .for_each(|(member, value)| *member = value as u32);
                Ok(state)
            }
        }
    }
}

impl Conversion<'_> {
    pub(super) fn stime(&mut self, seconds: u64) -> Result<u64> {
        let time = self.push_struct(TIME, &self.load::<1>(SPU, seconds, "l")?)?;
        self.host_call(SYS_clock_settime, [CLOCK_REALTIME as u64, time, 0, 0, 0, 0])
    }

    pub(super) fn nice(&mut self, increment: i32) -> Result<u64> {
        // The raw `getpriority` system call returns 20 minus the nice value.
        let now = 20 - self.host_call(SYS_getpriority, [0; 6])? as i32;
        let result = self.host_call(SYS_setpriority, [0, 0, now.saturating_add(increment) as u64, 0, 0, 0]);
        result.map_err(|error| if error == Errno::ACCESS { Errno::PERM } else { error })
    }

    /// `sgetmask` and `ssetmask`. They go through `sigprocmask`, which the front end interposes to keep its
    /// own signals unblocked.
    pub(super) fn exchange_signal_mask(&mut self, new: Option<i32>) -> Result<u64> {
        let new = new.map_or(Ok(0), |mask| self.push_struct("m", &[mask as u64]))?;
        let old = self.push_struct("m", &[0])?;
        self.libc.int("sigprocmask", &mut [Int(SIG_SETMASK), Word(new), Word(old)])?;
        self.load(self.abi, old, "m").map(|[mask]| mask)
    }

    /// Converts a `sigevent`, whose value is a union of a pointer and an `int`.
    pub(super) fn signal_event(&mut self, pointer: &mut u64) -> Result<()> {
        if *pointer != 0 {
            let [value, signal, how, thread] = self.load(SPU, *pointer, "p3i")?;
            let value = if value as u32 == 0 { value >> 32 } else { value };
            *pointer = self.push_struct("p3i", &[value, signal, how, thread])?;
        }
        Ok(())
    }

    /// `sysinfo`. It is called in this process, since QEMU truncates the sizes for a 32-bit program.
    pub(super) fn system_information(&self, to: u64) -> Result<u64> {
        // SAFETY: the pointer is to plain data.
        let info = unsafe {
            let mut info = std::mem::zeroed();
            sysinfo(&mut info);
            info
        };
        let ([one, five, fifteen], processes, unit) = (info.loads, info.procs.into(), info.mem_unit.into());
        let members = [
            info.uptime as u64,
            one,
            five,
            fifteen,
            info.totalram,
            info.freeram,
            info.sharedram,
            info.bufferram,
            info.totalswap,
            info.freeswap,
            processes,
            info.totalhigh,
            info.freehigh,
            unit,
        ];
        self.store(to, "l9ph2pi", &members).map(|()| 0)
    }

    /// `futex`. The SPU writes the futex word big-endian, so on x86-64 the value to compare it with is
    /// byte-swapped.
    pub(super) fn futex(&mut self, mut arguments: Arguments) -> Result<u64> {
        let is_reversed = self.abi == Abi::X86_64;
        let in_memory = |value: u64| if is_reversed { (value as u32).swap_bytes().into() } else { value };
        let [_, operation, value, timeout, _, third_value] = &mut arguments;
        match *operation as i32 & FUTEX_CMD_MASK {
            FUTEX_WAIT | FUTEX_WAIT_BITSET => {
                *value = in_memory(*value);
                self.input(timeout, TIME)?;
            }
            FUTEX_CMP_REQUEUE => *third_value = in_memory(*third_value),
            FUTEX_WAKE | FUTEX_WAKE_BITSET | FUTEX_REQUEUE => {}
            // The other operations do arithmetic on the word, which needs the host's byte order.
            _ if is_reversed => return self.unsupported(SYS_futex),
            FUTEX_LOCK_PI | FUTEX_LOCK_PI2 | FUTEX_WAIT_REQUEUE_PI => self.input(timeout, TIME)?,
            _ => {}
        }
        self.host_call(SYS_futex, arguments)
    }

    /// `msgsnd` and `msgrcv`. A message is a `long` and then bytes.
    pub(super) fn queue_message(&mut self, call: c_long, mut arguments: Arguments) -> Result<u64> {
        let [_, message, len, ..] = arguments;
        let [kind] = self.load(SPU, message, "l")?;
        let bytes = [Layout::new("l", self.abi).encode(&[kind]), self.read(message + 8, len)?].concat();
        arguments[1] = self.push_bytes(&bytes)?;
        let result = self.host_call(call, arguments)?;
        if call == SYS_msgrcv {
            self.store(message, "l", &self.load::<1>(self.abi, arguments[1], "l")?)?;
            self.write(message + 8, &self.read(arguments[1] + self.abi.word_size() as u64, result)?)?;
        }
        Ok(result)
    }
}
